"""The record of what a run was made from."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from rockutils.data import public, store
from rockutils.data.images import digests

PACKAGES = "rockutils", "tensorflow", "keras", "scikit-learn", "numpy", "pandas", "pillow"


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that decide a result."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def data_hash(table: pd.DataFrame) -> str:
    """Return one SHA-256 for a table's files and their labels, in any order."""
    lines = sorted(table["label"] + " " + digests(table["path"]))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _commit() -> str | None:
    if not (public.home() / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "-C", str(public.home()), "describe", "--always", "--dirty", "--abbrev=40"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def write_record(
    path: Path, profile: str, seed: int, tables: Sequence[pd.DataFrame], seconds: dict[str, int]
) -> None:
    """Save the commit, seed, versions, hardware, data hashes and each notebook's time."""
    record = {
        "profile": profile,
        "seed": seed,
        "commit": _commit(),
        "versions": versions(),
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "data": [t.attrs | {"images": len(t), "sha256": data_hash(t)} for t in tables],
        "seconds": seconds,
    }
    with store.atomic(path) as temporary:
        temporary.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
