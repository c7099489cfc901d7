"""From a drawer of unlabelled slides to a labelled one, with as little labelling as will do."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rockutils.data import outputs
from rockutils.data.collection import Source
from rockutils.data.labels import OURS, SUGGESTED
from rockutils.data.tables import TABLES
from rockutils.errors import InputError, counted, some
from rockutils.plots import pages
from rockutils.plots.pictures import large_views
from rockutils.slides import sheet as sheets
from rockutils.slides import spotcheck
from rockutils.slides.choosing import Chooser, slide_features
from rockutils.slides.drawer import list_drawer
from rockutils.texture.features import Recipe, texture_features

FIRST_COLUMNS = ["path", "specimen", "label", "suggested", "confidence", "next"]
VIEWS = 12  # of a slide, on one page
PAGE = outputs.page_titled("Slides to label")


def files_at(path: str | Path) -> list[outputs.Output]:
    """Return the sheet that is saved at a path, and the page beside it."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in TABLES:
        raise InputError(f"{path} is not a sheet's name. End it with .xlsx or .csv.")
    return [(path, sheets.is_sheet_file), (path.with_suffix(".html"), PAGE)]


def sheet_for(source: Source | pd.DataFrame, usual: str) -> Path:
    """Return the source if it is a labelling sheet, and else the usual name of a new one."""
    path = Path(usual if isinstance(source, pd.DataFrame) else source).expanduser()
    return path if sheets.is_sheet_file(path) else Path(usual)


