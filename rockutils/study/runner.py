"""Run the study: choose its data, run its notebooks, and publish the figures."""

import os
import shutil
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

from rockutils.data import public
from rockutils.data.collection import NAMES, load_collection, locate
from rockutils.data.groups import with_groups
from rockutils.data.splits import make_folds
from rockutils.data.weights import gather
from rockutils.errors import InputError, UnavailableError
from rockutils.scoring import cluster
from rockutils.study import publishing
from rockutils.study.kernels import Job, Parameters, execute_all, say
from rockutils.study.record import commit, write_record


def notebook_folder() -> Path:
    """Return the notebooks: inside the package when it came from a wheel, else beside it."""
    package = Path(__file__).parents[1]
    return next(p for p in (package / "notebooks", package.parent / "notebooks") if p.is_dir())


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks and exercises into a folder, leaving alone any that are already there."""
    (folder / "exercises").mkdir(parents=True, exist_ok=True)
    home, patterns = notebook_folder(), ("*.ipynb", "exercises/*.ipynb", "exercises/checks.py")
    names = [path.relative_to(home) for pattern in patterns for path in home.glob(pattern)]
    return [shutil.copyfile(home / n, folder / n) for n in names if not (folder / n).exists()]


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


def _jobs(planned: Iterable[Job], only: Container[str], **settings: object) -> list[Job]:
    return [(path, given | settings) for path, given in planned if path.name[:2] in only]


def _draw_twins(folder: Path, only: Sequence[str], seed: int) -> None:
    """Draw the plates again on synthetic sections, so that figures/ can show what they are like."""
    twins, numbers = folder / "twins", set(only) & set(publishing.PLATES)
    planned = plan(["synthetic"], "synthetic", "")
    execute_all(_jobs(planned, numbers, profile="quick", out=str(twins), seed=seed), twins)
    publishing.keep_twins(twins, folder)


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
    folder, partial, only = target, bool(only), only or numbers
    if official := target.resolve() == (public.home() / "figures").resolve():
        publishing.check(profile, split_by, tables)
        publishing.prepare(folder := public.home() / "runs/figures", target, profile, seed, partial)
    if data:  # Say now, not after an hour, if the collection cannot be split.
        make_folds(with_groups(tables[0], split_by or None))
    gather()
    jobs = _jobs(plan(fshnet, grid, split_by), only, profile=profile, out=str(folder), seed=seed)
    started, source = time.perf_counter(), commit()
    with patch.dict(os.environ, {cluster.VARIABLE: scheduler} if scheduler else {}):
        seconds = execute_all(jobs, folder / "notebooks")
    write_record(folder / "run.json", profile, seed, source, tables, seconds)
    if official:
        _draw_twins(folder, only, seed)
        publishing.publish(folder, target, numbers)
    say(f"Finished in {time.perf_counter() - started:.0f} s.")
    return target
