"""Generate each exercise from its solution: python notebooks/exercises/build.py.

A line that ends in ``# answer`` keeps only its name, and cells tagged ``solution`` are left out.
"""

import re
from pathlib import Path

import nbformat

SOLUTIONS = sorted(Path(__file__).parent.glob("*_solution.ipynb"))


def exercise(solution: Path) -> tuple[Path, nbformat.NotebookNode]:
    """Return where a solution's exercise belongs, and its notebook."""
    notebook = nbformat.read(solution, 4)
    notebook.cells = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.source = re.sub(r"(?m)^(\w+) = .*  # answer$", r"\1 = ...", cell.source)
    return solution.with_name(solution.name.replace("_solution", "")), notebook


if __name__ == "__main__":
    for path, notebook in map(exercise, SOLUTIONS):
        nbformat.write(notebook, path)
