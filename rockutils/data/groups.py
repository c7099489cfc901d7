"""Decide which images a split must keep together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rockutils import store
from rockutils.data.pixels import identities, in_memory
from rockutils.data.spelling import tidy_ids
from rockutils.data.tables import column_name
from rockutils.errors import InputError, some

HOW_TO_GIVE_IDS = (
    "To give specimen ids, put each specimen's images in a sub-folder of its class, add a "
    "specimen column to a label table, or use --specimen-pattern."
)


def matched(table: pd.DataFrame) -> store.Arrays:
    """Return each row's ``field``, ``duplicate`` and ``has_overlay``, as `find_fields` has them.

    The store keeps them for the same images in any order.
    """
    known = np.array(identities(table), str)
    order = np.argsort(known, kind="stable")

    def compute() -> store.Arrays:
        from rockutils.data.fields import find_fields

        rows = table.iloc[order]
        found = find_fields(list(rows["path"]), list(rows["bits"]))
        return {name: getattr(found, name) for name in ("field", "duplicate", "has_overlay")}

    saved = store.cached("fields", known[order], compute)
    found = {name: values[np.argsort(order)] for name, values in saved.items()}
    return found | {name: pd.factorize(found[name])[0] for name in ("field", "duplicate")}


def named_after_first(table: pd.DataFrame, groups: np.ndarray | pd.Series) -> pd.Series:
    """Name each row's group after the first of its files, as a field has no name of its own."""
    return "field of " + table["name"].groupby(np.asarray(groups)).transform("min")


def with_fields(table: pd.DataFrame) -> pd.DataFrame:
    """Fill the ``field`` column from the pixels, unless it is already full."""
    if table["field"].notna().all():
        return table
    return table.assign(field=pd.Series(matched(table)["field"], table.index).astype("str"))


def _join(columns: Sequence[pd.Series | list[str]]) -> np.ndarray:
    """Number the sets of rows that are linked by sharing a value in any of the columns."""
    rows = pd.Series(range(len(columns[0])))
    # Link each row to the first that has its value, or to itself where it has none.
    firsts = [rows.groupby(np.asarray(c)).transform("first").fillna(rows) for c in columns]
    ends = np.tile(rows, len(columns)), np.concatenate(firsts).astype(int)
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
    return connected_components(links, directed=False)[1]


def _usual_unit(table: pd.DataFrame) -> str:
    """Choose the user's own groups, else specimens if all are known, else fields."""
    # Where no class spans two of them, the groups are kinds of rock above the classes.
    if "table_group" in table and table.groupby("label")["table_group"].nunique().max() > 1:
        return "group"
    return "specimen" if table["specimen"].notna().all() else "field"


def with_groups(table: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Add the ``group`` column that splits keep whole, and name it in ``attrs["split_by"]``.

    A group is all that shares a specimen, a field or a file's content, so a wrong id cannot put
    two views of one patch of rock on both sides of a split.

    Parameters
    ----------
    by
        A column whose values are also held out whole, such as a well; by default the user's own
        ``group`` column, which is kept as ``table_group``. Two values keep less together:
        ``"field"`` ignores specimens, and ``"image"``, the papers' protocol, ignores everything.
    """
    if "group" in table and "split_by" not in table.attrs:
        table = table.assign(table_group=table["group"]).drop(columns="group")
    name = column_name(by) if by else _usual_unit(table)
    if name == "image":
        return _with_group(table, np.arange(len(table)), name)
    column = f"table_{name}" if f"table_{name}" in table else name
    if column not in table:
        raise InputError(f"There is no column {by!r} to group by. Choose from {list(table)}.")
    table = with_fields(table)
    ids = tidy_ids(table[column].astype("str"))
    if by and ids.isna().any() and name != "specimen":
        empty = some(table["name"][ids.isna()])
        raise InputError(f"{name} is not known for {empty}. Fill it in for each image.")
    links = [ids, table["field"], store.digests(table["path"])]
    if not (by and name == "field"):
        links.append(table["specimen"])
    if "table_field" in table:  # The user's own fields serve where there is no specimen.
        links.append(table["table_field"].where(table["specimen"].isna()))
    if (ids.isna() & table["specimen"].isna()).any():  # Those rows have only their fields.
        name = "field"
    return _with_group(table, _join(links), name)


def _with_group(table: pd.DataFrame, group: np.ndarray, unit: str) -> pd.DataFrame:
    table = table.assign(group=group)
    table.attrs["split_by"] = unit
    return table


def grouped(table: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Group a table for scoring: by a column, or else keeping any groups that it already has."""
    unit = table.attrs.get("split_by")
    if by or not unit or "group" not in table:
        return with_groups(table, by)
    if unit in ("image", "field"):
        return table
    table = with_fields(table)  # The user may have changed the groups since we made them.
    return _with_group(table, _join([table[c] for c in ("group", "specimen", "field")]), unit)


def fitting_groups(table: pd.DataFrame) -> pd.DataFrame:
    """Group a table for the searches inside a model, which need no look at known specimens."""
    if "group" in table and table["group"].notna().all():
        return table
    if in_memory(table):
        return table.assign(group=range(len(table)))
    if table["specimen"].notna().all():
        return table.assign(group=_join([table["specimen"], table["field"]]))
    return with_groups(table)


def joined(table: pd.DataFrame) -> list[list[str]]:
    """List the sets of ids that count as one group, since they share a specimen or a field."""
    unit = table.attrs.get("split_by")
    if unit == "image":
        return []
    column = next((c for c in (f"table_{unit}", unit) if c in table), "specimen")
    ids = tidy_ids(table["specimen" if unit == "field" else column].astype("str")).dropna()
    sets = ids.groupby(table["group"]).unique()
    return [sorted(names) for names in sets if len(names) > 1]


def thin(table: pd.DataFrame, groups: int, images: int, seed: int = 0) -> pd.DataFrame:
    """Keep at most so many groups of each class, and so many images of each group."""
    shuffled = table.sample(frac=1, random_state=seed)
    order = shuffled.groupby("label")["group"].transform(lambda group: pd.factorize(group)[0])
    kept = shuffled[order < groups].groupby(["label", "group"]).head(images)
    return kept.sort_index().reset_index(drop=True)
