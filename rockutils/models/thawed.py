"""A trainable convolution whose backward pass suits a CPU."""

import functools

import numpy as np

from rockutils.models.runtime import keras, tf

# TensorFlow never frees a graph that has a custom gradient in it. Each of these functions is
# therefore a small graph of its own, traced once, and no network's weights are held by it.
_traced = tf.function(autograph=False)


def _windows(x: tf.Tensor, size: tuple[int, int], stride: int, grid: tuple[int, int]) -> tf.Tensor:
    """Lay out what a kernel sees at each place of a grid as one row, (places, kernel inputs)."""
    margins = []  # As in TensorFlow's "same" padding, an odd one out goes at the far end.
    for length, reach, places in zip(x.shape[1:3], size, grid, strict=True):
        lacking = max((places - 1) * stride + reach - length, 0)
        margins.append([lacking // 2, lacking - lacking // 2])
    x = tf.pad(x, [[0, 0], *margins, [0, 0]])
    _, height, width, depth = x.shape
    row, column, i, j = np.indices((*grid, *size)).reshape(4, -1)
    seen = (stride * row + i) * width + stride * column + j
    if not np.array_equal(seen, np.arange(height * width)):
        x = tf.gather(tf.reshape(x, (-1, height * width, depth)), seen, axis=1)
    return tf.reshape(x, (-1, size[0] * size[1] * depth))


@_traced
def _convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """Convolve, and find the kernel's gradient as one matrix product, which is twice as fast."""
    size = kernel.shape[:2]

    @tf.custom_gradient
    def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tuple:
        def backward(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = _windows(x, tuple(size), stride, y.shape[1:3])
            product = tf.matmul(rows, tf.reshape(dy, (-1, y.shape[3])), transpose_a=True)
            dx = tf.compat.v1.nn.conv2d_backprop_input(
                tf.shape(x), kernel, dy, [1, stride, stride, 1], padding
            )
            return dx, tf.reshape(product, kernel.shape)

        y = tf.nn.conv2d(x, kernel, stride, padding)
        return y, backward

    return convolve(x, kernel)


@_traced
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


@_traced
@tf.custom_gradient
def _silu(x: tf.Tensor) -> tuple:
    """SiLU, whose gradient is compiled into one pass over memory instead of five."""
    return x * tf.sigmoid(x), lambda dy: _silu_backward(x, dy)


class Thawed(keras.Layer):
    """A pretrained convolution that learns, with its frozen batch normalisation folded in.

    Parameters
    ----------
    kernel_shape
        Height, width, in and out; for a depthwise kernel, height, width, channels and 1.
    learns_bias
        Whether the ``bias`` learns. The ``gain`` of each channel never does.
    """

    def __init__(
        self,
        kernel_shape: tuple[int, ...],
        depthwise: bool,
        stride: int,
        padding: str,
        activation: str | None,
        learns_bias: bool,
        **options: object,
    ):
        super().__init__(**options)
        self.depthwise, self.learns_bias = depthwise, learns_bias
        self.stride, self.padding, self.activation = stride, padding.upper(), activation
        channels = kernel_shape[2 if depthwise else 3]
        weight = functools.partial(self.add_weight, autocast=False)
        self.kernel = weight(tuple(kernel_shape), "zeros", name="kernel")
        self.gain = weight((channels,), "ones", name="gain", trainable=False)
        self.bias = weight((channels,), "zeros", name="bias", trainable=learns_bias)
        self.built = True

    def get_config(self) -> dict:
        names = "depthwise", "stride", "padding", "activation", "learns_bias"
        settings = {name: getattr(self, name) for name in names}
        return super().get_config() | settings | {"kernel_shape": tuple(self.kernel.shape)}

    def compute_output_shape(self, shape: tuple) -> tuple:
        reach = self.kernel.shape[:2] if self.padding == "VALID" else (1, 1)
        sides = zip(shape[1:3], reach, strict=True)
        grid = [(side - r) // self.stride + 1 if side else None for side, r in sides]
        return shape[0], *grid, self.kernel.shape[2 if self.depthwise else 3]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        kernel = self.kernel * (self.gain[:, None] if self.depthwise else self.gain)
        convolve = _convolve_depthwise if self.depthwise else _convolve
        y = convolve(x, tf.cast(kernel, x.dtype), self.stride, self.padding)
        y = tf.nn.bias_add(y, tf.cast(self.bias, y.dtype))
        return _silu(y) if self.activation == "silu" else keras.activations.get(self.activation)(y)
