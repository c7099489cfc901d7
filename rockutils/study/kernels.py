"""Execute notebooks with papermill."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest.mock import patch

import papermill
import psutil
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
KERNEL_BYTES = 5e9  # about the most that one kernel takes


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


def _chains(jobs: Sequence[Job]) -> list[list[Job]]:
    """List each collection's jobs, which build on each other, and then those that join them."""
    chains: dict[str, list[Job]] = {}
    for notebook, parameters in sorted(jobs, key=lambda job: not isinstance(job[1]["data"], str)):
        source = parameters["data"]
        key = source if isinstance(source, str) else notebook.stem
        chains.setdefault(key, []).append((notebook, parameters))
    return list(chains.values())


def execute_all(jobs: Sequence[Job], folder: Path) -> dict[str, int]:
    """Run the jobs, saving the executed notebooks in a folder, and return each one's seconds.

    Each chain has a kernel of its own, since TensorFlow never gives back a network's memory.
    Start-up, drawing and small layers leave cores idle, so two run side by side if there is room.
    """
    seconds: dict[str, int] = {}

    def follow(chain: list[Job]) -> None:
        with kernel() as manager:
            for job in chain:
                say(name := job_name(*job))
                started = time.perf_counter()
                execute(*job, folder / f"{name}.ipynb", manager)
                seconds[name] = round(time.perf_counter() - started)

    lanes = 2 if psutil.virtual_memory().available > 2 * KERNEL_BYTES else 1
    with patch.dict(os.environ, KERNEL), ThreadPool(lanes) as pool:  # Ctrl-C ends its threads.
        for last in (False, True):
            stage = [job for job in jobs if (job[0].stem == SUMMARY) == last]
            list(pool.imap_unordered(follow, _chains(stage)))
    return dict(sorted(seconds.items()))
