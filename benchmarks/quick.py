"""The quick profile from an empty store, and then again."""

from collections.abc import Iterator

from benchmarks.timing import Row, python
from rockutils.data import store


def rows(large: bool) -> Iterator[Row]:
    """The collections and weights are already on disk."""
    with store.scratch() as folder:
        for work in ("`quick` profile, empty store", "`quick` profile, again"):
            before = set(folder.glob("[nr]*/*/*.npz"))  # networks and runs
            seconds, _ = python("-m", "rockutils", "run", "--out", folder / "out", cache=folder)
            new = set(folder.glob("[nr]*/*/*.npz")) - before
            yield Row(work, seconds, check=f"{len(new)} new fits stored")
