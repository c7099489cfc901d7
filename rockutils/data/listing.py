"""List the images of a folder or a label table, with what their names say about them."""

import os
import re
from pathlib import Path, PurePosixPath

import pandas as pd

from rockutils.data import public
from rockutils.data.images import SUFFIXES
from rockutils.data.tables import read_table, unescape
from rockutils.errors import InputError

MOST_IMAGES = 500_000
#: Folders with these names are never taken for classes or specimens.
FOLDER_KINDS = {
    "split": r"train(ing)?|val(id(ation)?)?|test(ing)?",
    "light": r"ppl|xpl",
    "magnification": r"\d+([.,]\d+)?x",
}
LIGHT_IN_NAME = r"(?i)(?<![a-z])(ppl|xpl)(?![a-z])[^/]*$"


def find_images(root: Path) -> list[Path]:
    """List the image files below a folder, leaving out hidden files and system folders."""
    found, seen = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        visible = [name for name in sorted(folders) if name[0] != "." and name != "__MACOSX"]
        folders[:] = [] if real in seen else visible
        if real not in seen:
            paths = (Path(folder, name) for name in sorted(names) if name[0] != ".")
            found += [path for path in paths if path.suffix.lower() in SUFFIXES]
        seen.add(real)
        if len(found) > MOST_IMAGES:
            raise InputError(f"{root} holds over {MOST_IMAGES:,} images. Choose a sub-folder.")
    return found


def read_folders(name: str) -> tuple[dict[str, str], list[str]]:
    """Return what a relative path's folders say (split, light...), and its other folders."""
    facts: dict[str, str] = {}
    others = []
    for folder in PurePosixPath(name).parent.parts:
        kinds = [kind for kind, form in FOLDER_KINDS.items() if re.fullmatch(form, folder, re.I)]
        if kinds:
            facts[kinds[0]] = folder.lower() if kinds[0] == "split" else folder.upper()
        else:
            others.append(folder)
    return facts, others


def list_folder(root: Path) -> pd.DataFrame:
    """List ``[train/]CLASS/[SPECIMEN/]IMAGE`` files."""
    paths = find_images(root)
    if not paths:
        raise InputError(
            f"{root} holds no images ({', '.join(sorted(SUFFIXES))}). "
            "Give a folder with one sub-folder of images for each class."
        )
    names = pd.Series([path.relative_to(root).as_posix() for path in paths])
    folders = map(read_folders, names)
    facts = pd.DataFrame(
        [said | dict(zip(("label", "specimen"), rest, strict=False)) for said, rest in folders],
        index=names.index,
    )
    facts = facts.reindex(columns=list({*facts, "label", "specimen", "light"})).astype("str")
    facts["label"] = _one_spelling(facts["label"])
    # "slide1" under two classes is two slides.
    shared = facts.groupby("specimen")["label"].transform("nunique") > 1
    facts["specimen"] = facts["specimen"].mask(shared, facts["label"] + "/" + facts["specimen"])
    facts["light"] = facts["light"].fillna(names.str.extract(LIGHT_IN_NAME)[0].str.upper())
    known = public.facts_in_names(names)
    if "label" in known and facts["label"].nunique() > 1 and known["label"].nunique() > 3:
        known = known.drop(columns="label")  # Nanjing's files, sorted into the user's own classes
    return facts.assign(**known, name=names, path=[str(path) for path in paths])


def _one_spelling(column: pd.Series) -> pd.Series:
    """Give values that differ only in letter case or spacing their commonest spelling."""
    spelling: dict[str, str] = {}
    for value in column.value_counts().index:
        spelling.setdefault(" ".join(value.casefold().split()), value)
    return column.map(lambda v: spelling[" ".join(v.casefold().split())], na_action="ignore")


def check_scale(value: float, where: str) -> None:
    """Refuse a number of micrometres to the pixel that no microscope or scanner gives."""
    if not 1e-3 <= value <= 1e3:
        raise InputError(f"{where} is not a scale. Give micrometres a pixel, from 0.001 to 1000.")


def _scales(column: pd.Series, path: Path) -> pd.Series:
    scales = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    for line, text in column.dropna().drop_duplicates().items():
        check_scale(scales[line], f"{path}, line {line}: um_per_pixel {text!r}")
    return scales


def list_table(path: Path, required: tuple[str, ...] = ("path", "label")) -> pd.DataFrame:
    """List the rows of a label table, whose paths are relative to the table's folder."""
    table = read_table(path, required).apply(unescape)
    table = table.mask(table == "").rename(columns=_reserved)
    if table.empty:
        raise InputError(f"{path} has a header but no rows. List one image on each row.")
    for line in table.index[table["path"].isna()]:
        raise InputError(f"{path}, line {line} has no path. Fill it in, or delete the row.")
    for column in {"label", "specimen"} & set(table):
        table[column] = _one_spelling(table[column])
    if "light" in table:
        table["light"] = table["light"].str.upper().replace("GYPSUM", "gypsum")
    if "um_per_pixel" in table:
        table["um_per_pixel"] = _scales(table["um_per_pixel"], path)
    names = table["path"].str.replace("\\", "/").str.removeprefix("./")
    paths = [str(path.parent / name) for name in names]
    return table.assign(name=names, path=paths).reset_index(drop=True)


def _reserved(column: str) -> str:
    """Keep a user's column from being mistaken for one that the package fills in."""
    ours = "name", "group", "bits", "problem", "height", "width", "predicted", "repeat", "fold"
    return f"table_{column}" if column in ours else column


def specimens_by_pattern(names: pd.Series, pattern: str) -> pd.Series:
    """Take specimen ids from file names: the first group of a regular expression, or its match.

    >>> specimens_by_pattern(pd.Series(["tuff/A12_3.jpg"]), "([^_]+)_").tolist()
    ['A12']
    """
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"The specimen pattern {pattern!r} is not valid: {error}.") from None
    matches = [expression.search(PurePosixPath(name).name) for name in names]
    if not any(matches):
        raise InputError(
            f"The specimen pattern {pattern!r} matches no file name, such as {names.iloc[0]}. "
            "For names like A12_3.jpg, '([^_]+)_' gives A12."
        )
    ids = [match and match[min(1, expression.groups)] for match in matches]
    return pd.Series(ids, names.index, dtype="str")
