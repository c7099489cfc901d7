"""Send training jobs to a Dask cluster whose workers see the same images and store."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

from rockutils import store
from rockutils.errors import UnavailableError

VARIABLE = "ROCKUTILS_SCHEDULER"
_turn = threading.Lock()  # Fits in one process share a network, and each uses all its cores.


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


def _work(settings: dict[str, str], function: Callable, job: tuple) -> Any:
    with _turn, patch.dict(os.environ, settings):
        return function(*job)


def spread(address: str, function: Callable, jobs: Sequence[tuple]) -> Iterator[tuple[int, Any]]:
    """Yield each job's position and result as it finishes. A lost worker's job is sent again."""
    settings = {
        "ROCKUTILS_CACHE": str(store.folder()),
        "ROCKUTILS_DTYPE": os.environ.get("ROCKUTILS_DTYPE", ""),
    }
    with connect(address) as client:
        from distributed import as_completed

        futures = [client.submit(_work, settings, function, job, pure=False) for job in jobs]
        for future in as_completed(futures, loop=client.loop):
            yield futures.index(future), future.result()
