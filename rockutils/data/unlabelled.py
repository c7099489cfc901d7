"""List the images that a user wants named: files, folders and tables, in any mixture."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from rockutils.data import folders, public
from rockutils.data.collection import check_source, survey
from rockutils.data.images import PICTURES
from rockutils.data.labels import list_table
from rockutils.data.spelling import plain, specimens_by_pattern
from rockutils.data.tables import TABLES
from rockutils.errors import InputError


def _list(path: Path, classes: set[str]) -> pd.DataFrame:
    if path.suffix.lower() in TABLES:
        return list_table(path, required=("path",))
    if not path.is_dir():
        if path.suffix.lower() not in PICTURES:
            check_source(path)
        folders.check_name(path)
        return pd.DataFrame({"path": [str(path)], "name": ["/".join(path.parts[-2:])]})
    paths = folders.find_images(path)
    names = [each.relative_to(path).as_posix() for each in paths]
    specimens = []
    for name in names:
        parts = folders.read_folders(name)[1]
        specimens.append("/".join(parts) if parts and plain(parts[-1]) not in classes else None)
    table = pd.DataFrame({"path": map(str, paths), "name": names}, dtype="str")
    return table.assign(specimen=folders.specimen_ids(pd.Series(specimens, dtype="str")))


def list_unlabelled(
    paths: Iterable[str | Path], classes: Collection[str] = (), specimen_pattern: str | None = None
) -> pd.DataFrame:
    """Return a row for every image, readable or not, with its specimen if that can be told.

    A specimen comes from the pattern, a table, a sub-folder that is not named like one of
    ``classes``, or else a public collection's file name.
    """
    paths = [Path(path).expanduser() for path in paths]
    parts = [_list(path, {plain(name) for name in classes}) for path in paths]
    if not any(len(part) for part in parts):
        raise InputError(f"There are no images in {', '.join(map(str, paths))}. Check the path.")
    if len(parts) > 1:  # "slide1" in two folders or tables may be two slides.
        for path, part in zip(paths, parts, strict=True):
            if "specimen" in part:
                part["specimen"] = f"{path.as_posix()}/" + part["specimen"]
    table = pd.concat(parts).drop_duplicates("path", ignore_index=True)
    table = table.reindex(columns=["path", "name", "specimen", "um_per_pixel"])
    table = table.astype({"specimen": "str"})
    known = public.facts_in_names(table["name"])
    if specimen_pattern:
        table["specimen"] = specimens_by_pattern(table["name"], specimen_pattern)
    elif "label" in known:  # Nanjing's folders are rock groups and types, never specimens.
        table["specimen"] = known["specimen"].fillna(table["specimen"])
    elif "specimen" in known:
        table["specimen"] = table["specimen"].fillna(known["specimen"])
    return survey(table)
