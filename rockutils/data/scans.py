"""Cut a large mosaic or slide scan into tiles, and tell rock from empty glass."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rockutils.data.images import is_deep, opened
from rockutils.errors import InputError

LARGEST_SCAN = 500 * 10**6  # pixels; held in memory at four bytes each
FLAT = 2.0  # SD, in levels, below which a patch shows nothing
LEAST_ROCK = 0.25  # share of a tile's patches that must show something


def read_scan(path: str | Path) -> Image.Image:
    """Decode a scan, refusing one that is too large from its header alone."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with opened(path) as image:
            if image.width * image.height <= LARGEST_SCAN and not is_deep(image):
                ImageOps.exif_transpose(image, in_place=True)
                return image
    finally:
        Image.MAX_IMAGE_PIXELS = usual
    raise InputError(
        f"{path} is {image.width:,} x {image.height:,} pixels. A scan must have 8 bits a channel "
        f"and at most {LARGEST_SCAN // 10**6} megapixels. Export it smaller, or in parts."
    )


def edges(length: int, tile: float) -> np.ndarray:
    """Divide a side into equal tiles as near to the wanted length as a whole number allows.

    >>> edges(1000, 240).tolist()
    [0, 250, 500, 750, 1000]
    """
    return np.linspace(0, length, max(1, round(length / tile)) + 1).round().astype(int)


def is_glass(tile: Image.Image) -> bool:
    """Say whether a tile is nearly all even in tone: bare glass in PPL, or black in XPL."""
    grey = np.asarray(tile.convert("L").resize((96, 96), Image.Resampling.BOX), float)
    return bool(np.mean(grey.reshape(8, 12, 8, 12).std(axis=(1, 3)) > FLAT) < LEAST_ROCK)
