"""What a result was made from: the data's hash and the libraries' versions."""

import hashlib
import platform
from importlib.metadata import version

import pandas as pd

from rockutils.store import digests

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


def data_hash(table: pd.DataFrame) -> str:
    """Return one SHA-256 for a table's files and their labels, in any order."""
    lines = sorted(table["label"] + " " + digests(table["path"]))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
