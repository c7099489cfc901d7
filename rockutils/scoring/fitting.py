"""Fit a model on a split and score it, once: a finished run is saved and never repeated."""

import logging
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pandas as pd
from sklearn.base import clone

from rockutils import store
from rockutils.classifier import HISTORY, Classifier
from rockutils.data.groups import grouped
from rockutils.data.images import identities
from rockutils.data.splits import Split
from rockutils.scoring import cluster
from rockutils.scoring.metrics import Predictions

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
    return [model.settings(), os.environ.get("ROCKUTILS_DTYPE") or None, rows]


def _compute(model: Classifier, split: Split, parts: tuple[str, ...], inputs: list) -> store.Arrays:
    """Do one job. It looks in the store again, since Dask resends a lost worker's finished jobs."""

    def compute() -> store.Arrays:
        started = time.perf_counter()
        fitted = fit(model, split)
        seconds = fitted.state_.get("seconds", np.array(time.perf_counter() - started))
        history = fitted.state_.get("history", np.empty((0, len(HISTORY))))
        tables = {name: table for name in parts if (table := getattr(split, name)) is not None}
        outputs = {name: fitted.predict_proba(table) for name, table in tables.items()}
        return outputs | {"classes": fitted.classes_, "history": history, "seconds": seconds}

    return store.cached("runs", inputs, compute)


def _finished(split: Split, saved: store.Arrays) -> Run:
    tables = {name: table for name, table in split._asdict().items() if name in saved}
    predictions = {n: Predictions(t, saved[n], saved["classes"]) for n, t in tables.items()}
    epochs = pd.RangeIndex(1, len(saved["history"]) + 1, name="epoch")
    history = pd.DataFrame(saved["history"], epochs, HISTORY)
    return Run(predictions, history, float(saved["seconds"]))


def run_all(
    pairs: Sequence[tuple[Classifier, Split]], parts: tuple[str, ...] = ("test",)
) -> list[Run]:
    """Fit each model on its split and predict the named parts of that, unless the store has it.

    The fits run here in turn, or on the Dask scheduler that ``$ROCKUTILS_SCHEDULER`` names.
    """
    inputs = [[*_inputs(*pair), parts] for pair in pairs]
    saved = [store.load("runs", store.key(each)) or {} for each in inputs]
    missing = [position for position, arrays in enumerate(saved) if not arrays]
    jobs = [(*pairs[position], parts, inputs[position]) for position in missing]
    results: Iterable[tuple[int, store.Arrays]] = enumerate(starmap(_compute, jobs))
    if jobs and (address := os.environ.get(cluster.VARIABLE)):
        results = cluster.spread(address, _compute, jobs)
    with store.progress(len(jobs), "fitting", unit="fit") as bar:
        for number, arrays in results:
            saved[missing[number]] = arrays
            if epochs := len(arrays["history"]):
                described = " ".join(repr(jobs[number][0]).split())
                log.info("%d epochs in %.0f s: %s", epochs, arrays["seconds"], described)
            bar.update()
    return [_finished(split, arrays) for (_, split), arrays in zip(pairs, saved, strict=True)]


def run(model: Classifier, split: Split, parts: tuple[str, ...] = ("test",)) -> Run:
    """Do what `run_all` does for one model."""
    return run_all([(model, split)], parts)[0]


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
    finished = run_all([(model, split) for split in splits(table, folds)])
    return Predictions.pooled([each.test for each in finished])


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
