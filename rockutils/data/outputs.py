"""Guard a user's files: an output replaces only an earlier output of its own kind."""

import csv
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from rockutils.data.images import PICTURES
from rockutils.data.tables import readings
from rockutils.errors import BusyError, InputError

FIGURE_MARK = "rockutils map"  # the Software entry of our PNGs, and the Creator of our PDFs
FIGURES = "map.png", "confusion.png"
PICTURES_MARK = ".rockutils-pictures"  # an empty file in the folder of a large page's pictures
IN_TRAINING = "in_training"  # the column that marks answers for training images

Recogniser = Callable[[Path], bool]
Output = tuple[Path, Recogniser]  # where it goes, and how an earlier one is known


def _cells(path: Path) -> list[list[str]]:
    """Return a table's cells; none if it is a workbook with more sheets than we write."""
    ways = list(readings(path))
    if path.suffix.lower() == ".xlsx" and len(ways) > 1:
        return [[]]
    return max(ways, key=lambda cells: len(cells[0]))


def table_of(*columns: str) -> Recogniser:
    """Know a table by its exact columns."""

    def recognise(path: Path) -> bool:
        cells = _cells(path)
        return cells[0] == list(columns) and max(map(len, cells)) == len(columns)

    return recognise


def table_ending_in(column: str) -> Recogniser:
    """Know a table, whose other columns vary, by its last."""
    return lambda path: _cells(path)[0][-1] == column


def answers_for(*first: str) -> Recogniser:
    """Know a table of answers: some columns, a verdict, and then only probabilities."""
    fixed = [*first, "label", "confidence", "status"]

    def recognise(path: Path) -> bool:
        header, *rows = _cells(path)
        if header[: len(fixed)] != fixed:
            return False
        rest = pd.DataFrame(rows, columns=header).iloc[:, len(fixed) :]
        shares = rest.drop(columns=["field", IN_TRAINING], errors="ignore")
        shares = shares.replace("", np.nan).astype(float)
        answered = shares.dropna(how="all")
        return bool(np.allclose(answered.sum(axis=1, skipna=False), 1, atol=1e-3))

    return recognise


def page_titled(title: str) -> Recogniser:
    """Know one of our pages by the start of its title."""

    def recognise(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(600)
        return b"default-src 'none'" in head and f"<title>{title}".encode() in head

    return recognise


def is_model(path: Path) -> bool:
    """Know a model file."""
    with zipfile.ZipFile(path) as archive:
        return "about.npy" in archive.namelist()


def is_export(path: Path) -> bool:
    """Know an ONNX file by the facts that we end it with."""
    content = path.read_bytes()
    return b"rockutils_Softmax" in content and content.endswith(b"format\x12\x011")


def is_figure(path: Path) -> bool:
    """Know one of our figures."""
    if path.suffix == ".pdf":
        return f"/Creator ({FIGURE_MARK})".encode() in path.read_bytes()
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get("Software") == FIGURE_MARK
    except (OSError, Image.DecompressionBombError):
        return False


def is_ours(path: Path, recognise: Recogniser) -> bool:
    """Say whether a file is an earlier output. One that cannot be read as such is not."""
    try:
        return recognise(path)
    except (OSError, ValueError, LookupError, zipfile.BadZipFile, csv.Error):
        return False


def _check_permission(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be written in {folder} ({error.strerror}). Choose another output."
        ) from None
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another output.")
    try:
        path.open("r+b").close()
    except FileNotFoundError:
        return
    except PermissionError:
        raise BusyError(path) from None


def check(
    outputs: Sequence[Output], inputs: Iterable[str | Path | None] = (), force: bool = False
) -> None:
    """Refuse outputs that clash, cannot be written, or would replace something else.

    ``force`` allows replacing a file that is not an earlier output, but never an input or a
    photograph.
    """
    given = {Path(path).expanduser().resolve() for path in inputs if path}
    taken = set()
    for path, recognise in outputs:
        picture = path.suffix.lower() in PICTURES and recognise is not is_figure
        if path.resolve() in given or path.is_dir() or picture:
            raise InputError(f"{path} is an input, a folder or an image. Choose another output.")
        if path.resolve() in taken:
            raise InputError(f"Two outputs would both be {path}. Choose another for one of them.")
        taken.add(path.resolve())
        _check_permission(path)
        replaces = path.exists() and path.stat().st_size > 0
        if replaces and not force and not is_ours(path, recognise):
            raise InputError(
                f"{path} exists, and is not an earlier output of this kind, or has had columns "
                "added. Choose another output, or replace it with --force (force=True in Python)."
            )
