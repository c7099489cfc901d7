"""Cut an image into a pyramid of tiles, and choose the few that describe it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

TILE = 168, 224  # height and width: 4:3, like most microscope cameras
MOST_TILES = 8  # along one side
MIRRORS = (), (0,), (1,), (0, 1)  # Tiles take turns, so pooling averages over mirror images.


class Level(NamedTuple):
    """One tiling of an image. A training image has ``number`` by ``number`` tiles in it."""

    number: int
    rows: int
    columns: int

    @property
    def size(self) -> tuple[int, int]:
        """The height and width that its tiles fill."""
        return self.rows * TILE[0], self.columns * TILE[1]


def pyramid(size: tuple[int, ...], levels: int, extent: float = 1.0) -> list[Level]:
    """Choose the tilings of an image of this height and width.

    ``extent`` is the width of rock in the image over that in a training image, so that a tile
    covers about as much rock as it did in training.

    >>> [level[1:] for level in pyramid((1024, 1280), levels=2, extent=2)]
    [(2, 2), (4, 4)]
    """
    tall = math.sqrt(size[0] / TILE[0] / (size[1] / TILE[1]))

    def count(tiles: float) -> int:
        return min(max(round(tiles), 1), MOST_TILES)

    by_side: dict[int, Level] = {}
    for number in range(1, levels + 1):
        side = round(number * extent)
        if side:
            by_side.setdefault(side, Level(number, count(side * tall), count(side / tall)))
    return list(by_side.values()) or [Level(1, count(tall), count(1 / tall))]


def sample(level: Level) -> list[tuple[int, int]]:
    """Choose two tiles for each training image's worth of rock, as far apart as they can be.

    Successive levels start from different corners, so together they visit all four.

    >>> sample(Level(2, 2, 2)), sample(Level(3, 3, 3))
    ([(0, 0), (1, 1)], [(0, 2), (2, 0)])
    """
    places = list(np.ndindex(level.rows, level.columns))
    wanted = max(2, round(2 * len(places) / level.number**2))
    chosen = [(0, level.columns - 1 if level.number % 2 else 0)]
    while len(chosen) < min(wanted, len(places)):
        gaps = [min(math.dist(place, other) for other in chosen) for place in places]
        row, column = places[np.argmax(gaps)]
        chosen.append((row, column))
    return chosen


def _plain(image: np.ndarray, row: int, column: int) -> np.ndarray:
    top, left = row * TILE[0], column * TILE[1]
    return image[top : top + TILE[0], left : left + TILE[1]]


def _turned(image: np.ndarray, level: Level, row: int, column: int) -> np.ndarray:
    """Cut an upright window at a tile's place, and turn it by 90 degrees."""
    top = round(row / (level.rows - 1) * (level.size[0] - TILE[1]))
    left = round(column / (level.columns - 1) * (level.size[1] - TILE[0]))
    return np.rot90(image[top : top + TILE[1], left : left + TILE[0]])


def mirror(tiles: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Mirror each tile in its own way. Doing so twice restores them."""
    return np.stack([np.flip(tile, MIRRORS[index % 4]) for index, tile in enumerate(tiles)])


def split(images: Sequence[np.ndarray], levels: Sequence[Level], all_tiles: bool) -> np.ndarray:
    """Return the tiles of an image at each level's size: all, row by row, or else a sample."""
    tiles = []
    for image, level in zip(images, levels, strict=True):
        places = list(np.ndindex(level.rows, level.columns)) if all_tiles else sample(level)
        can_turn = not all_tiles and min(level.rows, level.columns) > 1
        for number, place in enumerate(places):
            turn = can_turn and number % 2 == 1  # Rock has no right way up.
            tiles.append(_turned(image, level, *place) if turn else _plain(image, *place))
    return mirror(tiles)


def interpolation(height: int, level: Level) -> int:
    """Return OpenCV's method for bringing an image of this height to a level's size."""
    return cv2.INTER_AREA if height > 1.05 * level.size[0] else cv2.INTER_CUBIC


def cut(pixels: np.ndarray, levels: Sequence[Level], all_tiles: bool) -> np.ndarray:
    """Resize an image to fill each level in turn, and return its tiles."""
    resized = [
        cv2.resize(pixels, level.size[::-1], interpolation=interpolation(len(pixels), level))
        for level in levels
    ]
    return split(resized, levels, all_tiles)
