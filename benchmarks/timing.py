"""A row of results, and ways to time work that starts from nothing."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockutils import store

#: A child's peak memory starts at its parent's, so a small process launches what is measured.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    """Our seconds for some work, the baseline's, and what shows that the answers hold."""

    work: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    check: str = ""


def timed(function: Callable, *arguments: Any) -> tuple[float, Any]:
    """Return the seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def _in_empty_store(function: Callable, *arguments: Any) -> Any:
    with store.scratch():
        return function(*arguments)


def cold(function: Callable, *arguments: Any) -> Any:
    """Call a function in a new process with an empty store."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_in_empty_store, function, *arguments).result()


def python(
    *arguments: object, cache: Path | None = None, checkout: Path | None = None
) -> tuple[float, float]:
    """Run Python to its end. Return its seconds, and the gigabytes of its largest process."""
    environment = os.environ | ({"ROCKUTILS_CACHE": str(cache)} if cache else {})
    environment |= {"PYTHONPATH": str(checkout)} if checkout else {}
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command, env=environment).split()[-2:]
    return float(seconds), float(kilobytes) / 1e6


def commit_of(checkout: Path) -> str:
    """Name another checkout as a baseline."""
    command = ["git", "-C", checkout, "rev-parse", "--short", "HEAD"]
    return f"rockutils at `{subprocess.check_output(command, text=True).strip()}`"
