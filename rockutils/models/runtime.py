"""TensorFlow and Keras, imported without their start-up messages."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
tf.get_logger().setLevel("ERROR")


def fast_dtype() -> str:
    """Return TensorFlow's Keras dtype policy: the CPU's, or ``float32`` if there is a GPU."""
    return cpu_dtype(allowed=not tf.config.list_physical_devices("GPU"))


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
