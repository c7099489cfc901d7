"""From a table's rows to their pixels. A row has a file's ``path``, or its own ``pixels``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.images import Picture, Size, read_resized
from rockutils.errors import InputError
from rockutils.machine import parallel

#: What a model takes: a collection's table, or ``uint8`` RGB images.
type Images = pd.DataFrame | Sequence[np.ndarray] | np.ndarray


def as_rows(images: Images) -> pd.DataFrame:
    """Return a table as it is, or make one that holds some ``uint8`` RGB images."""
    if isinstance(images, pd.DataFrame):
        return images
    pictures = [np.asarray(image) for image in images]
    for pixels in pictures:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise InputError(
                f"An image is {pixels.dtype} of shape {pixels.shape}. Give a table from "
                "load_collection, or a list of uint8 RGB images of shape (height, width, 3)."
            )
    table = pd.DataFrame([pixels.shape[:2] for pixels in pictures], columns=["height", "width"])
    return table.assign(pixels=pd.Series(pictures, dtype=object), bits=8)


def in_memory(table: pd.DataFrame) -> bool:
    """Say whether a table holds pixels in place of paths."""
    return "path" not in table


def files(table: pd.DataFrame) -> list[tuple[Picture, int]]:
    """Return the arguments that read each row: its path or pixels, and its bit depth."""
    pictures = table["pixels"] if in_memory(table) else map(str, table["path"])
    bits = map(int, table["bits"]) if "bits" in table else [16] * len(table)
    return list(zip(pictures, bits, strict=True))


def identities(table: pd.DataFrame) -> list[str | None]:
    """Return, for keys of the store, a text that changes whenever a row's pixels would.

    Pixels in memory, and files that cannot be opened, have none, so nothing is stored of them.
    """
    if in_memory(table):
        return [None] * len(table)
    pairs = zip(store.digests(table["path"]), files(table), strict=True)
    return [f"{digest}/{bits}" if digest else None for digest, (_, bits) in pairs]


def load_pixels(table: pd.DataFrame, size: Size) -> np.ndarray:
    """Return a table's images at one size, (images, height, width, 3), decoding each only once."""
    rows = files(table)

    def read(position: int) -> np.ndarray:
        picture, bits = rows[position]
        return read_resized(picture, size, bits)

    return store.Rows("pixels", size, identities(table), lambda p: parallel(read, p)).stacked()
