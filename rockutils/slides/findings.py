"""What can be wrong with a collection, and what a geologist should do about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from rockutils.data.collection import NO_CLASS, TWO_CLASSES
from rockutils.data.groups import HOW_TO_GIVE_IDS
from rockutils.errors import counted, some
from rockutils.plots.captions import display_name

FEW_GROUPS = 5
PICTURED_SETS = 10  # of each finding; the others are listed by name
#: For each problem of a file: the column that links the files it concerns, and the advice.
PROBLEMS = {
    "unreadable": (
        None,
        "These files are left out. Each is listed with its cause, and what to do.",
    ),
    NO_CLASS: (None, "These files are left out. Put each in a class folder, or give it a label."),
    TWO_CLASSES: (
        "copy",
        "One photograph cannot teach two answers. Decide which class it shows and remove the "
        "other copy. Identical files are left out until then.",
    ),
    "exact duplicate": (
        "digest",
        "The files of each set are the same byte for byte, so one photograph counts several "
        "times in a score. Keep one of each set.",
    ),
    "near duplicate": (
        "copy",
        "Each set is one photograph saved again, resized or flipped, or shot again with nothing "
        "moved. Keep the best of each set, and never let one be tested while its twin is "
        "trained on.",
    ),
    "field under two classes": (
        "field",
        "One patch of rock has two labels. If it shows a contact or two alterations, crop or "
        "remove it; otherwise correct the label.",
    ),
    "field under two specimens": (
        "field",
        "One patch of rock has two specimen ids, so those specimens count as one in every score. "
        "Check the slide numbers in your log and correct the ids.",
    ),
    "test image with a view in training": (
        "field",
        "A model can score on these by remembering the patch instead of knowing the rock. Do "
        "not quote a score from this folder's own split; `rockutils evaluate` makes a safe one.",
    ),
}
SHORTCUT_ADVICE = {
    "image size": "Classes were photographed with different cameras or settings. Photograph "
    "some of each class in each way.",
    "file size": "File size follows the amount of fine detail, so this may be real grain size. "
    "It may also mean that classes were saved by different programs: check that they were not.",
    "mean colour": "Colour may be the minerals, or it may be the lamp, the white balance or the "
    "section's thickness on the day. Photograph the classes in mixed order, and trust a model "
    "only by as much as it beats the colour baseline.",
    "light": "Some classes are mostly PPL and others XPL. Photograph every class in both.",
    "magnification": "Classes were photographed with different objectives. Use the same ones "
    "for every class.",
    "scale bar or caption": "A burnt-in mark gives the class away. Export the images without "
    "marks, or crop them all alike.",
}


@dataclass(frozen=True)
class Finding:
    """One thing to act on, with the files concerned, the sets that they form, and examples."""

    title: str
    advice: str
    files: list[str] = field(default_factory=list)
    sets: list[list[str]] = field(default_factory=list)
    examples: list[pd.DataFrame] = field(default_factory=list)


def flag_files(table: pd.DataFrame) -> pd.DataFrame:
    """Return a column of True and False for each problem that could be looked for."""

    def mixed(key: str, column: str) -> pd.Series:
        return table.groupby(key)[column].transform("nunique") > 1

    readable = table["field"].notna()
    flags = {
        "unreadable": ~readable,
        NO_CLASS: table["label"].isna(),
        TWO_CLASSES: (twice := mixed("copy", "label")),
        "exact duplicate": table.duplicated("digest", keep=False) & readable & ~twice,
        "near duplicate": mixed("copy", "digest") & ~twice,
        "field under two classes": table[~twice].groupby("field")["label"].transform("nunique") > 1,
    }
    if table["specimen"].notna().any():
        by_field = table[~twice].groupby("field")["specimen"]
        flags["field under two specimens"] = by_field.transform("nunique") > 1
    if (tested := _in_part(table, "test|val")).any():
        trained = table[_in_part(table, "train")]
        seen = [table[key].isin(trained[key].dropna()) for key in ("field", "specimen")]
        flags["test image with a view in training"] = tested & (seen[0] | seen[1])
    return pd.DataFrame({k: v.reindex(table.index, fill_value=False) for k, v in flags.items()})


def _in_part(table: pd.DataFrame, pattern: str) -> pd.Series:
    return table.get("split", pd.Series("", table.index)).str.match(pattern, case=False)


def file_findings(table: pd.DataFrame, flags: pd.DataFrame) -> Iterator[Finding]:
    """Yield a finding for each problem that some file has."""
    for problem in flags.columns[flags.any()]:
        (key, advice), rows = PROBLEMS[problem], table[flags[problem]]
        among = table[_in_part(table, "test|val")] if problem.startswith("test") else table
        share = f"{len(rows):,} of {len(among):,} files ({len(rows) / len(among):.1%})"
        causes = rows["problem"].str.removeprefix("unreadable") if problem == "unreadable" else ""
        linked = table[table[key].isin(rows[key].dropna())].groupby(key) if key else []
        sets = [members for _, members in linked]
        yield Finding(
            f"{problem.capitalize()}: {share}" + f", in {counted(len(sets), 'set')}" * bool(sets),
            advice,
            list(rows["name"] + causes),
            [list(members["name"]) for members in sets],
            [_telling(members) for members in sets[:PICTURED_SETS]],
        )


def _telling(members: pd.DataFrame) -> pd.DataFrame:
    """Choose a few images of a set, first those that differ in class, specimen or part."""
    differs = ~members.duplicated(list(members.filter(["label", "specimen", "split"])))
    return pd.concat([members[differs], members[~differs]]).head(4)


def class_findings(table: pd.DataFrame, classes: pd.DataFrame) -> Iterator[Finding]:
    """Yield findings about how much independent rock the usable images show."""
    known = table["specimen"].notna().all()
    unit = "specimens" if known else "fields"
    if len(classes) < 2:
        yield Finding("Only one class", "Give the folder whose sub-folders are the classes.")
    if not known:
        yield Finding(
            f"No specimen id for {table['specimen'].isna().sum():,} of {len(table):,} images",
            "Scores will be split by field, and are only an upper bound, since separate fields "
            f"may be one slide. {HOW_TO_GIVE_IDS}",
        )
    if (repeated := table.duplicated("field", keep=False)).mean() > 0.1:
        yield Finding(
            f"{len(table):,} images show only {table['field'].nunique():,} patches of rock",
            f"{repeated.mean():.0%} of the images overlap another, like those below. Turning the "
            "stage gives new pictures, not new rock: count specimens when you report the size of "
            "this collection, and never split it at random by image.",
            examples=[table[table["field"] == table["field"].mode()[0]].head(6)],
        )
    for rows, text, advice in (
        (classes[unit] == 1, "Only one", "Such a class is learnt but not tested. Add more."),
        (
            classes[unit].between(2, FEW_GROUPS - 1),
            f"Fewer than {FEW_GROUPS}",
            "Scores for such a class will be rough. Cutting more slides helps far more than "
            "photographing the same ones again.",
        ),
    ):
        if rows.any():
            noun = unit.removesuffix("s") if text == "Only one" else unit
            yield Finding(
                f"{text} {noun} in {some(map(display_name, rows.index[rows]), 3)}", advice
            )


def shortcut_findings(shortcuts: pd.DataFrame) -> Iterator[Finding]:
    """Yield a finding for each clue that predicts the class."""
    accuracy = shortcuts["image_accuracy"]
    for clue in shortcuts.index[shortcuts["predicts"]]:
        yield Finding(
            f"{clue.capitalize()} alone gets {accuracy[clue]:.0%} right, where guessing gets "
            f"{accuracy.iloc[0]:.0%}",
            SHORTCUT_ADVICE[clue],
        )
