"""Score predictions, with intervals from resampling whole groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

RESAMPLES = 2000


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


def _draws(choices: int, groups: int) -> Iterator[np.ndarray]:
    """Yield a random choice for each resample and group, about a million at a time."""
    random = np.random.default_rng(0)
    for block in np.array_split(np.arange(RESAMPLES), 1 + RESAMPLES * groups // 2**20):
        yield random.integers(choices, size=(len(block), groups))


def _resampled(values: np.ndarray, groups: pd.Series) -> np.ndarray:
    """Return column sums: first of the data, then of each resample of its groups."""
    sums = pd.DataFrame(values.astype(float)).groupby(groups.to_numpy()).sum().to_numpy()
    totals = [sums.sum(axis=0)]
    for picks in _draws(len(sums), len(sums)):
        picks += len(sums) * np.arange(len(picks))[:, None]  # so that each resample counts apart
        totals.append(np.bincount(picks.ravel(), None, picks.size).reshape(picks.shape) @ sums)
    return np.vstack(totals)


def _estimate(name: str, values: np.ndarray) -> dict[str, float]:
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [2.5, 97.5]) if len(finite) else (np.nan, np.nan)
    return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}


def _widened(estimate: dict[str, float], groups: int) -> dict[str, float]:
    """Widen a share's interval to what so few groups could show even if all were right, or wrong.

    Resampling alone would give 100% to 100% for five specimens without an error.
    """
    (name, value), (lower, low), (upper, high) = estimate.items()
    surest = 0.025 ** (1 / groups)
    return {name: value, lower: min(low, surest), upper: max(high, 1 - surest)}


def _accuracy(name: str, predictions: Predictions) -> dict[str, float]:
    groups = predictions.rows["group"]
    return _widened(mean_interval(name, predictions.correct, groups), groups.nunique())


def mean_interval(name: str, values: np.ndarray, groups: pd.Series) -> dict[str, float]:
    """Return a mean as ``name``, with its 95% ``name_low`` and ``name_high``."""
    sums = _resampled(np.column_stack([values, np.ones(len(values))]), groups)
    return _estimate(name, sums[:, 0] / sums[:, 1])


def _class_scores(predictions: Predictions) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the true labels, and precision, recall and F1 as (resamples, labels)."""
    labels = np.unique(truth := predictions.rows["label"].to_numpy(str))
    true, called = truth[:, None] == labels, predictions.predicted[:, None] == labels
    sums = _resampled(np.hstack([true & called, true, called]), predictions.rows["group"])
    hits, trues, calls = np.split(sums, 3, axis=1)
    trues = np.where(trues > 0, trues, np.nan)  # A resample without the class does not score it.
    precision = hits / np.maximum(calls, 1) + 0 * trues
    return labels, {
        "precision": precision,
        "recall": hits / trues,
        "f1": 2 * hits / (trues + calls),
    }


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
    result |= _accuracy("image_accuracy", predictions)
    if rows["specimen"].notna().all():
        result |= _accuracy("specimen_accuracy", predictions.by("specimen"))
    else:
        result |= _estimate("specimen_accuracy", np.array([np.nan]))
    for name, values in _class_scores(predictions)[1].items():
        result |= _widened(
            _estimate(f"macro_{name}", np.nanmean(values, 1)), rows["group"].nunique()
        )
    return result | {"ece": calibration_error(predictions)}


def score_table(results: dict[Any, Predictions]) -> pd.DataFrame:
    """Return `scores` with one row for each model."""
    table = pd.DataFrame([scores(result) for result in results.values()], pd.Index(list(results)))
    return table.rename_axis("model") if table.index.nlevels == 1 else table


def per_class(predictions: Predictions) -> pd.DataFrame:
    """Return each class's precision, recall and F1, with intervals."""
    labels, values = _class_scores(predictions)
    groups = predictions.rows.groupby("label")["group"].nunique()
    rows: list[dict[str, float]] = [{} for _ in labels]
    for name, resamples in values.items():
        for row, label, column in zip(rows, labels, resamples.T, strict=True):
            row |= _widened(_estimate(name, column), groups[label])
    table = pd.DataFrame(rows, pd.Index(labels, name="class"))
    return table.assign(scored_images=predictions.rows.groupby("label")["path"].nunique())


def compare(first: Predictions, second: Predictions) -> dict[str, Any]:
    """Compare two models' accuracy on the same images: first minus second.

    ``p_value`` is from swapping the two models' answers at random, a whole group at a time.
    """
    if list(first.rows["path"]) != list(second.rows["path"]):
        raise ValueError("A paired comparison needs the same images in the same order.")
    gain, groups = first.correct.astype(float) - second.correct, first.rows["group"]
    sums = pd.Series(gain).groupby(groups.to_numpy()).sum().to_numpy()
    swapped = np.concatenate([(2 * coins - 1) @ sums for coins in _draws(2, len(sums))])
    p_value = float((1 + np.sum(abs(swapped) >= abs(sums.sum()))) / (1 + RESAMPLES))
    return mean_interval("difference", gain, groups) | {
        "p_value": p_value,
        "beyond_noise": p_value < 0.05,
    }


def in_percent(table: pd.DataFrame) -> pd.DataFrame:
    """Write each score and its interval as one cell for reading, such as ``81.8 (75.0-88.1)``."""
    shown = table.drop(columns=table.filter(regex="_(low|high)$").columns)
    for name in (name for name in shown if f"{name}_low" in table):
        cells = 100 * table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
        shown[name] = [
            "" if np.isnan(c[0]) else "{:.1f} ({:.1f} to {:.1f})".format(*c) for c in cells
        ]
    return shown.round(3)
