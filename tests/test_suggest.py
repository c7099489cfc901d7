"""Labelling: which slides are asked for, the sheet that holds the answers, and the spot check."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import hypergeom

from rockutils import InputError, evaluate, labeller, load_collection, suggest
from rockutils.cli import main
from rockutils.slides import spotcheck
from rockutils.slides.choosing import Chooser


@pytest.fixture
def drawer(table, tmp_path, monkeypatch):
    """A flat folder in the working folder. Return each file's class."""
    monkeypatch.chdir(tmp_path)
    Path("drawer").mkdir()
    names = "drawer/" + table["specimen"] + "_" + table["name"].str.split("/").str[-1]
    for path, name in zip(table["path"], names, strict=True):
        shutil.copy(path, name)
    return dict(zip(names, table["label"], strict=True))


def label_in_turn(features, truth, rounds, count=1):
    chooser, labels = (
        Chooser(features.astype(np.float32)),
        pd.Series(None, truth.index, dtype="str"),
    )
    for _ in range(rounds):
        asked = chooser.choose(labels, count)
        labels[asked] = truth[asked]
    return labels, chooser


def test_it_first_covers_every_kind_and_later_finds_a_rare_one():
    random = np.random.default_rng(0)
    kinds = np.repeat(np.arange(10), [40] * 9 + [1])
    features = (random.normal(size=(10, 60))[kinds] + 0.6 * random.normal(size=(361, 60))) / 10
    features[-1] *= 1.2
    truth = pd.Series(kinds).astype("str")
    assert label_in_turn(features, truth, 1, 8)[0].nunique() == 8
    assert label_in_turn(features, truth, 2, 8)[0].nunique() == 10


def test_it_asks_near_the_border_between_classes():
    features = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    truth = pd.Series(np.where(features[:, 0] > 0.2, "a", "b"))
    early, late = (label_in_turn(features, truth, rounds)[0] for rounds in (8, 15))
    assert abs(features[late.notna() & early.isna(), 0] - 0.2).mean() < 0.2  # 0.52 at random


