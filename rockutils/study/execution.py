"""Execute notebooks with papermill."""

import os
import sys
import time
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest.mock import patch

import papermill
from nbclient.exceptions import DeadKernelError

from rockutils.errors import InputError

Parameters = dict[str, object]
Job = tuple[Path, Parameters]
SUMMARY = "10_results"  # reads what the other notebooks wrote
#: Use this environment's own kernel, and print a line for each training run instead of bars.
KERNEL = {"JUPYTER_PREFER_ENV_PATH": "1", "TQDM_DISABLE": "1", "ROCKUTILS_LOG": "INFO"}
#: These libraries' threads spin while they wait for a core that another notebook is using.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def say(text: str) -> None:
    """Report progress."""
    print(f"{text}\n", end="", file=sys.stderr, flush=True)


def execute(notebook: Path, parameters: Parameters, output: Path) -> None:
    """Run one notebook; name the cell and cause if it fails."""
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        papermill.execute_notebook(
            notebook,
            output,
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            extra_arguments=["--log-level=CRITICAL"],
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


def execute_all(jobs: Sequence[Job], folder: Path, side_by_side: bool) -> dict[str, int]:
    """Run the jobs, saving the executed notebooks in a folder, and return each one's seconds.

    A short run is mostly start-up, which uses one core, so ``side_by_side`` runs two chains at
    once. A chain is the notebooks of one collection, which build on each other's stored work.
    """
    seconds = {}

    def follow(chain: Sequence[Job]) -> None:
        for notebook, parameters in chain:
            source = parameters["data"]
            name = notebook.stem + (f".{Path(source).stem}" if isinstance(source, str) else "")
            say(name)
            started = time.perf_counter()
            execute(notebook, parameters, folder / f"{name}.ipynb")
            seconds[name] = round(time.perf_counter() - started)

    chains: dict[object, list[Job]] = {}
    for notebook, parameters in jobs:
        if notebook.stem != SUMMARY:
            single = side_by_side and isinstance(parameters["data"], str)
            key = parameters["data"] if single else len(chains)
            chains.setdefault(key, []).append((notebook, parameters))
    with (
        patch.dict(os.environ, KERNEL | ONE_THREAD if side_by_side else KERNEL),
        ThreadPool(2 if side_by_side else 1) as pool,  # Its threads do not outlive Ctrl-C.
    ):
        list(pool.imap_unordered(follow, chains.values()))
        pool.apply(follow, [[job for job in jobs if job[0].stem == SUMMARY]])
    return dict(sorted(seconds.items()))
