"""What our classifiers have in common, and how any classifier's probabilities are calibrated."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from rockutils.data.groups import fitting_groups
from rockutils.data.pixels import Images, as_rows
from rockutils.errors import InputError
from rockutils.store import Arrays


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose ``X`` is a collection's table, or a list of images.

    What it has learnt is ``state_``, a dictionary of plain arrays, so it is saved without pickle.
    """

    state_: Arrays
    classes_: np.ndarray
    takes_validation = False  # whether ``fit`` can watch some ``validation`` rows

    def fit(self, table: Images, y: Any = None, **options: Any) -> Self:
        """Learn from a table's images, and from ``y`` or else its ``label`` column."""
        table = as_rows(table)
        if y is not None:
            table = table.assign(label=np.asarray(y))
        classes, labels = np.unique(table["label"].tolist(), return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"The training images are all {classes}. Two classes are needed.")
        self.classes_ = classes
        self.state_ = self._learn(fitting_groups(table), labels, **options)
        return self

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        raise NotImplementedError

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _rows(self, images: Images) -> pd.DataFrame:
        """Return the images that a fitted model is asked about, as a table."""
        check_is_fitted(self, "state_")
        return as_rows(images)

    def predict_proba(self, table: Images) -> np.ndarray:
        """Return probabilities, (images, classes), in the table's order and ``classes_``'s."""
        return self._probabilities(self._rows(table))

    def predict(self, table: Images) -> np.ndarray:
        """Return each image's likeliest label."""
        likeliest = self.predict_proba(table).argmax(axis=1)
        return self.classes_[likeliest]

    def evidence(self, table: Images, labels: Any) -> list[np.ndarray]:
        """Map where each image speaks for its label, from 0 to 1; none if this model cannot."""
        return []

    def numbers(self, labels: Any) -> np.ndarray:
        """Return each label's position in ``classes_``."""
        numbers = pd.Index(self.classes_).get_indexer(pd.Index(list(labels)))
        if (numbers < 0).any():
            raise InputError(f"A label is not among the model's classes, {list(self.classes_)}.")
        return numbers

    @property
    def calibrated(self) -> bool:
        """Whether ``fit`` itself makes the probabilities honest."""
        return True

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        """Return the settings and arrays from which `restore` makes this model again."""
        return self.get_params(deep=False), {"classes": self.classes_} | self.state_

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        """Make a fitted model from what `saved` returned."""
        model = cls(**settings)
        model.classes_, model.state_ = arrays["classes"], arrays
        return model


def probabilities_of(model: Any, x: Any) -> np.ndarray:
    """Return any classifier's probabilities; for one that has none, a stand-in that ranks alike."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(x))
    chosen = np.asarray(model.predict(x))[:, None] == model.classes_
    if not hasattr(model, "decision_function"):
        return chosen.astype(float)
    scores = model.decision_function(x)
    if scores.ndim == 1:  # With two classes, it is the margin of the second.
        scores = np.column_stack([-scores, scores])
    return softmax(scores + chosen, axis=1)  # Ties go the way that the model itself takes.


def fit_sharpness(
    scores: np.ndarray, labels: np.ndarray, groups: np.ndarray, usual: float
) -> float:
    """Find the softmax factor that best predicts held-out labels, with each group counted once.

    A log-normal prior around ``usual`` keeps it sensible when there are few groups or no errors.
    """
    from scipy.optimize import minimize_scalar

    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def loss(exponent: float) -> float:
        logs = log_softmax(usual * np.exp(exponent) * scores, axis=1)
        return 2 * exponent**2 - np.sum(logs[np.arange(len(labels)), labels] / sizes[group])

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-5, 3)).x))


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
