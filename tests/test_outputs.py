"""No command loses a file, or leaves a misleading one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from rockutils import load_collection
from rockutils.cli import main

MODEL = Path(__file__).parent / "data/format1/synthetic.model"


@pytest.fixture(autouse=True)
def _desk(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    shutil.copy(MODEL, "my.rockmodel")
    shutil.copy(MODEL, "other.rockmodel")
    pd.DataFrame({"path": ["a"], "label": ["b"]}).to_excel("labels.xlsx")
    Path("f.csv").write_text("specimen,fold,note\nS0,0,mine\n")
    Path("slides/images.csv").write_text("path,label\n")
    Image.new("RGB", (900, 700), "white").save("scan.png")
    Image.new("RGB", (9, 9)).save("map.png")
    assert run("predict my.rockmodel slides/igneous --out c.csv") == 0


def run(command):
    return main(command.split())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "predict my.rockmodel slides --out labels.xlsx",
        "predict my.rockmodel slides --out other.rockmodel",
        "predict my.rockmodel slides --out a.csv --report a.csv",
        "predict my.rockmodel slides --out b.html --report",
        "predict my.rockmodel slides --out f.csv/a.csv",
        "predict my.rockmodel slides --out my.rockmodel --force",
        "predict my.rockmodel sldies --out c.csv",
        "predict my.rockmodel missing.png --out c.csv",
        "evaluate slides --folds f.csv --save-folds f.csv",
        "evaluate slides --save-folds f.csv",
        "train slides --out labels.xlsx",
        "export my.rockmodel --out other.rockmodel",
        "audit slides --out slides",
        "map my.rockmodel scan.png --same-scale --out .",
        "run --data slides --out slides/results",
    ],
)
@pytest.mark.filterwarnings("ignore:No answer for")
def test_a_command_that_would_lose_something_is_refused(command):
    before = contents()
    assert run(command) == 1
    assert contents() == before


def test_earlier_answers_are_replaced_with_their_specimens():
    assert Path("c_specimens.csv").exists()
    assert run("predict my.rockmodel slides/igneous/S0 --out c.csv --no-fields") == 0
    assert len(pd.read_csv("c.csv")) == 3 and not Path("c_specimens.csv").exists()


@pytest.mark.parametrize("values", ["checked", 0.25, None])
def test_answers_with_a_column_added_need_force(values):
    pd.read_csv("c.csv").assign(mine=values).to_csv("c.csv", index=False)
    assert run("predict my.rockmodel slides/igneous --out c.csv") == 1
    assert run("predict my.rockmodel slides/igneous --out c.csv --force") == 0


@pytest.mark.parametrize(
    "command",
    [
        "predict my.rockmodel slides/igneous/S0 --out a.xlsx --report",
        "evaluate slides --model majority --save-folds saved.csv",
        "train slides --model majority --out other.rockmodel",
        "audit slides",
    ],
)
def test_a_command_may_replace_its_own_output(command):
    assert [run(command), run(command)] == [0, 0]


def test_a_map_inside_the_collection_is_no_training_image():
    command = "map my.rockmodel scan.png --same-scale --out slides/igneous/S0"
    assert [run(command), run(command)] == [0, 0]
    assert len(load_collection("slides")) == 36
