"""Cross-validate a model beside the baselines, and say what the scores mean."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rockutils.data.collection import Source, as_table
from rockutils.data.groups import HOW_TO_GIVE_IDS, with_groups
from rockutils.data.splits import make_folds, read_folds, write_folds
from rockutils.errors import InputError
from rockutils.models.names import DEFAULT, make_model
from rockutils.plots.captions import caption
from rockutils.plots.pages import render
from rockutils.scoring import metrics, trust
from rockutils.scoring.fitting import cross_validate
from rockutils.scoring.metrics import Predictions

MEANINGS = {
    "specimen": "This is the accuracy to expect on new specimens photographed in the same way.",
    "field": "This is an upper bound, not the accuracy on new specimens: no specimen ids were "
    f"used, and separate fields may be one slide. {HOW_TO_GIVE_IDS}",
    "image": "Views of one specimen are on both sides of this split, so it says little about "
    "new specimens.",
}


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
        return MEANINGS.get(unit, f"This is the accuracy to expect on an unseen {unit}.")

    def save_folds(self, path: str | Path) -> None:
        """Save the split, for ``folds=`` or ``--folds``."""
        write_folds(self.folds, self.table, Path(path))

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
            "folds": len(np.unique(self.folds[0])),
            "repeats": len(self.folds),
        }
        return about | plain["models"][self.model] | plain

    def _sections(self) -> dict[str, pd.DataFrame]:
        columns = self.scores.filter(regex="accuracy|f1|ece$").dropna(axis=1, how="all")
        gains = metrics.in_percent(self.comparisons)
        gains["verdict"] = np.where(gains.pop("beyond_noise"), "more than noise", "within noise")
        lights = metrics.score_table(trust.by_light(self.predictions[self.model]))
        sections = {
            "Percent right, with 95% intervals": metrics.in_percent(columns),
            f"{self.model} in each class": metrics.in_percent(self.per_class),
            f"Points of image accuracy that {self.model} gains, paired": gains,
            f"{self.model} in each light": metrics.in_percent(
                lights.filter(regex="accuracy").rename_axis("light")
                if len(lights) > 1
                else lights[:0]
            ),
            "Labels worth a second look (they count in the scores)": self.disputed.head(10).round(
                2
            ),
        }
        return {title: table for title, table in sections.items() if len(table)}

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self._sections().items()]
        return "\n\n".join([caption(self.table), *tables, self.meaning])

    def _repr_html_(self) -> str:
        return render("tables", lead=caption(self.table), tables=self._sections(), end=self.meaning)


def evaluate(
    source: Source | pd.DataFrame,
    model: str = DEFAULT,
    folds: str | Path | None = None,
    group_by: str | None = None,
    against: Sequence[str] = (),
    repeats: int = 1,
    seed: int = 0,
) -> Evaluation:
    """Cross-validate a model, with everything fitted inside each fold.

    Parameters
    ----------
    source
        Whatever `load_collection` takes, or the table that it returned.
    model, against
        The model's name, and others to compare it with besides ``colour`` and ``majority``.
    folds
        A CSV with ``specimen, repeat, fold``, or one from `Evaluation.save_folds`.
    group_by
        A column to hold out whole; see `with_groups`.
    repeats, seed
        How many times, and how, the groups are dealt into folds when none are supplied.
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}. Give 1 or more.")
    models = {name: make_model(name) for name in (model, *against, "colour", "majority")}
    table = as_table(source)
    table = table if "group" in table and not group_by else with_groups(table, group_by)
    dealt = read_folds(Path(folds), table) if folds else make_folds(table, repeats, seed)
    results = {name: cross_validate(each, table, dealt) for name, each in models.items()}
    return Evaluation(table, dealt, results)
