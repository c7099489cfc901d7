"""Choose which slides to label next, and guess the others. A slide is a specimen or a field."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import euclidean_distances

from rockutils.classifier import fit_sharpness
from rockutils.data.splits import folds_in_turn
from rockutils.texture.features import column_spread
from rockutils.texture.model import USUAL_SHARPNESS, Texture, ridge

COVERING = 8  # slides that are chosen for variety, before any is chosen for doubt
STRANGER_EVERY = 8  # After those, every eighth is the slide least like any labelled one.
MOST_COVERED = 2000  # slides; a larger collection's variety is judged from a sample


def slide_features(features: np.ndarray, slides: np.ndarray) -> np.ndarray:
    """Standardise the images' features, and average them within each numbered slide."""
    means = pd.DataFrame(features).groupby(slides).mean().to_numpy()
    return (means - features.mean(axis=0)) / column_spread(features)


class Chooser:
    """Works on one row of features for each slide.

    Its methods take ``labels``: a Series with each slide's label, or NaN, in the rows' order.
    """

    def __init__(self, features: np.ndarray):
        self.features = features
        self._rows = np.pad(features, [(0, 0), (0, 1)], constant_values=1)  # with an intercept
        self._norms = (features**2).sum(axis=1)

    def distances(self, others: np.ndarray | list[int]) -> np.ndarray:
        """Return every slide's distance from some slides, (slides, others)."""
        products = self.features @ self.features[others].T
        squares = self._norms[:, None] + self._norms[others] - 2 * products
        return np.sqrt(np.maximum(squares, 0))

    def similar(self, slide: int, count: int) -> list[int]:
        """Return the slides that are most like one."""
        order = np.argsort(self.distances([slide])[:, 0], kind="stable")
        return order[order != slide][:count].tolist()

    def _weights(self, known: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return ridge(self._rows[known], targets, Texture.image_noise)

    def scores(self, labels: pd.Series) -> pd.DataFrame:
        """Fit the texture model's ridge head, and score every slide for every known class."""
        targets = pd.get_dummies(labels.dropna(), dtype=np.float32)
        weights = self._weights(np.flatnonzero(labels.notna()), targets.to_numpy())
        return pd.DataFrame(self._rows @ weights, columns=targets.columns)

    def _sharpness(self, labels: pd.Series) -> float:
        """Calibrate on labelled slides that are held out in turn."""
        known = np.flatnonzero(labels.notna())
        numbers, classes = pd.factorize(labels.dropna(), sort=True)
        targets = np.eye(len(classes), dtype=np.float32)[numbers]
        scores, fair = np.zeros_like(targets), np.zeros(len(known), bool)
        for held in folds_in_turn(numbers, known, 5):
            scores[held] = self._rows[known[held]] @ self._weights(known[~held], targets[~held])
            fair[held] = np.isin(numbers[held], numbers[~held])
        return fit_sharpness(scores[fair], numbers[fair], known[fair], USUAL_SHARPNESS)

    def guesses(self, labels: pd.Series) -> pd.DataFrame:
        """Return each slide's ``suggested`` label and ``confidence``; none below two classes."""
        if labels.nunique() < 2:
            empty = pd.Series(None, labels.index, dtype="str")
            return pd.DataFrame({"suggested": empty, "confidence": np.nan})
        scores = self.scores(labels)
        confidence = softmax(self._sharpness(labels) * scores.to_numpy(float), axis=1).max(axis=1)
        return pd.DataFrame({"suggested": scores.idxmax(axis=1), "confidence": confidence})

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the slides that stand for the collection, and their distances from each other."""
        sample = np.sort(np.random.default_rng(0).permutation(len(self.features))[:MOST_COVERED])
        return sample, euclidean_distances(self.features[sample])

    def _coverage(self, gap: np.ndarray) -> np.ndarray:
        """Return how much nearer to a labelled slide each slide would bring all the others."""
        sample, distances = self._sample
        gain = np.zeros(len(gap))
        gain[sample] = np.maximum(gap[sample] - distances, 0).sum(axis=1)
        return gain

    def choose(self, labels: pd.Series, count: int, skipped: Collection[int] = ()) -> list[int]:
        """Return up to ``count`` unlabelled slides, the most useful first."""
        known = np.flatnonzero(labels.notna())
        free = labels.isna().to_numpy() & ~np.isin(np.arange(len(labels)), list(skipped))
        farthest = 2 * np.sqrt(self._norms.max())
        gap = self.distances(known).min(axis=1, initial=farthest)  # to the nearest labelled slide
        covering = len(known) < COVERING or labels.nunique() < 2
        if not covering:
            second, first = np.sort(self.scores(labels), axis=1)[:, -2:].T
        chosen: list[int] = []
        for turn in range(len(known) + 1, len(known) + 1 + min(count, free.sum())):
            if turn > COVERING and turn % STRANGER_EVERY == 0:
                worth = gap  # It may be a kind of rock that has no label yet.
            elif covering:
                worth = self._coverage(gap)
            else:
                worth = gap**2 / (first - second + 1e-6)  # in doubt, and unlike what is known
            slide = int(np.where(free, worth, -1).argmax())
            chosen.append(slide)
            free[slide] = False
            gap = np.minimum(gap, self.distances([slide])[:, 0])
        return chosen
