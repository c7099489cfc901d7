"""The default model's five folds of sycamore from an empty store, beside fastai.

fastai needs PyTorch, so it may live in another environment: set FASTAI_PYTHON to its Python.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.timing import Row, python
from rockutils import evaluate, load_collection, store, with_groups
from rockutils.data.splits import make_folds
from rockutils.data.weights import weights_file


def rows(large: bool) -> Iterator[Row]:
    """Unless ``large``, fastai trains only the first fold, and its time is multiplied by five."""
    table, work = (
        with_groups(load_collection("sycamore")),
        "`rockutils evaluate sycamore`, five folds",
    )
    peer = os.environ.get("FASTAI_PYTHON") or (find_spec("fastai") and sys.executable)
    with store.scratch() as folder:
        ours, _ = python("-m", "rockutils", "evaluate", "sycamore", cache=folder)
        result = evaluate(table).predictions["texture"]
        if not peer:
            yield Row(work, ours, check=f"{result.correct.mean():.1%} right")
            return
        table.assign(fold=make_folds(table)[0]).to_csv(folder / "folds.csv")
        script, folds = Path(__file__).with_name("with_fastai.py"), 5 if large else 1
        command = [peer, script, folder / "folds.csv", weights_file("resnet50"), str(folds)]
        theirs, right = map(float, subprocess.check_output(command).split()[-2:])
    same = result.where(result.rows["fold"] < folds).correct
    check = f"{same.mean():.1%} against {right:.1%} of {len(same)} unseen images right"
    yield Row(
        work, ours, "fastai" if large else "fastai, first fold x 5", theirs * 5 / folds, check
    )
