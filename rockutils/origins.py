"""When, at which commit and on which device the fits that a notebook uses were trained."""

import datetime
import functools
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).parents[1]
#: How many fits of each origin were used since this was last cleared.
used: Counter[tuple[str, ...]] = Counter()
#: Where TensorFlow computes in this process. `models.runtime` sets it.
device = "CPU"


@functools.cache
def commit() -> str:
    """Return the checkout's commit, marked ``-dirty`` if its code has changed; empty if none."""
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        return ""

    def git(*words: str) -> str:
        command = ["git", "-C", str(CHECKOUT), *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    changed = git("status", "-s", "rockutils", "notebooks")
    return git("rev-parse", "HEAD") + ("-dirty" if changed else "")


def stamp() -> dict[str, np.ndarray]:
    """Return today's date, the commit and the device, to be stored with a fit."""
    return {"origin": np.array([datetime.date.today().isoformat(), commit(), device])}


def note(fit: dict[str, np.ndarray]) -> None:
    """Count a stamped fit as used."""
    used[tuple(fit["origin"].tolist())] += 1
