"""Bring a run's charts and tables into figures/, which holds no pixel of a real collection."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rockutils.data import public
from rockutils.errors import InputError
from rockutils.plots.pages import render
from rockutils.study.profiles import PROFILES

#: The plates of each notebook, which are drawn again on synthetic sections.
PLATES = {
    "01": ["gallery.png"],
    "03": ["confused_pairs_by_image.png"],
    "06": ["gradcam_by_image.png", "gradcam_fusion.png"],
    "09": ["evidence.png"],
}


def check(
    profile: str, split_by: str, seed: int, sources: Sequence[str], used: Sequence[pd.DataFrame]
) -> None:
    """Refuse a run that is not the study itself."""
    verified = set(sources) == set(public.SOURCES) and all(t.attrs["original"] for t in used)
    if not PROFILES[profile].full or split_by or seed or not verified:
        raise InputError(
            "Only a standard or paper run on the three verified original collections, with the "
            "usual splits and seed, may replace figures/. Choose another --out."
        )


def prepare(run: Path, figures: Path, profile: str, partial: bool) -> None:
    """Start a run's folder from nothing, or from figures/ if only some notebooks will run."""
    if not partial:
        shutil.rmtree(run, ignore_errors=True)
    elif (figures / "run.json").exists():
        old = json.loads((figures / "run.json").read_text(encoding="utf-8"))
        if old["profile"] != profile:
            raise InputError(
                f"figures/ holds the {old['profile']} profile. Give the "
                "same, or leave out --only to replace it all."
            )
        shutil.copytree(figures, run, dirs_exist_ok=True)


def keep_twins(twins: Path, run: Path) -> None:
    """Copy the plates, and nothing else, from a run on synthetic sections."""
    (run / "synthetic").mkdir(parents=True, exist_ok=True)
    for name in (name for names in PLATES.values() for name in names):
        if (path := twins / "synthetic" / name).exists():
            shutil.copyfile(path, run / "synthetic" / name)


def publish(run: Path, figures: Path, numbers: Sequence[str]) -> None:
    """Replace figures/ with a run's charts and tables and their index, for these notebooks."""
    fresh, kept = figures.with_name(".figures-new"), {*public.SOURCES, "synthetic"}
    shutil.rmtree(fresh, ignore_errors=True)

    def others(folder: str, entries: list[str]) -> list[str]:
        if Path(folder) == run / "synthetic":  # Notebook 11's model and answers stay behind.
            return [entry for entry in entries if not entry.endswith(".png")]
        return [e for e in entries if Path(folder, e).is_dir() and e not in kept]

    shutil.copytree(run, fresh, ignore=others)
    record = json.loads((fresh / "run.json").read_text(encoding="utf-8"))
    by_version: dict[str, set[str]] = {}
    for name, notes in record["notebooks"].items():
        version = notes.get("versions", record["versions"])["rockutils"]
        by_version.setdefault(version, set()).add(name[:2])
    index = render(
        "figures.md",
        files={path.relative_to(fresh).as_posix() for path in fresh.rglob("*")},
        record=record,
        by_version=by_version,
        every=list(public.SOURCES),
        missing=sorted(set(numbers) - {name[:2] for name in record["notebooks"]}),
    )
    (fresh / "README.md").write_text(index + "\n", encoding="utf-8")
    shutil.rmtree(figures, ignore_errors=True)
    fresh.rename(figures)
