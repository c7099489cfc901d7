"""The models by name, with the papers' settings."""

import importlib
from typing import TYPE_CHECKING, Any

from rockutils.errors import InputError

if TYPE_CHECKING:
    from rockutils.classifier import Classifier

#: The alteration paper's learning rates.
RATES = {"adam": 1e-4, "rmsprop": 2e-5, "sgd": 1e-4, "adadelta": 1.0}
GRID_BACKBONES = "densenet121", "resnet50", "vgg16", "inceptionv3"
_GRID = {
    "head": "flatten",
    "units": 1024,
    "size": (162, 216),
    "batch_size": 25,
    "epochs": 30,
    "patience": 5,
}
_MODULES = {
    "FineTuned": "finetune",
    "FSHNet": "fshnet",
    "Colour": "colour",
    "Majority": "base",
    "Texture": "texture",
}
#: Each name's class and settings. Classes are imported when asked for, as most need TensorFlow.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "texture": ("Texture", {}),
    "fshnet": ("FSHNet", {}),
    "fshnet-printed": ("FSHNet", {"selector": "printed"}),
    "fshnet-frozen": ("FSHNet", {"epochs": 0}),
    "efficientnetv2b0-frozen": (
        "FSHNet",
        {"backbones": ("efficientnetv2b0",), "epochs": 0, "features": 1280},
    ),
    "fusion": ("FineTuned", {}),
    "vgg16+inceptionv3": ("FineTuned", {"backbones": ("vgg16", "inceptionv3")}),
    **{b: ("FineTuned", {"backbones": (b,)}) for b in ("efficientnetv2b0", *GRID_BACKBONES)},
    **{
        f"{b}-{o}": ("FineTuned", _GRID | {"backbones": (b,), "optimizer": o, "learning_rate": r})
        for b in GRID_BACKBONES
        for o, r in RATES.items()
    },
    "colour": ("Colour", {}),
    "majority": ("Majority", {}),
}
DEFAULT = "texture"
MIN_CONFIDENCE = 0.7  # Below this probability, an answer is called uncertain.


def model_class(kind: str) -> "type[Classifier]":
    """Import one of our classifier classes, and nothing else, by its name."""
    if kind not in _MODULES:
        raise InputError(f"Unknown kind of model {kind!r}. Upgrade rockutils.")
    return getattr(importlib.import_module(f"rockutils.models.{_MODULES[kind]}"), kind)


def make_model(name: str = DEFAULT, **settings: Any) -> "Classifier":
    """Return an unfitted model; ``settings`` replace those that go with the name."""
    if name.lower() not in MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from {', '.join(MODELS)}.")
    kind, usual = MODELS[name.lower()]
    return model_class(kind)(**usual | settings)
