"""The file of saved folds."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from rockutils.data.groups import HOW_TO_GIVE_IDS
from rockutils.data.spelling import plain
from rockutils.data.tables import read_table, unescape, write_table
from rockutils.errors import InputError, InputWarning, some

FORMAT = 1


def write_folds(folds: np.ndarray, table: pd.DataFrame, path: Path) -> None:
    """Save folds as ``path, specimen, repeat, fold, format``."""
    rows = table[["name", "specimen"]].rename(columns={"name": "path"})
    parts = [rows.assign(repeat=repeat, fold=fold) for repeat, fold in enumerate(folds)]
    write_table(pd.concat(parts).assign(format=FORMAT), path)


def read_folds(path: Path, table: pd.DataFrame) -> np.ndarray:
    """Read ``specimen, repeat, fold`` (or ``path`` for ``specimen``) as (repeats, images)."""
    saved = read_table(path, ["fold"])
    if "format" in saved and set(saved["format"]) != {str(FORMAT)}:
        raise InputError(f"{path} is not in format {FORMAT}. Upgrade rockutils to read it.")
    key = "path" if "path" in saved else "specimen"
    if key not in saved or saved.empty:
        raise InputError(f"{path} needs rows under the columns specimen, repeat and fold.")
    ours = table["name" if key == "path" else "specimen"]
    if ours.isna().any():
        raise InputError(f"{path} lists specimens, but some images have none. {HOW_TO_GIVE_IDS}")
    saved = saved.assign(**{key: unescape(saved[key])}, repeat=saved.get("repeat", "0"))
    folds = []
    for repeat, rows in saved[saved["fold"] != ""].groupby("repeat"):
        where = f"{path}, repeat {repeat}"
        twice = rows[key][_torn(rows["fold"], rows[key])]
        if len(twice):
            raise InputError(f"{where} puts {some(twice.unique())} in two folds. Keep one.")
        ids = {plain(name) if key == "specimen" else name: name for name in ours.unique()}
        listed = rows[key].map(plain) if key == "specimen" else rows[key]
        by_id = rows["fold"].groupby(listed.map(ids)).first()
        fold = ours.map(by_id)
        if fold.isna().any():
            raise InputError(f"{where} lacks {key} {some(ours[fold.isna()].unique())}. Add it.")
        _refuse_leaks(fold, rows, table, where)
        fold = _whole_groups(fold, table, where)
        if fold.nunique() < 2:
            raise InputError(f"{where} has a single fold. At least two are needed.")
        folds.append(pd.factorize(fold, sort=True)[0])
    return np.array(folds)


def _torn(fold: pd.Series, ids: pd.Series) -> pd.Series:
    """Say which rows share their id with a row of another fold."""
    return fold.groupby(ids).transform("nunique") > 1


def _refuse_leaks(fold: pd.Series, rows: pd.DataFrame, table: pd.DataFrame, where: str) -> None:
    """Refuse folds that were made for a finer split than the one that is asked for."""
    unit = table.attrs.get("split_by", "specimen")
    if unit in ("specimen", "group"):  # Go by the ids that the folds were saved with.
        ids = rows.get("specimen", pd.Series(dtype="str")).replace("", None).dropna()
        unit, torn = "specimen", ids[_torn(rows["fold"][ids.index], ids)]
    elif unit in table and unit != "field":
        torn = table[unit][_torn(fold, table[unit])]
    else:
        return
    if len(torn):
        raise InputError(
            f"{where} puts one {unit} in two folds ({some(torn.unique())}), which would leak. "
            "Give them the same fold."
        )


def _whole_groups(fold: pd.Series, table: pd.DataFrame, where: str) -> pd.Series:
    """Move each group that the folds divide into the fold that has most of it."""
    torn = _torn(fold, table["group"])
    if torn.any():
        names = table["specimen"].fillna(table["name"])[torn]
        sets = names.groupby(table["group"]).agg(lambda ids: some(ids.unique(), 4))
        warnings.warn(
            f"{where} divides what shares a specimen or a field. Each of these groups is moved "
            f"whole into one fold: {some((f'[{each}]' for each in sets), 10)}.",
            InputWarning,
            stacklevel=2,
        )
    return fold.groupby(table["group"]).transform(lambda folds: folds.mode().iloc[0])
