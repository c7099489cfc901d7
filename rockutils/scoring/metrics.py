"""Score predictions, with intervals that keep groups whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from rockutils.scoring.intervals import (
    accuracy_interval,
    group_sums,
    jackknife,
    mean_interval,
    share_interval,
)

SWAPS = 9999  # in a paired test
MEASURES = "precision", "recall", "f1"


@dataclass(frozen=True)
class Predictions:
    """Held-out probabilities, (rows, classes), beside the table rows that they belong to."""

    rows: pd.DataFrame
    probabilities: np.ndarray
    classes: np.ndarray

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Join folds. A class that a fold never learnt has probability zero there."""
        classes = np.unique(np.concatenate([part.classes for part in parts]))
        aligned = [part.probabilities @ (part.classes[:, None] == classes) for part in parts]
        return cls(pd.concat([part.rows for part in parts]), np.vstack(aligned), classes)

    @classmethod
    def from_labels(cls, rows: pd.DataFrame, predicted: Any) -> Self:
        """Wrap the answers of a model that gives no probabilities."""
        classes, numbers = np.unique(np.asarray(predicted, str), return_inverse=True)
        return cls(rows, np.eye(len(classes))[numbers], classes)

    @property
    def predicted(self) -> np.ndarray:
        """Each row's likeliest label."""
        return self.classes[self.probabilities.argmax(axis=1)]

    @property
    def confidence(self) -> np.ndarray:
        """That label's probability."""
        return self.probabilities.max(axis=1)

    @property
    def correct(self) -> np.ndarray:
        """Whether that label is the true one."""
        return self.predicted == self.rows["label"].to_numpy(str)

    def where(self, mask: Any) -> Self:
        """Keep some of the rows."""
        mask = np.asarray(mask)
        return type(self)(self.rows[mask], self.probabilities[mask], self.classes)

    def by(self, column: str = "specimen") -> Self:
        """Give one verdict for each specimen (in each repeat) by averaging its images."""
        keys = [key for key in ("repeat", column, "label") if key in self.rows]
        number = self.rows.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
        means = pd.DataFrame(self.probabilities).groupby(number).mean().to_numpy()
        first = np.unique(number, return_index=True)[1]
        return type(self)(self.rows.iloc[first], means, self.classes)

    def confusion(self) -> pd.DataFrame:
        """Count true classes (rows) against predicted ones (columns)."""
        labels = np.union1d(self.classes, self.rows["label"].to_numpy(str))
        counts = pd.crosstab(self.rows["label"].to_numpy(str), self.predicted)
        return counts.reindex(index=labels, columns=labels, fill_value=0)


