"""Divide a table into folds that keep its groups whole."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from rockutils.data import public
from rockutils.data.foldfile import read_folds
from rockutils.data.groups import HOW_TO_GIVE_IDS, joined
from rockutils.errors import InputError, some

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

    A class with one group is always learnt. There are as many folds as the smallest other class
    has groups, up to ``most``; none without two such classes, and then the caller cannot search.
    """
    counts = pd.Series(groups).groupby(labels).nunique()
    if (counts > 1).sum() < 2:
        return []
    fold = _deal(labels, groups, min(most, counts[counts > 1].min()), seed)
    needed = np.isin(groups, groups[np.isin(labels, counts.index[counts == 1])])
    helds = [(fold == number) & ~needed for number in np.unique(fold)]
    return [(~held, held) for held in helds if held.any() and set(labels[~held]) == set(labels)]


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
    unit = table.attrs.get("split_by", "group")
    counts = table.groupby("label")["group"].nunique()
    if (counts > 1).sum() < 2:
        ids = some((" + ".join(names) for names in joined(table)), 3)
        raise InputError(
            f"Only one {unit} in class {some(counts.index[counts < 2])}, so there are not two "
            f"classes that can be both learnt and tested. Add images of another {unit}. "
            + (f"These ids share a specimen or a field, and count as one: {ids}. " if ids else "")
            + (HOW_TO_GIVE_IDS if unit == "field" else "")
        )
    published = public.CATALOGUE / f"{table.attrs.get('name')}_folds.csv"
    if table.attrs.get("original") is not None and unit == "specimen" and published.exists():
        listed = pd.read_csv(published, dtype=str)
        if set(table["specimen"]) == set(listed["specimen"]):
            return read_folds(published, table)[:repeats]
    count = min(5, int(counts[counts > 1].median()))
    labels, groups = table["label"].to_numpy(), table["group"].to_numpy()
    return np.array([_deal(labels, groups, count, seed + repeat) for repeat in range(repeats)])


def _split(table: pd.DataFrame, held: np.ndarray) -> Split:
    """Hold out some rows. A class that has no other rows cannot be tested, and is not scored."""
    train, test = table[~held], table[held]
    return Split(train, None, test[test["label"].isin(train["label"])])


def splits(table: pd.DataFrame, folds: np.ndarray) -> list[Split]:
    """Turn (repeats, images) fold numbers into splits whose test rows name their fold."""
    found = []
    for repeat, fold in enumerate(folds):
        for number in np.unique(fold):
            train, _, test = _split(table, fold == number)
            if len(test):
                found.append(Split(train, None, test.assign(repeat=repeat, fold=number)))
    if not found:
        raise InputError("No fold has a class that the others teach. Spread each class over them.")
    return found


def set_aside(table: pd.DataFrame, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Split off about an eighth of the groups for validation; None if too few can be spared."""
    labels = table["label"].to_numpy()
    folds = inner_folds(labels, table["group"].to_numpy(), 8, seed)
    if not folds:
        return table, None
    shares = [pd.Series(held).groupby(labels).mean().max() for _, held in folds]
    train, held = folds[np.argmin(np.maximum(shares, MOST_SET_ASIDE))]
    return table[train], table[held]


def holdout(table: pd.DataFrame, seed: int = 0) -> Split:
    """Split 70/10/20, as nearly as whole groups allow. The test set is the first fold."""
    train, _, test = splits(table, make_folds(table, seed=seed))[0]
    return Split(*set_aside(train, seed), test)
