"""Rock as texture: statistics of frozen DINOv2 tokens over an image's tiles."""

import functools
import math
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import cv2
import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.camera import disturb
from rockutils.data.images import read_image, reading
from rockutils.data.pixels import files, identities
from rockutils.machine import cpu_dtype, parallel
from rockutils.texture import tiles
from rockutils.texture.dinov2 import PATCH, PREFIX_TOKENS, WIDTH, add_tokens
from rockutils.texture.engine import Engine

if TYPE_CHECKING:
    from rockutils.texture.graph import Graph

LEVELS = 3
BLOCKS = 3, 5, 7, 9
ONE_TILE_BLOCKS = 5, 7, 9, 11  # A small image is quick anyway, and gains from the last two.

_building = threading.Lock()  # The first thread that needs the network builds it for all.


def _sides(table: pd.DataFrame) -> pd.Series:
    """Return the side, in micrometres, of a square as large as each image's field of view."""
    known = table.reindex(columns=["height", "width", "um_per_pixel"]).astype(float)
    return (known["height"] * known["width"]) ** 0.5 * known["um_per_pixel"]


class Recipe(NamedTuple):
    """All that turns an image into features. A model keeps its own, and so its answers."""

    levels: int
    side: float  # of a usual field, in micrometres; NaN if that is not known
    blocks: tuple[int, ...]
    all_tiles: bool

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        levels: int = LEVELS,
        blocks: Sequence[int] | None = None,
        all_tiles: bool = False,
    ) -> Self:
        """Take the scale from training images, and stop at the level nearest their resolution."""
        native = math.sqrt((table["height"] * table["width"]).median() / math.prod(tiles.TILE))
        resolved = max(math.ceil(native - 0.25), 1)
        blocks = blocks or (BLOCKS if resolved > 1 else ONE_TILE_BLOCKS)
        sides = _sides(table).dropna()
        side = sides.median() if len(sides) else math.nan
        return cls(min(resolved, levels), side, tuple(blocks), all_tiles)

    @classmethod
    def of(cls, state: store.Arrays) -> Self:
        """Read a recipe from a model's arrays."""
        levels, side, blocks, all_tiles = (state[name].tolist() for name in cls._fields)
        return cls(levels, side, tuple(blocks), all_tiles)

    def arrays(self) -> store.Arrays:
        """Return the recipe as arrays."""
        return {name: np.array(value) for name, value in self._asdict().items()}

    @property
    def columns(self) -> np.ndarray:
        """Each feature's column, by statistic (mean or SD), block and channel."""
        return np.arange(2 * len(self.blocks) * WIDTH).reshape(2, -1, WIDTH)

    def extents(self, table: pd.DataFrame) -> list[float]:
        """Return each image's width of rock over that of a training image; 1 where not known."""
        return (_sides(table) / self.side).fillna(1).round(2).tolist()


def add_patch_tokens(graph: "Graph", pixels: str, blocks: Sequence[int]) -> str:
    """Add DINOv2 to a graph, and return its patch tokens, (tiles, blocks, patches, WIDTH)."""
    tokens = add_tokens(graph, pixels, tiles.TILE, blocks)
    return graph("Slice", tokens, [PREFIX_TOKENS], [2**31], [2])


@functools.cache
def _network(blocks: tuple[int, ...], dtype: str) -> Engine:
    """Return the compiled network from one tile to its patch tokens."""

    def build() -> bytes:
        from rockutils.texture.graph import Graph

        graph = Graph((1, *tiles.TILE, 3))
        output = add_patch_tokens(graph, "pixels", blocks)
        shape = 1, len(blocks), "patches", WIDTH
        return graph.finish(tokens=(output, shape)).SerializeToString()

    return Engine(["patch tokens", blocks], build, dtype)


def _tokens(pixels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return some tiles' patch tokens, (tiles, blocks, patches, WIDTH)."""
    with _building:
        network = _network(recipe.blocks, cpu_dtype())
    return np.concatenate(network(pixels[:, None]))


def _moments(tokens: np.ndarray) -> np.ndarray:
    """Return the mean and SD over tiles and patches, (2, blocks, WIDTH), and centre the tokens."""
    mean = tokens.mean(axis=2).mean(axis=0)
    tokens -= mean[:, None]
    variance = np.einsum("tbpw,tbpw->tbw", tokens, tokens).mean(axis=0) / tokens.shape[2]
    return np.stack([mean, np.sqrt(variance)])


def texture_features(
    table: pd.DataFrame, recipe: Recipe, seeds: Sequence[int] | None = None
) -> np.ndarray:
    """Describe each image, (images, 3072); with ``seeds``, as another camera might see it."""
    rows, extents = files(table), recipe.extents(table)

    def cut(position: int) -> np.ndarray:
        picture, bits = rows[position]
        with reading(picture):
            pixels = read_image(picture, bits)
            if seeds:
                pixels = disturb(pixels, seeds[position])
            levels = tiles.pyramid(pixels.shape, recipe.levels, extents[position])
            return tiles.cut(pixels, levels, recipe.all_tiles)

    def describe(positions: list[int]) -> list[np.ndarray]:
        each = [cut(position) for position in positions]
        ends = np.cumsum([len(own) for own in each])
        tokens = _tokens(np.concatenate(each), recipe)
        return [_moments(own).ravel() for own in np.split(tokens, ends[:-1])]

    def describe_all(positions: list[int]) -> list[np.ndarray]:
        """Give each thread four tiles or one image at a time, so that no core waits."""
        step = 4 if recipe.levels == 1 else 1
        chunks = [positions[start : start + step] for start in range(0, len(positions), step)]
        return [row for chunk in parallel(describe, chunks) for row in chunk]

    items = zip(identities(table), extents, seeds or [-1] * len(table), strict=True)
    known = [item if item[0] else None for item in items]
    settings = recipe.levels, recipe.blocks, recipe.all_tiles, cpu_dtype()
    return store.Rows("texture", settings, known, describe_all, batch=40).stacked()


def contributions(
    pixels: np.ndarray, recipe: Recipe, extent: float, weights: np.ndarray
) -> np.ndarray:
    """Map each place's part in ``features @ weights``, for the features of all the tiles."""
    levels = tiles.pyramid(pixels.shape, recipe.levels, extent)
    tokens = _tokens(tiles.cut(pixels, levels, all_tiles=True), recipe)
    mean, spread = _moments(tokens)[:, :, None] + 1e-9
    on_mean, on_spread = weights[recipe.columns][:, :, None]
    # The tangent to the square root shares the SD among the patches.
    parts = on_mean * (tokens + mean) + on_spread * (tokens**2 / spread + spread) / 2
    heats = iter(
        tiles.mirror(parts.sum(axis=(1, 3)).reshape(len(tokens), -1, tiles.TILE[1] // PATCH))
    )
    maps = []
    for level in levels:
        maps.append(
            np.block([[next(heats) for _ in range(level.columns)] for _ in range(level.rows)])
        )
    resized = [cv2.resize(each, maps[-1].shape[::-1]) for each in maps]
    counts = [level.rows * level.columns for level in levels]
    return np.average(resized, axis=0, weights=counts).astype(np.float32)


def column_spread(features: np.ndarray) -> np.ndarray:
    """Return the divisor that gives each column equal weight, and rows a length of about 1."""
    spread = features.std(axis=0)
    return np.maximum(spread, 1e-3 * spread.mean() + 1e-6) * np.float32(features.shape[1] ** 0.5)
