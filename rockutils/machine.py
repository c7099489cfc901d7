"""This computer: its precision, its memory, its cores, and a bar for slow work."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

import psutil
from numpy._core._multiarray_umath import __cpu_features__
from tqdm.auto import tqdm

from rockutils.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = os.cpu_count() or 1
_precision: ContextVar[str] = ContextVar("precision", default="")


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


def room_for(size: float) -> int:
    """Return how many things of this many bytes fit in the memory that is free."""
    return int(psutil.virtual_memory().available // max(size, 1))


def progress(total: int, description: str, unit: str = "it") -> tqdm:
    """Return a bar that appears only if it has a description and the work has proved slow."""
    hidden = not (total and description) or "TQDM_DISABLE" in os.environ  # Widgets ignore it.
    options = {"delay": 3, "mininterval": 2, "leave": False}
    return tqdm(total=total, desc=description, unit=unit, disable=hidden, **options)


def parallel(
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
