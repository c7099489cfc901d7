"""Run the study: choose its data, run its notebooks, and publish the figures."""

import time
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from rockutils import origins
from rockutils.data import public
from rockutils.data.collection import NAMES, load_collection, locate
from rockutils.data.groups import with_groups
from rockutils.data.splits import make_folds
from rockutils.errors import InputError, UnavailableError
from rockutils.machine import say
from rockutils.scoring import cluster
from rockutils.study import publishing, sweeps
from rockutils.study.course import notebook_folder
from rockutils.study.kernels import SUMMARY, Job, Parameters, execute_all
from rockutils.study.notebook import usual_runs
from rockutils.study.profiles import PROFILES
from rockutils.study.record import hardware, write_record

TRAINING = {"02", "03", "04", "06"}  # the notebooks that train networks in every profile


def choose_sources(data: str | None, needed: Container[str]) -> tuple[list[str], str]:
    """Return the collections for FSHNet, and the one for the alteration paper's grid.

    A collection that the user named serves for both, and is never swapped for another.
    Of the public ones, only those that are ``needed`` are downloaded.
    """
    if data is not None:
        source = data if data in NAMES else str(locate(data))
        return [source], source
    available = []
    for name in public.SOURCES:
        try:
            if name in needed:
                locate(name)
            available.append(name)
        except UnavailableError as error:
            say(f"{error}\nGoing on without {name}.")
    fshnet = [name for name in available if name != "alteration"] or ["synthetic"]
    grid = "alteration" if "alteration" in available else "synthetic"
    if "synthetic" in (*fshnet, grid):
        say("Using the SYNTHETIC collection instead. Its figures are stamped; they are not rock.")
    return fshnet, grid


def plan(fshnet: list[str], grid: str, split_by: str, full: bool) -> Iterator[Job]:
    """Yield each notebook with its data, once for each collection that it studies.

    A profile that is not ``full`` teaches on one collection, and measures on those of FSHNet.
    """
    every = list(dict.fromkeys([*fshnet, grid]))
    taught, measured = (fshnet, every) if full else (fshnet[-1:], fshnet)
    each: list[Parameters] = [{"data": source, "split_by": split_by} for source in taught]
    by_group: list[Parameters] = (
        [{"data": fshnet[-1], "split_by": ""}] if full and grid != fshnet[-1] else []
    )
    with_grid: Parameters = {"grid_data": grid} if full else {}
    special: dict[str, list[Parameters]] = {
        "00": [{"data": every}],
        "01": [
            {"data": source, "split_by": split_by} for source in (every[::-1] if full else taught)
        ],
        "03": [{"data": grid}, *by_group],
        "06": [{"data": grid, "fusion_data": taught[0], "fusion_split_by": split_by}],
        "08": [{"data": fshnet} | with_grid],
        "09": [{"data": measured, "stressed": fshnet[-1]}],
        "10": [{"data": fshnet, "split_by": split_by} | with_grid],
        "11": [{"data": grid if every == [grid] else "synthetic"}],
        "12": [{"data": fshnet[-1]}],
        "13": [{"data": measured}],
    }
    jobs = []
    for notebook in sorted(notebook_folder().glob("[0-9][0-9]_*.ipynb")):
        number = notebook.name[:2]
        for parameters in special.get(number, each):
            source = parameters["data"]
            if number == "10":
                chain = SUMMARY
            elif full:
                chain = source if isinstance(source, str) else "together"
            else:  # The two chains then share no costly work.
                chain = "networks" if number in TRAINING else "features"
            jobs.append(Job(notebook, parameters, chain))
    yield from sorted(jobs, key=lambda job: job.chain == "together")


def _jobs(planned: Iterable[Job], only: Container[str], **settings: object) -> list[Job]:
    chosen = [job for job in planned if job.notebook.name[:2] in only]
    return [job._replace(parameters=job.parameters | settings) for job in chosen]


def _sources(jobs: Iterable[Job]) -> list[str]:
    """Return the collections whose images some jobs read. Notebook 00 only counts files."""
    sources: list[str] = []
    for job in jobs:
        for name, value in job.parameters.items():
            if name.endswith("data") and not job.notebook.name.startswith("00"):
                sources += value if isinstance(value, list) else [str(value)]
    return list(dict.fromkeys(sources))


def _draw_twins(folder: Path, only: Sequence[str]) -> None:
    """Draw the plates again on synthetic sections, so that figures/ can show what they are like."""
    twins, numbers = folder / "twins", set(only) & set(publishing.PLATES)
    planned = plan(["synthetic"], "synthetic", "", full=False)
    execute_all(_jobs(planned, numbers, profile="quick", out=str(twins)), twins)
    publishing.keep_twins(twins, folder)


def _check_own(data: str, table: pd.DataFrame, split_by: str, target: Path) -> None:
    """Say now, not after an hour, if a collection cannot be split or would take in our figures."""
    if target.resolve().is_relative_to(locate(data).resolve()):
        raise InputError(f"{target} is inside the collection. Choose another --out.")
    make_folds(with_groups(table, split_by or None))


def run_study(
    profile: str = "quick",
    data: str | None = None,
    out: str | Path | None = None,
    split_by: str = "",
    only: Sequence[str] = (),
    seed: int = 0,
    scheduler: str = "",
    figure_format: str = "png",
) -> Path:
    """Run the notebooks, or ``only`` those with the given numbers, and return their folder."""
    numbers = [path.name[:2] for path in sorted(notebook_folder().glob("*.ipynb"))]
    chosen = [number.zfill(2) for number in only] or numbers
    if unknown := set(chosen) - set(numbers):
        raise InputError(f"There is no notebook {min(unknown)}. Choose from {', '.join(numbers)}.")
    if scheduler:  # Say now if it does not answer.
        cluster.connect(scheduler).close()
    started = time.perf_counter()
    origins.commit()  # It is remembered, in case the checkout moves on during the run.
    full = PROFILES[profile].full
    needed = _sources(_jobs(plan(*choose_sources(None, ()), split_by, full), chosen))
    fshnet, grid = choose_sources(data, needed)
    planned = list(plan(fshnet, grid, split_by, full))
    used = _sources(_jobs(planned, chosen))
    sources = [each for each in dict.fromkeys([*fshnet, grid]) if data or each in used]
    tables = [load_collection(source) for source in sources]
    usual = usual_runs() / (f"{profile}-{tables[0].attrs['name']}" if data else profile)
    target = Path(out).expanduser().absolute() if out else usual
    official = target.resolve() == (public.home() / "figures").resolve()
    root = public.home() / "runs/figures" if official else target
    if official:
        publishing.check(profile, split_by, seed, [*fshnet, grid], tables)
        publishing.prepare(root, target, profile, partial=bool(only))
    if data:
        _check_own(data, tables[0], split_by, target)
    say(f"Running on: {hardware()}")
    settings = {"profile": profile, "out": str(root), "seed": seed, "figure_format": figure_format}
    folder = sweeps.folder_for(root, {"seed": seed}, {"seed": 0})
    results = execute_all(_jobs(planned, chosen, **settings), folder / "notebooks", scheduler)
    write_record(folder / "run.json", profile, seed, tables, results)
    if official:
        _draw_twins(folder, chosen)
        publishing.publish(folder, target, numbers)
    say(f"Finished in {time.perf_counter() - started:.0f} s.")
    if "10_results" in results:
        say(f"\n{results['10_results']['finding']}\n")
    return target if official else folder
