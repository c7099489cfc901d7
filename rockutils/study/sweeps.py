"""A notebook's parameters: check them, give each set of them a folder, and gather a sweep."""

import ast
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from rockutils import store
from rockutils.errors import InputError

#: Our notebooks' parameters as we ship them, since a student may edit the cell itself.
DEFAULTS = Path(__file__).with_name("defaults.json")
#: These choose the data, which name the outputs themselves, or where and how outputs are saved.
SAME_FOLDER = (
    r"(.*_)?(data|split_by)|stressed|new_images|drawer|specimen_pattern|profile|out|figure_format"
)


def assignments(cell: str) -> dict[str, Any]:
    """Return the plain values that a cell gives to names."""
    values = {}
    for node in ast.parse(cell).body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            try:
                values[node.targets[0].id] = ast.literal_eval(node.value)
            except ValueError:  # It is computed, so it has no default to compare with.
                values[node.targets[0].id] = None
    return values


def _check(injected: Mapping[str, Any], declared: Mapping[str, Any]) -> None:
    """Refuse a misspelt or mistyped parameter, which papermill only warns about."""
    for name, value in injected.items():
        if name not in declared:
            raise InputError(f"No parameter {name!r}. Choose from {', '.join(declared)}.")
        usual = declared[name]
        if usual is not None and type(value) not in _kinds(usual):
            raise InputError(f"{name} is {value!r}. Give a {type(usual).__name__}, like {usual!r}.")


def _kinds(value: Any) -> tuple[type, ...]:
    return (float, int) if type(value) is float else (type(value),)


def parameters(namespace: Mapping[str, Any], notebook: str) -> tuple[dict, dict]:
    """Return a running notebook's parameters, and their defaults."""
    declared: dict[str, Any] = {}
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # papermill's
            _check(assignments(cell), declared)
        elif re.search(r"(?m)^profile = ", cell):
            declared = assignments(cell)
    shipped = json.loads(DEFAULTS.read_text(encoding="utf-8"))
    values = {name: namespace[name] for name in declared if name in namespace}
    return values, declared | shipped.get(notebook, {})


def folder_for(out: Path, values: Mapping[str, Any], defaults: Mapping[str, Any]) -> Path:
    """Return ``out`` for the defaults, and a folder below it for any other parameters."""
    changed = []
    for name, value in sorted(values.items()):
        if value != defaults.get(name) and not re.fullmatch(SAME_FOLDER, name):
            text = "+".join(map(str, value)) if isinstance(value, list) else str(value)
            changed.append(f"{name}={quote(text, safe='+')}")
    if not changed:
        return out
    name = ",".join(changed)
    return out / "sweeps" / (name if len(name) < 100 else f"{name[:80]}-{store.key(name)[:8]}")


def read_sweep(name: str, out: str | Path = "runs/quick") -> pd.DataFrame:
    """Gather a notebook's table from every run below a folder, with a column for each parameter.

    Parameters
    ----------
    name
        The table's file name, such as ``backbones_scores``.
    out
        The ``out`` folder of those runs.
    """
    root, stem = Path(out).expanduser(), name.removesuffix(".csv")
    named = re.compile(rf"{re.escape(stem)}(_by_\w+)?")
    parts = []
    for path in sorted(root.rglob("*.csv")):
        table = pd.read_csv(path) if named.fullmatch(path.stem) else pd.DataFrame()
        if "parameters" in table and len(table):
            settings = pd.DataFrame(list(table.pop("parameters").map(json.loads)))
            table = table.drop(columns="profile").rename(columns={"data": "scored_on"})
            parts.append(
                settings.merge(
                    table, left_index=True, right_index=True, suffixes=("_parameter", "")
                )
            )
    if not parts:
        raise InputError(f"No notebook has saved a table {stem}.csv below {root.absolute()}.")
    return pd.concat(parts, ignore_index=True)