def _class_counts(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return the true labels, and each group's hits, images and answers of each, side by side."""
    truth = predictions.rows["label"].to_numpy(str)
    labels = np.unique(truth)
    true, called = truth[:, None] == labels, predictions.predicted[:, None] == labels
    return labels, group_sums(np.hstack([true & called, true, called]), predictions.rows["group"])


def _measure(name: str, totals: np.ndarray) -> np.ndarray:
    """Return a measure of each class from totals of `_class_counts`, (cases, classes)."""
    hits, trues, calls = np.split(totals, 3, axis=1)
    tries = {"precision": np.maximum(calls, 1), "recall": trues, "f1": (trues + calls) / 2}[name]
    return hits / np.where(trues > 0, tries, np.nan)  # A class without images has no score.


def _macro(name: str, totals: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(_measure(name, totals)).mean(axis=1).filled(np.nan)


def log_loss(predictions: Predictions) -> float:
    """Return the mean cross-entropy of the true labels."""
    true = predictions.rows["label"].to_numpy(str)[:, None] == predictions.classes
    return float(-np.log(np.maximum((predictions.probabilities * true).sum(axis=1), 1e-7)).mean())


def calibration_error(predictions: Predictions, bins: int = 10) -> float:
    """Return the mean gap between confidence and accuracy over equal-width bins (the ECE)."""
    place = np.minimum(predictions.confidence * bins, bins - 1).astype(int)
    gaps = np.bincount(place, predictions.confidence - predictions.correct)
    return float(abs(gaps).sum() / len(place))


def scores(predictions: Predictions) -> dict[str, Any]:
    """Return the headline scores as fractions, each with its 95% ``_low`` and ``_high``.

    Specimen accuracy is NaN unless every image's specimen is known.
    """
    rows = predictions.rows
    result = {"scored_images": rows["path"].nunique(), "scored_groups": rows["group"].nunique()}
    result |= accuracy_interval("image_accuracy", predictions.correct, rows["group"])
    if rows["specimen"].notna().all():
        verdicts = predictions.by("specimen")
        result |= accuracy_interval("specimen_accuracy", verdicts.correct, verdicts.rows["group"])
    else:
        result |= {f"specimen_accuracy{end}": np.nan for end in ("", "_low", "_high")}
    sums, sizes = _class_counts(predictions)[1], rows["group"].value_counts().to_numpy()
    for name in MEASURES:
        macro = jackknife(partial(_macro, name), sums)
        result |= share_interval(f"macro_{name}", *macro, sizes)
    return result | {"ece": calibration_error(predictions)}


def score_table(results: dict[Any, Predictions]) -> pd.DataFrame:
    """Return `scores` with one row for each model."""
    table = pd.DataFrame([scores(result) for result in results.values()], pd.Index(list(results)))
    return table.rename_axis("model") if table.index.nlevels == 1 else table


def per_class(predictions: Predictions) -> pd.DataFrame:
    """Return each class's precision, recall and F1, with intervals."""
    labels, sums = _class_counts(predictions)
    rows = []
    for number in range(len(labels)):
        own = sums[:, number :: len(labels)]  # this class's hits, images and answers
        row: dict[str, float] = {}
        for name in MEASURES:
            sizes = own[:, 2] if name == "precision" and own[:, 2].any() else own[:, 1]
            row |= share_interval(name, *jackknife(partial(_macro, name), own), sizes)
        rows.append(row)
    table = pd.DataFrame(rows, pd.Index(labels, name="class"))
    return table.assign(scored_images=predictions.rows.groupby("label")["path"].nunique())


def paired_test(gain: np.ndarray, groups: pd.Series) -> dict[str, Any]:
    """Test whether a gain on each image is more than noise.

    ``p_value`` is from reversing the gains at random, a whole group at a time.
    """
    sums = group_sums(gain, groups).ravel()
    # Groups with equal gains are alike, so only the number of them that is reversed matters.
    sizes, counts = np.unique(abs(sums), return_counts=True)
    kept = np.random.default_rng(0).binomial(counts, 0.5, (SWAPS, len(counts)))
    swapped = (2 * kept - counts) @ sizes
    p_value = float((1 + np.sum(abs(swapped) >= abs(sums.sum()) - 1e-9)) / (1 + SWAPS))
    test = {"p_value": p_value, "beyond_noise": p_value < 0.05}
    interval = mean_interval("difference", gain, groups)
    return {name: float(np.clip(value, -1, 1)) for name, value in interval.items()} | test


def compare(first: Predictions, second: Predictions) -> dict[str, Any]:
    """Compare two models' accuracy on the same images: first minus second."""
    if list(first.rows["path"]) != list(second.rows["path"]):
        raise ValueError("A paired comparison needs the same images in the same order.")
    return paired_test(first.correct.astype(float) - second.correct, first.rows["group"])


def holm(p_values: pd.Series) -> pd.Series:
    """Correct p-values for their number, so that 0.05 is the chance of any false finding.

    >>> holm(pd.Series([0.01, 0.03, 0.02])).round(2).tolist()
    [0.03, 0.04, 0.04]
    """
    ranked = p_values.dropna().sort_values()
    corrected = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(p_values.index)


def side_by_side(by_image: Predictions, by_group: Predictions) -> dict[str, object]:
    """Return one model's accuracy under both splits, with intervals and sizes.

    Both intervals count whole groups, since a group's images are alike under any split.
    """
    groups = by_group.rows.drop_duplicates("path").set_index("path")["group"]
    by_image = by_image.where(by_image.rows["path"].isin(groups.index))
    row: dict[str, object] = {"group": by_group.rows.attrs["split_by"], "groups": groups.nunique()}
    for name, result in (("by_image", by_image), ("by_group", by_group)):
        row |= accuracy_interval(name, result.correct, result.rows["path"].map(groups))
        row[f"images_{name}"] = result.rows["path"].nunique()
    return row


def in_percent(table: pd.DataFrame) -> pd.DataFrame:
    """Write each score and its interval as one cell for reading, such as ``81.8 (75.0-88.1)``."""
    shown = table.drop(columns=table.filter(regex="_(low|high)$").columns)
    for name in shown.columns:
        if f"{name}_low" in table:
            cells = 100 * table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
            texts = ["{:.1f} ({:.1f} to {:.1f})".format(*cell) for cell in cells]
            shown[name] = np.where(np.isnan(cells[:, 0]), "", texts)
    return shown.round(3)
