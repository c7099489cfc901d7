"""The record of what a run was made from."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rockutils import origins, store
from rockutils.machine import CORES, cpu_dtype
from rockutils.slides.provenance import data_hash, versions
from rockutils.texture.engine import processor


def hardware() -> str:
    """Describe the computer, and the precision at which it runs the networks."""
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor()}, {CORES} cores, {cpu_dtype()}, {system}"


def write_record(
    path: Path,
    profile: str,
    seed: int,
    tables: Sequence[pd.DataFrame],
    results: dict[str, dict],
) -> None:
    """Save the seed, the data's hashes, and how each notebook in the folder was last run.

    A notebook's ``commit`` drew its outputs; ``trained`` says when and where its fits were made.
    One that was run with other ``versions`` or ``hardware`` than the latest keeps its own.
    """
    old = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    same = (old.get("profile"), old.get("seed")) == (profile, seed)
    made = {"versions": versions(), "hardware": hardware()}
    earlier = {name: old[name] for name in made if same and old[name] != made[name]}
    notebooks = {name: earlier | notes for name, notes in old["notebooks"].items()} if same else {}
    notebooks |= {name: {"commit": origins.commit()} | notes for name, notes in results.items()}
    data = {each["name"]: each for each in old.get("data", [])} if same else {}
    for table in tables:
        data[table.attrs["name"]] = table.attrs | {"images": len(table), "sha256": data_hash(table)}
    record = {
        "profile": profile,
        "seed": seed,
        **made,
        "data": list(data.values()),
        "notebooks": dict(sorted(notebooks.items())),
    }
    with store.atomic(path) as temporary:
        temporary.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
