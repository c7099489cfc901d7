"""The store: each costly result, saved atomically under a key made from its inputs.

An entry is an ``.npz`` file, whose zip checksums expose damage. A missing or damaged entry is
computed again, so the whole store can be deleted at any time.
"""

import hashlib
import json
import os
import re
import tempfile
import uuid
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from tqdm.auto import tqdm

#: Part of every key. Raise it when the same inputs and settings would give another result.
FORMAT = 1
#: The same for one kind of entry, so that the other kinds are kept.
REVISIONS = {"networks": 2, "runs": 2, "texture": 2, "timings": 2}

Arrays = dict[str, np.ndarray]
_moved: ContextVar[str] = ContextVar("moved", default="")


def folder() -> Path:
    """Return the store's folder: ``$ROCKUTILS_CACHE``, or ``~/.cache/rockutils``."""
    chosen = _moved.get() or os.environ.get("ROCKUTILS_CACHE") or "~/.cache/rockutils"
    return Path(chosen).expanduser().absolute()


def key(*parts: object) -> str:
    """Make a key from settings and digests that JSON can hold."""
    text = json.dumps([FORMAT, parts], sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def scratch() -> Iterator[Path]:
    """Work in an empty store that is then thrown away: for timing, and for one-off images."""
    with tempfile.TemporaryDirectory() as path:
        token = _moved.set(path)
        try:
            yield Path(path)
        finally:
            _moved.reset(token)


def _entry(kind: str, name: str) -> Path:
    name = key(name, REVISIONS[kind]) if kind in REVISIONS else name
    return folder() / kind / name[:2] / f"{name}.npz"


def load(kind: str, name: str) -> Arrays | None:
    """Return an entry's arrays, or None if it is missing or damaged."""
    try:
        with _entry(kind, name).open("rb") as file, np.load(file) as entry:
            return dict(entry)
    except (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return None


def save(kind: str, name: str, arrays: Mapping[str, Any]) -> None:
    """Save an entry."""
    with atomic(_entry(kind, name)) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)


def cached(kind: str, inputs: object, compute: Callable[[], Arrays]) -> Arrays:
    """Return the stored result for these inputs, computing and saving it if there is none."""
    name = key(inputs)
    arrays = load(kind, name)
    if arrays is None:
        save(kind, name, arrays := compute())
    return arrays


class Rows:
    """One stored array for each item, so that all subsets and folds share the work.

    Iterating streams them: stored rows are read one by one, and the others computed in batches.

    Parameters
    ----------
    kind
        The sub-folder of the store, which also labels the progress bar.
    settings
        Whatever else decides the result.
    items
        What identifies each row, such as an image's digest.
    compute
        Takes up to ``batch`` positions in ``items`` and returns their rows.
    """

    def __init__(
        self,
        kind: str,
        settings: object,
        items: Sequence[object],
        compute: Callable[[list[int]], Sequence[np.ndarray] | np.ndarray],
        batch: int = 32,
    ):
        self._kind, self._compute, self._batch = kind, compute, batch
        self._names = [key(settings, item) for item in items]

    def _fill(self, positions: list[int]) -> Sequence[np.ndarray] | np.ndarray:
        for position, row in zip(positions, rows := self._compute(positions), strict=True):
            save(self._kind, self._names[position], {"row": row})
        return rows

    def _missing(self) -> Iterator[tuple[int, np.ndarray]]:
        """Compute the rows that the store lacks, and yield each with its position."""
        missing = [n for n, name in enumerate(self._names) if not _entry(self._kind, name).exists()]
        with progress(len(missing), self._kind) as bar:
            for start in range(0, len(missing), self._batch):
                rows = self._fill(positions := missing[start : start + self._batch])
                bar.update(len(positions))
                yield from zip(positions, rows, strict=True)

    def filled(self) -> Self:
        """Compute every missing row now, for a caller that will ask for them out of order."""
        deque(self._missing(), maxlen=0)
        return self

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: int) -> np.ndarray:
        entry = load(self._kind, self._names[position])
        return entry["row"] if entry else self._fill([position])[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        done = 0
        for position, row in self._missing():
            yield from (self[stored] for stored in range(done, position))
            yield row
            done = position + 1
        yield from (self[stored] for stored in range(done, len(self)))

    def stacked(self) -> np.ndarray:
        """Return all the rows as one array."""
        first = next(rows := iter(self), np.empty(()))
        return np.fromiter(chain([first], rows), (first.dtype, first.shape), len(self))


def _own_files() -> Iterator[Path]:
    """Yield only what this package wrote, in case the folder holds anything else."""
    for path in folder().glob("*/??/*.npz"):
        if re.fullmatch(r"\.?[0-9a-f]{32}", path.stem):
            yield path
    yield from folder().glob("synthetic/[0-9]/*/S[0-9][0-9]/?PL_[0-9][0-9].png")


def sizes() -> dict[str, int]:
    """Return the bytes held for each kind of entry."""
    totals: Counter[str] = Counter()
    for path in _own_files():
        totals[path.relative_to(folder()).parts[0]] += path.stat().st_size
    return dict(totals.most_common())


def clear() -> None:
    """Delete every entry."""
    for path in list(_own_files()):
        path.unlink(missing_ok=True)


def progress(total: int, description: str, unit: str = "it") -> tqdm:
    """Return a bar that appears only if it has a description and the work has proved slow."""
    hidden = not (total and description) or "TQDM_DISABLE" in os.environ  # Widgets ignore it.
    options = {"delay": 3, "mininterval": 2, "leave": False}
    return tqdm(total=total, desc=description, unit=unit, disable=hidden, **options)
