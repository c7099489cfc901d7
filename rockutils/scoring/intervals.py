"""95% intervals that count a group's images for what they are worth, not as independent."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

TAIL = 0.025

#: Takes column totals, (cases, columns), and returns one score for each case.
Score = Callable[[np.ndarray], np.ndarray]


def group_sums(values: np.ndarray, groups: pd.Series) -> np.ndarray:
    """Add up each column within each group, (groups, columns)."""
    return pd.DataFrame(values.astype(float)).groupby(groups.to_numpy()).sum().to_numpy()


def jackknife(score: Score, sums: np.ndarray) -> tuple[float, float]:
    """Return a score, and its variance from leaving out each group in turn."""
    total = sums.sum(axis=0, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        without = score(total - sums)
    without = without[np.isfinite(without)]
    variance = (len(without) - 1) * without.var() if len(without) > 1 else np.inf
    return float(score(total)[0]), float(variance)


def named_interval(name: str, value: float, low: float, high: float) -> dict[str, float]:
    """Return a value as ``name``, with ``name_low`` and ``name_high``."""
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}


def share_interval(name: str, share: float, variance: float, sizes: np.ndarray) -> dict[str, float]:
    """Return a share with Clopper and Pearson's interval at its effective sample size.

    That is the number of independent images whose share would vary as much (after Korn and
    Graubard). It is at most the number of images. It is at least what groups of these ``sizes``
    are worth if each is right or wrong as a whole.
    """
    least = sizes.sum() ** 2 / np.sum(sizes**2)
    effective = least
    if 0 < share < 1 and 0 < variance < np.inf and least > 1:
        # The variance is itself estimated from a few groups, as in Student's t.
        allowance = (1.96 / stdtrit(least - 1, 1 - TAIL)) ** 2
        effective = np.clip(allowance * share * (1 - share) / variance, least, sizes.sum())
    right, wrong = effective * share, effective * (1 - share)
    low = betaincinv(right, wrong + 1, TAIL) if share > 0 else 0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if share < 1 else 1
    # A kind of group that fails as a whole may just not have been drawn.
    surest = TAIL ** (1 / least)
    return named_interval(
        name, share, min(low, share * surest), max(high, 1 - (1 - share) * surest)
    )


def _mean(totals: np.ndarray) -> np.ndarray:
    return totals[:, 0] / totals[:, 1]


def accuracy_interval(name: str, correct: np.ndarray, groups: pd.Series) -> dict[str, float]:
    """Return the share that is true as ``name``, with ``name_low`` and ``name_high``."""
    sums = group_sums(np.column_stack([correct, np.ones(len(correct))]), groups)
    return share_interval(name, *jackknife(_mean, sums), sizes=sums[:, 1])


def mean_interval(name: str, values: np.ndarray, groups: pd.Series) -> dict[str, float]:
    """Return any mean as ``name``, with Student's interval over the groups."""
    sums = group_sums(np.column_stack([values, np.ones(len(values))]), groups)
    mean, variance = jackknife(_mean, sums)
    margin = stdtrit(len(sums) - 1, 1 - TAIL) * variance**0.5
    return named_interval(name, mean, mean - margin, mean + margin)
