"""TensorFlow and Keras, imported without their start-up messages."""

import logging
import os
import random
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rockutils import origins
from rockutils.errors import InputWarning
from rockutils.machine import cpu_dtype

__all__ = ["KerasTensor", "fast_dtype", "keras", "layers", "seeded", "tf"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ["KERAS_BACKEND"] = "tensorflow"

# TensorFlow's C++ code writes to standard error before it reads the settings above.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("w") as _sink:
        os.dup2(_sink.fileno(), 2)
    import keras
    import tensorflow as tf
    from keras import KerasTensor, layers
    from keras.src.random import seed_generator

    GPUS = tf.config.list_physical_devices("GPU")
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
tf.get_logger().setLevel("ERROR")


def _announce_device() -> None:
    """Say where networks run, and whether a GPU is going unused."""
    if GPUS:
        name = tf.config.experimental.get_device_details(GPUS[0]).get("device_name", "unnamed")
        origins.device = f"GPU ({name})"
    elif shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
        advice = "On Linux or WSL2, install rockutils with its gpu extra: pip install '.[gpu]'."
        message = f"An NVIDIA driver is installed, but TensorFlow finds no GPU. {advice}"
        warnings.warn(message, InputWarning, stacklevel=1)
    logging.getLogger("rockutils.source").info("Networks run on the %s.", origins.device)


_announce_device()


def fast_dtype() -> str:
    """Return TensorFlow's Keras dtype policy: the CPU's, or ``float32`` if there is a GPU."""
    return cpu_dtype(allowed=not tf.config.get_visible_devices("GPU"))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Do what ``set_random_seed`` does, safely from other threads while layers are being made.

    Keras draws each layer's seed from Python's shared generator, and so does a Dask worker's clock.
    """
    keras.utils.set_random_seed(seed)
    seed_generator.python_random = random.Random(seed)
    try:
        yield
    finally:
        seed_generator.python_random = random
