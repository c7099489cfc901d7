"""Turn any source into the one table that the rest of the package works on."""

import logging
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from rockutils import store
from rockutils.data import images, public
from rockutils.data.folders import list_folder
from rockutils.data.labels import OURS, is_sheet, labelled_rows, list_table, refuse_guesses
from rockutils.data.spelling import specimens_by_pattern
from rockutils.errors import InputError, InputWarning, UnreadableError, counted, some
from rockutils.machine import parallel

COLUMNS = ["path", "label", "specimen", "field", "light", "um_per_pixel"]
NAMES = [*public.SOURCES, "synthetic"]
SYNTHETIC_SPECIMENS = 12  # in each class
SYNTHETIC_VIEWS = [("PPL", 0), ("PPL", 45), ("XPL", 0), ("XPL", 15), ("XPL", 30), ("XPL", 45)]
ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"}
TWO_CLASSES = "filed under two classes"
NO_CLASS = "no class"

Source = str | Path
log = logging.getLogger("rockutils.source")


def _synthetic_folder() -> Path:
    """Write whichever of the synthetic collection's files the store lacks."""
    from rockutils.data import optics, synthetic

    code = store.key(store.digests([synthetic.__file__, optics.__file__]), SYNTHETIC_VIEWS)
    root = store.folder() / "synthetic" / code[:8]

    def write(seed: int) -> None:
        rock = synthetic.CLASSES[seed % len(synthetic.CLASSES)]
        folder = root / rock / f"S{seed:02}"
        paths = {folder / f"{view[0]}_{view[1]:02}.png": view for view in SYNTHETIC_VIEWS}
        if not all(path.exists() for path in paths):
            section = synthetic.Section(rock, seed)
            for path, view in paths.items():
                with store.atomic(path) as temporary:
                    Image.fromarray(section.photograph(*view)).save(temporary, compress_level=1)

    parallel(write, range(SYNTHETIC_SPECIMENS * len(synthetic.CLASSES)), "synthetic")
    return root


def check_source(path: Path) -> None:
    """Refuse a path that does not exist, or is an archive."""
    if not path.exists():
        raise InputError(
            f"There is no {path.name!r} in {path.absolute().parent}, and it is not a collection's "
            f"name ({', '.join(NAMES)}). Check the spelling."
        )
    if path.is_file() and path.suffix.lower() in ARCHIVES:
        raise InputError(f"{path} is an archive. Unpack it, and give the folder.")


def locate(source: Source) -> Path:
    """Return a source's folder or table, downloading or drawing it if need be."""
    path = Path(source).expanduser().absolute()
    if source not in NAMES:
        if source == "":
            raise InputError("No source was given. Name a collection, a folder or a table.")
        check_source(path)
        if path.is_file() and path.suffix.lower() in images.PICTURES:
            raise InputError(f"{path} is one image. Give a folder of classes, or a label table.")
        return path
    if path.is_dir() and path.resolve() != (public.data_folder() / source).resolve():
        raise InputError(
            f"{source!r} is both a folder here and one of our collections. Write ./{source} for "
            "your folder; for the collection, work from another folder."
        )
    if source == "synthetic":
        return _synthetic_folder()
    from rockutils.data.download import fetch

    return fetch(str(source))


def survey(table: pd.DataFrame) -> pd.DataFrame:
    """Decode every file once, and add ``height``, ``width``, ``bits`` and ``problem``.

    Only success is remembered, since a file may fail for a passing reason, such as memory.
    """
    paths = list(table["path"])
    suffixes = [Path(path).suffix.lower() for path in paths]
    entry = store.entry("survey", [store.digests(paths), suffixes])
    saved = store.load(entry)
    facts = saved["facts"] if saved else np.zeros((len(paths), 3), int)  # bits, height, width
    problems = [""] * len(paths)

    def inspect(row: int) -> None:
        try:
            facts[row] = images.inspect(paths[row])
        except UnreadableError as error:
            problems[row] = f"unreadable: {error.cause}"

    unknown = np.flatnonzero(facts[:, 1] == 0)
    parallel(inspect, unknown.tolist(), "checking")
    if facts[unknown].any():
        store.save(entry, {"facts": facts})
    bits, height, width = facts.T
    # Cameras fill 10, 12, 14 or 16 bits. A few files may all be dark, so they prove nothing.
    depth = max(10, bits.max() + bits.max() % 2) if np.count_nonzero(bits) >= 4 else 16
    bits = np.where(bits > 0, depth, 8)
    return table.assign(bits=bits, height=height, width=width, problem=problems)


def describe(table: pd.DataFrame) -> str:
    """Say how a source was read: its classes, its counts, and one example."""
    with_ids = table["specimen"].notna().sum()
    ids = counted(table["specimen"].nunique(), "specimen") if with_ids else "no specimen ids"
    if 0 < with_ids < len(table):
        ids += f"; {with_ids:,} of {len(table):,} images have a specimen id"
    lines = [f"Read {table.attrs.get('name', 'the input')}: {counted(len(table), 'image')}, {ids}."]
    if "label" in table and table["label"].notna().any():
        sizes = table["label"].value_counts().sort_index()
        lines.append(f"Classes: {some((f'{c} ({n:,})' for c, n in sizes.items()), 12)}.")
    example = table.loc[table["specimen"].notna().idxmax()]
    facts = example.filter(["label", "specimen", "group"]).rename({"label": "class"})
    said = ", ".join(f"{name} {value}" for name, value in facts.fillna("not known").items())
    return "\n".join([*lines, f"For example, {example['name']}: {said}."])


