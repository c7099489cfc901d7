"""Send training jobs to a Dask cluster whose workers see the same images and store."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rockutils import machine, store
from rockutils.errors import UnavailableError

VARIABLE = "ROCKUTILS_SCHEDULER"
_turn = threading.Lock()  # Each fit uses all its process's cores, and seeds the whole process.


def connect(address: str) -> Any:
    """Return a ``distributed.Client``, or say why there is none."""
    try:
        from distributed import Client
    except ImportError:
        raise UnavailableError("A scheduler needs Dask. Run `pip install distributed`.") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnavailableError(
            f"No Dask scheduler answers at {address} ({error}). Start it, or check the address."
        ) from None


def _work(folder: Path, dtype: str, code: str | None, function: Callable, job: tuple) -> Any:
    if code and code != store.code("runs"):
        raise UnavailableError(
            "A worker has another version of rockutils or of its libraries. Install the same "
            "on both sides, and restart the workers."
        )
    with _turn, store.at(folder), machine.precision(dtype):
        return function(*job)


def spread(address: str, function: Callable, jobs: Sequence[tuple]) -> Iterator[tuple[int, Any]]:
    """Yield each job's position and result as it finishes. A lost worker's job is sent again."""
    here = store.folder(), machine.cpu_dtype(), store.code("runs")
    with connect(address) as client:
        from distributed import as_completed

        futures = [client.submit(_work, *here, function, job, pure=False) for job in jobs]
        for future in as_completed(futures, loop=client.loop):
            result = future.result()
            future.release()  # Else Dask would compute it again if its worker were lost.
            yield futures.index(future), result
