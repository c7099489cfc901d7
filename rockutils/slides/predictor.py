"""A fitted classifier with its calibration, its sense of the familiar, and its own accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rockutils import store
from rockutils.classifier import Classifier, probabilities_of, sharpened
from rockutils.machine import progress
from rockutils.texture.familiarity import Familiarity
from rockutils.texture.features import texture_features
from rockutils.texture.model import Texture

AT_ONCE = 1024  # images whose features are held in memory


@dataclass(repr=False)
class Predictor:
    """What answering for new images needs.

    Attributes
    ----------
    about
        Classes, settings, calibration, the weights' identity, provenance and scores.
    split
        The training images' ``name``, ``specimen``, ``fold`` and ``identity``.
    """

    classifier: Any
    familiarity: Familiarity
    about: dict[str, Any]
    split: store.Arrays

    def _answer(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        features = texture_features(rows, self.familiarity.recipe)
        if type(self.classifier) is Texture:  # It has the same recipe.
            probabilities = self.classifier.from_features(features)
        else:
            probabilities = probabilities_of(self.classifier, rows)
        return sharpened(probabilities, self.about["sharpness"]), self.familiarity.far(features)

    def answer(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return calibrated probabilities, and whether each readable image is unfamiliar."""
        parts = []
        with progress(len(table), "predicting") as bar:
            for start in range(0, len(table), AT_ONCE):
                rows = table[start : start + AT_ONCE]
                parts.append(self._answer(rows))
                bar.update(len(rows))
        probabilities, strange = zip(*parts, strict=True)
        return np.vstack(probabilities), np.concatenate(strange)

    def evidence(self, table: pd.DataFrame, labels: Any) -> list[np.ndarray]:
        """Map where each image speaks for its label; none if the classifier cannot."""
        ours = isinstance(self.classifier, Classifier)
        return self.classifier.evidence(table, labels) if ours else []

    def trained_on(self, table: pd.DataFrame) -> list[bool]:
        """Say whether each file is, byte for byte, a training image."""
        known = {identity.split("/")[0] for identity in self.split["identity"]}
        return [digest in known for digest in store.digests(table["path"])]

    @property
    def uses_scale(self) -> bool:
        """Whether images that have a ``um_per_pixel`` may be brought to the training scale."""
        squeezes = isinstance(self.classifier, Classifier) and type(self.classifier) is not Texture
        return not squeezes and bool(np.isfinite(self.familiarity.recipe.side))

    @property
    def summary(self) -> list[str]:
        """The model's origin and its accuracy, in sentences."""
        scores = self.about["scores"]

        def percent(unit: str) -> str:
            value, low, high = (scores[f"{unit}_accuracy{end}"] for end in ("", "_low", "_high"))
            return f"{value:.0%} of {unit}s (95% interval {low:.0%} to {high:.0%})"

        units = ["image"] if scores["specimen_accuracy"] is None else ["image", "specimen"]
        colour, guess = (scores["models"][n]["image_accuracy"] for n in ("colour", "majority"))
        recalls = {name: each["recall"] for name, each in scores["classes"].items()}
        missed = [f"{name} ({share:.0%} found)" for name, share in recalls.items() if share < 0.5]
        return [
            f"Model {scores['model']}, trained on {self.about['training']['data']}.",
            f"Held out, it named rightly {' and '.join(map(percent, units))}.",
            *([f"It mostly misses {', '.join(missed)}."] if missed else []),
            scores["meaning"],
            *scores["notes"],
            f"Colour alone gets {colour:.0%} of images, and guessing {guess:.0%}.",
        ]
