"""ReliefF feature selection, and the simpler Relief that the FSHNet paper prints."""

from numbers import Integral
from typing import Any, Self

import numba
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rockutils.errors import InputError
from rockutils.models.neighbours import nearest_of_each_class


@numba.njit(parallel=True, fastmath=True, cache=True)
def _differences(x: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum each feature's weighted absolute differences between the rows and their neighbours."""
    totals = np.zeros((16, x.shape[1]))  # Fixed shares make the sum the same on any processor.
    for share in numba.prange(len(totals)):  # type: ignore[attr-defined]
        for i in range(share * len(x) // 16, (share + 1) * len(x) // 16):
            row = np.zeros(x.shape[1], np.float32)
            for place in range(neighbours.shape[1]):
                j, weight = neighbours[i, place], np.float32(weights[i, place])
                for feature in range(x.shape[1]):
                    row[feature] += weight * abs(x[i, feature] - x[j, feature])
            for feature in range(x.shape[1]):
                totals[share, feature] += row[feature]
    return totals.sum(axis=0)


class ReliefF(SelectorMixin, BaseEstimator):
    """Keep the features that differ between near misses and agree between near hits.

    The scores are skrebate's for continuous features. Every feature is taken as continuous and
    every target as classes, however many there are; a constant feature scores zero and leaves
    the others as they were.

    Parameters
    ----------
    n_features_to_select
        How many features to keep; all of them if there are fewer.
    n_neighbors
        How many nearest images of each class are compared with each image.

    Examples
    --------
    >>> y = np.arange(40) % 2
    >>> x = np.random.default_rng(0).normal(size=(40, 5))
    >>> x[:, 3] += 4 * y
    >>> ReliefF(n_features_to_select=1).fit(x, y).get_support(indices=True)
    array([3])
    """

    def __init__(self, n_features_to_select: int = 10, n_neighbors: int = 10):
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        """Score the features into ``feature_importances_`` and rank them in ``top_features_``."""
        for name, value in self.get_params().items():
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} is {value!r}. Give a whole number, 1 or more.")
        x, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has one class. ReliefF needs at least two.")
        self.feature_importances_ = self._scores(x, labels)
        self.top_features_ = np.argsort(-self.feature_importances_, kind="stable")
        return self

    def _scores(self, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        least, scaled = x.min(axis=0), np.empty(x.shape, np.float32)
        span = (x.max(axis=0) - least).astype(np.float32)
        np.subtract(x, least, out=scaled)
        scaled /= np.where(span > 0, span, 1)
        counts = np.minimum(np.bincount(labels), self.n_neighbors)
        misses = counts.sum() - counts
        # weight[own class, neighbour's class]: a class of misses counts by its share of them.
        weight = (len(counts) - 1) * counts / misses[:, None] ** 2
        np.fill_diagonal(weight, -1 / counts)
        nearest, _ = nearest_of_each_class(scaled, labels, counts)
        return _differences(scaled, nearest, np.repeat(weight, counts, axis=1)[labels]) / len(x)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        kept = self.top_features_[: self.n_features_to_select]
        return np.isin(np.arange(self.n_features_in_), kept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class PrintedRelief(ReliefF):
    """The FSHNet paper's Algorithm 1: one hit, one miss, raw differences, weights from 0 to 1."""

    def __init__(self, n_features_to_select: int = 10):
        self.n_features_to_select = n_features_to_select

    def _scores(self, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        x, rows = np.ascontiguousarray(x - x.min(axis=0), np.float32), np.arange(len(x))
        nearest, distances = nearest_of_each_class(x, labels, np.ones(labels.max() + 1, int))
        distances[rows, labels] = np.inf
        pairs = np.column_stack([nearest[rows, labels], nearest[rows, distances.argmin(axis=1)]])
        scores = _differences(x, pairs, np.tile([-1.0, 1.0], (len(x), 1)))  # hit, miss
        return (scores - scores.min()) / (np.ptp(scores) or 1)
