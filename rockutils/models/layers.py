"""Keras layers that are born holding pretrained weights."""

from typing import Any

import numpy as np

from rockutils.data.weights import load_weights
from rockutils.models.runtime import KerasTensor, keras, layers
from rockutils.models.thawed import Thawed


class Pretrained:
    """Makes layers whose shapes and values come from one network's published weights.

    Parameters
    ----------
    name
        The backbone, which also prefixes every layer's name.
    dtype
        A Keras dtype policy.
    epsilon
        That of the network's batch normalisation.
    thawed
        Whether the layers will be trained. Batch normalisation never is, and is folded into
        the convolution before it, which gives the same answer sooner.
    """

    def __init__(self, name: str, dtype: str, epsilon: float, thawed: bool):
        self.name, self.dtype, self.epsilon, self.thawed = name, dtype, epsilon, thawed
        self.weights = load_weights(name)

    def has(self, path: str) -> bool:
        """Say whether the network has a layer at this path."""
        return f"{path}.weight" in self.weights

    def plain(self, kind: type, *arguments: object, **options: object) -> keras.Layer:
        """Make a layer without weights."""
        return kind(*arguments, dtype=self.dtype, **options)

    def _normalisation(self, path: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a frozen batch normalisation as a gain and an offset for each channel."""
        parts = "weight", "bias", "running_mean", "running_var"
        scale, offset, mean, variance = (self.weights[f"{path}.{part}"] for part in parts)
        gain = scale / np.sqrt(variance + self.epsilon)
        return gain, offset - mean * gain

    def _named(self, path: str) -> dict[str, Any]:
        return {"name": f"{self.name}_{path.replace('.', '_')}", "dtype": self.dtype}

    def norm(self, x: KerasTensor, path: str, activation: str | None = None) -> KerasTensor:
        """Batch-normalise with ImageNet's statistics, which training never changes."""
        x = layers.Rescaling(*self._normalisation(path), **self._named(path))(x)
        return self.plain(layers.Activation, activation)(x) if activation else x

    def conv(
        self,
        x: KerasTensor,
        path: str,
        norm: str | None = None,
        activation: str | None = None,
        stride: int = 1,
        padding: str | int = "same",
    ) -> KerasTensor:
        """Convolve, then normalise and activate if asked.

        A number as ``padding`` pads all sides alike. PyTorch's networks need that at stride 2,
        where Keras's ``"same"`` pads only the bottom and the right.
        """
        kernel = self.weights[f"{path}.weight"].transpose(2, 3, 1, 0)  # height, width, in, out
        bias = self.weights.get(f"{path}.bias")
        depthwise = kernel.shape[2] == 1
        if isinstance(padding, int):
            x, padding = self.plain(layers.ZeroPadding2D, padding)(x), "valid"
        if norm:
            gain, bias = self._normalisation(norm)
        if self.thawed:
            kernel = kernel.transpose(0, 1, 3, 2) if depthwise else kernel
            settings = kernel.shape, depthwise, stride, padding, activation
            layer = Thawed(
                *settings, learns_bias=not norm and bias is not None, **self._named(path)
            )
            layer.kernel.assign(kernel)
            if norm:
                layer.gain.assign(gain)
            if bias is not None:
                layer.bias.assign(bias)
            return layer(x)
        if norm:
            kernel = kernel * gain
        options = {
            "kernel_size": kernel.shape[:2],
            "strides": stride,
            "padding": padding,
            "use_bias": bias is not None,
            "activation": activation,
            "trainable": False,
            **self._named(path),
        }
        if depthwise:
            layer = layers.DepthwiseConv2D(depthwise_initializer="zeros", **options)
            kernel = kernel.transpose(0, 1, 3, 2)
        else:
            layer = layers.Conv2D(kernel.shape[3], kernel_initializer="zeros", **options)
        x = layer(x)
        layer.set_weights([kernel] if bias is None else [kernel, bias])
        return x
