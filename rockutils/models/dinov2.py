"""DINOv2-S with registers, a self-supervised vision transformer, in Keras.

The network is described by Oquab et al. 2023 (arXiv:2304.07193) and its registers by Darcet et al.
2023 (arXiv:2309.16588).

Inside the model the tokens of a whole batch are the rows of one matrix. TensorFlow fuses a
two-dimensional product with its bias and GELU, which otherwise cost more than the product itself.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rockutils.errors import InputError
from rockutils.models.runtime import KerasTensor, keras, layers

ops = keras.ops

PATCH = 14  # pixels along the side of a patch
WIDTH = 384  # numbers in a token
HEADS = 6
DEPTH = 12
PREFIX_TOKENS = 5  # the class token and four registers, which come before the patches

_MEAN = np.array([0.485, 0.456, 0.406]) * 255
_SPREAD = np.array([0.229, 0.224, 0.225]) * 255

Weights = Mapping[str, np.ndarray]


def dinov2_tokens(
    weights: Weights, size: tuple[int, int], blocks: Sequence[int], dtype: str = "float32"
) -> keras.Model:
    """Build a frozen model from pixels to the tokens of some of DINOv2-S's blocks.

    Parameters
    ----------
    weights : mapping of str to ndarray
        Pretrained arrays under timm's names.
    size : tuple of int
        Height and width of the images, both multiples of 14.
    blocks : sequence of int
        Blocks to read, from 0 to 11. Those after the deepest one are not built.
    dtype : str
        Keras dtype policy: "float32" or "mixed_bfloat16".

    Returns
    -------
    keras.Model
        Takes ``uint8`` RGB of shape (batch, height, width, 3) and returns ``float32`` of shape
        (batch, len(blocks), 5 + patches, 384): the class token, four registers, then the patches
        row by row. Each block's tokens have passed through the network's final normalisation.
    """
    _check(size, blocks)
    pixels = keras.Input((*size, 3), dtype="uint8")
    tokens = _embed(pixels, weights, dtype)  # (batch, count, WIDTH)
    count = tokens.shape[1]
    rows = ops.reshape(tokens, (-1, WIDTH))
    after = []
    for block in range(max(blocks) + 1):
        rows = _block(rows, count, weights, f"blocks.{block}", dtype)
        after.append(rows)
    chosen = [_normalise(after[block], weights, "norm", "float32") for block in blocks]
    stacked = ops.stack([ops.reshape(each, (-1, count, WIDTH)) for each in chosen], axis=1)
    model = keras.Model(pixels, stacked, name="dinov2s")
    model.trainable = False
    return model


def _check(size: tuple[int, int], blocks: Sequence[int]) -> None:
    if any(side < PATCH or side % PATCH for side in size):
        raise InputError(f"Size {size} does not divide into patches: use multiples of {PATCH}.")
    if not blocks or not all(0 <= block < DEPTH for block in blocks):
        raise InputError(f"Cannot read blocks {blocks}: choose one or more from 0 to {DEPTH - 1}.")


class _Arrange(layers.Layer):
    """Add each patch's position, and put the class token and the registers in front."""

    def __init__(self, prefix: np.ndarray, positions: np.ndarray, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.prefix = self.add_weight(prefix.shape, keras.initializers.Constant(prefix))
        self.positions = self.add_weight(positions.shape, keras.initializers.Constant(positions))

    def call(self, patches: KerasTensor) -> KerasTensor:
        prefix = ops.broadcast_to(self.prefix, (ops.shape(patches)[0], PREFIX_TOKENS, WIDTH))
        return ops.concatenate([prefix, patches + self.positions], axis=1)


def _embed(pixels: KerasTensor, weights: Weights, dtype: str) -> KerasTensor:
    scaled = layers.Rescaling((1 / _SPREAD).tolist(), (-_MEAN / _SPREAD).tolist())(pixels)
    projection = layers.Conv2D(WIDTH, PATCH, strides=PATCH, dtype=dtype)
    patches = projection(scaled)  # (batch, rows, columns, WIDTH)
    kernel = weights["patch_embed.proj.weight"].transpose(2, 3, 1, 0)
    projection.set_weights([kernel, weights["patch_embed.proj.bias"]])
    prefix = np.concatenate([weights["cls_token"], weights["reg_token"]], axis=1)
    positions = _resize_positions(weights["pos_embed"], patches.shape[1:3])
    patches = ops.reshape(patches, (-1, len(positions), WIDTH))
    return _Arrange(prefix, positions, dtype=dtype)(patches)


def _resize_positions(positions: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    side = round(positions.shape[1] ** 0.5)
    square = positions.reshape(side, side, WIDTH)
    resized = ops.image.resize(square, grid, interpolation="bicubic", antialias=True)
    return ops.convert_to_numpy(resized).reshape(-1, WIDTH)


def _block(rows: KerasTensor, count: int, weights: Weights, name: str, dtype: str) -> KerasTensor:
    normalised = _normalise(rows, weights, f"{name}.norm1", dtype)
    mixed = _attend(normalised, count, weights, f"{name}.attn.qkv", dtype)
    kernel, bias = _linear(weights, f"{name}.attn.proj", weights[f"{name}.ls1.gamma"])
    rows = rows + _dense(mixed, kernel, bias, dtype)

    normalised = _normalise(rows, weights, f"{name}.norm2", dtype)
    hidden = _dense(normalised, *_linear(weights, f"{name}.mlp.fc1"), dtype, activation="gelu")
    kernel, bias = _linear(weights, f"{name}.mlp.fc2", weights[f"{name}.ls2.gamma"])
    return rows + _dense(hidden, kernel, bias, dtype)


def _attend(rows: KerasTensor, count: int, weights: Weights, name: str, dtype: str) -> KerasTensor:
    depth = WIDTH // HEADS
    gain = np.repeat([depth**-0.5, 1, 1], WIDTH)  # the query is scaled once, in its weights
    kernel, bias = _linear(weights, name, gain)
    parts = []
    for part_kernel, part_bias in zip(np.hsplit(kernel, 3), np.split(bias, 3), strict=True):
        part = ops.reshape(_dense(rows, part_kernel, part_bias, dtype), (-1, count, HEADS, depth))
        parts.append(ops.transpose(part, (0, 2, 1, 3)))  # (batch, HEADS, count, depth)
    query, key, value = parts
    attention = ops.softmax(ops.matmul(query, ops.swapaxes(key, 2, 3)))
    mixed = ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3))
    return ops.reshape(mixed, (-1, WIDTH))


def _linear(
    weights: Weights, name: str, gain: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear layer's kernel and bias, with a gain on its outputs folded in."""
    return weights[f"{name}.weight"].T * gain, weights[f"{name}.bias"] * gain


def _dense(
    rows: KerasTensor,
    kernel: np.ndarray,
    bias: np.ndarray,
    dtype: str,
    activation: str | None = None,
) -> KerasTensor:
    layer = layers.Dense(len(bias), activation, kernel_initializer="zeros", dtype=dtype)
    result = layer(rows)
    layer.set_weights([kernel, bias])
    return result


def _normalise(rows: KerasTensor, weights: Weights, name: str, dtype: str) -> KerasTensor:
    layer = layers.LayerNormalization(epsilon=1e-6, dtype=dtype)
    result = layer(rows)
    layer.set_weights([weights[f"{name}.weight"], weights[f"{name}.bias"]])
    return result
