"""Fixtures: a private store, and the real collections where they are on disk."""

import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(scope="session", autouse=True)
def _private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCKUTILS_CACHE", str(tmp_path_factory.mktemp("store")))
        yield


@pytest.fixture(scope="session")
def real():
    """Return a function that gives a public collection's folder, or skips the test."""
    root = Path(os.environ.get("ROCKUTILS_DATA", "data")).absolute()

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"real images: {name} is not under $ROCKUTILS_DATA")
        return root / name

    return folder
