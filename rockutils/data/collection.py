"""Turn any source into the one table that the rest of the package works on."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from rockutils import store
from rockutils.data import images, listing, public
from rockutils.errors import InputError, InputWarning, some

COLUMNS = ["path", "label", "specimen", "field", "light", "um_per_pixel"]
NAMES = [*public.SOURCES, "synthetic"]
SYNTHETIC_SPECIMENS = 12  # in each class
SYNTHETIC_VIEWS = [("PPL", 0), ("PPL", 45), ("XPL", 0), ("XPL", 15), ("XPL", 30), ("XPL", 45)]
TWO_CLASSES = "filed under two classes"
NO_CLASS = "no class"

Source = str | Path


def _synthetic_folder() -> Path:
    """Write whichever of the synthetic collection's files the store lacks."""
    from rockutils.data import synthetic

    root = store.folder() / "synthetic" / str(store.FORMAT)

    def write(seed: int) -> None:
        rock = synthetic.CLASSES[seed % len(synthetic.CLASSES)]
        folder = root / rock / f"S{seed:02}"
        paths = {folder / f"{view[0]}_{view[1]:02}.png": view for view in SYNTHETIC_VIEWS}
        if not all(path.exists() for path in paths):
            section = synthetic.Section(rock, seed)
            for path, view in paths.items():
                with store.atomic(path) as temporary:
                    Image.fromarray(section.photograph(*view)).save(temporary, compress_level=1)

    images.parallel(write, range(SYNTHETIC_SPECIMENS * len(synthetic.CLASSES)), "synthetic")
    return root


def locate(source: Source) -> Path:
    """Return a source's folder or table, downloading or drawing it if need be."""
    if source == "synthetic":
        return _synthetic_folder()
    if source in public.SOURCES:
        from rockutils.data.download import fetch

        return fetch(str(source))
    path = Path(source).expanduser().absolute()
    if not str(source) or not path.exists():
        raise InputError(
            f"{str(source)!r} is not a folder, a table or a collection's name "
            f"({', '.join(NAMES)}). Check the spelling."
        )
    return path


def survey(table: pd.DataFrame) -> pd.DataFrame:
    """Decode every file once, and add ``height``, ``width``, ``bits`` and ``problem``."""

    def inspect(path: str) -> tuple[int, int, int, str]:
        try:
            return (images.bits_used(path), *images.image_size(path), "")
        except images.UnreadableError as error:
            return 0, 0, 0, f"unreadable: {error.cause}"

    def compute() -> store.Arrays:
        rows = images.parallel(inspect, list(table["path"]), "checking")
        columns = zip(("bits", "height", "width", "problem"), zip(*rows, strict=True), strict=True)
        return {name: np.array(values) for name, values in columns}

    facts = store.cached("survey", images.digests(table["path"]), compute)
    deep = facts["bits"][facts["bits"] > 0]
    # Cameras fill 10, 12, 14 or 16 bits. A few files may all be dark, so they prove nothing.
    depth = max(10, deep.max() + deep.max() % 2) if len(deep) >= 4 else 16
    return table.assign(**facts | {"bits": np.where(facts["bits"] > 0, depth, 8)})


def as_files(pictures: Sequence[np.ndarray], folder: str | Path) -> pd.DataFrame:
    """Save pixels in a folder and return their table, since models take images as files."""
    paths = [str(Path(folder, f"{number}.bmp")) for number in range(len(pictures))]
    for pixels, path in zip(pictures, paths, strict=True):
        Image.fromarray(pixels).save(path)
    sizes = [pixels.shape[:2] for pixels in pictures]
    return pd.DataFrame(sizes, columns=["height", "width"]).assign(path=paths, bits=8)


def scan_collection(source: Source, specimen_pattern: str | None = None) -> pd.DataFrame:
    """Return a row for every file, usable or not; ``problem`` says why one is not."""
    root = locate(source)
    table = listing.list_folder(root) if root.is_dir() else listing.list_table(root)
    if specimen_pattern:
        table["specimen"] = listing.specimens_by_pattern(table["name"], specimen_pattern)
    table = survey(table.reindex(columns=[*COLUMNS, *sorted(set(table) - set(COLUMNS))]))
    table = table.astype(dict.fromkeys(["label", "specimen", "field", "light"], "str"))
    labels = table.groupby(np.array(images.digests(table["path"])))["label"].transform("nunique")
    for problem, rows in ((NO_CLASS, table["label"].isna()), (TWO_CLASSES, labels > 1)):
        table.loc[rows & (table["problem"] == ""), "problem"] = problem
    name = str(source) if source in NAMES else root.stem if root.is_file() else root.resolve().name
    if source == "alteration":
        table["light"] = "XPL"
    table.attrs = {
        "name": name,
        "synthetic": root.is_relative_to(store.folder() / "synthetic"),
        "original": public.is_original(name, table) if source in public.SOURCES else None,
    }
    return table


def usable(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the rows with a problem, naming each in a warning."""
    bad = table[table["problem"] != ""]
    if len(bad):
        lines = "".join(f"\n  {row.name}: {row.problem}" for row in bad.head(50).itertuples())
        warnings.warn(
            f"{len(bad)} of {len(table)} files are left out. Copy unreadable files again, and "
            f"file each image under one class; `rockutils audit` lists them all.{lines}",
            InputWarning,
            stacklevel=3,
        )
    table = table.drop(index=bad.index, columns="problem").drop_duplicates("path")
    if table["label"].nunique() < 2:
        raise InputError(
            f"{table.attrs['name']} has only one class, or none, with readable images "
            f"({some(table['label'].unique()) or 'none'}); at least two are needed. Give the "
            "folder whose sub-folders are the classes, or a table with path and label columns."
        )
    return table.reset_index(drop=True)


def load_collection(source: Source, specimen_pattern: str | None = None) -> pd.DataFrame:
    """Load a collection as a table with one row for each usable image.

    Parameters
    ----------
    source
        ``alteration``, ``sycamore``, ``nanjing`` or ``synthetic``; a folder with a sub-folder
        for each class; or a CSV or xlsx table with ``path``, ``label`` and, if known,
        ``specimen``.
    specimen_pattern
        A regular expression whose first group picks the specimen id out of a file name.

    Returns
    -------
    A table with ``path, label, specimen, field, light, um_per_pixel`` and whatever else is
    known. ``name`` is the path relative to the source. ``field`` is filled by `with_fields`.
    """
    return usable(scan_collection(source, specimen_pattern))


def as_table(source: Source | pd.DataFrame) -> pd.DataFrame:
    """Load a source, unless it is a table already."""
    return source if isinstance(source, pd.DataFrame) else load_collection(source)
