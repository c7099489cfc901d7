"""Execute notebooks with papermill."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from rockutils import machine
from rockutils.errors import InputError
from rockutils.scoring import cluster

Parameters = dict[str, object]
SUMMARY = "summary"  # the chain that reads what the other notebooks wrote
#: A kernel's environment. It prints a line for each training run instead of bars.
KERNEL = {"TQDM_DISABLE": "1", "ROCKUTILS_LOG": "INFO"}
#: These libraries' threads spin while they wait for a core that another notebook is using.
KERNEL |= dict.fromkeys(machine.THREAD_SETTINGS, "1")
KERNEL_BYTES = 5e9  # about the most that one kernel takes


class Job(NamedTuple):
    """A notebook to run. Those of one ``chain`` build on each other, and share a kernel."""

    notebook: Path
    parameters: Parameters
    chain: str

    @property
    def name(self) -> str:
        """The executed notebook's name, after its collection if it has only one."""
        source = self.parameters["data"]
        return self.notebook.stem + (f".{Path(source).stem}" if isinstance(source, str) else "")


@contextmanager
def kernel(scheduler: str = "") -> Iterator[AsyncKernelManager]:
    """Start a kernel that notebooks may use in turn, to import and build each network only once."""
    own_python = KernelSpecManager(kernel_dirs=[])  # No installed kernel may stand in for it.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=own_python)
    environment = os.environ | KERNEL | ({cluster.VARIABLE: scheduler} if scheduler else {})
    run_sync(manager.start_kernel)(extra_arguments=["--log-level=CRITICAL"], env=environment)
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
) -> dict:
    """Run one notebook from an empty namespace, and return what it concluded."""
    output.parent.mkdir(parents=True, exist_ok=True)
    _forget_variables(manager)
    try:
        executed = papermill.execute_notebook(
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
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    notes = [output.get("metadata", {}).get("rockutils") for output in outputs]
    return next(filter(None, notes), {})


def execute_all(jobs: Sequence[Job], folder: Path, scheduler: str = "") -> dict[str, dict]:
    """Run the jobs into a folder, and return each one's seconds, finding and fits' origins.

    Each chain has a kernel of its own. Start-up, drawing and small layers leave cores idle, so
    two run side by side if there is room.
    """
    results = {}

    def follow(chain: list[Job]) -> None:
        with kernel(scheduler) as manager:
            for job in chain:
                machine.say(job.name)
                started = time.perf_counter()
                notes = execute(job.notebook, job.parameters, folder / f"{job.name}.ipynb", manager)
                results[job.name] = {"seconds": round(time.perf_counter() - started)} | notes

    chains: dict[str, list[Job]] = {}
    for job in jobs:
        chains.setdefault(job.chain, []).append(job)
    summary = chains.pop(SUMMARY, None)
    lanes = 2 if machine.room_for(KERNEL_BYTES) >= 2 else 1
    with ThreadPool(lanes) as pool:  # Ctrl-C ends its threads.
        list(pool.imap_unordered(follow, chains.values()))
    if summary:
        follow(summary)
    return dict(sorted(results.items()))
