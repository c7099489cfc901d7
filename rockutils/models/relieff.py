"""ReliefF feature selection, and the simpler Relief that the FSHNet paper prints."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numba
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rockutils.errors import InputError

BLOCK = 512  # rows whose distances are held at once, so memory is not quadratic


@numba.njit(parallel=True, fastmath=True, cache=True)
def _manhattan(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return distances, (rows, x). Four rows share each pass over ``x``."""
    distances = np.empty((len(rows), len(x)), np.float32)
    for block in numba.prange((len(rows) + 63) // 64):  # type: ignore[attr-defined]
        last = min(64 * block + 64, len(rows)) - 1
        for j in range(len(x)):
            for a in range(64 * block, last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                to_a = to_b = to_c = to_d = np.float32(0)
                for feature in range(x.shape[1]):
                    value = x[j, feature]
                    to_a += abs(rows[a, feature] - value)
                    to_b += abs(rows[b, feature] - value)
                    to_c += abs(rows[c, feature] - value)
                    to_d += abs(rows[d, feature] - value)
                distances[a, j], distances[b, j] = to_a, to_b
                distances[c, j], distances[d, j] = to_c, to_d
    return distances


@numba.njit(fastmath=True, cache=True)
def _differences(
    rows: np.ndarray, x: np.ndarray, neighbours: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sum each feature's absolute differences from each row's neighbours, weighted by row."""
    total = np.zeros(x.shape[1])
    for i in range(len(rows)):
        row = np.zeros(x.shape[1], np.float32)
        for j in neighbours[i]:
            for feature in range(x.shape[1]):
                row[feature] += abs(rows[i, feature] - x[j, feature])
        total += weights[i] * row
    return total


def _blocks(x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield rows and their distances to all rows; a row is infinitely far from itself."""
    for start in range(0, len(x), BLOCK):
        rows = slice(start, start + BLOCK)
        distances = _manhattan(x[rows], x)
        np.fill_diagonal(distances[:, start:], np.inf)
        yield rows, distances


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
        x = x - x.min(axis=0)
        span = x.max(axis=0)
        x = np.ascontiguousarray(x / np.where(span > 0, span, 1), np.float32)
        counts = np.minimum(np.bincount(labels), self.n_neighbors)
        misses = counts.sum() - counts
        # weight[own class, neighbour's class]: a class of misses counts by its share of them.
        weight = (len(counts) - 1) * counts / misses[:, None] ** 2
        np.fill_diagonal(weight, -1 / counts)
        scores = np.zeros(x.shape[1])
        for rows, distances in _blocks(x):
            for label, count in enumerate(counts):
                members = np.flatnonzero(labels == label)
                nearest = np.argpartition(distances.take(members, axis=1), count - 1)[:, :count]
                scores += _differences(x[rows], x, members[nearest], weight[labels[rows], label])
        return scores / len(x)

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
        x = np.ascontiguousarray(x, np.float32)
        scores = np.zeros(x.shape[1])
        for rows, distances in _blocks(x):
            same = labels[rows, None] == labels
            for sign, candidates in ((-1.0, same), (1.0, ~same)):
                masked = np.where(candidates, distances, np.inf)
                found = np.isfinite(masked.min(axis=1))  # A class of one image has no hit.
                scores += _differences(x[rows], x, masked.argmin(axis=1)[:, None], sign * found)
        return (scores - scores.min()) / (np.ptp(scores) or 1)
