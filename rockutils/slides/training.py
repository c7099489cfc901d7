"""From a folder of slides to a model that knows its own accuracy."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from rockutils.data.collection import Source, scan_collection, usable
from rockutils.data.groups import with_groups
from rockutils.data.unlabelled import with_scale
from rockutils.data.weights import SOURCES
from rockutils.models.calibration import fit_sharpness
from rockutils.models.names import DEFAULT, make_model
from rockutils.plots.captions import caption
from rockutils.plots.plates import remember_thumbnails
from rockutils.slides.auditing import audit
from rockutils.slides.evaluation import evaluate
from rockutils.slides.model import Model
from rockutils.study.record import data_hash, versions
from rockutils.texture.familiarity import Familiarity


def train(
    source: Source | pd.DataFrame,
    model: str = DEFAULT,
    group_by: str | None = None,
    specimen_pattern: str | None = None,
    um_per_pixel: float | None = None,
    seed: int = 0,
) -> Model:
    """Audit a collection, cross-validate a model by group, and then fit it on everything.

    Parameters
    ----------
    source, specimen_pattern
        As for `load_collection`; or a table that it returned.
    model, group_by, seed
        As for `evaluate`.
    um_per_pixel
        The scale of the images that have none in the table. The model remembers it.
    """
    classifier = make_model(model)
    if isinstance(source, pd.DataFrame):
        scanned = source.assign(problem="")
    else:
        scanned = scan_collection(source, specimen_pattern)
    table = usable(with_scale(scanned, um_per_pixel))
    report = audit(scanned)
    table = with_groups(table.assign(field=report.fields(table)), group_by)
    evaluation = evaluate(table, model, seed=seed)
    classifier.fit(table)
    held_out, sharpness = evaluation.predictions[model], 1.0
    if not classifier.calibrated:
        logs, rows = np.log(held_out.probabilities + 1e-12), held_out.rows
        sharpness = fit_sharpness(logs, classifier.numbers(rows["label"]), rows["group"], usual=1)
    remember_thumbnails(table)
    networks = {"dinov2s", *getattr(classifier, "backbones", ())}
    about = {
        "classes": classifier.classes_.tolist(),
        "settings": classifier.settings(),
        "sharpness": sharpness,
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
    split = {"name": names.to_numpy(str), "specimen": table["specimen"].fillna("").to_numpy(str)}
    familiarity = Familiarity().fit(table.assign(name=names))
    return Model(
        classifier, familiarity, about, split | {"fold": evaluation.folds[0]}, report, evaluation
    )