@dataclass(repr=False)
class Suggestions:
    """What `suggest` returns. A slide is a specimen or, where ids are lacking, a field."""

    files: pd.DataFrame
    chooser: Chooser
    count: int
    skipped: Collection[int] = ()

    def views(self, slide: int) -> pd.DataFrame:
        """Return the rows of a slide."""
        return self.files[self.files["slide"] == slide]

    @cached_property
    def _given(self) -> pd.DataFrame:
        """Each slide's name and size, its commonest label, and whether it is in a spot check."""
        rows = self.files.dropna(subset="slide").astype({"slide": int})
        given = rows.groupby("slide").agg(
            name=("slide_name", "first"), images=("path", "size"), spot_check=("spot_check", "any")
        )
        votes = rows[["slide", "label"]].value_counts().reset_index().drop_duplicates("slide")
        return given.assign(label=votes.set_index("slide")["label"]).astype({"label": "str"})

    @cached_property
    def queue(self) -> list[int]:
        """The slides to label next: those of an unfinished spot check, or else the chosen ones."""
        given = self._given
        waiting = given.index[given["spot_check"] & given["label"].isna()]
        unchecked = [slide for slide in waiting if slide not in self.skipped]
        return unchecked or self.chooser.choose(given["label"], self.count, self.skipped)

    @cached_property
    def slides(self) -> pd.DataFrame:
        """A row for each slide: ``name, images, spot_check, label, suggested, confidence, next``.

        A slide of a spot check gets no suggestion, which would sway whoever labels it.
        """
        given = self._given
        guesses = self.chooser.guesses(given["label"])
        guesses = guesses.mask(given["label"].notna() | given["spot_check"], axis=0)
        return given.join(guesses).assign(next=given.index.isin(self.queue))

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for every image: ``path, specimen, label, suggested, confidence, next``, and more.

        ``label`` holds only what you gave. The other views of such a slide have it ``suggested``.
        """
        files = self.files
        slides = self.slides.reindex(files["slide"]).set_axis(files.index)
        follows = slides["label"].notna() & files["label"].isna()
        table = files.assign(
            suggested=slides["suggested"].mask(follows, slides["label"]),
            confidence=slides["confidence"].mask(follows, 1),
            next=slides["next"].eq(True),
            spot_check=pd.Series("yes", files.index).where(files["spot_check"]),
        )
        given_fields = files.get("table_field", pd.Series(None, files.index, dtype="str"))
        table["table_field"] = given_fields.fillna(files["slide_name"][files["specimen"].isna()])
        ours = {*OURS, "group"} if "split_by" in files.attrs else OURS
        others = table.drop(columns=[*FIRST_COLUMNS, *ours, "slide", "slide_name"], errors="ignore")
        others = others.rename(columns={f"table_{name}": name for name in ours})  # the user's
        table = table[FIRST_COLUMNS].join(others.dropna(axis=1, how="all"))
        table.attrs = {name: files.attrs[name] for name in ("name", "synthetic")}
        return table

    def labelled(self, labels: pd.Series) -> Self:
        """Return the suggestions after some rows, by their index, get these labels."""
        files = self.files.copy()
        files.loc[labels.index, "label"] = labels
        return replace(self, files=files)

    def with_spot_check(self, size: int | None = None, seed: int = 0) -> Self:
        """Draw unlabelled slides at random until the check has ``size``; by default, enough."""
        given = self._given
        if size and size < 0:
            raise InputError(f"A spot check cannot have {size} slides. Give 1 or more.")
        if given["label"].nunique() < 2:
            raise InputError("There are no suggestions to check yet. Label two classes first.")
        free = given.index[given["label"].isna() & ~given["spot_check"]]
        drawn = given["spot_check"].sum()
        size = size or spotcheck.slides_needed(len(free) + drawn)
        new = np.random.default_rng(seed).permutation(free)[: max(size - drawn, 0)]
        checked = self.files["spot_check"] | self.files["slide"].isin(new)
        return replace(self, files=self.files.assign(spot_check=checked))

    @cached_property
    def accuracy(self) -> dict[str, float] | None:
        """What a finished spot check says of the unlabelled slides; None without one.

        It scores suggestions that were made without any of the check's labels.
        """
        labels, checked = self._given["label"], self._given["spot_check"]
        finished = checked.any() and labels[checked].notna().all()
        if not finished or labels.notna().all() or labels[~checked].isna().all():
            return None
        guessed = self.chooser.scores(labels.mask(checked)).idxmax(axis=1)
        counts = {
            "right": int((guessed == labels)[checked].sum()),
            "checked": int(checked.sum()),
            "rest": int(labels.isna().sum()),
        }
        return counts | spotcheck.accuracy_of_rest(**counts)

    @property
    def summary(self) -> list[str]:
        """How far the labelling has come, and what is known of the suggestions, in sentences."""
        labels, checked = self._given["label"], self._given["spot_check"]
        sizes = labels.value_counts().sort_index()
        classes = some((f"{name} ({size:,})" for name, size in sizes.items()), 12)
        done = f"{labels.count():,} of {counted(len(labels), 'slide')} labelled"
        lines = [f"{done}: {classes}." if classes else f"{done}."]
        kinds = self.files.groupby("slide_name")["label"].nunique()
        if (kinds > 1).any():
            lines.append(f"These have more than one label: {some(kinds.index[kinds > 1])}.")
        if found := self.accuracy:
            lines.append(
                "Spot check: suggestions were right for {right} of {checked} random slides, "
                "{accuracy:.0%}. For the other {rest:,}, the 95% interval is {accuracy_low:.0%} "
                "to {accuracy_high:.0%}.".format(**found)
            )
        elif waiting := (checked & labels.isna()).sum():
            lines.append(f"Spot check: {waiting} of its {checked.sum()} slides are still to label.")
        elif len(sizes) > 1 and labels.isna().any():
            lines.append(spotcheck.offer(labels.isna().sum()))
        return lines

    def save_sheet(self, path: Path, relabelled: Any = (), force: bool = False) -> None:
        """Write a new sheet with the next slides first, or bring an earlier one up to date."""
        rows = self.images.round({"confidence": 2})
        if sheets.is_sheet_file(path):
            sheets.update(rows, path, relabelled)
        else:  # It may be a sheet that was saved again in a form that we cannot read.
            outputs.check(files_at(path)[:1], force=force)
            order = self.files.assign(later=~rows["next"]).sort_values(["later", "slide"]).index
            sheets.create(rows.loc[order], path)

    def save(self, path: str | Path, force: bool = False) -> list[Path]:
        """Write the sheet, as xlsx or CSV, and beside it a page that shows the next slides.

        In an earlier sheet, only our suggestions are replaced. ``force`` replaces any other file.
        """
        outputs.check(files_at(path), force=force)
        (sheet, _), (page, _) = files_at(path)
        self.save_sheet(sheet, force=force)
        lines = sheets.lines_of(sheet, self.files["path"])
        shown = []
        for slide in self.queue:
            views = self.views(slide)
            facts = self.slides.loc[slide].to_dict() | {"line": int(lines[views.index].min())}
            shown.append(facts | {"views": large_views(views.head(VIEWS))})
        html = pages.render("to_label", summary=self.summary, sheet=sheet.name, slides=shown)
        pages.write_page(html, page)
        return [sheet, page]

    def __repr__(self) -> str:
        names = some(self._given["name"][self.queue], 40)
        ask = f"Next: {names}." if names else "Nothing is left to label."
        return "\n".join([*self.summary, ask])


def suggest(
    source: Source | pd.DataFrame,
    count: int = 8,
    specimen_pattern: str | None = None,
    layout: str | None = None,
    sheet: str | Path | None = None,
) -> Suggestions:
    """Say which slides to label next, and suggest a label for all the others.

    Parameters
    ----------
    source
        A folder, or a table with ``path`` and perhaps ``label`` and ``specimen``: also a sheet
        that `Suggestions.save` wrote, or `Suggestions.images`. One label serves a whole slide.
    count
        How many slides to ask for.
    specimen_pattern, layout
        As for `load_collection`. If every image lies in one level of folders, they are specimens.
    sheet
        An earlier sheet for this source, to go on from if it exists.
    """
    if count < 1:
        raise InputError(f"count is {count}. Give 1 or more.")
    earlier = Path(sheet).expanduser() if sheet else None
    files = list_drawer(source, specimen_pattern, layout, earlier)
    checked = files.get("spot_check", pd.Series(None, files.index)).eq("yes")
    files = files.drop(columns=SUGGESTED, errors="ignore").assign(spot_check=checked)
    readable = files.dropna(subset="slide")
    features = texture_features(readable, Recipe.fit(readable))
    chooser = Chooser(slide_features(features, readable["slide"].to_numpy()))
    return Suggestions(files, chooser, count)
