"""Read image files as ``uint8`` RGB pixels."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from rockutils import store
from rockutils.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")

Size = tuple[int, int]  # height, width
Item = TypeVar("Item")
Result = TypeVar("Result")


class UnreadableError(InputError):
    """A file that cannot be decoded whole."""

    def __init__(self, path: str | Path, cause: str):
        super().__init__(f"Cannot read {path}: {cause}. Export or copy the image again.")
        self.cause = cause


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    """Open an image, turning any failure to decode it into an `UnreadableError`."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except UnreadableError:
        raise
    except FileNotFoundError:
        raise UnreadableError(path, "no such file") from None
    except UnidentifiedImageError:
        empty = Path(path).stat().st_size == 0
        cause = "the file is empty" if empty else "not a whole JPEG, PNG, TIFF, BMP or WebP image"
        raise UnreadableError(path, cause) from None
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise UnreadableError(path, f"larger than the limit of {limit} megapixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableError(path, f"damaged or cut short ({error})") from None


def is_deep(image: Image.Image) -> bool:
    """Say whether a file that is open, and not yet decoded, has 16-bit samples."""
    return any(";16" in str(tile.args) for tile in getattr(image, "tile", []))


def _deep_values(image: Image.Image, path: str | Path) -> np.ndarray | None:
    """Return a 16-bit file's stored values, whose low bytes Pillow drops; None for 8 bits."""
    if image.mode in ("F", "I"):
        raise UnreadableError(path, "32-bit or signed pixels, where 8 or 16 bits are needed")
    if not is_deep(image):
        return None
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
    values = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if values is None:
        raise UnreadableError(path, "damaged or cut short")
    return values if values.dtype == np.uint16 else None


def _decode(path: str | Path, bits: int, at_least: int | None = None) -> Image.Image:
    with opened(path) as image:
        values = _deep_values(image, path)
        if values is not None:
            # Many programs write the tag as 65535 whatever the camera, so it can only lower.
            stated = int(np.max(image.getexif().get(ExifTags.Base.MaxSampleValue, 0))).bit_length()
            bits = min(bits, stated) if stated > 8 else bits
            bits = max(bits, int(values.max()).bit_length())
            return Image.fromarray((values >> (bits - 8)).astype(np.uint8))
        if at_least:
            image.draft("RGB", (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return image.convert("RGB")


def read_image(path: str | Path, bits: int = 16) -> np.ndarray:
    """Read an image upright, as ``uint8`` RGB of shape (height, width, 3).

    Parameters
    ----------
    path
        A JPEG, PNG, TIFF, BMP or WebP file.
    bits
        How many bits of a 16-bit file the camera filled, if the file does not say.
        `load_collection` works this out from all the files and puts it in the ``bits`` column.
        One image is never stretched, since an extinct XPL frame really is dark.
    """
    return np.array(_decode(path, bits))


def read_resized(path: str | Path, size: Size, bits: int = 16) -> np.ndarray:
    """Read an image squeezed to (height, width), decoding no more detail than that needs."""
    image = _decode(path, bits, at_least=max(size))
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR))


def image_size(path: str | Path) -> Size:
    """Return the upright (height, width) from the file's header."""
    with opened(path) as image:
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size if turned else (image.height, image.width)


def bits_used(path: str | Path) -> int:
    """Decode a file to its end; return the bits that a 16-bit file fills, or 0 for 8 bits."""
    with opened(path) as image:
        values = _deep_values(image, path)
        if values is not None:
            return max(8, int(values.max()).bit_length())
        image.draft("RGB", (1, 1))
        image.load()
        return 0


def parallel(
    function: Callable[[Item], Result], items: Sequence[Item], description: str = ""
) -> list[Result]:
    """Map over threads, in order, with a progress bar if it is given a description."""
    results = []
    with ThreadPoolExecutor(os.cpu_count()) as pool, store.progress(len(items), description) as bar:
        for result in pool.map(function, items):
            results.append(result)
            bar.update()
    return results


@functools.lru_cache(maxsize=2**18)
def _digest(path: str, *stamp: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(paths: Iterable[str | Path]) -> list[str]:
    """Return the SHA-256 of each file as it is now; the empty string if it cannot be opened."""

    def current(path: Path) -> str:
        try:
            status = path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return _digest(str(path), *stamp)
        except OSError:
            return ""

    return [current(Path(path)) for path in paths]


def files(table: pd.DataFrame) -> list[tuple[str, int]]:
    """Return the arguments that read each row: its path and its bit depth."""
    bits = table["bits"] if "bits" in table else [16] * len(table)
    return [(str(path), int(depth)) for path, depth in zip(table["path"], bits, strict=True)]


def identities(table: pd.DataFrame) -> list[str]:
    """Return, for keys of the store, a text that changes whenever a row's pixels would."""
    pairs = zip(digests(table["path"]), files(table), strict=True)
    return [f"{digest}/{bits}" for digest, (_, bits) in pairs]


def load_pixels(table: pd.DataFrame, size: Size) -> np.ndarray:
    """Return a table's images at one size, (images, height, width, 3), decoding each only once."""
    rows = files(table)

    def decode(positions: list[int]) -> list[np.ndarray]:
        return parallel(lambda i: read_resized(rows[i][0], size, rows[i][1]), positions)

    return store.Rows("pixels", size, identities(table), decode).stacked()
