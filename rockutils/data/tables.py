"""Read and write tables as spreadsheets and people make them."""

import csv
import functools
import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rockutils import store
from rockutils.errors import InputError

SYNONYMS = {"file": "path", "filename": "path", "file_name": "path", "class": "label"}
LARGEST_TABLE = 100 * 10**6  # bytes: about a million rows
TABLES = {".csv", ".tsv", ".xlsx"}
SEPARATORS = ",;\t|"

Cells = list[list[str]]


def column_name(text: str) -> str:
    """Normalise a heading.

    >>> column_name(" Hand sample"), column_name("File")
    ('hand_sample', 'path')
    """
    name = "_".join(text.lower().replace("-", " ").split())
    return SYNONYMS.get(name, name)


def _sheets(path: Path) -> Iterator[Cells]:
    """Yield each sheet as text. An error is an empty cell, and a merged cell fills its rows."""
    import openpyxl

    for sheet in openpyxl.load_workbook(path, data_only=True).worksheets:
        cells = [
            ["" if cell.value is None or cell.data_type == "e" else str(cell.value) for cell in row]
            for row in sheet.iter_rows()
        ]
        for merged in sheet.merged_cells.ranges:
            top, column = merged.min_row - 1, merged.min_col - 1
            for row in cells[top : merged.max_row]:
                row[column] = cells[top][column]
        yield cells


def readings(path: Path) -> Iterator[Cells]:
    """Yield the cells of each sheet of a workbook, or of a text file under each separator."""
    if path.stat().st_size > LARGEST_TABLE:
        raise InputError(f"{path} is over the limit of {LARGEST_TABLE // 10**6} MB for a table.")
    if path.suffix.lower() == ".xlsx":
        yield from _sheets(path)
    else:
        text = path.read_text(encoding="utf-8-sig")
        for separator in SEPARATORS:
            yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _below_header(path: Path, header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    named = [name for name in header if name]
    if twice := {name for name in named if named.count(name) > 1}:
        raise InputError(f"{path} has more than one {min(twice)!r} column. Keep one.")
    kept = {}
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header. "
                "Put quotes around any value that holds the separator."
            )
        is_header = [column_name(cell) for cell in row] == header
        if any(row) and not is_header:
            kept[line] = (row + [""] * len(header))[: len(header)]
    return pd.DataFrame(list(kept.values()), list(kept), header, dtype=str)[named]


def find_header(path: Path, required: Sequence[str]) -> tuple[int, int, Cells]:
    """Return which of the `readings` has the required columns, its header's line, and its cells.

    The header is the first row that has them, in any letter case.
    """
    try:
        for way, cells in enumerate(readings(path)):
            for line, row in enumerate(cells[:50], start=1):
                if set(required) <= {column_name(cell) for cell in row}:
                    return way, line, cells
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (UnicodeDecodeError, csv.Error, zipfile.BadZipFile, KeyError):
        raise InputError(
            f"{path} is neither UTF-8 text nor an xlsx workbook. Save it as 'CSV UTF-8' or xlsx."
        ) from None
    raise InputError(f"{path} needs a header row with the columns {' and '.join(required)}.")


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a CSV or xlsx table as text, indexed by line number.

    ``007`` and ``NA`` stay as they are, and empty rows are skipped.
    """
    _, line, cells = find_header(path, required)
    header = [column_name(cell) for cell in cells[line - 1]]
    rows = [[cell.strip() for cell in row] for row in cells[line:]]
    return _below_header(path, header, dict(enumerate(rows, line + 1)))


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a workbook or a CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.map(as_text).rename(columns=as_text)
    with store.atomic(path) as temporary:
        if path.suffix.lower() == ".xlsx":
            with temporary.open("wb") as file:
                safe.to_excel(file, index=False, engine="openpyxl")
            return
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        text = safe.to_csv(sep=separator, index=False, lineterminator="\n", float_format="%.6g")
        encoding = "utf-8" if text.isascii() else "utf-8-sig"  # Excel needs the BOM beyond ASCII.
        temporary.write_text(text, encoding=encoding, errors="replace")


def seen_from(table: Path, paths: pd.Series) -> pd.Series:
    """Rewrite paths for a table that will be saved here, since a table's paths start beside it."""
    home = table.absolute().parent.resolve()

    @functools.cache
    def from_home(folder: Path) -> Path:
        real = folder.resolve()
        return Path(os.path.relpath(real, home)) if real.anchor == home.anchor else real

    return paths.map(Path).map(lambda path: (from_home(path.parent) / path.name).as_posix())


def unescape(column: pd.Series) -> pd.Series:
    """Remove the apostrophes that `write_table` adds."""
    return column.str.replace(r"^'(?=\s*[=+@-])", "", regex=True)
