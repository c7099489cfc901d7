"""List the images below a folder, with what their folders and names say about them."""

import os
import re
from pathlib import Path, PurePosixPath

import pandas as pd

from rockutils.data import outputs, public
from rockutils.data.images import PICTURES, SUFFIXES
from rockutils.data.spelling import one_spelling, tidy_ids
from rockutils.data.tables import column_name
from rockutils.errors import InputError, counted

MOST_IMAGES = 500_000
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}
LIGHTS = {"PP": "PPL", "XP": "XPL"}
#: Folders with these names are never taken for classes or specimens.
FOLDER_KINDS = {
    "split": r"(train(ing)?|val(id(ation)?)?|test(ing)?)([ _-]?(set|data|images))?",
    "light": r"ppl?|xpl?",
    "magnification": r"\d+([.,]\d+)? ?[x×]|[x×](1\.25|2\.5|[245]|10|20|25|40|50|63|100)",
}
#: The light or objective at the end of a specimen's folder, as in ``S1_PPL``.
VIEW_SUFFIX = r"(?i)(?<=.)([ _-]+(ppl?|xpl?|\d+(\.\d+)?x))+$"
LIGHT_IN_NAME = r"(?i).*(?<![a-z])(ppl|xpl)(?![a-z])"
USUAL_LEVELS = "label", "specimen"
IGNORED = "-"


def _refuse_folder(error: OSError) -> None:
    raise InputError(
        f"The folder {error.filename} cannot be read ({error.strerror}), so its images would be "
        "missed. Get permission to read it, or move it away."
    )


def check_name(path: Path) -> None:
    """Refuse a name that no table or page could hold."""
    readable = os.fsencode(path).decode(errors="replace")
    if readable != str(path):
        raise InputError(
            f"The name of {readable} is not valid UTF-8, as happens in a zip made on Windows. "
            "Rename it, or unpack the zip again with its encoding, such as `unzip -O cp437`."
        )


def find_images(root: Path) -> list[Path]:
    """List the picture files below a folder, without hidden files, system folders or our own."""
    found, seen = [], set()
    for folder, folders, names in os.walk(root, onerror=_refuse_folder, followlinks=True):
        real = Path(folder).resolve()
        if real in seen or outputs.PICTURES_MARK in names:  # A link may lead back here.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in SYSTEM_FOLDERS)
        for path in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            ours = path.name in outputs.FIGURES and outputs.is_figure(path)
            if path.suffix.lower() in PICTURES and not ours:
                check_name(path)
                found.append(path)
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


def specimen_ids(folders: pd.Series) -> pd.Series:
    """Turn specimens' folders into ids, so that ``S1_PPL`` and ``s1_XPL`` are one."""
    return tidy_ids(folders.astype("str").str.replace(VIEW_SUFFIX, "", regex=True))


def _levels(layout: str) -> list[str]:
    parts = layout.strip("/").split("/")
    levels = [IGNORED if part == IGNORED else column_name(part) for part in parts]
    if "" in levels or "path" in levels:
        raise InputError(
            f"The layout {layout!r} must name each level of folders, as in "
            f"group/label/specimen. Write {IGNORED} for a level that means nothing."
        )
    return levels


def _facts(name: str, layout: str | None) -> dict[str, str]:
    """Name a path's folders by a layout, or else as class and specimen."""
    facts, folders = read_folders(name)
    levels = _levels(layout) if layout else USUAL_LEVELS
    every = PurePosixPath(name).parent.parts
    if layout and len(every) == len(levels):  # The user's word beats our reading of a name.
        facts, folders = {}, list(every)
    if len(folders) > len(levels):
        spare = [IGNORED] * (len(folders) - 3)
        above = "/".join(["group", *spare, *USUAL_LEVELS])
        below = "/".join([*USUAL_LEVELS, *spare, IGNORED])
        raise InputError(
            f"{name} lies in {counted(len(folders), 'level')} of folders, but "
            f"{'/'.join(levels)} accounts for {len(levels)}. Name each level with --layout "
            f"(layout= in Python), such as --layout {above} or --layout {below}, where "
            f"{IGNORED} is a level that means nothing."
        )
    named: dict[str, list[str]] = {}
    for level, folder in zip(levels, folders, strict=False):
        named.setdefault(level, []).append(folder)
    named.pop(IGNORED, None)
    return facts | {level: "/".join(parts) for level, parts in named.items()}


def list_folder(root: Path, layout: str | None = None) -> pd.DataFrame:
    """List ``CLASS/[SPECIMEN/]IMAGE`` files, or those of another ``layout``."""
    paths = find_images(root)
    if not paths:
        raise InputError(f"{root} holds no images ({', '.join(sorted(SUFFIXES))}). Check the path.")
    names = pd.Series([path.relative_to(root).as_posix() for path in paths])
    known = public.facts_in_names(names)
    if "label" in known and not layout:  # Nanjing's names say it all, in whatever folders.
        rows = [{"label": next(iter(read_folders(name)[1]), None)} for name in names]
    else:
        rows = [dict(_facts(name, layout)) for name in names]
    facts = pd.DataFrame(rows, index=names.index)
    facts = facts.reindex(columns=sorted({*facts, "label", "specimen", "light"})).astype("str")
    facts["label"] = one_spelling(facts["label"])
    facts["specimen"] = specimen_ids(facts["specimen"])
    for parent in facts.filter(["label", "group"]):  # "slide1" in two classes is two slides.
        shared = facts.groupby("specimen")[parent].transform("nunique") > 1
        facts["specimen"] = facts["specimen"].mask(shared, facts[parent] + "/" + facts["specimen"])
    lights = facts["light"].fillna(names.str.extract(LIGHT_IN_NAME)[0])
    facts["light"] = lights.str.upper().replace(LIGHTS)
    if "label" in known:
        own_classes = facts["label"].nunique() > 1 and known["label"].nunique() > 3
        known = known.drop(columns="label") if layout or own_classes else known
    if "specimen" in known:
        known["specimen"] = facts["specimen"].fillna(known["specimen"])
    return facts.assign(**known, name=names, path=[str(path) for path in paths])
