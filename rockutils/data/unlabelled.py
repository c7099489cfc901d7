"""List the images that a user wants named: files, folders and tables, in any mixture."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from rockutils.data import listing, public
from rockutils.data.collection import survey
from rockutils.errors import InputError


def _list(path: Path, classes: Collection[str]) -> pd.DataFrame:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        return listing.list_table(path, required=("path",))
    if not path.is_dir():
        return pd.DataFrame({"path": [str(path)], "name": ["/".join(path.parts[-2:])]})
    paths = listing.find_images(path)
    names = [each.relative_to(path).as_posix() for each in paths]
    folders = [listing.read_folders(name)[1] for name in names]
    specimens = ["/".join(f) if f and f[-1] not in classes else None for f in folders]
    return pd.DataFrame(
        {"path": map(str, paths), "name": names, "specimen": specimens}, dtype="str"
    )


def list_unlabelled(
    paths: Iterable[str | Path], classes: Collection[str] = (), specimen_pattern: str | None = None
) -> pd.DataFrame:
    """Return a row for every image, readable or not, with its specimen if that can be told.

    A specimen comes from a table, from the pattern, or from a sub-folder that is not named like
    one of ``classes``.
    """
    paths = [Path(path).expanduser() for path in paths]
    parts = [_list(path, classes) for path in paths]
    if not any(len(part) for part in parts):
        raise InputError(f"There are no images in {', '.join(map(str, paths))}. Check the path.")
    if len(parts) > 1:  # "slide1" in two folders or tables may be two slides.
        for path, part in zip(paths, parts, strict=True):
            if "specimen" in part:
                part["specimen"] = f"{path.as_posix()}/" + part["specimen"]
    table = pd.concat(parts).drop_duplicates("path", ignore_index=True)
    table = table.reindex(columns=["path", "name", "specimen", "um_per_pixel"])
    if specimen_pattern:
        table["specimen"] = listing.specimens_by_pattern(table["name"], specimen_pattern)
    elif "specimen" in (known := public.facts_in_names(table["name"])):
        table["specimen"] = known["specimen"].fillna(table["specimen"].astype("str"))
    return survey(table.astype({"specimen": "str"}))


def with_scale(table: pd.DataFrame, um_per_pixel: float | None) -> pd.DataFrame:
    """Give a scale to the rows that have none."""
    if um_per_pixel is None:
        return table
    listing.check_scale(um_per_pixel, f"um_per_pixel {um_per_pixel}")
    return table.assign(um_per_pixel=table["um_per_pixel"].fillna(um_per_pixel))
