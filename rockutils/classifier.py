"""What every classifier has in common, so that one function can evaluate them all."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from rockutils.data.groups import grouped
from rockutils.errors import InputError
from rockutils.store import Arrays

#: The columns of ``state_["history"]``, which has a row for each epoch.
HISTORY = ["accuracy", "loss", "validation_accuracy", "validation_loss", "learning_rate"]


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose ``X`` is a collection's table.

    What it has learnt is ``state_``, a dictionary of plain arrays, so it is saved without pickle.
    """

    state_: Arrays
    calibrated = True  # whether ``fit`` itself makes the probabilities honest

    def fit(self, table: pd.DataFrame, y: Any = None, **options: Any) -> Self:
        """Learn from a table's images, and from ``y`` or else its ``label`` column."""
        table = grouped(table if y is None else table.assign(label=np.asarray(y)))
        classes, labels = np.unique(table["label"].to_numpy(str), return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"The training images are all {classes}. Two classes are needed.")
        self.state_ = {"classes": classes}
        self.state_ |= self._learn(table, labels, **options)
        return self

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        raise NotImplementedError

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        """Return probabilities, (images, classes), in the table's order and ``classes_``'s."""
        raise NotImplementedError

    def evidence(self, table: pd.DataFrame, labels: Any) -> list[np.ndarray] | None:
        """Map where each image speaks for its label, from 0 to 1; None if this model cannot."""
        return None

    def numbers(self, labels: Any) -> np.ndarray:
        """Return each label's position in ``classes_``."""
        numbers = pd.Index(self.classes_).get_indexer(np.asarray(labels, str))
        if (numbers < 0).any():
            raise InputError(f"A label is not among the model's classes, {list(self.classes_)}.")
        return numbers.astype(np.int64)

    @property
    def knows_scale(self) -> bool:
        """Whether the model brings images that have a ``um_per_pixel`` to its training scale."""
        return bool(np.isfinite(self.state_.get("side", np.nan)))

    def settings(self) -> dict[str, Any]:
        """Return the class's name and the parameters that decide what it learns."""
        return {"kind": type(self).__name__} | {
            name: value for name, value in self.get_params().items() if name != "keep"
        }

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self.state_["classes"]

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Return each image's likeliest label."""
        return self.classes_[self.predict_proba(table).argmax(axis=1)]


class Majority(Classifier):
    """The baseline that ignores the images and answers with the classes' shares."""

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        return {"shares": np.bincount(labels) / len(labels)}

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        return np.tile(self.state_["shares"], (len(table), 1))


def sharpened(probabilities: np.ndarray, sharpness: float) -> np.ndarray:
    """Apply the factor that `fit_sharpness` found to a model's own probabilities."""
    return softmax(sharpness * np.log(probabilities + 1e-12), axis=1)


def nested(prefix: str, arrays: Arrays) -> Arrays:
    """File a part's arrays under a prefix."""
    return {f"{prefix}.{name}": value for name, value in arrays.items()}


def part(prefix: str, arrays: Arrays) -> Arrays:
    """Take out the arrays that `nested` filed."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}
