"""The quick profile, or the standard one, from an empty store and then again."""

from collections.abc import Iterator

from benchmarks.timing import Row, python
from rockutils import store


def rows(large: bool) -> Iterator[Row]:
    """The collections and weights are already on disk."""
    profile = "standard" if large else "quick"
    with store.scratch() as folder:
        command = "-m", "rockutils", "run", "--profile", profile, "--out", folder / "out"
        for state in ("empty store", "again"):
            before = set(folder.glob("[nr]*/*/*.npz"))  # networks and runs
            seconds, memory = python(*command, cache=folder)
            new = set(folder.glob("[nr]*/*/*.npz")) - before
            check = f"{len(new)} new fits stored; {memory:.1f} GB in the largest kernel"
            yield Row(f"`{profile}` profile, {state}", seconds, check=check)
