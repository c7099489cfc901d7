"""Cross-validate a model beside the baselines, and say what the scores mean."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rockutils.data import foldfile, outputs
from rockutils.data.collection import Source, load_collection
from rockutils.data.groups import HOW_TO_GIVE_IDS, grouped, joined
from rockutils.data.labels import with_scale
from rockutils.data.splits import make_folds
from rockutils.errors import InputError, some
from rockutils.models.names import BASELINES, DEFAULT, named
from rockutils.plots.captions import caption
from rockutils.plots.pages import render
from rockutils.plots.readable import readable
from rockutils.scoring import metrics, trust
from rockutils.scoring.fitting import cross_validate
from rockutils.scoring.metrics import Predictions
from rockutils.slides import writeup

MEANINGS = {
    "specimen": "This is the accuracy to expect on new specimens photographed in the same way.",
    "field": "This is an upper bound, not the accuracy on new specimens: {ids}, and separate "
    f"fields may be one slide. {HOW_TO_GIVE_IDS}",
    "image": "Views of one specimen are on both sides of this split, so it says little about "
    "new specimens.",
}
CHOSEN = (
    "These slides were chosen for labelling, and are no fair sample, so this is not the accuracy "
    "on the others. `rockutils suggest --spot-check` measures its suggestions for those."
)
FOLDS_FILE = outputs.table_of("path", "specimen", "repeat", "fold", "format")


@dataclass(repr=False)
class Evaluation:
    """Held-out predictions of several models on the same folds; the first is the subject."""

    table: pd.DataFrame
    folds: np.ndarray
    predictions: dict[str, Predictions]

    @property
    def model(self) -> str:
        """The name of the model under test."""
        return next(iter(self.predictions))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row of scores for each model."""
        return metrics.score_table(self.predictions)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """The subject's precision, recall and F1 in each class."""
        return metrics.per_class(self.predictions[self.model])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The subject's paired gain in image accuracy over each other model."""
        (_, first), *others = self.predictions.items()
        rows = {name: metrics.compare(first, other) for name, other in others}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("against")

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The specimens whose labels the subject disputes. They count in every score."""
        return trust.disputed(self.predictions[self.model])

    @property
    def meaning(self) -> str:
        """What the scores do and do not promise."""
        unit = self.table.attrs["split_by"]
        known, ids = self.table["specimen"].notna().sum(), "no specimen ids were used"
        if 0 < known < len(self.table):
            ids = f"only {known:,} of {len(self.table):,} images have a specimen id"
        usual = MEANINGS.get(unit, "This is the accuracy to expect on an unseen {unit}.")
        usual = usual.format(ids=ids, unit=unit)
        if self.table.attrs.get("chosen"):
            return f"{CHOSEN} {usual}" if unit in ("field", "image") else CHOSEN
        return usual

    @property
    def untested(self) -> list[str]:
        """The classes that are learnt but not scored, since no other group could teach them."""
        return sorted(set(self.table["label"]) - set(self.predictions[self.model].rows["label"]))

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores must also know."""
        notes, unit = [], self.table.attrs["split_by"]
        if self.untested:
            notes.append(
                f"Untested, and left out of the score: {', '.join(self.untested)}. A class needs "
                f"more than one {unit}, in different folds, to be tested."
            )
        if sets := joined(self.table):
            listed = some((some(ids, 6).replace(", ", " + ") for ids in sets), 10)
            notes.append(f"Joined, since they share a field or a specimen: {listed}.")
        return notes

    def save_folds(self, path: str | Path, force: bool = False) -> None:
        """Save the split, for ``folds=``. Only ``force`` replaces a file of another kind."""
        path = Path(path).expanduser()
        outputs.check([(path, FOLDS_FILE)], force=force)
        foldfile.write_folds(self.folds, self.table, path)

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the held-out predictions, the tables and a confusion matrix into a folder."""
        folder = Path(folder).expanduser()
        outputs.check(writeup.files_in(folder), force=force)
        tables = {
            "scores": self.scores,
            "classes": self.per_class,
            "comparisons": self.comparisons,
            "disputed": self.disputed,
        }
        about = caption(self.table) + ", no fair sample" * self.table.attrs.get("chosen", False)
        writeup.write_up(self.predictions, tables, about, folder)
        return folder

    def to_dict(self) -> dict:
        """Return everything as JSON's types, with scores as fractions."""
        tables = {"models": self.scores, "classes": self.per_class, "against": self.comparisons}
        plain = {name: json.loads(table.to_json(orient="index")) for name, table in tables.items()}
        about = {
            "collection": self.table.attrs.get("name"),
            "model": self.model,
            "split_by": self.table.attrs["split_by"],
            "upper_bound": self.table.attrs["split_by"] in ("field", "image"),
            "meaning": self.meaning,
            "untested": self.untested,
            "joined": joined(self.table),
            "notes": self.notes,
            "folds": len(np.unique(self.folds[0])),
            "repeats": len(self.folds),
        }
        return about | plain["models"][self.model] | plain

    def _sections(self) -> dict[str, pd.DataFrame]:
        sections = {
            "Percent right, with 95% intervals": self.scores.filter(regex="accuracy|f1|ece$"),
            f"{self.model} in each class": self.per_class,
            f"Points of image accuracy that {self.model} gains, paired": self.comparisons,
        }
        lights = metrics.score_table(trust.by_light(self.predictions[self.model]))
        if len(lights) > 1:
            lights = lights.filter(regex="accuracy").rename_axis("light")
            sections[f"{self.model} in each light"] = lights
        sections["Labels worth a second look (they count in the scores)"] = self.disputed.head(10)
        return {title: readable(table) for title, table in sections.items() if len(table)}

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self._sections().items()]
        return "\n\n".join([caption(self.table), *tables, self.meaning, *self.notes])

    def _repr_html_(self) -> str:
        end = " ".join([self.meaning, *self.notes])
        return render("tables", lead=caption(self.table), tables=self._sections(), end=end)


