"""Cut a large mosaic or slide scan into tiles, and tell rock from empty glass."""

from pathlib import Path

import numpy as np
from PIL import Image

from rockutils.data.images import decode
from rockutils.errors import InputError

LARGEST_SCAN = 500 * 10**6  # pixels
PATCH = 12  # pixels along a patch's side, in a tile shrunk to 8 x 8 patches
FLAT = 2.0  # SD, in levels, below which a patch shows nothing
LEAST_ROCK = 0.25  # share of a tile's patches that must show something


def read_scan(path: str | Path) -> np.ndarray:
    """Decode a scan, refusing one that is too large from its header alone."""
    values = decode(path, largest=LARGEST_SCAN)
    if values.dtype != np.uint8:
        raise InputError(f"{path} has 16 bits a channel, and a scan must have 8. Export it so.")
    return values


def edges(length: int, tile: float) -> np.ndarray:
    """Divide a side into equal tiles as near to the wanted length as a whole number allows.

    >>> edges(1000, 240).tolist()
    [0, 250, 500, 750, 1000]
    """
    return np.linspace(0, length, max(1, round(length / tile)) + 1).round().astype(int)


def is_glass(tile: np.ndarray) -> bool:
    """Say whether a tile is nearly all smooth: bare glass in PPL, or black in XPL.

    Vignetting makes glass darker towards the corners, so each patch's slope is taken away first.
    """
    small = Image.fromarray(tile).convert("L").resize((8 * PATCH, 8 * PATCH), Image.Resampling.BOX)
    patches = np.asarray(small, float).reshape(8, PATCH, 8, PATCH).swapaxes(1, 2).reshape(64, -1)
    plane = np.column_stack([np.ones(PATCH**2), *np.indices((PATCH, PATCH)).reshape(2, -1)])
    detail = patches.T - plane @ np.linalg.lstsq(plane, patches.T)[0]
    return bool(np.mean(detail.std(axis=0) > FLAT) < LEAST_ROCK)
