"""The record of what a run was made from."""

import hashlib
import json
import platform
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import joblib
import pandas as pd

from rockutils import store
from rockutils.data import public
from rockutils.data.images import digests
from rockutils.machine import cpu_dtype
from rockutils.texture.engine import processor

PACKAGES = (
    "rockutils",
    "tensorflow",
    "keras",
    "openvino",
    "scikit-learn",
    "numpy",
    "pandas",
    "pillow",
)


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that decide a result."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def hardware() -> str:
    """Describe the computer, and the precision at which it runs the networks."""
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor()}, {joblib.cpu_count()} cores, {cpu_dtype()}, {system}"


def data_hash(table: pd.DataFrame) -> str:
    """Return one SHA-256 for a table's files and their labels, in any order."""
    lines = sorted(table["label"] + " " + digests(table["path"]))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def commit() -> str | None:
    """Return the checkout's commit, marked ``-dirty`` if its code or notebooks have changed."""
    if not (public.home() / ".git").exists() or not shutil.which("git"):
        return None

    def git(*words: str) -> str:
        command = ["git", "-C", str(public.home()), *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    return git("rev-parse", "HEAD") + "-dirty" * bool(git("status", "-s", "rockutils", "notebooks"))


def write_record(
    path: Path,
    profile: str,
    seed: int,
    source: str | None,
    tables: Sequence[pd.DataFrame],
    seconds: dict[str, int],
) -> None:
    """Save the seed, the data's hashes, and how each notebook in the folder was last run."""
    old = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    same = (old.get("profile"), old.get("seed")) == (profile, seed)
    notebooks = old.get("notebooks", {}) if same else {}
    notebooks |= {name: {"commit": source, "seconds": taken} for name, taken in seconds.items()}
    record = {
        "profile": profile,
        "seed": seed,
        "versions": versions(),
        "hardware": hardware(),
        "data": [t.attrs | {"images": len(t), "sha256": data_hash(t)} for t in tables],
        "notebooks": dict(sorted(notebooks.items())),
    }
    with store.atomic(path) as temporary:
        temporary.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
