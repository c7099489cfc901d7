"""Read image files as ``uint8`` RGB pixels."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from rockutils import machine
from rockutils.errors import InputError, UnreadableError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".svs", ".bmp", ".webp"}
#: Pictures that we name but do not read, and what can export them.
FOREIGN = {
    suffix: program
    for suffixes, program in (
        (".czi .zvi .lsm .lif .nd2 .oib .oir .vsi .ims", "the microscope's software or Fiji"),
        (".ndpi .mrxs .scn", "the scanner's software or QuPath"),
        (".heic .heif .avif .jxl .jp2 .gif .psd .ppm .pgm .tga", "a photo editor"),
        (".cr2 .cr3 .nef .arw .orf .rw2 .raf .pef .dng .raw", "the camera's raw converter"),
    )
    for suffix in suffixes.split()
}
PICTURES = SUFFIXES | set(FOREIGN)
LARGEST_IMAGE = 178 * 10**6  # pixels
BYTES_A_PIXEL = 12  # about the most that decoding holds at once
#: For each EXIF orientation: whether to mirror, and then how many turns to the left.
UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}

Size = tuple[int, int]  # height, width
Picture = str | Path | np.ndarray  # a file, or its pixels

_one_at_a_time = threading.Lock()
_header_lock = threading.Lock()


@contextmanager
def reading(path: Picture) -> Iterator[None]:
    """Turn any failure to decode an image into an `UnreadableError` that names the true cause."""
    name = "pixels" if isinstance(path, np.ndarray) else path
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise UnreadableError(name, f"no such file in {Path(name).absolute().parent}") from None
    except PermissionError:
        raise UnreadableError(name, "you have no permission to read it") from None
    except MemoryError:
        raise UnreadableError(name, "not enough memory; free some, or export it smaller") from None
    except UnidentifiedImageError:
        cause = "not a whole JPEG, PNG, TIFF, BMP or WebP image; copy or export it again"
        raise UnreadableError(name, cause) from None
    except Exception as error:  # Each codec has errors of its own.
        raise UnreadableError(name, f"damaged or cut short ({error}); copy it again") from None


def _first_bytes(path: str | Path) -> bytes:
    with Path(path).open("rb") as file:
        start = file.read(26)
    suffix = Path(path).suffix.lower()
    if suffix in FOREIGN:
        cause = f"{suffix} is a format that we do not read; export TIFF from {FOREIGN[suffix]}"
        raise UnreadableError(path, cause)
    if not start:
        raise UnreadableError(path, "the file is empty")
    return start


def _is_tiff(start: bytes) -> bool:
    return start[:2] in (b"II", b"MM")


def _open(path: str | Path) -> Image.Image:
    """Read a header. Our own limit replaces Pillow's, which has no setting for a single call."""
    with _header_lock:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=("JPEG", "PNG", "BMP", "WEBP"))
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _header(path: str | Path) -> tuple[int, int, int]:
    """Return the height and width as stored, and the EXIF orientation, without decoding."""
    with reading(path):
        if _is_tiff(_first_bytes(path)):
            from rockutils.data import tiff

            return tiff.header(path)
        with _open(path) as image:
            exif = Image.Image.getexif(image)  # The PNG reader's own method decodes the image.
            return image.height, image.width, exif.get(ExifTags.Base.Orientation, 1)


def image_size(path: str | Path) -> Size:
    """Return the upright (height, width) from the file's header."""
    height, width, orientation = _header(path)
    return (width, height) if orientation > 4 else (height, width)


def _values(path: str | Path, at_least: int | None) -> tuple[np.ndarray, int]:
    """Return a file's RGB values as stored, in 8 or 16 bits, and its EXIF orientation."""
    start = _first_bytes(path)
    if _is_tiff(start):
        from rockutils.data import tiff

        return tiff.read(path), tiff.header(path)[2]
    with _open(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format == "PNG" and start[24] == 16:  # Pillow would drop the low bytes.
            from imagecodecs import png_decode

            values = np.atleast_3d(png_decode(Path(path).read_bytes()))
            return values[..., [0, 1, 2] if values.shape[2] > 2 else [0, 0, 0]], orientation
        if at_least:
            image.draft("RGB", (at_least, at_least))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), orientation


def decode(
    path: str | Path, at_least: int | None = None, largest: int = LARGEST_IMAGE
) -> np.ndarray:
    """Return a file's upright RGB values, in 8 or 16 bits.

    A JPEG is decoded at a reduced scale if that leaves ``at_least`` so many pixels a side.
    Images so large that one on each core would not fit in memory take turns.
    """
    height, width = image_size(path)
    if height * width > largest:
        cause = f"{width:,} x {height:,} pixels, where at most {largest // 10**6} megapixels fit"
        raise UnreadableError(path, f"{cause}; export it smaller, or in parts")
    size = BYTES_A_PIXEL * height * width
    crowded = size > 10**8 and machine.room_for(size) < 2 * machine.CORES
    with reading(path), _one_at_a_time if crowded else nullcontext():
        if crowded and not machine.room_for(size):
            raise MemoryError
        values, orientation = _values(path, at_least)
    mirrored, turns = UPRIGHT.get(orientation, (0, 0))
    return np.rot90(values[:, ::-1] if mirrored else values, turns)


def to_8_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Keep the highest 8 of the bits that a camera filled."""
    if values.dtype == np.uint8:
        return values
    bits = max(bits, 8, int(values.max()).bit_length())
    return (values >> (bits - 8)).astype(np.uint8)


def read_image(path: Picture, bits: int = 16) -> np.ndarray:
    """Read an image upright, as ``uint8`` RGB of shape (height, width, 3).

    Parameters
    ----------
    path
        A JPEG, PNG, TIFF, BMP or WebP file. Pixels are copied.
    bits
        How many bits of a 16-bit file the camera filled, if the file does not say.
        `load_collection` works this out from all the files and puts it in the ``bits`` column.
        One image is never stretched, since an extinct XPL frame really is dark.
    """
    if isinstance(path, np.ndarray):
        return path.copy()
    with reading(path):
        return np.require(to_8_bits(decode(path), bits), requirements=["C", "W"])


def read_resized(path: Picture, size: Size, bits: int = 16) -> np.ndarray:
    """Read an image squeezed to (height, width), decoding no more detail than that needs."""
    with reading(path):
        values = path if isinstance(path, np.ndarray) else decode(path, at_least=max(size))
        image = Image.fromarray(to_8_bits(values, bits))
        return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR))


def inspect(path: str | Path) -> tuple[int, int, int]:
    """Decode a file to its end. Return the bits that it fills (0 for 8), its height and width."""
    values = decode(path, at_least=8)
    bits = 0 if values.dtype == np.uint8 else max(8, int(values.max()).bit_length())
    is_jpeg = _first_bytes(path).startswith(b"\xff\xd8")  # It was decoded at a reduced scale.
    height, width = image_size(path) if is_jpeg else values.shape[:2]
    return bits, height, width
