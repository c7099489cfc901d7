"""From a folder of slides to a model that knows its own accuracy."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rockutils.classifier import fit_sharpness
from rockutils.data.collection import Source, scan_collection, usable
from rockutils.data.groups import grouped
from rockutils.data.labels import with_scale
from rockutils.data.pixels import identities
from rockutils.data.splits import Split
from rockutils.data.weights import SOURCES
from rockutils.models.names import DEFAULT, named
from rockutils.plots.captions import caption
from rockutils.plots.plates import remember_thumbnails
from rockutils.scoring.fitting import fit
from rockutils.scoring.metrics import Predictions
from rockutils.slides.auditing import audit
from rockutils.slides.evaluation import evaluate
from rockutils.slides.model import Model
from rockutils.slides.provenance import data_hash, versions
from rockutils.texture.familiarity import Familiarity
from rockutils.texture.features import Recipe
from rockutils.texture.model import Texture


def _sharpness(classifier: Any, held_out: Predictions) -> float:
    """Calibrate on the groups that the evaluation held out, unless the classifier is already."""
    if getattr(classifier, "calibrated", False):
        return 1.0
    logs, rows = np.log(held_out.probabilities + 1e-12), held_out.rows
    labels = pd.Index(held_out.classes).get_indexer(rows["label"])
    return fit_sharpness(logs, labels, rows["group"].to_numpy(), usual=1)


def train(
    source: Source | pd.DataFrame,
    model: Any = DEFAULT,
    group_by: str | None = None,
    specimen_pattern: str | None = None,
    um_per_pixel: float | None = None,
    seed: int = 0,
    layout: str | None = None,
    scheduler: str = "",
    folds: str | Path | None = None,
    against: Sequence[Any] | Mapping[str, Any] = (),
    repeats: int = 1,
) -> Model:
    """Audit a collection, cross-validate a model by group, and then fit it on everything.

    It takes the same options as `evaluate`, and remembers the scale.
    """
    ((name, unfitted),) = named([(None, model)]).items()
    scanned = scan_collection(source, specimen_pattern, layout)
    table = usable(with_scale(scanned, um_per_pixel))
    report = audit(scanned)
    table = grouped(table.assign(field=report.fields(table)), group_by)
    evaluation = evaluate(table, model, folds, None, against, repeats, seed, scheduler)
    classifier = fit(unfitted, Split(table, None, table[:0]))
    remember_thumbnails(table)
    networks = {"dinov2s", *getattr(classifier, "backbones", ())}
    about = {
        "classes": [str(label) for label in classifier.classes_],
        "sharpness": _sharpness(classifier, evaluation.predictions[name]),
        "weights": {name: SOURCES[name]._asdict() for name in sorted(networks)},
        "images": {
            "height": int(table["height"].median()),
            "width": int(table["width"].median()),
            "bits": int(table["bits"].max()),
        },
        "training": {
            "data": caption(table),
            "sha256": data_hash(table),
            "date": datetime.date.today().isoformat(),
            "versions": versions(),
            "findings": [finding.title for finding in report.findings],
        },
        "scores": evaluation.to_dict(),
    }
    names = table["name"].map(lambda name: Path(name).name if Path(name).anchor else name)
    split = {
        "name": names.to_numpy(str),
        "specimen": table["specimen"].fillna("").to_numpy(str),
        "fold": evaluation.folds[0],
        "identity": np.array(identities(table)),
    }
    recipe = classifier.recipe if type(classifier) is Texture else Recipe.fit(table)
    familiarity = Familiarity.learn(table.assign(name=names), recipe)
    return Model(classifier, familiarity, about, split, report, evaluation)
