"""A trained model as its user holds it: it predicts, maps scans, and is saved and loaded."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rockutils import store
from rockutils.classifier import Classifier, nested, part, sharpened
from rockutils.data.images import Size
from rockutils.data.unlabelled import list_unlabelled, with_scale
from rockutils.data.weights import SOURCES
from rockutils.errors import InputError, InputWarning, some
from rockutils.models.names import MIN_CONFIDENCE, model_class
from rockutils.plots.pages import render
from rockutils.slides import modelfile
from rockutils.slides.prediction import Prediction
from rockutils.store import Arrays
from rockutils.texture.familiarity import Familiarity

if TYPE_CHECKING:
    from rockutils.slides.auditing import Audit
    from rockutils.slides.evaluation import Evaluation
    from rockutils.slides.mapping import ClassMap

AT_ONCE = 1024  # images whose features are held in memory


@dataclass(repr=False)
class Model:
    """What `train` returns and `load_model` reads.

    Attributes
    ----------
    about
        Classes, settings, calibration, the weights' identity, provenance and scores.
    split
        Each training image's ``name``, ``specimen`` and ``fold``.
    audit, evaluation
        The full results of training; None in a model that was loaded.
    """

    classifier: Classifier
    familiarity: Familiarity
    about: dict[str, Any]
    split: Arrays
    audit: "Audit | None" = None
    evaluation: "Evaluation | None" = None

    def save(self, path: str | Path) -> None:
        """Write the model file. It holds the training images' names, but none of their pixels."""
        arrays = nested("classifier", self.classifier.state_) | nested("split", self.split)
        arrays |= nested("familiarity", self.familiarity.state_)
        modelfile.write(Path(path).expanduser(), self.about, arrays)

    def answer(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return calibrated probabilities, and whether each readable image is unfamiliar."""
        probabilities, strange = [], []
        with store.progress(len(table), "predicting") as bar:
            for start in range(0, len(table), AT_ONCE):
                probabilities.append(
                    self.classifier.predict_proba(rows := table[start : start + AT_ONCE])
                )
                strange.append(self.familiarity.predict(rows))
                bar.update(len(rows))
        return sharpened(np.vstack(probabilities), self.about["sharpness"]), np.concatenate(strange)

    def export(self, path: str | Path, size: Size | None = None) -> float:
        """Write an ONNX file, and return how far its probabilities lie from this model's.

        ``size`` is the height and width of a texture model's input; by default the training
        images'. The other models take their networks' own size.
        """
        from rockutils.slides.exporting import export

        size = size or (self.about["images"]["height"], self.about["images"]["width"])
        return export(self.classifier, self.about["sharpness"], size, Path(path).expanduser())

    def predict(
        self,
        *paths: str | Path,
        min_confidence: float = MIN_CONFIDENCE,
        specimen_pattern: str | None = None,
        um_per_pixel: float | None = None,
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
        """
        if not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is {min_confidence}. Give a fraction from 0 to 1.")
        classes = self.classifier.classes_
        table = with_scale(list_unlabelled(paths, set(classes), specimen_pattern), um_per_pixel)
        if table["um_per_pixel"].notna().any() and not self.classifier.knows_scale:
            warnings.warn(
                "um_per_pixel is not used: that takes the texture model, trained with a scale.",
                InputWarning,
                stacklevel=2,
            )
        if self.about["images"]["bits"] > 8:  # The training set knows the camera's depth better.
            table["bits"] = table["bits"].mask(table["bits"] > 8, self.about["images"]["bits"])
        good = (table["problem"] == "").to_numpy()
        probabilities, strange = np.full((len(table), len(classes)), np.nan), np.zeros_like(good)
        if good.any():
            probabilities[good], strange[good] = self.answer(table[good])
        if not good.all():
            causes = some(table["path"][~good] + ": " + table["problem"][~good], 20)
            warnings.warn(f"Copy these files again. {causes}", InputWarning, stacklevel=2)
        return Prediction(self, table.assign(unfamiliar=strange), probabilities, min_confidence)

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

    @property
    def summary(self) -> list[str]:
        """The model's origin and its accuracy, in sentences."""
        scores = self.about["scores"]

        def percent(name: str) -> str:
            values = (scores[f"{name}_accuracy{end}"] for end in ("", "_low", "_high"))
            return "{:.0%} of {name}s (95% interval {:.0%} to {:.0%})".format(*values, name=name)

        known = scores["specimen_accuracy"] is not None
        baselines = [scores["models"][name]["image_accuracy"] for name in ("colour", "majority")]
        return [
            f"Model {scores['model']}, trained on {self.about['training']['data']}.",
            f"Held out, it named rightly {percent('image')}"
            + (f" and {percent('specimen')}." if known else "."),
            scores["meaning"],
            "Colour alone gets {:.0%} of images, and guessing {:.0%}.".format(*baselines),
        ]

    def __repr__(self) -> str:
        findings = [f"Audit: {title}" for title in self.about["training"]["findings"]]
        return "\n".join([*findings, *self.summary])

    def _repr_html_(self) -> str:
        classes = pd.DataFrame(self.about["scores"]["classes"]).T
        tables = {" ".join(self.summary[1:]): classes[["precision", "recall", "f1"]].round(2)}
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
    classifier, familiarity = model_class(str(settings.pop("kind")))(**settings), Familiarity()
    classifier.state_, familiarity.state_ = part("classifier", arrays), part("familiarity", arrays)
    return Model(classifier, familiarity, about, part("split", arrays))
