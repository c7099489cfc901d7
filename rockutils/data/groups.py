"""Decide which images a split must keep together."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rockutils import store
from rockutils.data.images import digests, identities
from rockutils.data.tables import column_name
from rockutils.errors import InputError, some

HOW_TO_GIVE_IDS = (
    "To give specimen ids, put each specimen's images in a sub-folder of its class, add a "
    "specimen column to a label table, or use --specimen-pattern."
)


def matched(table: pd.DataFrame) -> store.Arrays:
    """Return what `find_fields` finds in a table's pixels, from the store if it is there."""
    from rockutils.data.fields import find_fields

    def compute() -> store.Arrays:
        return dataclasses.asdict(find_fields(list(table["path"]), list(table["bits"])))

    return store.cached("fields", identities(table), compute)


def with_fields(table: pd.DataFrame) -> pd.DataFrame:
    """Fill the ``field`` column from the pixels, unless it is already full."""
    if table["field"].notna().all():
        return table
    return table.assign(field=pd.Series(matched(table)["field"], table.index).astype("str"))


def _join(*columns: pd.Series | list[str]) -> np.ndarray:
    """Number the sets of rows that are linked by sharing a value in any of the columns."""
    rows = np.arange(len(columns[0]))
    firsts = [pd.Series(rows).groupby(np.asarray(c)).transform("first") for c in columns]
    ends = np.concatenate([first.fillna(pd.Series(rows)) for first in firsts]).astype(int)
    links = coo_array((np.ones(len(ends)), (np.tile(rows, len(columns)), ends)), (len(rows),) * 2)
    return connected_components(links, directed=False)[1]


def with_groups(table: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Add the ``group`` column that splits keep whole, and name it in ``attrs["split_by"]``.

    Parameters
    ----------
    by
        None for the specimen where every one is known, else the field; ``"image"`` for the
        papers' protocol, which keeps nothing together; or a column, such as a well. Copies of
        one file, and the images of one specimen, always stay together unless ``by`` is
        ``"image"`` or ``"field"``.
    """
    known = table["specimen"].notna().all()
    name = column_name(by) if by else "specimen" if known else "field"
    column = f"table_{name}" if f"table_{name}" in table else name
    if name == "image":
        group = np.arange(len(table))
    else:
        if name == "field" or not known:
            table = with_fields(table)
        if column not in table:
            raise InputError(f"There is no column {by!r} to group by. Choose from {list(table)}.")
        if len(empty := table["name"][table[column].isna()]):
            raise InputError(f"{name} is not known for {some(empty)}. Fill it in for each image.")
        links = [table[column], digests(table["path"])]
        links += [] if by and name == "field" else [table["specimen"]]
        group = _join(*links, *([] if known else [table["field"]]))
    table = table.assign(group=group)
    table.attrs["split_by"] = name
    return table


def grouped(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its own groups, or with the default ones if it has none."""
    return table if "group" in table else with_groups(table)


def thin(table: pd.DataFrame, groups: int, images: int, seed: int = 0) -> pd.DataFrame:
    """Keep at most so many groups of each class, and so many images of each group."""
    shuffled = grouped(table).sample(frac=1, random_state=seed)
    order = shuffled.groupby("label")["group"].transform(lambda group: pd.factorize(group)[0])
    kept = shuffled[order < groups].groupby(["label", "group"]).head(images)
    return kept.sort_index().reset_index(drop=True)
