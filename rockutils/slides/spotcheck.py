"""Measure suggestions on slides drawn at random, since the chosen ones are no fair sample."""

from bisect import bisect_left
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from rockutils.scoring.intervals import TAIL, named_interval

GOAL = 0.9  # the accuracy that a spot check is sized to show
SMALL = 20  # slides, in a check that shows less
MOST_SLIDES = 100  # Among any number of others, 36 that are all right reach the goal.


def accuracy_of_rest(right: int, checked: int, rest: int) -> dict[str, float]:
    """Return the ``accuracy`` in a random sample, and an exact 95% interval for the other slides.

    The interval holds each number of errors in the rest under which this sample is not unlikely.
    """
    wrong = checked - right

    def sample(errors: int) -> Any:
        return hypergeom(checked + rest, wrong + errors, checked)

    fewest = bisect_left(range(rest + 1), True, key=lambda n: sample(n).sf(wrong - 1) > TAIL)
    too_many = bisect_left(range(rest + 1), True, key=lambda n: sample(n).cdf(wrong) <= TAIL)
    low, high = 1 - (too_many - 1) / rest, 1 - fewest / rest
    return named_interval("accuracy", right / checked, low, high)


def slides_needed(unlabelled: int) -> int:
    """Return the fewest slides that can show the goal for the rest; all of them if none can."""
    sizes = np.arange(1, min(unlabelled, MOST_SLIDES))
    too_many = np.floor((1 - GOAL) * (unlabelled - sizes) + 1e-9) + 1  # errors in the rest
    enough = sizes[hypergeom.pmf(0, unlabelled, too_many, sizes) <= TAIL]
    return int(enough[0]) if len(enough) else unlabelled


def offer(unlabelled: int) -> str:
    """Say what it would take to know the suggestions' accuracy."""
    needed = slides_needed(unlabelled)
    caution = (
        "Chosen slides are no fair sample, so a score on them is not the accuracy on the rest."
    )
    if needed == unlabelled:
        return f"{caution} Too few are left for a spot check: look at them all."
    text = f"{caution} A random spot check measures that. If all are right, {needed} slides show "
    if needed <= SMALL:
        return f"{text}{GOAL:.0%} or better."
    least = accuracy_of_rest(SMALL, SMALL, unlabelled - SMALL)["accuracy_low"]
    return f"{text}{GOAL:.0%} or better, and {SMALL} show {least:.0%}."
