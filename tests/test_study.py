import ast
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import rockutils
from rockutils import InputError, Study
from rockutils.cli import main
from rockutils.data import download, public
from rockutils.errors import UnavailableError
from rockutils.study import execution, runner

NOTEBOOKS = sorted(runner.notebook_folder().glob("*.ipynb"))
LAYERS = {"errors": 0, "data": 1, "models": 2, "reporting": 2, "study": 3, "cli": 4, "__main__": 5}


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise download.requests.ConnectionError

    monkeypatch.setenv("ROCKUTILS_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(download.requests.Session, "get", refuse)


def test_imports_run_one_way():
    package = Path(rockutils.__file__).parent
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rockutils."):
                other = node.module.split(".")[1]
                assert other == own or LAYERS[other] < LAYERS[own], f"{path} imports {other}"


def test_data_reporting_and_help_never_import_tensorflow():
    code = (
        "import pkgutil, sys, importlib, rockutils.cli\n"
        "assert 'numpy' not in sys.modules\n"
        "for name in ('rockutils.data', 'rockutils.reporting'):\n"
        "    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):\n"
        "        importlib.import_module(f'{name}.{module.name}')\n"
        "assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_clean_and_take_what_the_runner_gives(path):
    notebook = nbformat.read(path, 4)
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    names = {node.targets[0].id for node in ast.parse(cell.source).body}
    given = dict(runner.plan(["a"], "b", ""))[path]
    assert {*given, "profile", "out", "seed"} <= names


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"profil": "quick"}, "No parameter 'profil'"), ({"seed": "false"}, "seed is 'false'")],
)
def test_a_bad_parameter_stops_the_notebook(tmp_path, parameters, message):
    with pytest.raises(InputError, match=rf"00_overview.ipynb stopped in cell \[3\].*{message}"):
        execution.execute(NOTEBOOKS[0], parameters, tmp_path / "out.ipynb")


def test_a_run_writes_labelled_outputs_from_any_folder(sections, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["run", "--data", str(sections), "--out", "here", "--split-by", "image"]
    assert main([*command, "--only", "1"]) == 0
    folder = tmp_path / "here" / sections.name
    assert "by image (the papers' protocol)" in (folder / "split_sizes_by_image.csv").read_text()
    assert (folder / "class_counts_by_image.png").exists()
    assert (tmp_path / "here/plates" / sections.name / "gallery_by_image.png").exists()
    assert '"profile": "quick"' in (tmp_path / "here/run.json").read_text()


def test_without_data_the_study_says_so_and_goes_synthetic(offline, capsys):
    assert runner.choose_sources(None) == (["synthetic"], "synthetic")
    assert "SYNTHETIC" in capsys.readouterr().err


def test_a_named_collection_is_never_swapped(offline):
    with pytest.raises(UnavailableError, match="sycamore is not in"):
        runner.run_study(data="sycamore")


def test_without_weights_the_run_stops_and_says_how(sections, tmp_path, monkeypatch):
    monkeypatch.setenv("ROCKUTILS_WEIGHTS", str(tmp_path))
    with pytest.raises(UnavailableError, match="Save https://huggingface"):
        runner.run_study(data=str(sections), out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_synthetic_figures_are_stamped(tmp_path):
    from rockutils.reporting.style import panels

    study = Study(out=str(tmp_path))
    study.figure(figure := panels("Title")[0], "name", study.load("synthetic"))
    assert "SYNTHETIC DATA" in [text.get_text() for text in figure.texts]


@pytest.mark.parametrize("profile", ["quick", "standard"])
def test_only_the_real_study_may_replace_the_figures(profile, offline):
    with pytest.raises(InputError, match="may replace figures"):
        runner.run_study(profile, out=public.home() / "figures")
    with pytest.raises(InputError, match="may replace figures"):
        Study(profile, out="figures")


def test_publishing_leaves_out_plates_and_executed_notebooks(tmp_path):
    for name in ("a.png", "sycamore/b.csv", "plates/sycamore/c.png", "notebooks/d.ipynb"):
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "run" / name).touch()
    runner.publish(tmp_path / "run", tmp_path / "figures", ["sycamore"])
    assert sorted(path.name for path in (tmp_path / "figures").rglob("*.*")) == ["a.png", "b.csv"]
