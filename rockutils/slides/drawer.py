"""List a drawer: images of which few or none have labels, and the slides that they show."""

import warnings
from pathlib import Path

import pandas as pd

from rockutils.data.collection import NAMES, Source, describe, list_collection, log, survey
from rockutils.data.groups import named_after_first, with_groups
from rockutils.data.spelling import one_spelling, tidy_ids
from rockutils.data.tables import seen_from
from rockutils.errors import InputError, InputWarning, counted, some
from rockutils.slides.sheet import is_sheet_file

MOST_IMAGES = 100_000
NOT_A_CLASS = r"(?i)un(labell?ed|sorted|classified)"  # names of folders


def _list(source: Source | pd.DataFrame, pattern: str | None, layout: str | None) -> pd.DataFrame:
    table = list_collection(source, pattern, layout, ("path",))
    if isinstance(source, pd.DataFrame) or source in NAMES or Path(source).expanduser().is_file():
        return table
    table["label"] = table["label"].mask(table["label"].str.fullmatch(NOT_A_CLASS))
    if not layout and table["label"].notna().all() and table["specimen"].isna().all():
        log.info("Every image lies in a folder, so those are taken for specimens, not classes.")
        return list_collection(source, pattern, "specimen", ("path",))
    return table


def _with_sheet(table: pd.DataFrame, sheet: Path) -> pd.DataFrame:
    """Go on from a sheet, whose entries count for more than the source's."""
    earlier = list_collection(sheet, None, None, ("path",))
    parts = [part.set_index(seen_from(sheet, part["path"])) for part in (earlier, table)]
    if parts[0].index.intersection(parts[1].index).empty:
        raise InputError(f"{sheet} is the sheet of other images. Choose another for these.")
    merged = pd.concat(parts).groupby(level=0, sort=False).first().reset_index(drop=True)
    merged.attrs = table.attrs
    return merged


def _slides(table: pd.DataFrame) -> pd.DataFrame:
    """Number and name each row's slide: its specimen, or else its field."""
    if table["specimen"].notna().all():
        return table.assign(slide=pd.factorize(table["specimen"])[0], slide_name=table["specimen"])
    slides = pd.factorize(with_groups(table, "specimen")["group"])[0]
    given = table.filter(["specimen", "table_field"]).astype("str").groupby(slides)
    names = given.transform("first").bfill(axis=1).iloc[:, 0]
    return table.assign(slide=slides, slide_name=names.fillna(named_after_first(table, slides)))


def list_drawer(
    source: Source | pd.DataFrame,
    specimen_pattern: str | None,
    layout: str | None,
    sheet: Path | None,
) -> pd.DataFrame:
    """Return a row for every image, with a ``slide`` and its ``slide_name`` if it can be read."""
    table = _list(source, specimen_pattern, layout)
    is_source = isinstance(source, str | Path) and sheet == Path(source)
    if sheet and not is_source and is_sheet_file(sheet):
        table = _with_sheet(table, sheet)
    if len(table) > MOST_IMAGES:
        raise InputError(f"There are over {MOST_IMAGES:,} images. Label a part of them at a time.")
    labels = table["label"].str.strip()
    table["label"] = one_spelling(labels.mask(labels == ""))
    table["specimen"] = tidy_ids(table["specimen"])
    log.info("%s", describe(table))
    table = survey(table)
    bad = table[table["problem"] != ""]
    causes = some(bad["name"] + ": " + bad["problem"], 20)
    if len(bad) == len(table):
        raise InputError(f"No image can be read. {causes}")
    if len(bad):
        warnings.warn(f"No suggestion for {counted(len(bad), 'file')}. {causes}", InputWarning, 3)
    slides = _slides(table.drop(index=bad.index))
    return table.assign(slide=slides["slide"], slide_name=slides["slide_name"])
