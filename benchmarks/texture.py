"""The default model beside another checkout's: a cold score, and from new files to answers.

Set EARLIER_CHECKOUT to that checkout's folder. Both use this environment's packages.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.timing import Row, commit_of, python
from rockutils import load_collection, store

HERE = Path(__file__).parents[1]


def _times(checkout: Path, new: pd.Series) -> tuple[float, float]:
    """Score sycamore from an empty store, train on it, and then name files that are new to it."""
    with store.scratch() as folder:

        def command(*words: object) -> float:
            return python("-P", "-m", "rockutils", *words, cache=folder, checkout=checkout)[0]

        scoring = command("evaluate", "sycamore")
        command("train", "sycamore", "--out", folder / "model")
        return scoring, command("predict", folder / "model", *new, "--out", folder / "answers.csv")


def rows(large: bool) -> Iterator[Row]:
    """The new files are a quarter of nanjing, or all of it."""
    new = load_collection("nanjing")["path"][:: 1 if large else 4]
    works = (
        "`rockutils evaluate sycamore`, empty store",
        f"`rockutils predict`, {len(new)} `nanjing` files",
    )
    if "EARLIER_CHECKOUT" not in os.environ:
        yield from map(Row, works, _times(HERE, new))
        return
    earlier = Path(os.environ["EARLIER_CHECKOUT"]).absolute()
    for work, ours, theirs in zip(works, _times(HERE, new), _times(earlier, new), strict=True):
        yield Row(work, ours, commit_of(earlier), theirs)
