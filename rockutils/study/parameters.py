"""Stop a notebook whose injected parameters are misspelt, which papermill only warns about."""

import ast
import itertools
from collections.abc import Sequence

from rockutils.errors import InputError


def _assignments(cell: str) -> dict[str, object]:
    return {
        node.targets[0].id: ast.literal_eval(node.value)
        for node in ast.parse(cell).body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }


def check_injected(cells: Sequence[str]) -> None:
    """Hold papermill's injected cell against the parameters cell that ran just before it."""
    for before, cell in itertools.pairwise(cells):
        if cell.startswith("# Parameters\n"):
            defaults = _assignments(before)
            for name, value in _assignments(cell).items():
                if name not in defaults:
                    raise InputError(f"No parameter {name!r}. Choose from {', '.join(defaults)}.")
                kind = type(defaults[name])
                if type(value) is not kind and (kind, type(value)) != (float, int):
                    raise InputError(
                        f"{name} is {value!r}. Give a {kind.__name__}, like {defaults[name]!r}."
                    )
