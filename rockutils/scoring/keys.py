"""Describe a fit by all that decides its result, or decline to, so that it is not stored."""

import hashlib
import inspect
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from rockutils.data.pixels import identities

#: Packages whose code is in every key, by its source or its version.
KNOWN = {"rockutils", "sklearn", "numpy", "scipy"}


class _UnknowableError(Exception):
    """Something may give another result next time without our seeing any change."""


def _name(code: Any) -> str:
    if str(code.__module__).split(".")[0] not in KNOWN or "<" in code.__qualname__:
        raise _UnknowableError
    return f"{code.__module__}.{code.__qualname__}"


def _estimator(model: BaseEstimator, classes: int) -> Any:
    name, settings = _name(type(model)), model.get_params(deep=False)
    if hasattr(model, "fingerprint"):  # A network is known by what it builds, whoever wrote that.
        fingerprint = model.fingerprint(classes)
        if fingerprint is None:
            raise _UnknowableError
        return fingerprint
    fitted = any(attribute.endswith("_") for attribute in vars(model))
    if fitted or settings.get("random_state", 0) is None:
        raise _UnknowableError
    if hasattr(model, "extractor"):
        settings["network"] = model.extractor()
    return [name, _value(settings, classes)]


def _value(value: Any, classes: int) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return [_value(each, classes) for each in value]
    if type(value) is dict:
        return [[repr(name), _value(each, classes)] for name, each in value.items()]
    if isinstance(value, BaseEstimator):
        return _estimator(value, classes)
    if inspect.isfunction(value) or inspect.isclass(value):
        return _name(value)
    raise _UnknowableError


def describe_model(model: Any, classes: int) -> Any:
    """Return a model's settings; None if it holds a user's code, a fitted part or loose chance."""
    try:
        return _value(clone(model), classes)
    except _UnknowableError:
        return None


def describe_rows(table: pd.DataFrame, ours: bool) -> list | None:
    """Return a table's pixels and every column; None if its pixels are not files.

    ``ours`` says that the model is known to ignore where the files lie.
    """
    pixels = identities(table)
    if not all(pixels):
        return None
    columns = table.drop(columns="path") if ours else table
    return [pixels, hashlib.sha256(columns.to_csv(index=False).encode()).hexdigest()]
