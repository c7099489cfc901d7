"""Our default model: texture features, and a linear head that ignores what is not the rock."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from rockutils.classifier import Classifier
from rockutils.data.images import digests, files, read_image
from rockutils.data.splits import folds_in_turn
from rockutils.models.calibration import fit_sharpness
from rockutils.store import Arrays
from rockutils.texture import tiles
from rockutils.texture.features import column_spread, extents, texture_features, working_scale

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
    """

    levels: int = 3
    all_statistics: bool = True
    image_noise: float = 0.02
    group_noise: float = 0.1
    disturbed: int = 128
    most_views: int = MOST_VIEWS

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        scale, groups = working_scale(table, self.levels), table["group"].to_numpy()
        features = texture_features(table, scale)
        shifts = self._shifts(table, features, scale)
        scores = np.zeros((len(labels), labels.max() + 1))
        fair = np.zeros(len(labels), bool)  # A class's only group cannot test that class.
        for held in folds_in_turn(labels, groups, 5):
            if len(set(labels[~held])) > 1:
                head = self._solve(features[~held], labels[~held], groups[~held], shifts)
                scores[held] = features[held] @ head["weights"] + head["bias"]
                fair[held] = np.isin(labels[held], labels[~held])
        sharpness = fit_sharpness(scores[fair], labels[fair], groups[fair], USUAL_SHARPNESS)
        head = self._solve(features, labels, groups, shifts)
        return scale | head | {"sharpness": np.array(sharpness)}

    def _shifts(self, table: pd.DataFrame, features: np.ndarray, scale: Arrays) -> np.ndarray:
        """Return how features move under another camera, weighted as ``disturbed`` rows."""
        if not self.disturbed:
            return features[:0]
        # Choosing and seeding by checksum lets overlapping folds share these through the store.
        seeds = np.array([int(digest[:12], 16) for digest in digests(table["path"])])
        chosen = np.argsort(seeds)[: self.disturbed]
        moved = texture_features(table.iloc[chosen], scale, seeds[chosen].tolist())
        return (moved - features[chosen]) * (self.disturbed / len(chosen)) ** 0.5

    def _solve(
        self, features: np.ndarray, labels: np.ndarray, groups: np.ndarray, shifts: np.ndarray
    ) -> Arrays:
        used = slice(None) if self.all_statistics else tiles.COLUMNS[0, -1]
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

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        scores = texture_features(table, self.state_) @ self.state_["weights"] + self.state_["bias"]
        return softmax(self.state_["sharpness"] * scores.astype(float), axis=1)

    def evidence(self, table: pd.DataFrame, labels: Any) -> list[np.ndarray]:
        maps = []
        parts = files(table), extents(table, self.state_), self.numbers(labels)
        for file, extent, number in zip(*parts, strict=True):
            pixels = read_image(*file)
            grids = tiles.pyramid(pixels.shape, self.state_["levels"].item(), extent)
            heat = tiles.contributions(pixels, grids, self.state_["weights"][:, number])
            heat = cv2.GaussianBlur(heat, (0, 0), 1)  # Single patches are noisy.
            maps.append((heat - heat.min()) / (np.ptp(heat) or 1))
        return maps
