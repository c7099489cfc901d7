import importlib.util
import re
import sys

import matplotlib.pyplot as plt
import nbformat
import pytest

from rockutils.cli import main
from rockutils.study.course import copy_notebooks, notebook_folder

FOLDER = notebook_folder() / "exercises"
spec = importlib.util.spec_from_file_location("build", FOLDER / "build.py")
spec.loader.exec_module(build := importlib.util.module_from_spec(spec))


@pytest.mark.parametrize("solution", build.SOLUTIONS, ids=lambda path: path.stem)
def test_solutions_pass_while_blanks_and_wrong_answers_do_not(solution, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", [str(FOLDER), *sys.path])

    names = {}

    def verdicts(notebook, blank="..."):
        code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
        exec(code.replace("= ...", f"= {blank}"), names)
        plt.close("all")
        return [line.split(".")[0] for line in capsys.readouterr().out.splitlines()]

    path, exercise = build.exercise(solution)
    assert nbformat.read(path, 4) == exercise, "run notebooks/exercises/build.py"
    assert "# answer" not in str(exercise)
    right = verdicts(nbformat.read(solution, 4))
    assert len(right) >= 2 and set(right) == {"Right"}
    checks = re.findall(r"checks\.\w+\(.*\)", "\n".join(cell.source for cell in exercise.cells))
    for name, answer, verdict in ANSWERS[solution.name[0]]:
        (call, *_) = (call for call in checks if re.search(rf"[( ]{name}[,)]", call))
        eval(call, names | {name: eval(answer, names)})
        assert capsys.readouterr().out.startswith(verdict), (name, answer)
    assert verdicts(exercise) == ["Not answered yet"] * len(right)
    assert verdicts(exercise, "0.123") == ["Not yet"] * len(right)


#: For some exercises, a variable, another answer for it, and the start of that answer's verdict.
ANSWERS = {
    "1": [
        ("specimens", "{'sedimentary': 12, 'igneous': 12, 'metamorphic': 12}", "Right"),
        ("specimens", "table.groupby('label')[['specimen']].nunique()", "Right"),
        ("specimens", "table['label'].value_counts()", "Not yet. Those are images"),
        ("dark", "round(dark, 2)", "Right"),
        ("dark", "100 * dark", "Not yet. That is in percent"),
        ("dark", "(xpl < 60).mean()", "Not yet. That counts single colours"),
    ],
    "2": [
        ("brightness", "list(brightness)", "Right"),
        ("brightness", "images[:, 50, 50]", "Not yet. Give numbers of shape (72,)"),
        ("period", "85", "Not yet"),
        ("period", "45", "Not yet. That is from dark to brightest"),
    ],
    "3": [
        ("accuracy", "round(accuracy, 2)", "Right"),
        ("accuracy", "accuracy + 1 / matrix.sum()", "Not yet"),
        ("recall", "recall.round(2).tolist()", "Right"),
        ("recall", "precision", "Not yet. That is precision"),
        ("precision", "recall", "Not yet. That is recall"),
    ],
    "4": [
        ("distances", "(x[:, None] - x).sum(axis=2)", "Not yet. Differences cancel"),
        ("hits", "np.where(same, distances, np.inf).argmin(1)", "Not yet. Each sample is its own"),
        ("misses", "hits", "Not yet. The hits are right"),
        ("weights", "weights.tolist()", "Right"),
        ("weights", "-weights", "Not yet. The sign"),
        ("weights", "2 * weights + 1", "Not yet"),
    ],
    "5": [
        ("features", "features[:10]", "Not yet. Give it all"),
        ("features", "colours", "Not yet. Those are another"),
        ("score", "round(score, 2)", "Right"),
    ],
    "6": [
        ("chance", "0.33", "Right"),
        ("chance", "33", "Not yet. That is in percent"),
        ("shared", "test['label'].isin(train['label']).mean()", "Not yet. That compares the cl"),
        ("score", "round(score, 2)", "Right"),
        ("score", "cross_val_score(model, x, mines, cv=by_image).mean()", "Not yet"),
    ],
    "7": [
        ("model", "make_pipeline(ReliefF(50), SVC())", "Not yet. The steps are right"),
        ("model", "SVC()", "Not yet. Give a pipeline"),
        ("score", "cross_val_score(model, best, labels, cv=5).mean()", "Not yet. `best`"),
    ],
    "8": [
        ("pooled", "keras.layers.GlobalMaxPooling2D()(base.output)", "Not yet. The shape is right"),
        ("pooled", "keras.layers.GlobalAveragePooling2D()", "Not yet. That is the layer"),
        ("pooled", "keras.ops.mean(base.output, (1, 2))", "Right"),
        (
            "model",
            "keras.Model(base.input, keras.layers.Dense(3, 'softmax')(pooled))",
            "Not yet. The shape is right",
        ),
        ("history", "model.fit(pixels[~new], labels[~new], verbose=0)", "Not yet. That is 1 epoch"),
    ],
    "9": [
        ("classifier", "rockutils.KerasClassifier(build, epochs=10)", "Not yet. It needs a func"),
        ("best", "losses.iloc[-1].min()", "Not yet. Give one of the three"),
        ("best", "100", "Not yet. That rate ends"),
    ],
}


def test_a_students_copy_has_no_solutions_and_a_colab_copy_installs_itself(tmp_path):
    assert main(["notebooks", str(tmp_path), "--no-solutions", "--colab", "git+https://a/b"]) == 0
    assert len(list(tmp_path.glob("exercises/*.ipynb"))) == len(build.SOLUTIONS)
    assert not list(tmp_path.rglob("*_solution*"))
    cells = nbformat.read(tmp_path / "11_your_own_images.ipynb", 4).cells
    assert re.match(r"%pip install .* git\+https://a/b\n", cells[2].source)
    assert not any("picker(" in cell.source for cell in cells)


def test_a_copy_of_the_notebooks_has_the_exercises_and_keeps_a_students_work(tmp_path):
    copy_notebooks(tmp_path)
    (mine := tmp_path / "exercises/1_first_look.ipynb").write_text("mine")
    assert copy_notebooks(tmp_path) == []
    assert mine.read_text() == "mine" and (tmp_path / "exercises/checks.py").exists()
