"""The labelling sheet: a row for each image, of which we rewrite only the suggestions."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd

from rockutils import store
from rockutils.data import outputs, tables
from rockutils.data.collection import COLUMNS
from rockutils.data.labels import list_table

REWRITTEN = "suggested", "confidence", "next"  # In any other column, only empty cells are filled.
HEADER = ("path", "label", "suggested", "next")

Edits = dict[tuple[int, int], Any]  # by row and column, both from 0


def _has_header(path: Path) -> bool:
    return path.suffix.lower() in tables.TABLES and bool(tables.find_header(path, HEADER))


def is_sheet_file(path: Path) -> bool:
    """Know a labelling sheet, whatever its user has added to it."""
    return outputs.is_ours(path, _has_header)


def _dress(path: Path) -> None:
    """Make a new workbook easy to fill in: the rows to label are yellow, and our columns grey."""
    import openpyxl
    from openpyxl.formatting.rule import FormulaRule
    from openpyxl.styles import Font, PatternFill

    workbook = openpyxl.load_workbook(path)
    sheet, grey = workbook.active, Font(color="777777")
    letters = {cell.value: cell.column_letter for cell in sheet[1]}
    for name, letter in letters.items():
        longest = max(len(str(cell.value or "")) for cell in sheet[letter])
        sheet.column_dimensions[letter].width = 24 if name == "label" else min(longest + 4, 60)
        for cell in sheet[letter][1:]:
            if name in REWRITTEN:
                cell.font = grey
            elif name in ("label", "specimen"):
                cell.number_format = "@"  # Else Excel would turn 007 into 7, and 1-2 into a date.
    yellow = FormulaRule([f"${letters['next']}2"], fill=PatternFill(bgColor="FFF2A8"))
    sheet.conditional_formatting.add(f"A2:{letters['label']}1048576", yellow)
    sheet.auto_filter.ref = sheet.dimensions
    sheet.freeze_panes = "A2"
    with store.atomic(path) as temporary:
        workbook.save(temporary)


def create(rows: pd.DataFrame, path: Path) -> None:
    """Write a new sheet."""
    tables.write_table(rows.assign(path=tables.seen_from(path, rows["path"])), path)
    if path.suffix.lower() == ".xlsx":
        _dress(path)


def _edit_workbook(path: Path, number: int, edits: Edits, read: Edits) -> None:
    import openpyxl

    workbook = openpyxl.load_workbook(path)
    sheet = workbook.worksheets[number]
    for (row, column), text in read.items():
        cell = sheet.cell(row + 1, column + 1)
        if cell.data_type == "f" and text:  # Saved from here, a formula would have no value.
            cell.value = tables.as_text(text)
    for (row, column), value in edits.items():
        cell = sheet.cell(row + 1, column + 1)
        if not isinstance(cell, openpyxl.cell.MergedCell):  # Its first row speaks for it.
            cell.value = value
    with store.atomic(path) as temporary:
        workbook.save(temporary)


def _edit_text(path: Path, separator: str, cells: tables.Cells, edits: Edits) -> None:
    for (row, column), value in edits.items():
        cells += [[] for _ in range(row + 1 - len(cells))]
        cells[row] += [""] * (column + 1 - len(cells[row]))
        cells[row][column] = value
    with (
        store.atomic(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        csv.writer(file, delimiter=separator).writerows(cells)


def lines_of(path: Path, paths: pd.Series) -> pd.Series:
    """Return the line of a sheet on which each of some images stands; NaN if on none."""
    listed = list_table(path, HEADER)
    lines = pd.Series(listed.index, tables.seen_from(path, listed["path"]))
    return tables.seen_from(path, paths).map(lines[~lines.index.duplicated()])


def update(rows: pd.DataFrame, path: Path, relabelled: Any = ()) -> None:
    """Bring a sheet up to date in place, so that its order, notes and colours stay.

    Rows and columns that it lacks are added. A label is replaced only in the ``relabelled`` rows.
    """
    way, top, cells = tables.find_header(path, HEADER)
    header = [tables.column_name(cell) for cell in cells[top - 1]]
    edits: Edits = {}
    for name in rows.columns:
        if tables.column_name(name) not in header:
            edits[top - 1, len(header)] = tables.as_text(name)
            header.append(tables.column_name(name))
    lines = lines_of(path, rows["path"])
    lines[lines.isna()] = range(len(cells) + 1, len(cells) + 1 + lines.isna().sum())
    rows = rows.assign(path=tables.seen_from(path, rows["path"])).astype(object)
    typed = {(r, c): text for r, row in enumerate(cells) for c, text in enumerate(row)}
    for name, values in rows.where(rows.notna(), None).items():
        column = header.index(tables.column_name(str(name)))
        for index, line, value in zip(rows.index, lines.astype(int), values, strict=True):
            ours = name in REWRITTEN or (name == "label" and index in relabelled)
            if ours or (value is not None and not typed.get((line - 1, column), "").strip()):
                edits[line - 1, column] = tables.as_text(value)
    if path.suffix.lower() == ".xlsx":
        meant = [header.index(name) for name in (*COLUMNS, "group") if name in header]
        read = {place: text for place, text in typed.items() if place[1] in meant}
        _edit_workbook(path, way, edits, read)
    else:
        _edit_text(path, tables.SEPARATORS[way], cells, edits)
