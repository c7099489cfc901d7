"""The working scale that a texture model takes from its training images, and features at it."""

import math
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.camera import disturb
from rockutils.data.images import files, identities, parallel, read_image
from rockutils.machine import cpu_dtype
from rockutils.store import Arrays
from rockutils.texture import tiles


def _sides(table: pd.DataFrame) -> pd.Series:
    """Return the side, in micrometres, of a square as large as each image's field of view."""
    known = table.reindex(columns=["height", "width", "um_per_pixel"]).astype(float)
    return (known["height"] * known["width"]) ** 0.5 * known["um_per_pixel"]


def working_scale(table: pd.DataFrame, most_levels: int) -> Arrays:
    """Return the pyramid's ``levels``, and the usual ``side`` of a field (NaN if not known).

    The finest level is the nearest to the training images' own resolution.
    """
    native = math.sqrt((table["height"] * table["width"]).median() / math.prod(tiles.TILE))
    levels = min(max(math.ceil(native - 0.25), 1), most_levels)
    sides = _sides(table).dropna()
    return {"levels": np.array(levels), "side": np.array(sides.median() if len(sides) else np.nan)}


def extents(table: pd.DataFrame, scale: Arrays) -> list[float]:
    """Return each image's width of rock over that of a training image; 1 where not known."""
    return (_sides(table) / scale["side"].item()).fillna(1).round(2).tolist()


def texture_features(
    table: pd.DataFrame, scale: Arrays, seeds: Sequence[int] | None = None
) -> np.ndarray:
    """Describe each image, (images, 3072); with ``seeds``, as another camera might see it."""
    rows, extent, levels = files(table), extents(table, scale), scale["levels"].item()

    def prepare(position: int) -> np.ndarray:
        pixels = read_image(*rows[position])
        pixels = pixels if seeds is None else disturb(pixels, seeds[position])
        return tiles.cut(pixels, tiles.pyramid(pixels.shape, levels, extent[position]))

    def describe(positions: list[int]) -> list[np.ndarray]:
        """Describe four tiles or one image in each thread, so that no core waits."""
        step = 4 if levels == 1 else 1
        chunks = [positions[start : start + step] for start in range(0, len(positions), step)]
        tiles.network(cpu_dtype())  # built once, before the threads need it
        parts = parallel(lambda chunk: tiles.describe([*map(prepare, chunk)]), chunks)
        return [row for part in parts for row in part]

    return store.Rows(
        "texture",
        (levels, cpu_dtype()),
        list(zip(identities(table), extent, seeds or repeat(None), strict=False)),
        describe,
        batch=20,
    ).stacked()


def column_spread(features: np.ndarray) -> np.ndarray:
    """Return the divisor that gives each column equal weight, and rows a length of about 1."""
    spread = features.std(axis=0)
    return np.maximum(spread, 1e-3 * spread.mean() + 1e-6) * np.float32(features.shape[1] ** 0.5)
