"""Divide a table into folds that keep its groups whole, and save or read them."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from rockutils.data import public
from rockutils.data.groups import HOW_TO_GIVE_IDS, grouped
from rockutils.data.tables import read_table, unescape, write_table
from rockutils.errors import InputError, some

FORMAT = 1  # of saved folds
#: A group can be most of its class. Validation takes the first fold that leaves a third to learn.
MOST_SET_ASIDE = 2 / 3


class Split(NamedTuple):
    """The rows to fit on, to watch while fitting (if any), and to score."""

    train: pd.DataFrame
    validation: pd.DataFrame | None
    test: pd.DataFrame


def _deal(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each row's fold, with the classes as evenly spread as the groups allow."""
    alone = len(set(groups)) == len(groups)
    dealer = (StratifiedKFold if alone else StratifiedGroupKFold)(
        count, shuffle=True, random_state=seed
    )
    fold = np.zeros(len(labels), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
        for number, (_, test) in enumerate(dealer.split(labels, labels, groups)):
            fold[test] = number
    return fold


def inner_folds(
    labels: np.ndarray, groups: np.ndarray, most: int = 5, seed: int = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return (train, held-out) masks for a search inside a training set.

    There are as many folds as the smallest class has groups, up to ``most``; none if that is
    below two, in which case the caller uses its fixed settings.
    """
    count = min(most, pd.Series(groups).groupby(labels).nunique().min())
    if count < 2:
        return []
    fold = _deal(labels, groups, count, seed)
    masks = [(fold != number, fold == number) for number in np.unique(fold)]
    return [(train, held) for train, held in masks if set(labels[train]) == set(labels)]


def folds_in_turn(labels: np.ndarray, groups: np.ndarray, count: int) -> list[np.ndarray]:
    """Deal the groups out in turn, class after class, and return a mask of each fold's rows.

    Unlike `inner_folds`, this holds out only a few classes at a time where groups are scarce, so
    it suits measuring a fixed recipe and not choosing one.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    fold = np.argsort(np.argsort(labels[first], kind="stable"))[group] % count
    return [fold == number for number in np.unique(fold) if fold.any()]


def make_folds(table: pd.DataFrame, repeats: int = 1, seed: int = 0) -> np.ndarray:
    """Return each image's fold in each repeat, (repeats, images).

    ``sycamore`` and the ``nanjing`` part have published folds by specimen. Otherwise there are
    five folds, or as many as the median class has groups.
    """
    table = grouped(table)
    unit = table.attrs.get("split_by", "group")
    counts = table.groupby("label")["group"].nunique()
    if counts.min() < 2:
        raise InputError(
            f"Only one {unit} in class {some(counts.index[counts < 2])}: nothing can be both "
            f"learnt from and tested on it. Add images of another {unit} of that class, or "
            "leave the class out. " + (HOW_TO_GIVE_IDS if unit == "field" else "")
        )
    published = public.CATALOGUE / f"{table.attrs.get('name')}_folds.csv"
    if table.attrs.get("original") is not None and unit == "specimen" and published.exists():
        listed = pd.read_csv(published, dtype=str)
        if set(table["specimen"]) == set(listed["specimen"]):
            return read_folds(published, table)[:repeats]
    count = min(5, int(counts.median()))
    labels, groups = table["label"].to_numpy(), table["group"].to_numpy()
    return np.array([_deal(labels, groups, count, seed + repeat) for repeat in range(repeats)])


def set_aside(table: pd.DataFrame, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Split off about an eighth of the groups for validation; None if a class cannot spare one."""
    labels = table["label"].to_numpy()
    folds = inner_folds(labels, grouped(table)["group"].to_numpy(), 8, seed)
    if not folds:
        return table, None
    shares = [pd.Series(held).groupby(labels).mean().max() for _, held in folds]
    train, held = folds[np.argmin(np.maximum(shares, MOST_SET_ASIDE))]
    return table[train], table[held]


def holdout(table: pd.DataFrame, seed: int = 0) -> Split:
    """Split 70/10/20, as nearly as whole groups allow. The test set is the first fold."""
    table = grouped(table)
    fold = make_folds(table, seed=seed)[0]
    return Split(*set_aside(table[fold != fold.min()], seed), table[fold == fold.min()])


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
        rows = rows.drop_duplicates([key, "fold"])
        if len(twice := rows[key][rows[key].duplicated()]):
            raise InputError(f"{where} puts {some(twice)} in two folds. Keep one.")
        fold = ours.map(rows.set_index(key)["fold"])
        if fold.isna().any():
            raise InputError(f"{where} lacks {key} {some(ours[fold.isna()].unique())}. Add it.")
        if fold.nunique() < 2:
            raise InputError(f"{where} has a single fold. At least two are needed.")
        if len(torn := ours[fold.groupby(grouped(table)["group"]).transform("nunique") > 1]):
            raise InputError(
                f"{where} puts one {table.attrs.get('split_by', 'group')} in two folds "
                f"({some(torn.unique())}), which would leak. Give them the same fold."
            )
        folds.append(pd.factorize(fold, sort=True)[0])
    return np.array(folds)
