"""The baselines that any model of texture has to beat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rockutils.classifier import Classifier
from rockutils.data.colour import colour_numbers
from rockutils.models.svm import fit_svm, svm_probabilities
from rockutils.store import Arrays


class Majority(Classifier):
    """Ignores the images, and answers with the classes' shares."""

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        return {"shares": np.bincount(labels) / len(labels)}

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        return np.tile(self.state_["shares"], (len(table), 1))


@dataclass(repr=False, eq=False)
class Colour(Classifier):
    """An RBF SVM on the mean and SD of red, green and blue.

    An SVM's time grows with the square of its rows, so it learns from about ``most_images`` at
    most: the same random share of each class.
    """

    most_images: int = 5000

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        shuffled = pd.Series(labels).sample(frac=1, random_state=0)
        place = shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()
        kept = place * len(labels) < self.most_images * np.bincount(labels)[labels]
        rows = table[kept]
        return fit_svm(colour_numbers(rows), labels[kept], rows["group"].to_numpy(), "rbf")

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        return svm_probabilities(self.state_, colour_numbers(table))
