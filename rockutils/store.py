"""The store: each costly result, saved atomically under a key made from all that decides it.

A key holds the inputs, the source of the code that works on them, and the libraries' versions.
An entry is an ``.npz`` file followed by its checksum. One that is missing, damaged or cannot be
written is computed again, so the store can be deleted, full or read-only at any time.
"""

import functools
import hashlib
import io
import json
import os
import re
import tempfile
import uuid
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rockutils.errors import BusyError, InputWarning
from rockutils.machine import progress

Arrays = dict[str, np.ndarray]

PACKAGE = Path(__file__).parent
#: The source files and the libraries that decide each kind of entry. Others take all of these.
_READING = ("data/**/*.py",), ("numpy", "pillow", "tifffile", "imagecodecs")
_TEXTURE = (*_READING[0], "texture/*.py"), (*_READING[1], "openvino")
_NETWORKS = (*_READING[0], "models/*.py"), (*_READING[1], "keras", "tensorflow")
_EVERYTHING = (
    (*_NETWORKS[0], "texture/*.py", "classifier.py", "scoring/fitting.py"),
    (*_NETWORKS[1], "openvino", "scikit-learn", "scipy"),
)
DECIDED_BY: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "thumbnails": ((), ()),  # only ever looked at, and not to be had again without the images
    **dict.fromkeys(["survey", "fields", "pixels", "colour"], _READING),
    **dict.fromkeys(["engines", "texture"], _TEXTURE),
    **dict.fromkeys(["activations", "features", "networks"], _NETWORKS),
}
#: These only find, fetch or guard files, and a key holds what is in the files.
DECIDE_NOTHING = {"download.py", "folders.py", "labels.py", "outputs.py", "unlabelled.py"}

_moved: ContextVar[str] = ContextVar("moved", default="")
_version = functools.cache(version)


@functools.lru_cache(maxsize=2**18)
def _digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(paths: Iterable[str | Path]) -> list[str]:
    """Return the SHA-256 of each file as it is now; the empty string if it cannot be opened."""

    def current(path: Path) -> str:
        try:
            status = path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return _digest(path, *stamp)
        except OSError:
            return ""

    return [current(Path(path)) for path in paths]


def _sources(pattern: str) -> list[str]:
    return digests(p for p in sorted(PACKAGE.glob(pattern)) if p.name not in DECIDE_NOTHING)


_IMPORTED = {pattern: _sources(pattern) for pattern in _EVERYTHING[0]}


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=1)


def code(kind: str) -> str | None:
    """Return a digest of the code behind a kind of entry; None if it was edited while running."""
    import cv2  # It has several distributions, so it is asked for its version itself.

    patterns, libraries = DECIDED_BY.get(kind, _EVERYTHING)
    sources = [_sources(pattern) for pattern in patterns]
    if sources != [_IMPORTED[pattern] for pattern in patterns]:
        _warn_once("rockutils was edited. Restart Python to run the new code and use the store.")
        return None
    versions = [_version(name) for name in libraries]
    return key(sources, versions, cv2.__version__ if libraries else None)


