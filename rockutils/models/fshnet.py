"""FSHNet: the fusion network's features, ReliefF and an SVM."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rockutils.classifier import Classifier, nested, part
from rockutils.data.images import Size
from rockutils.errors import InputError
from rockutils.models.activations import frozen_features
from rockutils.models.backbones import pooled_features
from rockutils.models.finetune import FineTuned
from rockutils.models.relieff import PrintedRelief, ReliefF
from rockutils.models.runtime import fast_dtype, tf
from rockutils.models.svm import fit_svm, svm_probabilities
from rockutils.store import Arrays

SELECTORS = {"relieff": ReliefF, "printed": PrintedRelief}


@dataclass(repr=False, eq=False)
class FSHNet(Classifier):
    """Fine-tune the backbones, keep their best pooled features, and fit a linear SVM to them.

    Parameters
    ----------
    features
        How many features to keep.
    selector
        ``relieff``, or ``printed`` for the one-hit, one-miss algorithm in the paper's listing.
    epochs, views, seed
        As in `FineTuned`. With ``epochs=0`` the backbones stay frozen.
    """

    backbones: tuple[str, ...] = ("vgg16", "efficientnetv2b0")
    features: int = 500
    selector: str = "relieff"
    epochs: int = 20
    views: int | None = 4
    seed: int = 0

    def network(self) -> FineTuned:
        """Return the network that supplies the features, fitted once this model is."""
        network = FineTuned(self.backbones, epochs=self.epochs, views=self.views, seed=self.seed)
        network.state_ = part("network", getattr(self, "state_", {}))
        return network

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return all the pooled features, before selection."""
        if self.epochs:
            return self.network().transform(table)
        return np.hstack([frozen_features(table, name, FineTuned.size) for name in self.backbones])

    def whole_network(self) -> tuple[Size, Callable]:
        """Return the input size, and a function from pixels to what `transform` returns."""
        if self.epochs:
            return self.network().whole_network(output=1)
        parts = [pooled_features(name, fast_dtype()) for name in self.backbones]
        return FineTuned.size, lambda pixels: tf.concat([each(pixels) for each in parts], axis=1)

    def _learn(
        self, table: pd.DataFrame, labels: np.ndarray, validation: pd.DataFrame | None = None
    ) -> Arrays:
        if self.selector not in SELECTORS:
            raise InputError(f"selector is {self.selector!r}. Choose from {', '.join(SELECTORS)}.")
        if self.epochs:
            self.state_ |= nested(
                "network", self.network().fit(table, validation=validation).state_
            )
        selector = SELECTORS[self.selector](self.features)
        return fit_svm(self.transform(table), labels, table["group"].to_numpy(), "linear", selector)

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        return svm_probabilities(self.state_, self.transform(table))
