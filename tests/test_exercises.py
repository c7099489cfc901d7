import importlib.util
import sys

import matplotlib.pyplot as plt
import nbformat
import pytest

from rockutils.study.runner import copy_notebooks, notebook_folder

FOLDER = notebook_folder() / "exercises"
spec = importlib.util.spec_from_file_location("build", FOLDER / "build.py")
spec.loader.exec_module(build := importlib.util.module_from_spec(spec))


@pytest.mark.parametrize("solution", build.SOLUTIONS, ids=lambda path: path.stem)
def test_solutions_pass_while_blanks_and_wrong_answers_do_not(solution, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", [str(FOLDER), *sys.path])

    def verdicts(notebook, blank="..."):
        code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
        exec(code.replace("= ...", f"= {blank}"), {})
        plt.close("all")
        return [line.split(".")[0] for line in capsys.readouterr().out.splitlines()]

    path, exercise = build.exercise(solution)
    assert nbformat.read(path, 4) == exercise, "run notebooks/exercises/build.py"
    assert "# answer" not in str(exercise)
    right = verdicts(nbformat.read(solution, 4))
    assert len(right) >= 2 and set(right) == {"Right"}
    assert verdicts(exercise) == ["Not answered yet"] * len(right)
    assert verdicts(exercise, "0.123") == ["Not yet"] * len(right)


def test_a_copy_of_the_notebooks_has_the_exercises_and_keeps_a_students_work(tmp_path):
    copy_notebooks(tmp_path)
    (mine := tmp_path / "exercises/1_first_look.ipynb").write_text("mine")
    assert copy_notebooks(tmp_path) == []
    assert mine.read_text() == "mine" and (tmp_path / "exercises/checks.py").exists()
