"""Execute notebooks with papermill."""

import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest.mock import patch

import papermill
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from rockutils.errors import InputError

Parameters = dict[str, object]
Job = tuple[Path, Parameters]
SUMMARY = "10_results"  # reads what the other notebooks wrote
#: Use this environment's own kernel, and print a line for each training run instead of bars.
KERNEL = {"JUPYTER_PREFER_ENV_PATH": "1", "TQDM_DISABLE": "1", "ROCKUTILS_LOG": "INFO"}
#: These libraries' threads spin while they wait for a core that another notebook is using.
KERNEL |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
LANES = 2


def say(text: str) -> None:
    """Report progress."""
    print(f"{text}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def kernel() -> Iterator[AsyncKernelManager]:
    """Start a kernel that notebooks may use in turn, to import and build each network only once."""
    manager = AsyncKernelManager(kernel_name="python3")
    run_sync(manager.start_kernel)(extra_arguments=["--log-level=CRITICAL"])
    try:
        yield manager
    finally:
        run_sync(manager.shutdown_kernel)(now=True)


def _forget_variables(manager: AsyncKernelManager) -> None:
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready()
    client.execute("get_ipython().reset()", silent=True, reply=True)
    client.stop_channels()


def execute(
    notebook: Path, parameters: Parameters, output: Path, manager: AsyncKernelManager
) -> None:
    """Run one notebook from an empty namespace; name the cell and cause if it fails."""
    output.parent.mkdir(parents=True, exist_ok=True)
    _forget_variables(manager)
    try:
        papermill.execute_notebook(
            notebook,
            output,
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            km=manager,
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(
            f"{notebook.name} stopped in cell [{error.exec_count}]: {error.ename}: "
            f"{error.evalue}\nThe traceback is in {output}. Finished training runs are kept."
        ) from None
    except DeadKernelError:
        raise InputError(
            f"{notebook.name} was killed, most likely for lack of memory. Free some and run "
            "again; finished training runs are kept."
        ) from None


def job_name(notebook: Path, parameters: Parameters) -> str:
    """Name an executed notebook, after its collection if it has only one."""
    source = parameters["data"]
    return notebook.stem + (f".{Path(source).stem}" if isinstance(source, str) else "")


def execute_all(jobs: Sequence[Job], folder: Path) -> dict[str, int]:
    """Run the jobs, saving the executed notebooks in a folder, and return each one's seconds.

    Start-up, drawing and small layers leave cores idle, so two kernels work side by side. Each
    takes a collection's notebooks in order, since they build on each other's stored work. Those
    that join the collections follow.
    """
    seconds: dict[str, int] = {}
    chains: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: not isinstance(job[1]["data"], str)):
        if job[0].stem != SUMMARY:
            key = job[1]["data"] if isinstance(job[1]["data"], str) else job[0]
            chains.setdefault(key, []).append(job)
    waiting = iter(chains.values())

    def lane(chains: Iterator[list[Job]]) -> None:
        for first in chains:
            with kernel() as manager:
                for job in itertools.chain(first, itertools.chain.from_iterable(chains)):
                    say(name := job_name(*job))
                    started = time.perf_counter()
                    execute(*job, folder / f"{name}.ipynb", manager)
                    seconds[name] = round(time.perf_counter() - started)

    with patch.dict(os.environ, KERNEL), ThreadPool(LANES) as pool:  # Ctrl-C ends its threads.
        list(pool.imap_unordered(lane, [waiting] * LANES))
        pool.apply(lane, [iter([[job] for job in jobs if job[0].stem == SUMMARY])])
    return dict(sorted(seconds.items()))
