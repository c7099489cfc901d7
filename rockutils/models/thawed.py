"""A trainable convolution whose backward pass suits a CPU."""

import numpy as np

from rockutils.models.runtime import keras, tf


def _windows(x: tf.Tensor, size: tuple[int, int], stride: int, grid: tuple[int, int]) -> tf.Tensor:
    """Lay out what a kernel sees at each place of a grid as one row, (places, kernel inputs)."""
    _, height, width, depth = x.shape
    row, column, i, j = np.indices((*grid, *size)).reshape(4, -1)
    seen = (stride * row + i) * width + stride * column + j
    if not np.array_equal(seen, np.arange(height * width)):
        x = tf.gather(tf.reshape(x, (-1, height * width, depth)), seen, axis=1)
    return tf.reshape(x, (-1, size[0] * size[1] * depth))


def _convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """Convolve, and find the kernel's gradient as one matrix product, which is twice as fast."""
    size = kernel.shape[:2]
    margins = [[0, 0], *([side // 2 * (padding == "SAME")] * 2 for side in size), [0, 0]]

    @tf.custom_gradient
    def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tuple:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = _windows(tf.pad(x, margins), tuple(size), stride, y.shape[1:3])
            product = tf.matmul(rows, tf.reshape(dy, (-1, y.shape[3])), transpose_a=True)
            dx = tf.compat.v1.nn.conv2d_backprop_input(
                tf.shape(x), kernel, dy, [1, stride, stride, 1], padding
            )
            return dx, tf.reshape(product, kernel.shape)

        y = tf.nn.conv2d(x, kernel, stride, padding)
        return y, backward

    return convolve(x, kernel)


def _convolve_depthwise(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """Convolve each channel alone, avoiding the slow bfloat16 kernel for the input's gradient."""
    strides = [1, stride, stride, 1]

    @tf.custom_gradient
    def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tuple:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            if stride == 1 and padding == "SAME":
                dx = tf.nn.depthwise_conv2d(dy, kernel[::-1, ::-1], strides, padding)
            else:
                wide = tf.cast(kernel, tf.float32), tf.cast(dy, tf.float32)
                dx = tf.nn.depthwise_conv2d_backprop_input(tf.shape(x), *wide, strides, padding)
            own = tf.nn.depthwise_conv2d_backprop_filter(x, kernel.shape, dy, strides, padding)
            return tf.cast(dx, x.dtype), own

        return tf.nn.depthwise_conv2d(x, kernel, strides, padding), backward

    return convolve(x, kernel)


@tf.function(jit_compile=True, autograph=False, reduce_retracing=True)
def _silu_backward(x: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    wide = tf.cast(x, tf.float32)
    gate = tf.sigmoid(wide)
    return tf.cast(tf.cast(dy, tf.float32) * gate * (1 + wide * (1 - gate)), x.dtype)


@tf.custom_gradient
def _silu(x: tf.Tensor) -> tuple:
    """SiLU, whose gradient is compiled into one pass over memory instead of five."""
    return x * tf.sigmoid(x), lambda dy: _silu_backward(x, dy)


class Thawed(keras.Layer):
    """A pretrained convolution that learns, with its frozen batch normalisation folded in.

    Parameters
    ----------
    kernel, bias
        What is learnt. The kernel is (height, width, in, out), with ``in`` 1 if it is depthwise.
    gain, offset
        The normalisation that follows, for a convolution without a bias.
    """

    def __init__(
        self,
        kernel: np.ndarray,
        bias: np.ndarray | None,
        gain: np.ndarray | None,
        offset: np.ndarray | None,
        stride: int,
        padding: str,
        activation: str | None,
        **options: object,
    ):
        super().__init__(**options)
        self.depthwise, self.stride, self.padding = kernel.shape[2] == 1, stride, padding.upper()
        self.activation = _silu if activation == "silu" else keras.activations.get(activation)
        self.gain, self.offset = gain, offset
        if self.depthwise:
            kernel = kernel.transpose(0, 1, 3, 2)
            self.gain = None if gain is None else gain[:, None]
        self.kernel = self._learnt("kernel", kernel)
        self.bias = None if bias is None else self._learnt("bias", bias)

    def _learnt(self, name: str, value: np.ndarray) -> keras.Variable:
        return self.add_weight(value.shape, lambda *_, **__: value, name=name, autocast=False)

    def compute_output_shape(self, shape: tuple) -> tuple:
        reach = self.kernel.shape[:2] if self.padding == "VALID" else (1, 1)
        grid = [(side - r) // self.stride + 1 for side, r in zip(shape[1:3], reach, strict=True)]
        return shape[0], *grid, self.kernel.shape[2 if self.depthwise else 3]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        kernel = tf.cast(self.kernel if self.gain is None else self.kernel * self.gain, x.dtype)
        convolve = _convolve_depthwise if self.depthwise else _convolve
        y = convolve(x, kernel, self.stride, self.padding)
        if (bias := self.offset if self.bias is None else self.bias) is not None:
            y = tf.nn.bias_add(y, tf.cast(bias, y.dtype))
        return self.activation(y)
