"""TensorFlow and Keras, imported without their start-up messages."""

import os
import platform
from pathlib import Path

from rockutils.machine import cpu_dtype

__all__ = ["KerasTensor", "fast_dtype", "keras", "layers", "tf"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
if platform.machine().lower() in ("x86_64", "amd64"):
    # TensorFlow leaves its fast kernels off where there is no AVX-512, though they help there too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"

# TensorFlow's C++ code writes to standard error before it reads the settings above.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("w") as _sink:
        os.dup2(_sink.fileno(), 2)
    import keras
    import tensorflow as tf
    from keras import KerasTensor, layers
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
tf.get_logger().setLevel("ERROR")


def fast_dtype() -> str:
    """Return TensorFlow's Keras dtype policy: the CPU's, or ``float32`` if there is a GPU."""
    return cpu_dtype(allowed=not tf.config.list_physical_devices("GPU"))
