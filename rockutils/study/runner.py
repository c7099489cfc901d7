"""Run the study: choose its data, run its notebooks, and publish the figures."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from rockutils.data import public
from rockutils.data.collection import NAMES, load_collection, locate
from rockutils.data.groups import with_groups
from rockutils.data.splits import make_folds
from rockutils.errors import InputError, UnavailableError
from rockutils.models.weights import gather
from rockutils.study import cluster
from rockutils.study.execution import Job, Parameters, execute_all, say
from rockutils.study.profiles import PROFILES
from rockutils.study.record import write_record


def notebook_folder() -> Path:
    """Return the notebooks: inside the package when it came from a wheel, else beside it."""
    package = Path(__file__).parents[1]
    return next(p for p in (package / "notebooks", package.parent / "notebooks") if p.is_dir())


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks into a folder, leaving alone any that are already there."""
    folder.mkdir(parents=True, exist_ok=True)
    new = [path for path in notebook_folder().glob("*.ipynb") if not (folder / path.name).exists()]
    return [shutil.copyfile(path, folder / path.name) for path in new]


def choose_sources(data: str | None) -> tuple[list[str], str]:
    """Return the collections for FSHNet, and the one for the alteration paper's grid.

    A collection that the user named serves for both, and is never swapped for another.
    """
    if data is not None:
        source = data if data in NAMES else str(locate(data))
        return [source], source
    available = []
    for name in public.SOURCES:
        try:
            locate(name)
            available.append(name)
        except UnavailableError as error:
            say(f"{error}\nGoing on without {name}.")
    fshnet = [name for name in available if name != "alteration"] or ["synthetic"]
    grid = "alteration" if "alteration" in available else "synthetic"
    if "synthetic" in (*fshnet, grid):
        say("Using the SYNTHETIC collection instead. Its figures are stamped; they are not rock.")
    return fshnet, grid


def plan(fshnet: list[str], grid: str, split_by: str) -> Iterator[Job]:
    """Yield each notebook with its data, once for each collection that it studies."""
    every = list(dict.fromkeys([*fshnet, grid]))
    each: list[Parameters] = [{"data": source, "split_by": split_by} for source in fshnet]
    special: dict[str, list[Parameters]] = {
        "00": [{"data": every}],
        "01": [{"data": source, "split_by": split_by} for source in every[::-1]],
        "03": [{"data": grid}],
        "06": [{"data": grid, "fusion_data": fshnet[0], "fusion_split_by": split_by}],
        "08": [{"data": fshnet, "grid_data": grid}],
        "09": [{"data": every, "tuned_on": fshnet, "stressed": fshnet[-1]}],
        "10": [{"data": fshnet, "grid_data": grid, "split_by": split_by}],
        "11": [{"data": grid if every == [grid] else "synthetic"}],
    }
    for notebook in sorted(notebook_folder().glob("[0-9][0-9]_*.ipynb")):
        yield from ((notebook, parameters) for parameters in special.get(notebook.name[:2], each))


def _check_publishable(profile: str, partial: bool, tables: Sequence[pd.DataFrame]) -> None:
    verified = [table.attrs["name"] for table in tables if table.attrs["original"]]
    if PROFILES[profile].shortened or partial or set(verified) != set(public.SOURCES):
        raise InputError(
            "Only a complete standard or paper run on the three verified original collections "
            "may replace figures/. Choose another --out."
        )


def publish(run: Path, figures: Path, names: Sequence[str]) -> None:
    """Replace figures/ with a finished run's charts and tables, leaving out all real pixels."""
    fresh = figures.with_name(".figures-new")
    shutil.rmtree(fresh, ignore_errors=True)

    def others(folder: str, entries: list[str]) -> list[str]:
        return [e for e in entries if Path(folder, e).is_dir() and e not in names]

    shutil.copytree(run, fresh, ignore=others)
    shutil.rmtree(figures, ignore_errors=True)
    fresh.rename(figures)


def run_study(
    profile: str = "quick",
    data: str | None = None,
    out: str | Path | None = None,
    split_by: str = "",
    only: Sequence[str] = (),
    seed: int = 0,
    scheduler: str = "",
) -> Path:
    """Run the notebooks, or ``only`` those with the given numbers, and return their folder."""
    numbers = [path.name[:2] for path in sorted(notebook_folder().glob("*.ipynb"))]
    if unknown := set(only := [number.zfill(2) for number in only]) - set(numbers):
        raise InputError(f"There is no notebook {min(unknown)}. Choose from {', '.join(numbers)}.")
    if scheduler:  # Say now if it does not answer.
        cluster.connect(scheduler).close()
    fshnet, grid = choose_sources(data)
    tables = [load_collection(source) for source in dict.fromkeys([*fshnet, grid])]
    usual = public.home() / "runs" / (f"{profile}-{tables[0].attrs['name']}" if data else profile)
    target = Path(out).expanduser().absolute() if out else usual
    if publishing := target.resolve() == (public.home() / "figures").resolve():
        _check_publishable(profile, bool(only or split_by), tables)
    if data:  # Say now, not after an hour, if the collection cannot be split.
        make_folds(with_groups(tables[0], split_by or None))
    gather()
    folder = usual if publishing else target
    settings = {"profile": profile, "out": str(folder), "seed": seed}
    jobs = [
        (notebook, parameters | settings)
        for notebook, parameters in plan(fshnet, grid, split_by)
        if not only or notebook.name[:2] in only
    ]
    started = time.perf_counter()
    with patch.dict(os.environ, {cluster.VARIABLE: scheduler} if scheduler else {}):
        seconds = execute_all(jobs, folder / "notebooks")
    seconds["all"] = round(time.perf_counter() - started)
    write_record(folder / "run.json", profile, seed, tables, seconds)
    if publishing:
        publish(folder, target, list(public.SOURCES))
    say(f"Finished in {seconds['all']} s.")
    return target
