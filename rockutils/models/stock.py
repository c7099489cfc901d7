"""Describe networks that are made of stock parts, for keys of the store and for model files.

A user's own layer, loss or function cannot be described, since its code may change at any time.
"""

import hashlib
import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rockutils import store
from rockutils.errors import InputError
from rockutils.models.runtime import fast_dtype, keras
from rockutils.models.steps import Route, Value
from rockutils.models.thawed import Thawed

HOLD_CODE = {"function", "__lambda__", "Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer"}
#: Callbacks that only steer training. Others may write files, so they must really run.
STEERING = keras.callbacks.EarlyStopping, keras.callbacks.ReduceLROnPlateau


class OwnCodeError(Exception):
    """Names a part that is not one of Keras's or ours."""


def check(config: Any) -> None:
    """Raise `OwnCodeError` if a serialised Keras object holds anything but stock parts."""
    if isinstance(config, dict):
        name, module = config.get("class_name"), str(config.get("module"))
        is_value = name is None or name.startswith("__")  # such as __tuple__ or __numpy__
        is_stock = module.split(".")[0] == "keras" or module == Thawed.__module__
        if name in HOLD_CODE or not (is_value or is_stock):
            raise OwnCodeError(config["config"] if name == "function" else name)
        config = list(config.values())
    if isinstance(config, list | tuple):
        for each in config:
            check(each)


def config_of(thing: Any, *ignored: str) -> Any:
    """Serialise a model, a layer or compile settings, if they hold only stock parts."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Keras warns of lambdas.
            config = keras.saving.serialize_keras_object(thing)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise OwnCodeError(type(thing).__name__) from error
    for name in ignored:
        config.pop(name, None)
    check(config)
    return config


def architecture(model: keras.Model) -> dict:
    """Return a model's layers as JSON's types. How it was trained is left out."""
    try:
        return config_of(model, "compile_config")
    except OwnCodeError as error:
        raise InputError(
            f"The network holds your own code ({error}), and a model file holds none. Use stock "
            "layers, or save it yourself with model.classifier.model_.save."
        ) from None


def rebuild(config: dict) -> keras.Model:
    """Build what `architecture` returned, at this computer's precision. No code is run."""
    try:
        check(config)
    except OwnCodeError as error:
        raise InputError(f"The model file names code ({error}), which we never run.") from None
    text = json.dumps(config).replace('"mixed_bfloat16"', f'"{fast_dtype()}"')
    ours = {"Thawed": Thawed}
    return keras.saving.deserialize_keras_object(json.loads(text), ours, safe_mode=True)


def _digest(variable: keras.Variable) -> str:
    return hashlib.sha256(np.ravel(variable.numpy()).view(np.uint8).data).hexdigest()


def describe(route: Route) -> str:
    """Return a digest of each step's settings, weights and wiring. Layers' names do not count."""
    numbers: dict[Any, int] = {value: n for n, value in enumerate(route.inputs)}

    def number(thing: Any) -> int:
        return numbers.setdefault(thing, len(numbers))

    def argument(each: Any) -> Any:
        return ["value", number(each)] if isinstance(each, Value) else config_of(each)

    steps = []
    for step in route.steps:
        config = config_of(step.layer)
        settings = {name: value for name, value in config["config"].items() if name != "name"}
        settings["is_features"] = step.layer.name == "features"  # the one name that matters
        weights = [(_digest(v), v.trainable) for v in getattr(step.layer, "variables", [])]
        wiring = keras.tree.map_structure(argument, step.arguments), list(map(number, step.outputs))
        steps.append([config["class_name"], settings, weights, wiring, number(step.layer)])
    return store.key(
        [value.shape for value in route.inputs], steps, list(map(number, route.outputs))
    )


def compilation(model: keras.Model) -> dict[str, Any]:
    """Return the arguments that ``compile`` was given. Keras has no public name for them."""
    return model._compile_config.config | {"optimizer": model.optimizer}


def describe_compilation(model: keras.Model) -> dict[str, Any]:
    """Return the optimizer, loss and metrics as JSON's types."""
    config = config_of(compilation(model))
    del config["optimizer"]["config"]["name"]  # Keras numbers them as they are made.
    return config


def describe_callbacks(callbacks: Sequence[keras.callbacks.Callback]) -> list:
    """Return the settings of callbacks that only steer training."""
    described = []
    for callback in callbacks:
        if type(callback) not in STEERING:
            raise OwnCodeError(type(callback).__name__)
        settings = {name: repr(value) for name, value in vars(callback).items()}
        described.append([type(callback).__name__, settings])
    return described
