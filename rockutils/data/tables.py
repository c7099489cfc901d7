"""Read and write tables as spreadsheets and people make them."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rockutils import store
from rockutils.errors import InputError

SYNONYMS = {"file": "path", "filename": "path", "file_name": "path", "class": "label"}
LARGEST_TABLE = 100 * 10**6  # bytes: about a million rows


def column_name(text: str) -> str:
    """Normalise a heading.

    >>> column_name(" Hand sample"), column_name("File")
    ('hand_sample', 'path')
    """
    name = "_".join(text.lower().replace("-", " ").split())
    return SYNONYMS.get(name, name)


def _readings(path: Path) -> Iterator[list[list[str]]]:
    """Yield the cells of each sheet of a workbook, or of a text file under each separator."""
    if path.stat().st_size > LARGEST_TABLE:
        raise InputError(f"{path} is over the limit of {LARGEST_TABLE // 10**6} MB for a table.")
    if path.suffix.lower() == ".xlsx":
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
        yield from (sheet.to_numpy().tolist() for sheet in sheets.values())
    else:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _below_header(path: Path, header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    named = [name for name in header if name]
    if twice := {name for name in named if named.count(name) > 1}:
        raise InputError(f"{path} has more than one {min(twice)!r} column. Keep one.")
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header. "
                "Put quotes around any value that holds the separator."
            )
    kept = {
        line: (row + [""] * len(header))[: len(header)]
        for line, row in rows.items()
        if any(row) and [column_name(cell) for cell in row] != header
    }
    return pd.DataFrame(list(kept.values()), list(kept), header, dtype=str)[named]


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a CSV or xlsx table as text, indexed by line number.

    The header is the first row that has the required columns, in any letter case.
    ``007`` and ``NA`` stay as they are, and empty rows are skipped.
    """
    try:
        for cells in _readings(path):
            rows = [[cell.strip() for cell in row] for row in cells]
            for line, row in enumerate(rows[:50], start=1):
                header = [column_name(cell) for cell in row]
                if set(required) <= set(header):
                    return _below_header(path, header, dict(enumerate(rows[line:], line + 1)))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (UnicodeDecodeError, csv.Error, zipfile.BadZipFile, KeyError):
        raise InputError(
            f"{path} is neither UTF-8 text nor an xlsx workbook. Save it as 'CSV UTF-8' or xlsx."
        ) from None
    raise InputError(f"{path} needs a header row with the columns {' and '.join(required)}.")


def _as_text(value: object) -> object:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.map(_as_text).rename(columns=_as_text)
    text = safe.to_csv(index=False, lineterminator="\n", float_format="%.6g")
    with store.atomic(path) as temporary:  # Excel needs the BOM to show anything but ASCII.
        temporary.write_text(
            text, encoding="utf-8" if text.isascii() else "utf-8-sig", errors="replace"
        )


def unescape(column: pd.Series) -> pd.Series:
    """Remove the apostrophes that `write_table` adds."""
    return column.str.replace(r"^'(?=\s*[=+@-])", "", regex=True)
