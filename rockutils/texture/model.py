"""Our default model: texture features, and a linear head that ignores what is not the rock."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from rockutils.classifier import Classifier, fit_sharpness
from rockutils.data.images import read_image
from rockutils.data.pixels import Images, files, in_memory
from rockutils.data.splits import folds_in_turn
from rockutils.machine import parallel
from rockutils.store import Arrays, digests
from rockutils.texture.features import (
    LEVELS,
    Recipe,
    column_spread,
    contributions,
    texture_features,
)

USUAL_SHARPNESS = 8.0  # for scores that are near 1 for the right class and 0 for the others
MOST_VIEWS = 12


def ridge(rows: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Solve ridge regression through the smaller of its two Gram matrices."""
    wide = len(rows) < rows.shape[1]
    gram = (rows @ rows.T if wide else rows.T @ rows).astype(np.float64)
    gram[np.diag_indices_from(gram)] += penalty
    factor = cho_factor(gram.T, overwrite_a=True)  # The transpose is in LAPACK's order.
    solution = cho_solve(factor, targets if wide else rows.T @ targets)
    return (rows.T @ solution.astype(np.float32) if wide else solution).astype(np.float32)


def discount(values: np.ndarray, groups: np.ndarray, ratio: float, most: int = MOST_VIEWS) -> None:
    """Shrink, in place, what each group's rows share, which whitens a random effect of the group.

    Ten views of one specimen then count for little more than one as evidence of the class, but
    fully as evidence of what may change while the class stays the same. Beyond ``most``
    views, a group only repeats itself, so its rows share that many rows' weight.
    """
    for rows in pd.Series(groups).groupby(groups).indices.values():
        views = min(len(rows), most)
        values[rows] -= (1 - (1 + ratio * views) ** -0.5) * values[rows].mean(axis=0)
        values[rows] *= (views / len(rows)) ** 0.5


@dataclass(repr=False, eq=False)
class Texture(Classifier):
    """Ridge regression on texture features, with a random effect for each group.

    Parameters
    ----------
    levels
        The most levels in the pyramid of tiles. 1 is a thumbnail.
    all_statistics
        Whether to use the mean and SD of four blocks, or only the last block's mean.
    image_noise
        The variance of the error that each image has alone, which is the ridge penalty.
    group_noise
        The variance of the error that a group's images share. 0 gives plain ridge.
    disturbed
        How many training images are also seen with another exposure, white balance and JPEG
        quality. The head learns to give those changes no weight.
    most_views
        The most images that one group is worth.
    blocks
        The blocks of DINOv2 that are read, from 0 to 11; by default four.
    all_tiles
        Whether to describe every tile of each level, or only two. It takes three times as long.
    """

    levels: int = LEVELS
    all_statistics: bool = True
    image_noise: float = 0.02
    group_noise: float = 0.1
    disturbed: int = 128
    most_views: int = MOST_VIEWS
    blocks: tuple[int, ...] | None = None
    all_tiles: bool = False

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        recipe = Recipe.fit(table, self.levels, self.blocks, self.all_tiles)
        groups = table["group"].to_numpy()
        features = texture_features(table, recipe)
        shifts = self._shifts(table, features, recipe)
        used = slice(None) if self.all_statistics else recipe.columns[0, -1]
        scores = np.zeros((len(labels), labels.max() + 1))
        fair = np.zeros(len(labels), bool)  # A class's only group cannot test that class.
        for held in folds_in_turn(labels, groups, 5):
            if len(set(labels[~held])) > 1:
                head = self._solve(features[~held], labels[~held], groups[~held], shifts, used)
                scores[held] = features[held] @ head["weights"] + head["bias"]
                fair[held] = np.isin(labels[held], labels[~held])
        sharpness = fit_sharpness(scores[fair], labels[fair], groups[fair], USUAL_SHARPNESS)
        head = self._solve(features, labels, groups, shifts, used)
        return recipe.arrays() | head | {"sharpness": np.array(sharpness)}

    def _shifts(self, table: pd.DataFrame, features: np.ndarray, recipe: Recipe) -> np.ndarray:
        """Return how features move under another camera, weighted as ``disturbed`` rows."""
        if not self.disturbed:
            return features[:0]
        # Choosing and seeding by checksum lets overlapping folds share these through the store.
        checksums = [] if in_memory(table) else digests(table["path"])
        seeds = np.array([int(checksum[:12], 16) for checksum in checksums] or range(len(table)))
        chosen = np.argsort(seeds)[: self.disturbed]
        moved = texture_features(table.iloc[chosen], recipe, seeds[chosen].tolist())
        return (moved - features[chosen]) * (self.disturbed / len(chosen)) ** 0.5

    def _solve(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        shifts: np.ndarray,
        used: slice | np.ndarray,
    ) -> Arrays:
        x, count = features[:, used], len(labels)
        mean, spread = x.mean(axis=0), column_spread(x)
        rows = np.zeros((count + len(shifts), len(mean) + 1), np.float32)
        np.subtract(x, mean, out=rows[:count, :-1])  # in place, since the features can be large
        rows[count:, :-1] = shifts[:, used]
        rows[:, :-1] /= spread
        rows[:count, -1] = 1  # the intercept
        targets = np.zeros((len(rows), len(self.classes_)), np.float32)  # A shift's target is 0.
        targets[np.arange(count), labels] = 1
        for values in (rows, targets):
            discount(values[:count], groups, self.group_noise / self.image_noise, self.most_views)
        solution = ridge(rows, targets, self.image_noise)
        weights = np.zeros((features.shape[1], len(self.classes_)), np.float32)
        weights[used] = solution[:-1] / spread[:, None]
        return {"weights": weights, "bias": solution[-1] - mean @ weights[used]}

    @property
    def recipe(self) -> Recipe:
        """How this fitted model makes its features."""
        return Recipe.of(self.state_)

    def from_features(self, features: np.ndarray) -> np.ndarray:
        """Return the probabilities of images that have been described already."""
        scores = features @ self.state_["weights"] + self.state_["bias"]
        return softmax(self.state_["sharpness"] * scores.astype(float), axis=1)

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        return self.from_features(texture_features(table, self.recipe))

    def evidence(self, table: Images, labels: Any) -> list[np.ndarray]:
        rows = self._rows(table)
        pictures, extents, numbers = files(rows), self.recipe.extents(rows), self.numbers(labels)

        def explain(position: int) -> np.ndarray:
            pixels = read_image(*pictures[position])
            weights = self.state_["weights"][:, numbers[position]]
            heat = contributions(pixels, self.recipe, extents[position], weights)
            heat = cv2.GaussianBlur(heat, (0, 0), 1)  # Single patches are noisy.
            return (heat - heat.min()) / (np.ptp(heat) or 1)

        return parallel(explain, range(len(rows)))
