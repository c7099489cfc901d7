"""Keras's four optimizers at their default settings, in one pass over a CPU's memory.

A head of 88 million weights spends its time waiting for memory. Its gradient is the product of
two thin matrices, so it is made a slab at a time, in the processor's cache, and never stored.
"""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from rockutils.models.runtime import keras, tf

OPTIMIZERS = {"adam": "Adam", "rmsprop": "RMSprop", "sgd": "SGD", "adadelta": "Adadelta"}
SLAB = 2**16  # weights whose gradient is held at once

#: A tensor, or the two factors ``x`` and ``dy`` of a dense kernel's gradient ``x.T @ dy``.
Gradient: TypeAlias = tf.Tensor | tuple[tf.Tensor, tf.Tensor]
_threads = ThreadpoolController()


@numba.njit(fastmath=True, nogil=True, cache=True, error_model="numpy")
def _update(
    name: str, arrays: tuple, gradient: np.ndarray, rate: np.float32, decay: np.float32
) -> None:
    """Step three flat arrays in place: the weights, and the optimizer's two running means."""
    weights, first, second = arrays
    f32 = np.float32
    adam, rmsprop, adadelta = name == "adam", name == "rmsprop", name == "adadelta"
    epsilon, tiny = f32(1e-7), f32(1e-30)  # ``tiny`` keeps the means from slow denormal numbers.
    for i in range(len(weights)):
        step = g = gradient[i] + decay * weights[i]
        if adam:
            first[i] += f32(0.1) * (g + tiny - first[i])
            second[i] += f32(0.001) * (g * g + tiny - second[i])
            step = first[i] / (np.sqrt(second[i]) + epsilon)
        elif rmsprop:
            first[i] += f32(0.1) * (g * g + tiny - first[i])
            step = g / np.sqrt(first[i] + epsilon)
        elif adadelta:
            first[i] += f32(0.05) * (g * g + tiny - first[i])
            step = g * np.sqrt((second[i] + epsilon) / (first[i] + epsilon))
            second[i] += f32(0.05) * (step * step + tiny - second[i])
        weights[i] -= rate * step


def _memory(variable: keras.Variable) -> np.ndarray:
    """Return a flat, writable view of a variable, which holds until it is next assigned."""
    view = np.from_dlpack(variable.value.value())
    return np.ctypeslib.as_array((ctypes.c_float * view.size).from_address(view.ctypes.data))


def _decay(variable: keras.Variable) -> float:
    """Return the gradient of a variable's L2 penalty, over its value."""
    return 2 * variable.regularizer.l2 if variable.regularizer else 0


class Optimizer:
    """Applies gradients and L2 penalties to variables. ``rate`` may be changed between steps."""

    def __init__(self, name: str, rate: float, variables: Sequence[keras.Variable]):
        self.name, self.rate, self.variables, self.steps = name, float(rate), variables, 0
        self.means = [np.zeros((2, np.prod(v.shape)), np.float32) for v in variables]

    def step(self, gradients: Sequence[Gradient]) -> None:
        """Update every variable once."""
        self.steps += 1
        unbiased = (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        rate = np.float32(self.rate * (unbiased if self.name == "adam" else 1))
        for variable, means, gradient in zip(self.variables, self.means, gradients, strict=True):
            arrays, decay = (_memory(variable), *means), np.float32(_decay(variable))
            if isinstance(gradient, tuple):
                self._step_slabs(arrays, gradient, rate, decay)
            else:
                _update(self.name, arrays, np.from_dlpack(gradient).ravel(), rate, decay)

    def _step_slabs(
        self, arrays: tuple, factors: tuple, rate: np.float32, decay: np.float32
    ) -> None:
        x, dy = map(np.from_dlpack, factors)
        width = dy.shape[1]
        rows = max(1, SLAB // width)

        def follow(starts: np.ndarray) -> None:
            for start in starts:
                slab = tuple(array[start * width : (start + rows) * width] for array in arrays)
                gradient = np.matmul(x[:, start : start + rows].T, dy).ravel()
                _update(self.name, slab, gradient, rate, decay)

        shares = np.array_split(np.arange(0, x.shape[1], rows), os.cpu_count() or 1)
        with _threads.limit(limits=1), ThreadPoolExecutor() as pool:
            list(pool.map(follow, shares))


class DeviceOptimizer:
    """The same interface to Keras's own optimizers, for variables that live on a GPU."""

    def __init__(self, name: str, rate: float, variables: Sequence[keras.Variable]):
        self.rate, self.variables = float(rate), variables
        self.keras = getattr(keras.optimizers, OPTIMIZERS[name])(self.rate)

    def step(self, gradients: Sequence[Gradient]) -> None:
        """Update every variable once."""
        self.keras.learning_rate = self.rate
        whole = [tf.matmul(*g, transpose_a=True) if isinstance(g, tuple) else g for g in gradients]
        pairs = zip(whole, self.variables, strict=True)
        self.keras.apply([g + _decay(v) * v if _decay(v) else g for g, v in pairs], self.variables)


def make_optimizer(
    name: str, rate: float, variables: Sequence[keras.Variable]
) -> Optimizer | DeviceOptimizer:
    """Return the optimizer that suits where the variables live."""
    kind = Optimizer if "CPU" in variables[0].value.device else DeviceOptimizer
    return kind(name, rate, variables)
