"""Fit any classifier on a split and score it. A finished run is stored if it can be keyed."""

import functools
import logging
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from rockutils import machine, origins, store
from rockutils.classifier import Classifier, probabilities_of
from rockutils.data.splits import Split, splits
from rockutils.scoring import cluster, keys
from rockutils.scoring.metrics import Predictions

log = logging.getLogger("rockutils.fitting")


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


def fit(model: Any, split: Split) -> Any:
    """Fit a copy of the model on the training rows. Networks watch the validation rows."""
    watches = split.validation is not None and getattr(model, "takes_validation", False)
    options = {"validation": split.validation} if watches else {}
    fitted = clone(model)
    fitted.fit(split.train, split.train["label"].to_numpy(str), **options)
    return fitted


def _compute(model: Any, split: Split, parts: tuple[str, ...], entry: Path | None) -> store.Arrays:
    """Do one job. It looks in the store again, since Dask resends a lost worker's finished jobs."""
    if saved := store.load(entry):
        return saved
    started = time.perf_counter()
    fitted = fit(model, split)
    seconds = getattr(fitted, "state_", {}).get("seconds", time.perf_counter() - started)
    history = getattr(fitted, "history_", None)
    history = history if isinstance(history, pd.DataFrame) else pd.DataFrame()
    arrays = {
        "classes": np.array(fitted.classes_, str),
        "history": history.to_numpy(float),
        "measures": history.columns.to_numpy(str),
        "seconds": np.array(seconds),
        **origins.stamp(),
    }
    for name, rows in split._asdict().items():
        if name in parts and rows is not None:  # No model is shown the answers.
            arrays[name] = probabilities_of(fitted, rows.assign(label=None))
    store.save(entry, arrays)
    return arrays


def _entries(pairs: Sequence[tuple[Any, Split]], parts: tuple[str, ...]) -> list[Path | None]:
    models = {id(model): model for model, _ in pairs}

    @functools.cache  # Describing a network builds it.
    def described(model: int, classes: int) -> Any:
        return keys.describe_model(models[model], classes)

    items = []
    for model, split in pairs:
        settings = described(id(model), split.train["label"].nunique())
        tables = {name: rows for name, rows in split._asdict().items() if rows is not None}
        rows = {n: keys.describe_rows(t, isinstance(model, Classifier)) for n, t in tables.items()}
        items.append([settings, rows] if settings and all(rows.values()) else None)
    return store.entries("runs", [parts, machine.cpu_dtype()], items)


def _finished(split: Split, saved: store.Arrays) -> Run:
    origins.note(saved)
    tables = {name: table for name, table in split._asdict().items() if name in saved}
    predictions = {n: Predictions(t, saved[n], saved["classes"]) for n, t in tables.items()}
    epochs = pd.RangeIndex(1, len(saved["history"]) + 1, name="epoch")
    history = pd.DataFrame(saved["history"], epochs, saved["measures"])
    return Run(predictions, history, float(saved["seconds"]))


def run_all(
    pairs: Sequence[tuple[Any, Split]], parts: tuple[str, ...] = ("test",), scheduler: str = ""
) -> list[Run]:
    """Fit each model on its split and predict the named parts of that, unless the store has it.

    The fits run here in turn, or on a Dask ``scheduler``: by default, ``$ROCKUTILS_SCHEDULER``.
    """
    entries = _entries(pairs, parts)
    saved = [store.load(entry) or {} for entry in entries]
    missing = [position for position, arrays in enumerate(saved) if not arrays]
    jobs = [(*pairs[position], parts, entries[position]) for position in missing]
    results: Iterable[tuple[int, store.Arrays]] = enumerate(starmap(_compute, jobs))
    address = scheduler or os.environ.get(cluster.VARIABLE)
    if jobs and address:
        results = cluster.spread(address, _compute, jobs)
    with machine.progress(len(jobs), "fitting", unit="fit") as bar:
        for done, (number, arrays) in enumerate(results, start=1):
            saved[missing[number]] = arrays
            if len(arrays["history"]):
                facts = done, len(jobs), len(arrays["history"]), arrays["seconds"]
                device = arrays["origin"][-1]
                log.info("network %d of %d: %d epochs in %.0f s on the %s", *facts, device)
            bar.update()
    return [_finished(split, arrays) for (_, split), arrays in zip(pairs, saved, strict=True)]


def run(model: Any, split: Split, parts: tuple[str, ...] = ("test",)) -> Run:
    """Do what `run_all` does for one model."""
    return run_all([(model, split)], parts)[0]


def predict_splits(model: Any, parts: Sequence[Split], scheduler: str = "") -> Predictions:
    """Pool the test predictions of some splits, fitting the model from scratch for each."""
    finished = run_all([(model, split) for split in parts], scheduler=scheduler)
    return Predictions.pooled([each.test for each in finished])


def cross_validate(
    model: Any, table: pd.DataFrame, folds: np.ndarray, scheduler: str = ""
) -> Predictions:
    """Predict every image with a model that was fitted on the other folds."""
    return predict_splits(model, splits(table, folds), scheduler)
