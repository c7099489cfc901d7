"""The baseline that any model of texture has to beat."""

import numpy as np
import pandas as pd

from rockutils.data.colour import colour_numbers
from rockutils.data.store import Arrays
from rockutils.models.base import Classifier
from rockutils.models.svm import fit_svm, svm_probabilities


class Colour(Classifier):
    """An RBF SVM on the mean and SD of red, green and blue."""

    def _learn(self, table: pd.DataFrame, labels: np.ndarray) -> Arrays:
        return fit_svm(colour_numbers(table), labels, table["group"].to_numpy(), "rbf")

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        return svm_probabilities(self.state_, colour_numbers(table))
