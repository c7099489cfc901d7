"""Hand out the notebooks and exercises."""

import shlex
import shutil
from pathlib import Path

import nbformat

from rockutils.errors import InputError

COLAB_NOTE = (
    "**On Colab,** the next cell installs what this notebook needs. That takes a few minutes, and "
    "you may then have to restart the session and run the notebook again from the top."
)
REFUSE_OLD = """
import sys
from importlib.metadata import version

loaded = [sys.modules[name] for name in ("numpy", "pandas") if name in sys.modules]
if any(module.__version__ != version(module.__name__) for module in loaded):
    raise SystemExit("Installed. Now choose Runtime, Restart session and run all.")"""
#: An exercise's checks lie beside it, but Colab opens a notebook alone.
FIND_CHECKS = """
from rockutils.study.course import notebook_folder

sys.path.append(str(notebook_folder() / "exercises"))"""


def notebook_folder() -> Path:
    """Return the notebooks: inside the package when it came from a wheel, else beside it."""
    package = Path(__file__).parents[1]
    return next(p for p in (package / "notebooks", package.parent / "notebooks") if p.is_dir())


def _for_colab(path: Path, url: str) -> nbformat.NotebookNode:
    """Begin a notebook with a cell that installs rockutils, and leave out its widgets."""
    install = f"%pip install --quiet --only-binary :all: {shlex.quote(url)}\n{REFUSE_OLD}"
    if path.parent.name == "exercises":
        install += f"\n{FIND_CHECKS}"
    notebook = nbformat.read(path, 4)
    title, *cells = (c for c in notebook.cells if "widget" not in c.metadata.get("tags", []))
    setup = nbformat.v4.new_markdown_cell(COLAB_NOTE), nbformat.v4.new_code_cell(install)
    notebook.cells = [title, *setup, *cells]
    return notebook


def copy_notebooks(folder: Path, solutions: bool = True, colab: str | None = None) -> list[Path]:
    """Copy the notebooks and exercises into a folder, leaving alone any that are already there.

    ``colab`` is the address of a wheel or a git repository from which pip can install rockutils.
    """
    if not solutions and (found := sorted(folder.glob("exercises/*_solution.ipynb"))):
        raise InputError(f"{folder} already holds solutions, like {found[0].name}. Choose another.")
    (folder / "exercises").mkdir(parents=True, exist_ok=True)
    home, patterns = notebook_folder(), ("*.ipynb", "exercises/*.ipynb", "exercises/checks.py")
    copied = []
    for path in (path for pattern in patterns for path in home.glob(pattern)):
        copy = folder / path.relative_to(home)
        if copy.exists() or (path.stem.endswith("_solution") and not solutions):
            continue
        if colab and path.suffix == ".ipynb":
            nbformat.write(_for_colab(path, colab), copy)
        else:
            shutil.copyfile(path, copy)
        copied.append(copy)
    return copied
