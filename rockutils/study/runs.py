"""Fit a model on a split and score it, once: a finished run is saved and never repeated."""

import logging
import os
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from rockutils.data import store
from rockutils.data.groups import grouped
from rockutils.data.images import identities
from rockutils.data.splits import Split
from rockutils.models.base import HISTORY, Classifier
from rockutils.reporting.metrics import Predictions

log = logging.getLogger("rockutils")


@dataclass(frozen=True)
class Run:
    """What one fit gave: predictions by part of the split, its curves, and its training time."""

    predictions: dict[str, Predictions]
    history: pd.DataFrame
    seconds: float

    @property
    def test(self) -> Predictions:
        """The predictions for the test images."""
        return self.predictions["test"]


def fit(model: Classifier, split: Split) -> Classifier:
    """Fit a copy of the model on the training rows. Networks watch the validation rows."""
    watches = split.validation is not None and hasattr(model, "epochs")
    return clone(model).fit(split.train, **{"validation": split.validation} if watches else {})


def _inputs(model: Classifier, split: Split) -> list[object]:
    rows = [
        t is not None and [identities(t), list(t["label"]), pd.factorize(t["group"])[0]]
        for t in split
    ]
    return [model.settings(), os.environ.get("ROCKUTILS_DTYPE"), rows]


def run(model: Classifier, split: Split, parts: tuple[str, ...] = ("test",)) -> Run:
    """Fit on a split and predict the named parts of it."""
    tables = {name: table for name in parts if (table := getattr(split, name)) is not None}

    def compute() -> store.Arrays:
        started = time.perf_counter()
        fitted = fit(model, split)
        seconds = fitted.state_.get("seconds", np.array(time.perf_counter() - started))
        history = fitted.state_.get("history", np.empty((0, len(HISTORY))))
        if len(history):
            described = " ".join(repr(model).split())
            log.info("%d epochs in %.0f s: %s", len(history), seconds, described)
        outputs = {name: fitted.predict_proba(table) for name, table in tables.items()}
        return outputs | {"classes": fitted.classes_, "history": history, "seconds": seconds}

    saved = store.cached("runs", [*_inputs(model, split), parts], compute)
    predictions = {n: Predictions(t, saved[n], saved["classes"]) for n, t in tables.items()}
    epochs = pd.RangeIndex(1, len(saved["history"]) + 1, name="epoch")
    return Run(
        predictions, pd.DataFrame(saved["history"], epochs, HISTORY), float(saved["seconds"])
    )


def splits(table: pd.DataFrame, folds: np.ndarray) -> list[Split]:
    """Turn (repeats, images) fold numbers into splits whose test rows name their fold."""
    table = grouped(table)
    return [
        Split(table[fold != n], None, table[fold == n].assign(repeat=repeat, fold=n))
        for repeat, fold in enumerate(folds)
        for n in np.unique(fold)
    ]


def cross_validate(model: Classifier, table: pd.DataFrame, folds: np.ndarray) -> Predictions:
    """Predict every image with a model that was fitted, from scratch, on the other folds."""
    parts, todo = [], splits(table, folds)
    with store.progress(len(todo), type(model).__name__, unit="fold") as bar:
        for split in todo:
            parts.append(run(model, split).test)
            bar.update()
    return Predictions.pooled(parts)


def milliseconds_per_image(model: Classifier, split: Split) -> float:
    """Time a fitted model from test files to labels, warm, with nothing taken from the store."""

    def compute() -> store.Arrays:
        fitted, sample = fit(model, split), split.test.head(8)
        with store.scratch():
            fitted.predict(sample.head(2))
        with store.scratch():
            started = time.perf_counter()
            fitted.predict(sample)
        return {"time": np.array(1000 * (time.perf_counter() - started) / len(sample))}

    return float(store.cached("timings", _inputs(model, split), compute)["time"])