def evaluate(
    source: Source | pd.DataFrame,
    model: Any = DEFAULT,
    folds: str | Path | None = None,
    group_by: str | None = None,
    against: Sequence[Any] | Mapping[str, Any] = (),
    repeats: int = 1,
    seed: int = 0,
    scheduler: str = "",
    specimen_pattern: str | None = None,
    layout: str | None = None,
    um_per_pixel: float | None = None,
) -> Evaluation:
    """Cross-validate a model, with everything fitted inside each fold.

    Parameters
    ----------
    source
        Whatever `load_collection` takes, or the table that it returned, whose groups are kept.
    model, against
        A model's name or any scikit-learn classifier of the table; and others to compare it with,
        besides ``colour`` and ``majority``. A dictionary gives those others names.
    folds
        A CSV with ``specimen, repeat, fold``, or one from `Evaluation.save_folds`.
    group_by
        A column to hold out whole; see `with_groups`.
    repeats, seed
        How many times, and how, the groups are dealt into folds when none are supplied.
    scheduler
        The address of a Dask scheduler, whose workers then do the fitting.
    specimen_pattern, layout
        As for `load_collection`.
    um_per_pixel
        The scale of the images that have none in the table.
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}. Give 1 or more.")
    if isinstance(against, str) or hasattr(against, "fit"):
        against = [against]
    others = against.items() if isinstance(against, Mapping) else [(None, m) for m in against]
    models = named([(None, model), *others, *((None, name) for name in BASELINES)])
    table = with_scale(load_collection(source, specimen_pattern, layout), um_per_pixel)
    table = grouped(table, group_by)
    if folds:
        dealt = foldfile.read_folds(Path(folds).expanduser(), table)
    else:
        dealt = make_folds(table, repeats, seed)
    results = {name: cross_validate(each, table, dealt, scheduler) for name, each in models.items()}
    return Evaluation(table, dealt, results)
