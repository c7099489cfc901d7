"""The pictures of a page: inside it, or in a folder beside it if they are very many."""

import base64
import hashlib
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import pandas as pd

from rockutils.data.images import read_resized
from rockutils.data.outputs import PICTURES_MARK
from rockutils.data.pixels import files
from rockutils.errors import InputError
from rockutils.machine import parallel

LARGE = 1024  # pixels on the longer side: enough to judge the grains
NAME_LENGTH = 20  # of a file in a folder of pictures


def _jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 65])[1].tobytes()


def data_url(pixels: np.ndarray) -> str:
    """Embed pixels as a JPEG."""
    return "data:image/jpeg;base64," + base64.b64encode(_jpeg(pixels)).decode()


def shrunk(table: pd.DataFrame, side: int = LARGE) -> list[np.ndarray]:
    """Read a table's images with at most so many pixels a side."""
    sizes = table[["height", "width"]].to_numpy()
    zoom = np.minimum(side / sizes.max(axis=1, keepdims=True), 1)
    sizes = np.maximum(sizes * zoom, 1).round().astype(int).tolist()
    pairs = list(zip(files(table), sizes, strict=True))

    def read(pair: tuple) -> np.ndarray:
        (picture, bits), (height, width) = pair
        return read_resized(picture, (height, width), bits)

    return parallel(read, pairs)


def large_views(table: pd.DataFrame, side: int = LARGE) -> list[tuple[str, str]]:
    """Return each image's embedded picture and its name."""
    return list(zip(map(data_url, shrunk(table, side)), table["name"], strict=True))


class PictureFolder:
    """``NAME_pictures``, beside a page. A mark in it keeps it from being read as a collection."""

    def __init__(self, page: Path):
        self.folder = page.with_name(f"{page.stem}_pictures")
        self._mark = self.folder / PICTURES_MARK
        self._used: set[Path] = set()

    def open(self) -> None:
        """Make the folder, unless one of that name is not ours."""
        if self.folder.exists() and not self._mark.exists():
            raise InputError(f"{self.folder} exists, and is not ours. Choose another output.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._mark.touch()

    def url(self, pixels: np.ndarray) -> str:
        """Save a picture, once, and return its address from the page."""
        content = _jpeg(pixels)
        path = self.folder / f"{hashlib.sha256(content).hexdigest()[:NAME_LENGTH]}.jpg"
        if path not in self._used:
            path.write_bytes(content)
            self._used.add(path)
        return quote(f"{self.folder.name}/{path.name}")

    def sweep(self) -> None:
        """Delete the pictures of earlier pages."""
        if self._mark.exists():
            for path in set(self.folder.glob("[0-9a-f]" * NAME_LENGTH + ".jpg")) - self._used:
                path.unlink()
