"""DINOv2-S with registers, a self-supervised vision transformer, as an ONNX graph.

The network is described by Oquab et al. 2023 (arXiv:2304.07193) and its registers by Darcet et al.
2023 (arXiv:2309.16588). It is never trained here, so it needs no TensorFlow.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from rockutils.data.weights import IMAGENET, load_weights
from rockutils.errors import InputError

if TYPE_CHECKING:  # A prediction needs only the constants below, and should not wait for onnx.
    from rockutils.texture.graph import Graph

PATCH = 14  # pixels along the side of a patch
WIDTH = 384  # numbers in a token
HEADS = 6
DEPTH = 12
PREFIX_TOKENS = 5  # the class token and four registers, which come before the patches


def add_tokens(graph: Graph, pixels: str, size: tuple[int, int], blocks: Sequence[int]) -> str:
    """Add the network to a graph, and return the name of some of its blocks' tokens.

    Parameters
    ----------
    pixels
        The name of RGB values from 0 to 255, of shape (batch, height, width, 3).
    size
        That height and width, both multiples of 14.
    blocks
        Blocks to read, from 0 to 11. Those after the deepest one are not built.

    Returns
    -------
    The name of ``float32`` values, (batch, len(blocks), 5 + patches, 384): the class token, four
    registers, then the patches row by row, all after the network's final normalisation.
    """
    if any(side < PATCH or side % PATCH for side in size):
        raise InputError(f"Size {size} does not divide into patches: use multiples of {PATCH}.")
    if not blocks or not all(0 <= block < DEPTH for block in blocks):
        raise InputError(f"Cannot read blocks {blocks}: choose one or more from 0 to {DEPTH - 1}.")
    x = _embed(graph, pixels, size[0] // PATCH, size[1] // PATCH)
    after = [x := _block(graph, x, f"blocks.{block}") for block in range(max(blocks) + 1)]
    chosen = [graph("Unsqueeze", _normalise(graph, after[n], "norm"), [1]) for n in blocks]
    return graph("Concat", *chosen, axis=1)


def _embed(graph: Graph, pixels: str, rows: int, columns: int) -> str:
    weights, (mean, spread) = load_weights("dinov2s"), 255 * np.array(IMAGENET)
    x = graph("Div", graph("Sub", graph.floats(pixels), mean), spread)
    x = graph("Transpose", x, perm=[0, 3, 1, 2])
    kernel, bias = weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"]
    x = graph("Conv", x, kernel, bias, strides=[PATCH, PATCH])
    x = graph("Transpose", graph("Reshape", x, [0, WIDTH, -1]), perm=[0, 2, 1])
    x = graph("Pad", x, [0, PREFIX_TOKENS, 0, 0, 0, 0])  # (batch, 5 + patches, WIDTH)
    positions = _positions(weights["pos_embed"][0], rows, columns)
    return graph("Add", x, np.vstack([weights["cls_token"][0], weights["reg_token"][0], positions]))


def _positions(learnt: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Resize the square grid of position vectors that the network was trained with."""
    side = round(len(learnt) ** 0.5)
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    down, across = (identity.resize((side, n), Image.Resampling.BICUBIC) for n in (rows, columns))
    return np.kron(np.asarray(down), np.asarray(across)) @ learnt


def _block(graph: Graph, x: str, name: str) -> str:
    weights = load_weights("dinov2s")
    mixed = _attend(graph, _normalise(graph, x, f"{name}.norm1"), f"{name}.attn.qkv")
    x = graph("Add", x, _dense(graph, mixed, f"{name}.attn.proj", weights[f"{name}.ls1.gamma"]))
    hidden = graph("Gelu", _dense(graph, _normalise(graph, x, f"{name}.norm2"), f"{name}.mlp.fc1"))
    return graph("Add", x, _dense(graph, hidden, f"{name}.mlp.fc2", weights[f"{name}.ls2.gamma"]))


def _attend(graph: Graph, x: str, name: str) -> str:
    depth = WIDTH // HEADS

    def project(number: int, order: list[int], gain: float = 1) -> str:
        y = _dense(graph, x, name, gain, slice(number * WIDTH, (number + 1) * WIDTH))
        return graph("Transpose", graph("Reshape", y, [0, 0, HEADS, depth]), perm=order)

    query, key = project(0, [0, 2, 1, 3], depth**-0.5), project(1, [0, 2, 3, 1])
    attention = graph("Softmax", graph("MatMul", query, key))  # (batch, HEADS, tokens, tokens)
    mixed = graph("MatMul", attention, project(2, [0, 2, 1, 3]))
    return graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])


def _dense(
    graph: Graph, x: str, name: str, gain: np.ndarray | float = 1, outputs: slice = slice(None)
) -> str:
    """Apply a linear layer, or some of its outputs, with a gain folded in."""
    kernel, bias = (load_weights("dinov2s")[f"{name}.{p}"][outputs] for p in ("weight", "bias"))
    return graph("Add", graph("MatMul", x, kernel.T * gain), bias * gain)


def _normalise(graph: Graph, x: str, name: str) -> str:
    scale, offset = (load_weights("dinov2s")[f"{name}.{part}"] for part in ("weight", "bias"))
    return graph("LayerNormalization", x, scale, offset, epsilon=1e-6)
