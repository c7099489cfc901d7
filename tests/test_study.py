import ast
import graphlib
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from browsing import assert_fits, links_of
from PIL import Image

import rockutils
from rockutils import InputError, Study
from rockutils.cli import main
from rockutils.data import download, public
from rockutils.errors import UnavailableError
from rockutils.study import book, kernels, publishing, runner
from rockutils.study.record import write_record

NOTEBOOKS = sorted(runner.notebook_folder().glob("*.ipynb"))
LAYERS = [
    *("errors", "machine", "origins", "store", "data", "classifier", "texture", "models"),
    *("scoring", "plots", "slides", "teaching", "study", "cli", "__main__"),
]


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise download.requests.ConnectionError

    monkeypatch.setenv("ROCKUTILS_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(download.requests.Session, "get", refuse)


@pytest.fixture(scope="module")
def kernel():
    with kernels.kernel() as manager:
        yield manager


def test_notebooks_that_share_a_kernel_share_no_variables(kernel, tmp_path):
    for name, code in (("first", "secret = 1"), ("second", "secret")):
        notebook = nbformat.read(NOTEBOOKS[0], 4)
        notebook.cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    kernels.execute(tmp_path / "first.ipynb", {}, tmp_path / "out.ipynb", kernel)
    with pytest.raises(InputError, match=r"cell \[1\]: NameError"):
        kernels.execute(tmp_path / "second.ipynb", {}, tmp_path / "out.ipynb", kernel)


def test_each_collections_notebooks_follow_each_other_in_one_kernel():
    chains = {}
    for job in runner.plan(["a", "b"], "c", "", full=True):
        chains.setdefault(job.chain, []).append(job.name)
    assert chains["c"] == ["01_eda.c", "03_optimizers.c", "06_gradcam.c"]
    assert [name[:2] for name in chains["a"]] == ["01", "02", "04", "05", "07"]
    assert "03_optimizers.b" in chains["b"]  # the grid again, by specimen


def _imports(path, package):
    """Yield the package's modules that a file imports, wherever in the file."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "rockutils":
            for name in (node.module, *(f"{node.module}.{each.name}" for each in node.names)):
                file = package.parent / f"{name.replace('.', '/')}.py"
                if file.exists():
                    yield file


def test_imports_run_one_way_and_no_files_need_each_other():
    package = Path(rockutils.__file__).parent
    paths = set(package.rglob("*.py")) - {package / "__init__.py"}
    needs = {path: set(_imports(path, package)) for path in paths}

    def layer(path):
        return LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))

    assert [(a, b) for a in needs for b in needs[a] if layer(b) > layer(a)] == []
    graphlib.TopologicalSorter(needs).prepare()  # It raises on a circle.


def test_only_the_models_import_tensorflow():
    code = (
        "import pkgutil, sys, importlib, rockutils.cli\n"
        "assert 'numpy' not in sys.modules\n"
        "for name in 'data texture scoring plots slides study'.split():\n"
        "    package = importlib.import_module('rockutils.' + name)\n"
        "    for module in pkgutil.iter_modules(package.__path__):\n"
        "        importlib.import_module(f'rockutils.{name}.{module.name}')\n"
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
    given = {job.notebook: job.parameters for job in runner.plan(["a"], "b", "", True)}[path]
    assert {*given, "profile", "out", "seed", "figure_format"} <= names


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"profil": "quick"}, "No parameter 'profil'"), ({"seed": "false"}, "seed is 'false'")],
)
def test_a_bad_parameter_stops_the_notebook(kernel, tmp_path, parameters, message):
    with pytest.raises(InputError, match=rf"00_overview.ipynb stopped in cell \[3\].*{message}"):
        kernels.execute(NOTEBOOKS[0], parameters, tmp_path / "out.ipynb", kernel)


def test_every_notebook_runs_on_a_tiny_collection(sections, tab, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "--data", str(sections), "--out", "here"]) == 0
    assert f"{sections.name}, 36 images of 12 specimens: frozen FSHNet" in capsys.readouterr().err
    run, folder = tmp_path / "here", tmp_path / "here" / sections.name
    assert not (run / "sweeps").exists()
    assert "by image (the papers' protocol)" in (folder / "grid_by_image.csv").read_text()
    assert "shortened" in (folder / "fusion_scores.csv").read_text()
    assert (run / "plates" / sections.name / "gallery.png").exists()
    assert pd.read_csv(run / "headline.csv").filter(like="images_").to_numpy().tolist() == [
        [36] * 3
    ]
    kept = rockutils.load_model(run / "plates" / sections.name / "my.rockmodel")
    assert len(kept.split["name"]) == 36
    record = json.loads((run / "run.json").read_text())["notebooks"]
    assert len(record) == len(NOTEBOOKS)
    assert {"date", "commit", "device"} <= set(record["08_leakage"]["trained"][0])

    assert main(["html", "here"]) == 0
    page = (run / "html" / f"01_eda.{sections.name}.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") >= 5
    assert "<script" not in page and ".ipynb" not in page and "https://" not in page
    index = (run / "html/index.html").read_text(encoding="utf-8")
    assert index.index("frozen FSHNet gets") < index.index(f"01_eda.{sections.name}.html")
    assert "<b>quick</b> profile" in index
    for path in (run / "html").iterdir():
        tab.goto(path.as_uri())
        text = tab.inner_text("body")
        assert not re.search(r"NaN|beyond_noise|audit\.html|widget|import rockutils", text), path
        assert all((path.parent / link).exists() for link in links_of(tab))
        assert_fits(tab)
    assert tab.title() == tab.inner_text("h1")


def test_links_stay_within_a_collection():
    pages = ["01_a.x.html", "01_a.y.html", "02_b.x.html", "02_b.y.html", "03_c.html"]
    near = {"Previous": ["01_a.y.html"], "Next": ["03_c.html"]}
    assert book._neighbours("02_b.y.html", pages) == near


def test_a_sweep_overwrites_nothing_and_is_gathered(kernel, sections, tmp_path):
    given = {"data": [str(sections)], "out": str(tmp_path)}
    kernels.execute(NOTEBOOKS[0], given, tmp_path / "a.ipynb", kernel)
    edited = nbformat.read(NOTEBOOKS[0], 4)  # as a student does it, in the cell itself
    (cell,) = [cell for cell in edited.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source = cell.source.replace("seed = 0", "seed = 1")
    nbformat.write(edited, tmp_path / "edited.ipynb")
    given["figure_format"] = "svg"
    kernels.execute(tmp_path / "edited.ipynb", given, tmp_path / "b.ipynb", kernel)
    sweep = rockutils.read_sweep("collections", tmp_path)
    assert sweep[["seed", "images"]].to_numpy().tolist() == [[0, 36], [1, 36]]
    with Image.open(tmp_path / "synthetic/stage.png") as figure:
        assert json.loads(figure.info["Description"])["seed"] == 0
    drawing = (tmp_path / "sweeps/seed=1/synthetic/stage.svg").read_text()
    assert "SYNTHETIC DATA" in drawing and "quick profile" not in drawing


def test_relative_paths_start_in_the_working_folder(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert Study().out == folder.parent / "runs/quick"
    assert Study(out="mine").out == folder.parent / "mine"
    assert len(Study().load("slides")) == 36
    monkeypatch.chdir(public.home() / "notebooks")
    assert Study().out == public.home() / "runs/quick"


def test_without_data_the_study_says_so_and_goes_synthetic(offline, capsys):
    assert runner.choose_sources(None, public.SOURCES) == (["synthetic"], "synthetic")
    assert "SYNTHETIC" in capsys.readouterr().err


def test_a_lesson_downloads_only_what_it_uses(offline, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(runner, "locate", asked.append)
    monkeypatch.setattr(runner, "load_collection", lambda source: asked.append(source) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        runner.run_study(only=["02", "00"], out=tmp_path)
    assert set(asked) == {"sycamore"}
    monkeypatch.setenv("ROCKUTILS_WEIGHTS", str(tmp_path))
    runner.run_study(only=["00"], out=tmp_path)
    assert pd.read_csv(tmp_path / "collections.csv")["known specimens"].tolist() == [33, 99, 0]
    assert not (tmp_path / "data").exists()


def test_a_named_collection_is_never_swapped(offline):
    with pytest.raises(UnavailableError, match="sycamore is not in"):
        runner.run_study(data="sycamore")


def test_without_weights_the_run_stops_and_says_how(sections, tmp_path, monkeypatch):
    monkeypatch.setenv("ROCKUTILS_WEIGHTS", str(tmp_path))
    with pytest.raises(InputError, match="Save https://huggingface"):
        runner.run_study(data=str(sections), out=tmp_path, only=["12"])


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
        Study(profile, out=str(public.home() / "figures"))


def test_publishing_leaves_out_real_plates_and_says_what_is_missing(table, tmp_path):
    run, figures = tmp_path / "run", tmp_path / "figures"
    twins = ["twins/synthetic/gallery.png", "twins/synthetic/colour.png", "synthetic/answers.csv"]
    for name in ("sycamore/times.csv", "plates/sycamore/gallery.png", "notebooks/d.ipynb", *twins):
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).touch()
    write_record(run / "run.json", "standard", 0, [table], {"05_relieff_svm": {"commit": "abc"}})
    publishing.keep_twins(run / "twins", run)
    publishing.publish(run, figures, ["03", "05"])
    names = sorted(path.relative_to(figures).as_posix() for path in figures.rglob("*.*"))
    assert names == ["README.md", "run.json", "sycamore/times.csv", "synthetic/gallery.png"]
    index = (figures / "README.md").read_text(encoding="utf-8")
    assert "[sycamore](sycamore/times.csv)" in index and "Not yet run: notebook 03." in index

    publishing.prepare(again := tmp_path / "again", figures, "standard", partial=True)
    write_record(again / "run.json", "standard", 0, [table], {"03_optimizers": {"commit": "def"}})
    publishing.publish(again, figures, ["03", "05"])
    notebooks = json.loads((figures / "run.json").read_text())["notebooks"]
    assert [each["commit"] for each in notebooks.values()] == ["def", "abc"]
    assert (figures / "sycamore/times.csv").exists()
    with pytest.raises(InputError, match="holds the standard profile"):
        publishing.prepare(again, figures, "paper", partial=True)
