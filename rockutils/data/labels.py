"""List the images of a label table."""

import functools
from pathlib import Path

import pandas as pd

from rockutils.data.folders import LIGHTS
from rockutils.data.images import PICTURES
from rockutils.data.spelling import one_spelling, tidy_ids
from rockutils.data.tables import read_table, unescape
from rockutils.errors import InputError, some

#: Columns that the package fills in. A user's column of such a name becomes ``table_NAME``.
OURS = {"name", "field", "bits", "problem", "height", "width", "predicted", "repeat", "fold"}
#: The columns that `suggest` writes into a labelling sheet.
SUGGESTED = ["suggested", "confidence", "next", "spot_check"]


def check_scale(value: float, where: str) -> None:
    """Refuse a number of micrometres to the pixel that no microscope or scanner gives."""
    if not 1e-3 <= value <= 1e3:
        raise InputError(f"{where} is not a scale. Give micrometres a pixel, from 0.001 to 1000.")


def with_scale(table: pd.DataFrame, um_per_pixel: float | None) -> pd.DataFrame:
    """Give a scale to the rows that have none."""
    if um_per_pixel is None:
        return table
    check_scale(um_per_pixel, f"um_per_pixel {um_per_pixel}")
    return table.assign(um_per_pixel=table["um_per_pixel"].fillna(um_per_pixel))


def is_sheet(table: pd.DataFrame) -> bool:
    """Say whether a table is a labelling sheet, as `suggest` makes it."""
    return {"suggested", "next"} <= set(table)


def spread_labels(table: pd.DataFrame, slides: pd.Series) -> pd.Series:
    """Give each unlabelled row its slide's label, where the slide has only one."""
    labels = table["label"].groupby(slides)
    return table["label"].fillna(labels.transform("first").where(labels.transform("nunique") == 1))


def labelled_rows(sheet: pd.DataFrame) -> pd.DataFrame:
    """Take the labelled slides of a sheet, whole, and none of its suggestions."""
    ids = sheet.filter(["specimen", "table_field", "path"]).astype("str")
    labels = spread_labels(sheet, ids.bfill(axis=1).iloc[:, 0])
    rows = sheet.assign(label=labels).dropna(subset="label").reset_index(drop=True)
    rows.attrs["chosen"] = len(rows) < len(sheet)
    return rows.drop(columns=SUGGESTED, errors="ignore")


def refuse_guesses(table: pd.DataFrame, where: object) -> None:
    """Refuse to take a model's answers for labels."""
    if {"confidence", "status"} <= set(table) and not is_sheet(table):
        raise InputError(
            f"{where} has the columns confidence and status, so its labels are a model's guesses, "
            "and a score on them would mean nothing. Check each label, then delete those columns."
        )


def _scales(column: pd.Series, path: Path) -> pd.Series:
    scales = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    for line, text in column.dropna().drop_duplicates().items():
        check_scale(scales[line], f"{path}, line {line}: um_per_pixel {text!r}")
    return scales


def _pictures_in(folder: Path) -> dict[str, list[Path]]:
    """Index a folder's pictures by name, and by name without the extension, in lower case."""
    index: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in PICTURES:
            index.setdefault(path.name.casefold(), []).append(path)
            index.setdefault(path.stem.casefold(), []).append(path)
    return index


def _located(names: pd.Series, table: Path) -> list[Path]:
    """Find each file, also where its name lacks the extension or has other capitals."""
    pictures_in = functools.cache(_pictures_in)
    paths = []
    for line, name in names.items():
        path = table.parent / name
        fits = [path] if path.is_file() else pictures_in(path.parent).get(path.name.casefold())
        if fits and len(fits) > 1:
            raise InputError(
                f"{table}, line {line}: {name} could be {some(fit.name for fit in fits)} in "
                f"{path.parent}. Write the whole name."
            )
        paths.append(fits[0] if fits else path)
    return paths


def list_table(path: Path, required: tuple[str, ...]) -> pd.DataFrame:
    """List the rows of a label table by line number. Its paths are relative to its folder."""
    table = read_table(path, required)
    if table.empty:
        raise InputError(f"{path} has a header but no rows. List one image on each row.")
    table = table.apply(unescape)
    table = table.mask(table == "").rename(columns={name: f"table_{name}" for name in OURS})
    if table["path"].isna().any():
        line = table["path"].isna().idxmax()
        raise InputError(f"{path}, line {line} has no path. Fill it in, or delete the row.")
    if "label" in table:
        table["label"] = one_spelling(table["label"])
    if "specimen" in table:
        table["specimen"] = tidy_ids(table["specimen"])
    if "light" in table:
        table["light"] = table["light"].str.upper().replace(LIGHTS | {"GYPSUM": "gypsum"})
    if "um_per_pixel" in table:
        table["um_per_pixel"] = _scales(table["um_per_pixel"], path)
    names = table["path"].str.replace("\\", "/").str.removeprefix("./")
    paths = _located(names, path)
    names = [name[: name.rfind("/") + 1] + p.name for name, p in zip(names, paths, strict=True)]
    return table.assign(name=names, path=[str(each) for each in paths])
