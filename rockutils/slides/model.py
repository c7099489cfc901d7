"""A trained model as its user holds it: it predicts, maps scans, and is saved and loaded."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rockutils.classifier import nested, part
from rockutils.data import outputs
from rockutils.data.images import Size
from rockutils.data.weights import SOURCES
from rockutils.errors import InputError
from rockutils.models.names import MIN_CONFIDENCE, MODULES, model_class
from rockutils.plots.pages import render
from rockutils.plots.readable import readable
from rockutils.slides import modelfile
from rockutils.slides.prediction import Prediction, predict
from rockutils.slides.predictor import Predictor
from rockutils.store import Arrays
from rockutils.texture.familiarity import Familiarity

if TYPE_CHECKING:  # A prediction should not wait for these, which import Matplotlib.
    from rockutils.slides.auditing import Audit
    from rockutils.slides.evaluation import Evaluation
    from rockutils.slides.mapping import ClassMap


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(
        f"This model cannot be saved: it holds a {type(value).__name__}, which only pickle could "
        "store, and a model file holds no pickle or code. It still predicts in this Python."
    )


def _saved(classifier: Any) -> tuple[dict[str, Any], Arrays]:
    """Return what a model file holds of a classifier, or say why it can hold none."""
    kind = type(classifier).__name__
    if kind not in MODULES or type(classifier) is not model_class(kind):
        _plain(classifier)
    settings, arrays = classifier.saved()
    return json.loads(json.dumps({"kind": kind} | settings, default=_plain)), arrays


@dataclass(repr=False)
class Model(Predictor):
    """What `train` returns and `load_model` reads.

    Attributes
    ----------
    audit, evaluation
        The full results of training; None in a model that was loaded.
    """

    audit: "Audit | None" = None
    evaluation: "Evaluation | None" = None

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the model file. It holds the training images' names, but none of their pixels.

        Our models and Keras models of stock layers can be saved. Only ``force`` replaces a file
        that is not a model.
        """
        path = Path(path).expanduser()
        outputs.check([(path, outputs.is_model)], force=force)
        settings, learnt = _saved(self.classifier)
        arrays = nested("classifier", learnt) | nested("split", self.split)
        arrays |= nested("familiarity", self.familiarity.state_)
        modelfile.write(path, self.about | {"settings": settings}, arrays)

    def export(self, path: str | Path, size: Size | None = None, force: bool = False) -> float:
        """Write an ONNX file, and return how far its probabilities lie from this model's.

        ``size`` is the height and width of a texture model's input; by default the training
        images'. The other models take their networks' own size.
        """
        from rockutils.slides.exporting import export

        path = Path(path).expanduser()
        outputs.check([(path, outputs.is_export)], force=force)
        _saved(self.classifier)  # What cannot be saved cannot be exported.
        size = size or (self.about["images"]["height"], self.about["images"]["width"])
        return export(self.classifier, self.about["sharpness"], size, path)

    def predict(
        self,
        *paths: str | Path,
        min_confidence: float = MIN_CONFIDENCE,
        specimen_pattern: str | None = None,
        um_per_pixel: float | None = None,
        fields: bool = True,
    ) -> Prediction:
        """Name the images in files, folders and tables. A bad file costs only its own row.

        Parameters
        ----------
        min_confidence
            Below this probability an answer's status is ``uncertain``.
        specimen_pattern
            As for `load_collection`. Sub-folders and a table's column also give specimens.
        um_per_pixel
            The images' scale, to bring them to that of the training images.
        fields
            Whether to find the views of one field among images without ids, for a joint verdict.
        """
        return predict(self, paths, min_confidence, specimen_pattern, um_per_pixel, fields)

    def map(
        self,
        scan: str | Path,
        um_per_pixel: float | None = None,
        same_scale: bool = False,
        min_confidence: float = MIN_CONFIDENCE,
    ) -> "ClassMap":
        """Name each tile of a mosaic or slide scan, a tile being one training image's worth.

        Give the scan's ``um_per_pixel``, or ``same_scale=True`` if it is the training images'.
        """
        from rockutils.slides.mapping import map_scan

        return map_scan(self, Path(scan).expanduser(), um_per_pixel, same_scale, min_confidence)

    def __repr__(self) -> str:
        findings = [f"Audit: {title}" for title in self.about["training"]["findings"]]
        return "\n".join([*findings, *self.summary])

    def _repr_html_(self) -> str:
        classes = pd.DataFrame(self.about["scores"]["classes"], dtype=float).T
        tables = {" ".join(self.summary[1:]): readable(classes.rename_axis("class"))}
        findings = self.about["training"]["findings"]
        end = f"Audit: {'; '.join(findings)}." if findings else ""
        return render("tables", lead=self.summary[0], tables=tables, end=end)


def load_model(path: str | Path) -> Model:
    """Read a model file that `Model.save` or ``rockutils train`` wrote."""
    about, arrays = modelfile.read(Path(path).expanduser())
    for name, source in about["weights"].items():
        if name not in SOURCES or source["sha256"] != SOURCES[name].sha256:
            raise InputError(f"{path} needs other weights for {name}. Upgrade rockutils.")
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in about["settings"].items()}
    classifier = model_class(str(settings.pop("kind"))).restore(
        settings, part("classifier", arrays)
    )
    familiarity = Familiarity(part("familiarity", arrays))
    return Model(classifier, familiarity, about, part("split", arrays))
