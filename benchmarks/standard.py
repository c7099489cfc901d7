"""A twentieth of the standard profile's training, beside another checkout of rockutils.

Set EARLIER_CHECKOUT to that checkout's folder. Both use this environment's packages.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, commit_of, python
from rockutils import store

HERE = Path(__file__).parent


def _train(checkout: Path) -> tuple[float, np.ndarray]:
    """Return a checkout's seconds from an empty store, and its labels for the test images."""
    with store.scratch() as folder:
        grid, labels = HERE.parent / "figures/alteration/grid_by_image.csv", folder / "labels.npy"
        return python(HERE / "with_checkout.py", grid, labels, cache=folder, checkout=checkout)[
            0
        ], np.load(labels)


def rows(large: bool) -> Iterator[Row]:
    """Both sides train the same networks for the same epochs."""
    work, (ours, labels) = "A twentieth of `standard`'s training", _train(HERE.parent)
    if not (earlier := os.environ.get("EARLIER_CHECKOUT")):
        yield Row(work, ours)
        return
    theirs, expected = _train(Path(earlier).absolute())
    check = f"the same label for {np.sum(labels == expected)} of {len(labels)}"
    yield Row(work, ours, commit_of(Path(earlier)), theirs, check)
