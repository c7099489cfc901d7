"""Turn scores into probabilities that mean what they say."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor on held-out scores whose softmax best predicts their labels.

    One imagined extra image of unknown class keeps the factor finite when none is wrong.
    """
    doubt = 1 / (len(labels) + 1)
    spread = scores.std() or 1.0

    def loss(exponent: float) -> float:
        logs = log_softmax(scores * np.exp(exponent) / spread, axis=1)
        return -(1 - doubt) * logs[np.arange(len(labels)), labels].mean() - doubt * logs.mean()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 6), method="bounded").x) / spread)
