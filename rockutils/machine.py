"""This computer: its precision, its memory, its cores, and a bar for slow work."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path

import joblib
import psutil
from numpy._core._multiarray_umath import __cpu_features__
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from rockutils.errors import InputError

CORES = joblib.cpu_count()  # In a container, it is that container's share.
THREAD_SETTINGS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
CGROUP = Path("/sys/fs/cgroup")
#: A container's memory in each version of cgroups: its limit, its use, and a cache that gives way.
MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
)
_precision: ContextVar[str] = ContextVar("precision", default="")


def _limit_threads() -> None:
    """Hold to our share the libraries that would start a thread for each core of the host."""
    for name in (*THREAD_SETTINGS, "TF_NUM_INTRAOP_THREADS"):
        os.environ.setdefault(name, str(CORES))
    for loaded in ThreadpoolController().lib_controllers:
        loaded.set_num_threads(min(loaded.num_threads, CORES))


if (os.cpu_count() or 1) > CORES:
    _limit_threads()


def cpu_dtype(allowed: bool = True) -> str:
    """Return ``mixed_bfloat16`` if it is allowed and the CPU has instructions for it.

    Otherwise return ``float32``. `precision` and ``$ROCKUTILS_DTYPE`` override the choice.
    """
    native = allowed and __cpu_features__.get("AVX512BF16")
    usual = "mixed_bfloat16" if native else "float32"
    dtype = _precision.get() or os.environ.get("ROCKUTILS_DTYPE") or usual
    if dtype not in ("float32", "mixed_bfloat16"):
        raise InputError(f"ROCKUTILS_DTYPE is {dtype!r}. Choose float32 or mixed_bfloat16.")
    return dtype


@contextmanager
def precision(dtype: str) -> Iterator[None]:
    """Build networks at this precision inside the block."""
    token = _precision.set(dtype)
    try:
        yield
    finally:
        _precision.reset(token)


def free_memory() -> int:
    """Return the bytes that are free on this computer, or in this container if that is fewer."""
    free = psutil.virtual_memory().available
    for limit_file, use_file, cache in MEMORY_FILES:
        try:
            limit = int((CGROUP / limit_file).read_text())
            used = int((CGROUP / use_file).read_text())
            counts = (CGROUP / use_file).with_name("memory.stat").read_text()
        except (OSError, ValueError):  # There is no such container, or its limit is "max".
            continue
        spare = sum(map(int, re.findall(rf"(?m)^{cache} (\d+)", counts)))
        free = min(free, limit - used + spare)
    return max(free, 0)


def room_for(size: float) -> int:
    """Return how many things of this many bytes fit in the memory that is free."""
    return int(free_memory() // max(size, 1))


def say(text: str) -> None:
    """Report progress."""
    print(f"{text}\n", end="", file=sys.stderr, flush=True)


def progress(total: int, description: str, unit: str = "it") -> tqdm:
    """Return a bar that appears only if it has a description and the work has proved slow.

    It is one line of text, since a widget would be an error in a notebook that is opened again.
    """
    hidden = not (total and description) or "TQDM_DISABLE" in os.environ
    options = {"delay": 3, "mininterval": 2, "leave": False, "position": 0}
    return tqdm(total=total, desc=description, unit=unit, disable=hidden, **options)


def parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str = ""
) -> list[Result]:
    """Map over threads, in order, with a progress bar if it is given a description."""
    context = copy_context()  # The threads keep the caller's store and precision.
    results = []
    with ThreadPoolExecutor(CORES) as pool, progress(len(items), description) as bar:
        for result in pool.map(lambda item: context.copy().run(function, item), items):
            results.append(result)
            bar.update()
    return results
