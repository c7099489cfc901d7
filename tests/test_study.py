import ast
import json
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
from rockutils.study import kernels as execution
from rockutils.study import publishing, runner
from rockutils.study.record import write_record

NOTEBOOKS = sorted(runner.notebook_folder().glob("*.ipynb"))
LAYERS = {"errors": 0, "data": 1, "models": 2, "reporting": 2, "study": 3, "cli": 4, "__main__": 5}


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise download.requests.ConnectionError

    monkeypatch.setenv("ROCKUTILS_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(download.requests.Session, "get", refuse)


@pytest.fixture(scope="module")
def kernel():
    with execution.kernel() as manager:
        yield manager


def test_notebooks_that_share_a_kernel_share_no_variables(kernel, tmp_path):
    for name, code in (("first", "secret = 1"), ("second", "secret")):
        notebook = nbformat.read(NOTEBOOKS[0], 4)
        notebook.cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    execution.execute(tmp_path / "first.ipynb", {}, tmp_path / "out.ipynb", kernel)
    with pytest.raises(InputError, match=r"cell \[1\]: NameError"):
        execution.execute(tmp_path / "second.ipynb", {}, tmp_path / "out.ipynb", kernel)


def test_each_collections_notebooks_follow_each_other_in_one_kernel():
    jobs = list(runner.plan(["a", "b"], "c", ""))
    chains = [[execution.job_name(*job) for job in chain] for chain in execution._chains(jobs)]
    assert chains[0] == ["01_eda.c", "03_optimizers.c", "06_gradcam.c"]
    assert [name[:2] for name in chains[1]] == ["01", "02", "04", "05", "07"]
    assert sum(map(len, chains)) == len(jobs) and ["08_leakage"] in chains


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
def test_a_bad_parameter_stops_the_notebook(kernel, tmp_path, parameters, message):
    with pytest.raises(InputError, match=rf"00_overview.ipynb stopped in cell \[3\].*{message}"):
        execution.execute(NOTEBOOKS[0], parameters, tmp_path / "out.ipynb", kernel)


def test_a_run_writes_labelled_outputs_from_any_folder(sections, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["run", "--data", str(sections), "--out", "here", "--split-by", "image"]
    assert main([*command, "--only", "1"]) == 0
    folder = tmp_path / "here" / sections.name
    assert "by image (the papers' protocol)" in (folder / "split_sizes_by_image.csv").read_text()
    assert (folder / "class_counts_by_image.png").exists()
    assert (tmp_path / "here/plates" / sections.name / "gallery_by_image.png").exists()
    assert '"profile": "quick"' in (tmp_path / "here/run.json").read_text()
    assert main(["html", "here"]) == 0
    page = (tmp_path / "here/html" / f"01_eda.{sections.name}.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") >= 5
    assert "<script" not in page and ".ipynb" not in page and "https://" not in page
    assert f"01_eda.{sections.name}.html" in (tmp_path / "here/html/index.html").read_text()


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
    from rockutils.plots.style import panels

    study = Study(out=str(tmp_path))
    study.figure(figure := panels("Title")[0], "name", study.load("synthetic"))
    assert "SYNTHETIC DATA" in [text.get_text() for text in figure.texts]


@pytest.mark.parametrize("profile", ["quick", "standard"])
def test_only_the_real_study_may_replace_the_figures(profile, offline):
    with pytest.raises(InputError, match="may replace figures"):
        runner.run_study(profile, out=public.home() / "figures")
    with pytest.raises(InputError, match="may replace figures"):
        Study(profile, out="figures")


def test_publishing_leaves_out_real_plates_and_says_what_is_missing(table, tmp_path):
    run, figures = tmp_path / "run", tmp_path / "figures"
    twins = ["twins/synthetic/gallery.png", "twins/synthetic/colour.png", "synthetic/answers.csv"]
    for name in ("sycamore/times.csv", "plates/sycamore/gallery.png", "notebooks/d.ipynb", *twins):
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).touch()
    write_record(run / "run.json", "standard", 0, "abc", [table], {"05_relieff_svm": 1})
    publishing.keep_twins(run / "twins", run)
    publishing.publish(run, figures, ["03", "05"])
    names = sorted(path.relative_to(figures).as_posix() for path in figures.rglob("*.*"))
    assert names == ["README.md", "run.json", "sycamore/times.csv", "synthetic/gallery.png"]
    index = (figures / "README.md").read_text(encoding="utf-8")
    assert "[sycamore](sycamore/times.csv)" in index and "Not yet run: notebook 03." in index

    publishing.prepare(again := tmp_path / "again", figures, "standard", 0, partial=True)
    write_record(again / "run.json", "standard", 0, "def", [table], {"03_optimizers": 2})
    publishing.publish(again, figures, ["03", "05"])
    notebooks = json.loads((figures / "run.json").read_text())["notebooks"]
    assert [each["commit"] for each in notebooks.values()] == ["def", "abc"]
    assert (figures / "sycamore/times.csv").exists()
    with pytest.raises(InputError, match="holds the standard profile with seed 0"):
        publishing.prepare(again, figures, "standard", 1, partial=True)
