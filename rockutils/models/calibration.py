"""Turn scores into probabilities that mean what they say."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(
    scores: np.ndarray, labels: np.ndarray, groups: np.ndarray, usual: float
) -> float:
    """Find the softmax factor that best predicts held-out labels, with each group counted once.

    A log-normal prior around ``usual`` keeps it sensible when there are few groups or no errors.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def loss(exponent: float) -> float:
        logs = log_softmax(usual * np.exp(exponent) * scores, axis=1)
        return 2 * exponent**2 - np.sum(logs[np.arange(len(labels)), labels] / sizes[group])

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-5, 3)).x))