def list_collection(
    source: Source | pd.DataFrame,
    specimen_pattern: str | None,
    layout: str | None,
    required: tuple[str, ...],
) -> pd.DataFrame:
    """Return a row for every file, unopened. A table must have the ``required`` columns."""
    if isinstance(source, pd.DataFrame):
        table = _own_rows(source, required)
        about = {"name": "table", "synthetic": False} | source.attrs
    else:
        table, about = _listed(source, layout, required)
    refuse_guesses(table, about["name"])
    if specimen_pattern:
        table["specimen"] = specimens_by_pattern(table["name"], specimen_pattern)
    table = table.reindex(columns=[*COLUMNS, *sorted(set(table) - set(COLUMNS), key=str)])
    table = table.astype(dict.fromkeys(["label", "specimen", "field", "light"], "str"))
    table.attrs = about
    return table


def scan_collection(
    source: Source | pd.DataFrame, specimen_pattern: str | None = None, layout: str | None = None
) -> pd.DataFrame:
    """Return a row for every file, usable or not; ``problem`` says why one is not."""
    table = list_collection(source, specimen_pattern, layout, ("path", "label"))
    if table["label"].isna().all():
        raise InputError(
            f"No image of {table.attrs['name']} has a class, such as {table['name'].iloc[0]}. Put "
            "the images in a sub-folder for each class, or fill in a table's label column. To "
            "start without labels, run `rockutils suggest`."
        )
    if is_sheet(table):
        table = labelled_rows(table)
    if not isinstance(source, pd.DataFrame):
        log.info("%s", describe(table))
    table = table.assign(problem=table.get("problem", "")) if "bits" in table else survey(table)
    labels = table.groupby(np.array(store.digests(table["path"])))["label"].transform("nunique")
    for problem, rows in ((NO_CLASS, table["label"].isna()), (TWO_CLASSES, labels > 1)):
        table.loc[rows & (table["problem"] == ""), "problem"] = problem
    return table


def _own_rows(table: pd.DataFrame, required: tuple[str, ...]) -> pd.DataFrame:
    """Check a table that the user made or changed."""
    if not set(required) <= set(table) or table.empty:
        raise InputError(f"The table needs rows under the columns {' and '.join(required)}.")
    if is_sheet(table):  # Its fields are names, as in a file. Ours are found from the pixels.
        table = table.rename(columns={"field": "table_field"})
    table = table.reset_index(drop=True).astype({"path": "str"})
    return table if "name" in table else table.assign(name=table["path"])


def _listed(
    source: Source, layout: str | None, required: tuple[str, ...]
) -> tuple[pd.DataFrame, dict]:
    """Return a source's rows, and its name and standing."""
    root = locate(source)
    if root.is_dir():
        table = list_folder(root, layout)
        table = table.rename(columns={name: f"table_{name}" for name in OURS - {"name"}})
    elif layout:
        raise InputError(f"A layout names levels of folders, but {root} is a table. Leave it out.")
    else:
        table = list_table(root, required).reset_index(drop=True)
    if source == "alteration":
        table["light"] = "XPL"
    name = root.stem if root.is_file() else root.resolve().name
    return table, {
        "name": str(source) if source in NAMES else name,
        "synthetic": root.is_relative_to(store.folder() / "synthetic"),
        "original": public.is_original(str(source), table) if source in public.SOURCES else None,
    }


def usable(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the rows with a problem, naming each in a warning."""
    bad = table[table["problem"] != ""]
    causes = "".join(f"\n  {row.name}: {row.problem}" for row in bad.head(50).itertuples())
    left_out = f"{len(bad):,} of {len(table):,} files are left out"
    good = table.drop(index=bad.index, columns="problem").drop_duplicates("path")
    if good["label"].nunique() < 2 <= table["label"].nunique():
        raise InputError(f"{left_out}, which leaves fewer than two classes.{causes}")
    if good["label"].nunique() < 2:
        raise InputError(
            f"{table.attrs['name']} has only one class ({some(table['label'].dropna().unique())}); "
            "at least two are needed. Give the folder whose sub-folders are the classes."
        )
    if len(bad):
        warnings.warn(f"{left_out}; `rockutils audit` lists them all.{causes}", InputWarning, 3)
    return good.reset_index(drop=True)


def load_collection(
    source: Source | pd.DataFrame, specimen_pattern: str | None = None, layout: str | None = None
) -> pd.DataFrame:
    """Load a collection as a table with one row for each usable image.

    Parameters
    ----------
    source
        ``alteration``, ``sycamore``, ``nanjing`` or ``synthetic``; a folder with a sub-folder
        for each class; or a CSV, xlsx or DataFrame with ``path``, ``label`` and, if known,
        ``specimen``.
    specimen_pattern
        A regular expression whose first group picks the specimen id out of a file name.
    layout
        What each level of folders is, such as ``"group/label/specimen"``. Each becomes a column,
        except one named ``-``.

    Returns
    -------
    A table with ``path, label, specimen, field, light, um_per_pixel`` and whatever else is
    known. ``name`` is the path relative to the source. ``field`` is filled by `with_fields`.
    """
    return usable(scan_collection(source, specimen_pattern, layout))