@pytest.mark.parametrize(("slides", "checked"), [(40, 10), (75, 27), (1000, 36)])
def test_the_spot_checks_interval_holds_the_accuracy_of_the_rest(slides, checked):
    rest = slides - checked
    intervals = [spotcheck.accuracy_of_rest(checked - n, checked, rest) for n in range(checked + 1)]
    for errors in range(0, slides, slides // 20):
        wrong = np.arange(checked + 1)
        truths = 1 - (errors - wrong) / rest
        holds = [
            each["accuracy_low"] - 1e-9 <= truth <= each["accuracy_high"] + 1e-9
            for each, truth in zip(intervals, truths, strict=True)
        ]
        assert hypergeom.pmf(wrong, slides, errors, checked)[holds].sum() >= 0.95


@pytest.mark.parametrize("slides", [90, 300, 100_000])
def test_the_spot_check_is_just_large_enough(slides):
    def lowest(size):
        return spotcheck.accuracy_of_rest(size, size, slides - size)["accuracy_low"]

    needed = spotcheck.slides_needed(slides)
    assert lowest(needed) >= 0.9 - 1e-9 > lowest(needed - 1)


@pytest.mark.parametrize("pattern", [[], ["--specimen-pattern", "([^_]+)_"]], ids=["fields", "ids"])
def test_from_a_flat_folder_through_excel_to_a_model(drawer, pattern, capsys):
    assert main(["train", "drawer", "--out", "m"]) == 1
    assert "rockutils suggest" in capsys.readouterr().err
    assert main(["suggest", "drawer", "--count", "9", *pattern]) == 0
    book = openpyxl.load_workbook("labels.xlsx")
    sheet, typed = book.active, {}
    for row in range(2, 29, 3):  # one row of each slide
        assert sheet.cell(row, 6).value is True
        typed[row] = sheet.cell(row, 3).value = f" {drawer[sheet.cell(row, 1).value]}"
    sheet["L1"], sheet["L2"], sheet["L3"] = "Name", "=1+1", 0.25
    book.create_sheet("mine")["A1"] = "kept"
    book.save("labels.xlsx")
    Path("drawer/new.jpg").touch()

    with pytest.warns(UserWarning, match="No suggestion for 1 file"):
        assert main(["suggest", "drawer", *pattern]) == 0
    assert "9 of 12 slides labelled" in capsys.readouterr().out
    book = openpyxl.load_workbook("labels.xlsx")
    assert [book["mine"]["A1"].value, book.active["L2"].value] == ["kept", "=1+1"]
    rows = pd.read_excel("labels.xlsx").set_axis(range(2, 39))
    assert not rows.filter(like="table_").columns.size
    assert rows["label"].dropna().to_dict() == typed
    assert rows["next"].sum() == 9 and rows["path"][38] == "drawer/new.jpg"
    guessed = rows[rows["next"]]
    assert (guessed["suggested"] == guessed["path"].map(drawer)).mean() > 0.6
    assert "row 29" in Path("labels.html").read_text()

    assert len(load_collection("labels.xlsx")) == 27  # whole slides, and no suggestion
    assert "no fair sample" in evaluate("labels.xlsx", "colour").meaning
    assert main(["train", "labels.xlsx", "--out", "m"]) == 0


def test_a_resaved_csv_goes_on_and_keeps_its_form(drawer):
    suggest("drawer", specimen_pattern="([^_]+)_").save("labels.csv")
    rows = pd.read_csv("labels.csv")[::-1].rename(columns=str.title)
    rows["Label"] = rows["Path"].map(drawer).where(rows["Next"])
    Path("labels.csv").write_text("My drawer\n\n" + rows.to_csv(sep=";", index=False))
    assert main(["suggest", "labels.csv"]) == 0
    again = pd.read_csv("labels.csv", sep=";", skiprows=2)
    assert again["Label"].equals(rows["Label"].reset_index(drop=True))
    assert again["Suggested"].notna().equals(again["Label"].isna())


def test_another_file_or_another_drawers_sheet_is_left_alone(drawer, folder, capsys):
    Path("mine.csv").write_text("path,label\ndrawer/S0_PPL_0.png,tuff\n")
    for source in ("drawer", "mine.csv"):
        assert main(["suggest", source, "--out", "mine.csv"]) == 1
    assert main(["suggest", "drawer"]) == 0
    assert main(["suggest", str(folder / "igneous")]) == 1
    assert "the sheet of other images" in capsys.readouterr().err


def test_folders_are_specimens_unless_some_images_have_no_class(folder):
    assert sorted(suggest(folder / "igneous").slides["name"]) == ["S0", "S3", "S6", "S9"]
    (folder / "sedimentary").rename(folder / "Unlabelled")
    images = suggest(folder).images
    assert images["next"].equals(images["label"].isna()) and images["next"].sum() == 12


def test_a_spot_check_is_blind_and_scored_without_its_own_labels(table):
    known = table["specimen"].isin(["S0", "S1", "S2"])
    drawn = suggest(table.assign(label=table["label"].where(known))).with_spot_check(4)
    images = drawn.images
    assert images["next"].sum() == 12 and images["suggested"][images["next"]].isna().all()
    assert drawn.accuracy is None
    done = suggest(images.assign(label=images["label"].mask(images["next"], "untaught")))
    assert (done.accuracy["right"], done.accuracy["checked"], done.accuracy["rest"]) == (0, 4, 5)
    with pytest.raises(InputError, match="Label two classes first"):
        suggest(table.assign(label=None)).with_spot_check()


def test_the_widget_saves_each_step_and_loses_nothing_to_a_locked_sheet(drawer, monkeypatch):
    def saved():
        return pd.read_csv("labels.csv")["label"].value_counts().to_dict()

    def locked(*_):
        raise PermissionError

    widget = labeller("drawer")
    widget.act("label", slide=0, text="=Tuff")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        widget.act("label", slide=1, text="=tuff ")
    assert "NOT SAVED" in widget.message and "Excel" in widget.message and saved() == {"'=Tuff": 3}
    widget.act("label", slide=2, text="lava")
    assert widget.message == "" and saved() == {"'=Tuff": 6, "lava": 3}
    widget.act("undo")
    assert saved() == {"'=Tuff": 6} and "lava" not in widget.html
    assert "2 of 12 slides labelled: =Tuff (2)" in labeller("drawer").html
    Path("labels.csv").write_bytes(spoilt := Path("labels.csv").read_bytes() + "é".encode("cp1252"))
    widget.act("label", slide=2, text="lava")
    assert "NOT SAVED" in widget.message and Path("labels.csv").read_bytes() == spoilt
