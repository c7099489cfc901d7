"""Rock as texture: statistics of frozen DINOv2 tokens over a pyramid of tiles."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from rockutils.data.weights import SOURCES
from rockutils.machine import cpu_dtype
from rockutils.texture.dinov2 import PATCH, PREFIX_TOKENS, WIDTH, add_tokens
from rockutils.texture.engine import Engine

if TYPE_CHECKING:
    from rockutils.texture.graph import Graph

TILE = 168, 224  # height and width: 4:3, like most microscope cameras
BLOCKS = 5, 7, 9, 11
COLUMNS = np.arange(2 * len(BLOCKS) * WIDTH).reshape(2, len(BLOCKS), WIDTH)  # mean or SD, block
MOST_TILES = 8  # along one side
MIRRORS = (), (0,), (1,), (0, 1)  # Tiles take turns, so pooling averages over mirror images.

Pyramid = list[tuple[int, int]]  # the rows and columns of tiles at each level


def pyramid(size: tuple[int, ...], levels: int, extent: float = 1.0) -> Pyramid:
    """Choose the tilings of an image of this height and width. Level n has about n by n tiles.

    ``extent`` is the width of rock in the image over that in a training image, so that a tile
    covers about as much rock as it did in training.

    >>> pyramid((1024, 1280), levels=3), pyramid((1024, 1280), levels=2, extent=2)
    ([(1, 1), (2, 2), (3, 3)], [(2, 2), (4, 4)])
    """
    tall = math.sqrt(size[0] / TILE[0] / (size[1] / TILE[1]))
    sides = sorted({round(level * extent) for level in range(1, levels + 1)} - {0}) or [1]

    def count(tiles: float) -> int:
        return min(max(round(tiles), 1), MOST_TILES)

    return [(count(side * tall), count(side / tall)) for side in sides]


def _mirror(tiles: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Mirror each tile in its own way. Doing so twice restores them."""
    return np.stack([np.flip(tile, MIRRORS[index % 4]) for index, tile in enumerate(tiles)])


def interpolation(height: int, rows: int) -> int:
    """Return OpenCV's method for bringing an image of this height to so many rows of tiles."""
    return cv2.INTER_AREA if height > 1.05 * rows * TILE[0] else cv2.INTER_CUBIC


def split(levels: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mirrored tiles of some images that whole tiles fill, row by row."""
    strips = [strip for level in levels for strip in np.vsplit(level, len(level) // TILE[0])]
    return _mirror([tile for s in strips for tile in np.hsplit(s, s.shape[1] // TILE[1])])


def cut(pixels: np.ndarray, grids: Pyramid) -> np.ndarray:
    """Resize an image to fill each grid in turn, and return all the tiles."""
    sizes = [((n * TILE[1], rows * TILE[0]), interpolation(len(pixels), rows)) for rows, n in grids]
    return split([cv2.resize(pixels, size, interpolation=method) for size, method in sizes])


def add_patch_tokens(graph: "Graph", tiles: str) -> str:
    """Add DINOv2 to a graph, and return its patch tokens, (tiles, blocks, patches, WIDTH)."""
    return graph("Slice", add_tokens(graph, tiles, TILE, BLOCKS), [PREFIX_TOKENS], [2**31], [2])


@functools.cache
def network(dtype: str) -> Engine:
    """Return the compiled network from one tile to its patch tokens."""

    def build() -> bytes:
        from rockutils.texture.graph import Graph

        graph = Graph((1, *TILE, 3))
        shape = 1, len(BLOCKS), "patches", WIDTH
        return graph.finish(tokens=(add_patch_tokens(graph, "pixels"), shape)).SerializeToString()

    return Engine([SOURCES["dinov2s"], TILE, BLOCKS], build, dtype)


def _tokens(tiles: np.ndarray) -> np.ndarray:
    """Return the patch tokens, (tiles, blocks, patches, WIDTH)."""
    return np.concatenate(network(cpu_dtype())(tiles[:, None]))


def _moments(tokens: np.ndarray) -> np.ndarray:
    """Return the mean and SD over tiles and patches, (2, blocks, WIDTH), and centre the tokens."""
    mean = tokens.mean(axis=2).mean(axis=0)
    tokens -= mean[:, None]
    variance = np.einsum("tbpw,tbpw->tbw", tokens, tokens).mean(axis=0) / tokens.shape[2]
    return np.stack([mean, np.sqrt(variance)])


def describe(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Sum up each image's tiles as the mean and SD of four blocks' tokens, laid out as COLUMNS."""
    ends = np.cumsum([len(tiles) for tiles in images])
    return [_moments(own).ravel() for own in np.split(_tokens(np.concatenate(images)), ends[:-1])]


def contributions(pixels: np.ndarray, grids: Pyramid, weights: np.ndarray) -> np.ndarray:
    """Map each place's part in the score ``features @ weights``, which is the map's mean."""
    tokens = _tokens(cut(pixels, grids))
    mean, spread = _moments(tokens)[:, :, None] + 1e-9
    on_mean, on_spread = weights[COLUMNS][:, :, None]
    # The tangent to the square root shares the SD among the patches.
    parts = on_mean * (tokens + mean) + on_spread * (tokens**2 / spread + spread) / 2
    tiles = _mirror(parts.sum(axis=(1, 3)).reshape(len(tokens), TILE[0] // PATCH, -1))
    counts = [rows * columns for rows, columns in grids]
    levels = zip(np.split(tiles, np.cumsum(counts)[:-1]), grids, strict=True)
    maps = [np.block([list(row) for row in np.split(level, rows)]) for level, (rows, _) in levels]
    resized = [cv2.resize(each, maps[-1].shape[::-1]) for each in maps]
    return np.average(resized, axis=0, weights=counts).astype(np.float32)