def key(*parts: object) -> str:
    """Make a digest of settings and other digests that JSON can hold."""
    text = json.dumps(parts, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def folder() -> Path:
    """Return the store's folder: ``$ROCKUTILS_CACHE``, or ``~/.cache/rockutils``."""
    chosen = _moved.get() or os.environ.get("ROCKUTILS_CACHE") or "~/.cache/rockutils"
    return Path(chosen).expanduser().absolute()


@contextmanager
def at(path: str | Path) -> Iterator[Path]:
    """Use another folder as the store inside the block."""
    token = _moved.set(str(path))
    try:
        yield Path(path)
    finally:
        _moved.reset(token)


@contextmanager
def scratch() -> Iterator[Path]:
    """Work in an empty store that is then thrown away, as timing needs."""
    with tempfile.TemporaryDirectory() as name, at(name) as path:
        yield path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        try:
            temporary.replace(path)
        except PermissionError:
            raise BusyError(path) from None
    finally:
        temporary.unlink(missing_ok=True)


def entries(kind: str, settings: object, items: Sequence[object]) -> list[Path | None]:
    """Return where each item's entry belongs. None, for the settings or an item, has no place."""
    source = code(kind)
    if source is None or settings is None:
        return [None] * len(items)
    shared, home = key(source, settings), folder() / kind
    names = [None if item is None else key(shared, item) for item in items]
    return [home / name[:2] / f"{name}.npz" if name else None for name in names]


def entry(kind: str, inputs: object) -> Path | None:
    """Return where the result of these inputs belongs; None if they are None."""
    return entries(kind, inputs, [""])[0]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def load(path: Path | None) -> Arrays | None:
    """Return an entry's arrays, or None if it is missing or damaged."""
    try:
        content = path.read_bytes() if path else b""
    except OSError:
        return None
    if len(content) <= 4 or _checksum(memoryview(content)[:-4]) != content[-4:]:
        return None
    return dict(np.load(io.BytesIO(content)))


def save(path: Path | None, arrays: Mapping[str, Any]) -> None:
    """Save an entry, if it has a place and the disk allows."""
    if path is None:
        return
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    content.write(_checksum(content.getvalue()))
    try:
        with atomic(path) as temporary:
            temporary.write_bytes(content.getbuffer())
    except BusyError:  # Another kernel is reading the same result.
        return
    except OSError as error:
        _warn_once(
            f"The store in {path.parents[2]} cannot be written ({error.strerror}), so finished "
            "work is not kept. Free some space, or set ROCKUTILS_CACHE to another folder."
        )


def cached(kind: str, inputs: object, compute: Callable[[], Arrays]) -> Arrays:
    """Return the stored result for these inputs, computing and saving it if there is none."""
    path = entry(kind, inputs)
    arrays = load(path)
    if arrays is None:
        arrays = compute()
        save(path, arrays)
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
        What identifies each row, such as an image's digest; None for a row that is not kept.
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
        self._paths = entries(kind, [settings], items)

    def _fill(self, positions: list[int]) -> Sequence[np.ndarray] | np.ndarray:
        rows = self._compute(positions)
        for position, row in zip(positions, rows, strict=True):
            save(self._paths[position], {"row": row})
        return rows

    def missing(self) -> Iterator[tuple[int, np.ndarray]]:
        """Compute the rows that the store lacks, and yield each with its position."""
        # Unlike Path.exists, os.path.exists takes a folder that may not be read for a no.
        missing = [n for n, path in enumerate(self._paths) if not os.path.exists(path or "")]  # noqa: PTH110
        with progress(len(missing), self._kind) as bar:
            for start in range(0, len(missing), self._batch):
                positions = missing[start : start + self._batch]
                rows = self._fill(positions)
                bar.update(len(positions))
                yield from zip(positions, rows, strict=True)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, position: int) -> np.ndarray:
        arrays = load(self._paths[position])
        return arrays["row"] if arrays else self._fill([position])[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        done = 0
        for position, row in self.missing():
            yield from (self[stored] for stored in range(done, position))
            yield row
            done = position + 1
        yield from (self[stored] for stored in range(done, len(self)))

    def stacked(self) -> np.ndarray:
        """Return all the rows as one array."""
        rows = iter(self)
        first = next(rows, np.empty(()))
        return np.fromiter(chain([first], rows), (first.dtype, first.shape), len(self))


def _own_files() -> Iterator[Path]:
    """Yield only what this package wrote, in case the folder holds anything else."""
    for path in folder().glob("*/??/*.npz"):
        if re.fullmatch(r"\.?[0-9a-f]{32}", path.stem):
            yield path
    yield from folder().glob("synthetic/*/*/S[0-9][0-9]/?PL_[0-9][0-9].png")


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
