"""Find the one picture in a TIFF file, as microscopes, Fiji and slide scanners write them."""

from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from rockutils.errors import UnreadableError

STACKS = {"Z": "in depth", "T": "in time"}


def _picture(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """Return the largest image: the others are thumbnails, labels and overviews."""
    if not file.series:
        raise ValueError("it holds no image")
    return max(file.series, key=lambda series: series.keyframe.size)


def header(path: str | Path) -> tuple[int, int, int]:
    """Return the picture's stored height and width, and its EXIF orientation."""
    with tifffile.TiffFile(path) as file:
        page = _picture(file).keyframe
        return page.imagelength, page.imagewidth, int(page.tags.valueof("Orientation", 1))


def _refuse_stacks(path: str | Path, series: tifffile.TiffPageSeries) -> None:
    lengths = zip(series.axes, series.shape, strict=True)
    others = {axis: length for axis, length in lengths if axis not in "YX" and length > 1}
    for axis, length in others.items():
        if axis not in "SC":
            kind = STACKS.get(axis, "of pages")
            cause = f"a stack {kind}, with {length} planes; export the one that you want"
            raise UnreadableError(path, cause)
    page = series.keyframe
    bands = int(np.prod(list(others.values())))
    alpha = any(page.extrasamples)  # Extra samples of no stated meaning are bands.
    four_colours = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED)
    if len(others) > 1 or bands - alpha not in (1, 3, 4 if four_colours else 3):
        cause = f"{bands} bands, where a picture has 1 or 3; export it as RGB"
        raise UnreadableError(path, cause)


def _to_8_bits(path: str | Path, values: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Scale values whose range the file states. Others stay ``uint16``."""
    if values.dtype.kind == "f":
        if not (values.min() > -0.01 and values.max() < 1.01):
            raise UnreadableError(path, "floating-point pixels outside 0 to 1; export 8 or 16 bits")
        return (255 * values.clip(0, 1)).round().astype(np.uint8)
    if values.dtype.kind == "i" or page.bitspersample > 16:
        raise UnreadableError(path, "signed or 32-bit pixels; export 8 or 16 bits")
    bits = page.bitspersample
    if bits < 8:
        return values.astype(np.uint8) * np.uint8(255 // (2**bits - 1))
    stated = int(np.max(page.tags.valueof("MaxSampleValue", 0))).bit_length()
    if 8 < stated < bits:
        bits = max(stated, int(values.max()).bit_length())
    if bits == 16 and page.photometric != PHOTOMETRIC.MINISWHITE:
        return values  # Many cameras fill only some of the 16 bits, and do not say.
    return (values >> (bits - 8)).astype(np.uint8, copy=False)


def read(path: str | Path) -> np.ndarray:
    """Return the picture as stored, in RGB: ``uint8``, or ``uint16`` if its depth is not stated."""
    with tifffile.TiffFile(path) as file:
        series = _picture(file)
        page = series.keyframe
        _refuse_stacks(path, series)
        if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
            raise ValueError("the file ends before its pixels do")
        values = np.moveaxis(series.asarray(), [series.axes.index(axis) for axis in "YX"], [0, 1])
        values = values.reshape(*values.shape[:2], -1)  # height, width, bands
        if page.photometric == PHOTOMETRIC.PALETTE:
            palette = np.asarray(page.colormap).T
            palette = palette >> 8 if palette.max() > 255 else palette
            return palette.astype(np.uint8)[values[..., 0].astype(int)]
        values = _to_8_bits(path, values, page)
        is_jpeg = page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        values = ~values
    elif page.photometric == PHOTOMETRIC.SEPARATED:  # cyan, magenta, yellow and black ink
        paper = ~values[..., 3:4] / np.float32(np.iinfo(values.dtype).max)
        values = (~values[..., :3] * paper).round().astype(values.dtype)
    elif page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not is_jpeg:
        kind = PHOTOMETRIC(page.photometric).name
        raise UnreadableError(path, f"its colours are {kind}; export it as RGB")
    return values[..., :3] if values.shape[2] >= 3 else values[..., [0, 0, 0]]
