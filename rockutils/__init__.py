"""A reproducible study of rock thin-section classification.

Names are imported on first use, so that ``import rockutils`` does not wait for TensorFlow.
"""

import importlib
from typing import Any

_HOMES = {
    "InputError": "errors",
    "read_image": "data.images",
    "load_collection": "data.collection",
    "with_fields": "data.groups",
    "with_groups": "data.groups",
    "extract_features": "models.backbones",
    "backbone": "models.backbones",
    "KerasClassifier": "models.network",
    "Features": "models.features",
    "ReliefF": "models.relieff",
    "make_model": "models.names",
    "audit": "slides.auditing",
    "suggest": "slides.suggesting",
    "labeller": "teaching.labeller",
    "evaluate": "slides.evaluation",
    "train": "slides.training",
    "load_model": "slides.model",
    "show_source": "study.notebook",
    "Study": "study.notebook",
    "read_sweep": "study.sweeps",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rockutils' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rockutils.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
