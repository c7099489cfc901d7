"""The models by name, with the papers' settings."""

import importlib
from collections.abc import Iterable
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from rockutils.errors import InputError

if TYPE_CHECKING:
    from rockutils.classifier import Classifier

#: The alteration paper's learning rates.
RATES = {"adam": 1e-4, "rmsprop": 2e-5, "sgd": 1e-4, "adadelta": 1.0}
GRID_BACKBONES = "densenet121", "resnet50", "vgg16", "inceptionv3"
BACKBONES = "efficientnetv2b0", *GRID_BACKBONES
_GRID = {
    "head": "flatten",
    "units": 1024,
    "size": (162, 216),
    "batch_size": 25,
    "epochs": 30,
    "patience": 5,
}
MODULES = {
    "FineTuned": "models.finetune",
    "FSHNet": "models.fshnet",
    "KerasClassifier": "models.network",
    "Colour": "models.baselines",
    "Majority": "models.baselines",
    "Texture": "texture.model",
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
    **{b: ("FineTuned", {"backbones": (b,)}) for b in BACKBONES},
    **{
        f"{b}-{o}": ("FineTuned", _GRID | {"backbones": (b,), "optimizer": o, "learning_rate": r})
        for b in GRID_BACKBONES
        for o, r in RATES.items()
    },
    "colour": ("Colour", {}),
    "majority": ("Majority", {}),
}
DEFAULT = "texture"
BASELINES = "colour", "majority"
MIN_CONFIDENCE = 0.7  # Below this probability, an answer is called uncertain.


def model_class(kind: str) -> "type[Classifier]":
    """Import one of our classifier classes, and nothing else, by its name."""
    if kind not in MODULES:
        raise InputError(f"Unknown kind of model {kind!r}. Upgrade rockutils.")
    return getattr(importlib.import_module(f"rockutils.{MODULES[kind]}"), kind)


def make_model(name: str = DEFAULT, **settings: Any) -> "Classifier":
    """Return an unfitted model; ``settings`` replace those that go with the name."""
    if name.lower() not in MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from {', '.join(MODELS)}.")
    kind, usual = MODELS[name.lower()]
    return model_class(kind)(**usual | settings)


def name_of(model: Any) -> str:
    """Return what a table of scores calls a classifier."""
    steps = [step for _, step in getattr(model, "steps", [])] or [model]
    build = getattr(steps[-1], "__dict__", {}).get("build")
    if getattr(build, "__name__", "<").isidentifier():
        return f"{type(steps[-1]).__name__}({build.__name__})"  # type: ignore[union-attr]
    return type(steps[-1]).__name__


def named(models: Iterable[tuple[str | None, Any]]) -> dict[str, Any]:
    """Turn names into models, and give every classifier a name of its own."""
    found: dict[str, Any] = {}
    for given, model in models:
        if isinstance(model, str):
            found.setdefault(given or model, make_model(model))
            continue
        if isinstance(model, type) or not hasattr(model, "get_params"):
            raise InputError(
                f"{model!r} is neither a model's name nor a scikit-learn classifier. For a Keras "
                "model, give KerasClassifier the function that builds it."
            )
        stem = given or name_of(model)
        names = chain([stem], (f"{stem} {number}" for number in count(2)))
        found[next(name for name in names if name not in {*found, *BASELINES})] = model
    return found
