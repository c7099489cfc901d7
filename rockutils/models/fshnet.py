"""FSHNet: a network's features, ReliefF and an SVM."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rockutils.classifier import Classifier, nested, part, probabilities_of
from rockutils.data.pixels import Images
from rockutils.errors import InputError
from rockutils.models.features import Features
from rockutils.models.finetune import FineTuned
from rockutils.models.relieff import PrintedRelief, ReliefF
from rockutils.models.svm import fit_svm, svm_probabilities
from rockutils.store import Arrays

SELECTORS = {"relieff": ReliefF, "printed": PrintedRelief}


@dataclass(repr=False, eq=False)
class FSHNet(Classifier):
    """Fine-tune the backbones, keep their best pooled features, and fit a linear SVM to them.

    Parameters
    ----------
    features
        How many features a named selector keeps.
    selector
        ``relieff``; ``printed`` for the one-hit, one-miss algorithm in the paper's listing; or
        any scikit-learn selector or transformer.
    epochs, views, seed, learning_rate
        As in `FineTuned`. With ``epochs=0`` the backbones stay frozen.
    svm
        Any scikit-learn classifier, in place of the linear SVM and its search for C.
    network
        A `KerasClassifier` to supply the features, in place of the backbones and their settings.
    """

    backbones: tuple[str, ...] = ("vgg16", "efficientnetv2b0")
    features: int = 500
    selector: Any = "relieff"
    epochs: int = 20
    views: int | None = 4
    seed: int = 0
    learning_rate: float = 4e-5
    svm: Any = None
    network: Any = None
    takes_validation = True

    def extractor(self) -> Any:
        """Return the unfitted step from a table to all the features."""
        if self.network is not None:
            return clone(self.network)
        if not self.epochs:
            return make_union(*(Features(name) for name in self.backbones))
        tuning = {
            name: getattr(self, name) for name in ("epochs", "views", "seed", "learning_rate")
        }
        return FineTuned(self.backbones, **tuning)

    def _selector(self) -> Any:
        if not isinstance(self.selector, str):
            return clone(self.selector)
        if self.selector not in SELECTORS:
            raise InputError(f"selector is {self.selector!r}. Choose from {', '.join(SELECTORS)}.")
        return SELECTORS[self.selector](self.features)

    @property
    def calibrated(self) -> bool:
        """Tuned features flatter the training images, so only unseen groups can calibrate them."""
        return not self.epochs and self.network is None and self.svm is None

    def _learn(
        self, table: pd.DataFrame, labels: np.ndarray, validation: pd.DataFrame | None = None
    ) -> Arrays:
        selector, self.extractor_ = self._selector(), self.extractor()
        watching = {"validation": validation} if isinstance(self.extractor_, Classifier) else {}
        x = self.extractor_.fit(table, table["label"], **watching).transform(table)
        if self.svm is None and hasattr(selector, "get_support"):
            return fit_svm(
                x, labels, table["group"].to_numpy(), "linear", selector, self.calibrated
            )
        svm = SVC(kernel="linear", C=0.1) if self.svm is None else clone(self.svm)
        self.pipeline_ = make_pipeline(selector, StandardScaler(), svm).fit(x, labels)
        return {}

    def transform(self, table: Images) -> np.ndarray:
        """Return all the pooled features, before selection."""
        rows = self._rows(table)
        return self.extractor_.transform(rows)

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        x = self.transform(table)
        return (
            svm_probabilities(self.state_, x)
            if self.state_
            else probabilities_of(self.pipeline_, x)
        )

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        settings, arrays = super().saved()
        if isinstance(self.extractor_, FineTuned):
            arrays |= nested("network", self.extractor_.saved()[1])
        return settings, arrays

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        fitted = super().restore(settings, arrays)
        fitted.extractor_ = fitted.extractor()
        if fitted.epochs:
            tuning = fitted.extractor_.get_params()
            fitted.extractor_ = FineTuned.restore(tuning, part("network", arrays))
        return fitted
