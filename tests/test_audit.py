import shutil

import pandas as pd
import pytest
from PIL import Image

from rockutils import audit, load_collection
from rockutils.cli import main


def test_planted_problems_are_found_and_no_file_is_changed(folder, tmp_path):
    igneous = folder / "igneous"
    (igneous / "S0/empty.jpg").touch()
    shutil.copy(igneous / "S0/PPL_0.png", igneous / "S0/z_copy.png")
    Image.open(igneous / "S3/XPL_0.png").resize((160, 120)).save(igneous / "S3/z_small.jpg")
    shutil.copy(igneous / "S6/PPL_0.png", folder / "metamorphic/S1/<b>twin.png")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert main(["audit", str(folder), "--out", str(tmp_path / "out")]) == 0
    rows = pd.read_csv(tmp_path / "out/images.csv")
    assert list(rows) == ["path", "label", "specimen", "field", "problem"]
    assert rows.set_index(rows["path"].str.removeprefix("../slides/"))[
        "problem"
    ].dropna().to_dict() == {
        "igneous/S0/empty.jpg": "unreadable: the file is empty",
        "igneous/S0/PPL_0.png": "exact duplicate",
        "igneous/S3/XPL_0.png": "near duplicate",
        "igneous/S0/z_copy.png": "exact duplicate",
        "igneous/S3/z_small.jpg": "near duplicate",
        "igneous/S6/PPL_0.png": "filed under two classes",
        "metamorphic/S1/<b>twin.png": "filed under two classes",
    }
    page = (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;twin" in page
    assert "<b>twin" not in page
    assert "37 images, 3 classes, 12 fields, 12 specimens. That leaves out 3 of the 40" in page
    assert "Exact duplicate: 2 of 40 files (5.0%), in 1 set" in page
    assert not any(word in page for word in ("images.csv", "predicts", ">False<", ">True<"))
    assert page.count("<img") == page.count('src="data:image') > 10
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_a_folders_own_test_set_is_checked_for_views_in_training(table, tmp_path):
    for row in table.itertuples():
        leaked = row.name.endswith("S0/XPL_10.png")
        part = "test" if leaked or row.specimen == "S1" else "train"
        (tmp_path / part / row.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, tmp_path / part / row.label / f"{row.Index}.png")
    text = repr(audit(tmp_path))
    assert "Test image with a view in training: 1 of 4 files (25.0%)" in text
    assert "No specimen id for 36 of 36" in text


@pytest.mark.parametrize("gives_away", [True, False])
def test_an_image_size_that_gives_the_class_away_is_reported(folder, gives_away):
    for path in folder.rglob("*.png"):
        specimen = int(path.parent.name[1:])
        extra = 8 * (specimen % 3 if gives_away else specimen // 3)
        Image.open(path).resize((192 + extra, 144)).save(path)
    assert audit(folder).shortcuts.loc["image size", "predicts"] == gives_away


def test_one_class_or_one_specimen_is_a_finding_and_not_a_crash(folder):
    for path in [*folder.glob("[ms]*"), *folder.glob("igneous/S[369]")]:
        shutil.rmtree(path)
    report = audit(folder)
    assert "Only one class" in repr(report)
    assert "Only one specimen in Igneous" in report.html()


@pytest.mark.filterwarnings("error::rockutils.errors.InputWarning")
def test_the_audits_table_loads_back_from_where_it_was_written(folder, table, tmp_path):
    audit(folder).save(tmp_path / "far" / "away")
    again = load_collection(tmp_path / "far/away/images.csv")
    pd.testing.assert_frame_equal(again[["label", "specimen"]], table[["label", "specimen"]])
