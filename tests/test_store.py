import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rockutils import store
from rockutils.machine import progress


@pytest.fixture(autouse=True)
def _empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCKUTILS_CACHE", str(tmp_path))


def squares(items, asked):
    def compute(positions):
        asked.extend(items[i] for i in positions)
        return [np.full(500, items[i] ** 2) for i in positions]

    return store.Rows("squares", None, items, compute, batch=2).stacked()[:, 0].tolist()


def test_rows_are_computed_once_and_keep_their_order():
    asked = []
    assert squares([3, 1], asked) == [9, 1]
    assert squares([1, 2, 3], asked) == [1, 4, 9]
    assert asked == [3, 1, 2]


def test_only_the_rows_that_were_stored_are_read(monkeypatch):
    squares([2, 5], [])
    read, load = [], store.load
    monkeypatch.setattr(store, "load", lambda *entry: read.append(entry) or load(*entry))
    assert squares([1, 2, 3, 4, 5], []) == [1, 4, 9, 16, 25]
    assert len(read) == 2


@pytest.mark.parametrize("place", [*range(0, 200, 7), *range(200, 4300, 197)])
def test_a_damaged_entry_is_never_believed(tmp_path, place):
    squares([3], [])
    (entry,) = tmp_path.rglob("*.npz")
    content = entry.read_bytes()
    for spoilt in (content[:place], content[:place] + b"\xff" * 8 + content[place + 8 :]):
        entry.write_bytes(spoilt)
        rows = store.Rows("squares", None, [3], lambda _: [np.full(500, 9)]).stacked()
        assert rows.tolist() == [[9] * 500]


def test_rows_outlive_a_store_that_is_cleared_under_them():
    rows = store.Rows(
        "squares", None, [2, 3], lambda asked: [np.array([n + 2]) ** 2 for n in asked]
    )
    rows.stacked()
    store.clear()
    assert rows[1].tolist() == [9]


def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(OSError, match="space"), store.atomic(tmp_path / "model") as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    code = (
        "import os, sys, pathlib; from rockutils.store import atomic\n"
        "with atomic(pathlib.Path(sys.argv[1])) as t: t.write_text('x'); os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "model").read_text() == "old"


def test_writers_can_share_a_store():
    items = list(range(60))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: squares(items, []), range(4)))
    assert results == [[item**2 for item in items]] * 4


def test_a_run_of_notebooks_can_hide_every_bar(monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    assert not progress(1, "work").disable and progress(0, "work").disable
    monkeypatch.setenv("TQDM_DISABLE", "1")
    assert progress(1, "work").disable
