"""Folders and tables as their owners mean them, and groups that a wrong id cannot divide."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from rockutils import InputError, audit, evaluate, load_collection, train, with_groups
from rockutils.data import folders
from rockutils.data.groups import joined
from rockutils.data.splits import make_folds
from rockutils.data.unlabelled import list_unlabelled
from rockutils.errors import InputWarning


@pytest.fixture
def crossed(table):
    """Two views of one field of each slide."""
    return table[table["light"] == "XPL"].reset_index(drop=True)


def lay_out(rows, root, *patterns):
    """Copy each image to a pattern's place, taking the patterns in turn. Return its true slide."""
    slides = {}
    for row in rows.itertuples():
        pattern = patterns[row.Index % len(patterns)]
        place = pattern.format(label=row.label, id=row.specimen, lower=row.specimen.lower())
        (root / place).mkdir(parents=True, exist_ok=True)
        slides[str(shutil.copy(row.path, root / place / f"{row.Index}.png"))] = row.specimen
    return slides


@pytest.mark.parametrize(
    "patterns",
    [
        ("{label}/x10/{id}", "{label}/x4/{id}"),
        ("{label}/train_set", "{label}/test_set"),
        ("{label}/{id}_PPL", "{label}/{id}_XPL"),
        ("train/{label}/GR-{id}", "test/{label}/gr {lower}"),
        ("train_set/{label}/{id}", "test_set/{label}/{id}"),
        ("{label}/PP", "{label}/XP"),
        ("{label}/{id} monday", "{label}/{id} friday"),
    ],
)
def test_no_layout_divides_a_slide_or_invents_a_class(crossed, tmp_path, patterns):
    slides = lay_out(crossed, tmp_path, *patterns)
    table = with_groups(load_collection(tmp_path))
    assert set(table["label"]) == set(crossed["label"])
    assert table["group"].nunique() == 12
    assert (table.groupby(table["path"].map(slides))["group"].nunique() == 1).all()


def test_a_level_too_many_stops_until_it_is_named(crossed, tmp_path):
    lay_out(crossed, tmp_path, "kind of {label}/{label}/{id}")
    with pytest.raises(InputError, match=r"3 levels.*--layout group/label/specimen"):
        load_collection(tmp_path)
    table = with_groups(load_collection(tmp_path, layout="group/label/specimen"))
    assert set(table["label"]) == set(crossed["label"])
    assert (table["group"].nunique(), table.attrs["split_by"]) == (12, "specimen")
    with pytest.raises(InputError, match=r"No image of .* has a class"):
        load_collection(tmp_path, layout="a/b/c")


@pytest.mark.parametrize("job", [audit, train])
def test_a_flat_folder_is_refused_with_its_cause(crossed, tmp_path, job):
    lay_out(crossed, tmp_path, ".")
    with pytest.raises(InputError, match="sub-folder for each class"):
        job(tmp_path)


def test_folders_that_hide_or_are_no_images(folder, monkeypatch):
    shutil.copytree(folder / "igneous/S0", folder / "igneous/S0/@eaDir")
    assert len(load_collection(folder)) == 36
    scan = os.scandir

    def guarded(path):
        if str(path).endswith("igneous"):
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(folders.os, "scandir", guarded)
    with pytest.raises(InputError, match="igneous cannot be read"):
        load_collection(folder)


def test_a_name_that_is_not_utf8_stops_before_any_work(folder):
    (folder / "igneous/S0/PPL_0.png").rename(folder / os.fsdecode(b"igneous/S0/5\xb5m.png"))
    with pytest.raises(InputError, match="not valid UTF-8"):
        load_collection(folder)


def test_a_users_folder_is_never_taken_for_a_public_collection(folder, monkeypatch):
    monkeypatch.chdir(folder.rename(folder.with_name("nanjing")).parent)
    with pytest.raises(InputError, match=r"Write \./nanjing"):
        load_collection("nanjing")
    table = load_collection("./nanjing")
    assert (len(table), table.attrs["original"]) == (36, None)


def test_an_archive_is_called_an_archive(folder):
    with pytest.raises(InputError, match="Unpack it"):
        load_collection(shutil.make_archive(folder, "zip", folder))


def test_a_specimens_folder_beats_its_file_name(crossed, tmp_path):
    (tmp_path / "TS-44").mkdir()
    shutil.copy(crossed["path"][0], tmp_path / "TS-44/sample_44_10X_PP_1.png")
    assert list_unlabelled([tmp_path])["specimen"].tolist() == ["TS-44"]


@pytest.mark.parametrize("name", ["error_cell", "merged_cells", "spellings", "no_extensions"])
def test_workbooks_as_people_keep_them(shared, name):
    clean, found = (load_collection(shared / f"cases/tables/{n}.xlsx") for n in ("clean", name))
    pd.testing.assert_frame_equal(found[["path", "label"]], clean[["path", "label"]])
    np.testing.assert_array_equal(found["specimen"].factorize()[0], np.arange(27) // 3)


def test_a_name_that_fits_no_file_or_two_is_explained(folder, table):
    table[["name", "label"]].set_axis(["path", "label"], axis=1).to_csv(folder.parent / "t.csv")
    with pytest.raises(InputError, match=f"no such file in {folder.parent}/igneous/S0"):
        load_collection(folder.parent / "t.csv")
    shutil.copy(folder / "igneous/S0/PPL_0.png", folder / "igneous/S0/PPL_0.tif")
    (folder / "t.csv").write_text("path,label\nigneous/S0/PPL_0,a\n")
    with pytest.raises(InputError, match=r"could be PPL_0.png, PPL_0.tif"):
        load_collection(folder / "t.csv")


def test_ids_that_mean_unknown_are_counted_as_missing(crossed, tmp_path):
    rows = crossed[["path", "label", "specimen"]].copy()
    rows.loc[:3, "specimen"] = ["?", "-", "n/a", "Unknown"]
    rows.to_csv(tmp_path / "t.csv", index=False)
    result = evaluate(tmp_path / "t.csv", "majority")
    assert "upper bound" in result.meaning and "only 20 of 24 images have" in result.meaning
    assert result.table["group"].nunique() == 12


def test_wrong_ids_are_joined_and_named_and_saved_folds_are_mended(crossed, tmp_path):
    wrong = crossed.drop(columns="group").assign(field=None)
    wrong.loc[1, "specimen"] = "typo"
    saved = pd.DataFrame({"path": wrong["name"], "specimen": wrong["specimen"], "format": 1})
    saved.assign(repeat=0, fold=wrong["specimen"].factorize()[0] % 3).to_csv(tmp_path / "f.csv")
    with pytest.warns(InputWarning, match=r"moved whole into one fold: \[S0, typo\]"):
        result = evaluate(wrong, "majority", folds=tmp_path / "f.csv")
    assert result.folds[0, 0] == result.folds[0, 1]
    assert joined(result.table) == [["S0", "typo"]] and "S0 + typo" in repr(result)


def test_released_folds_are_accepted(shared):
    result = evaluate(shared / "released/slides", "majority", folds=shared / "released/folds.csv")
    saved = pd.read_csv(shared / "released/folds.csv").set_index("path")["fold"]
    assert result.folds[0].tolist() == saved[result.table["name"]].tolist()


@pytest.mark.parametrize("name", ["sycamore", "nanjing"])
def test_finding_fields_leaves_the_published_folds_alone(real, name):
    real(name)
    table = with_groups(load_collection(name))
    assert joined(table) == []
    assert (pd.Series(make_folds(table)[0]).groupby(table["specimen"]).nunique() == 1).all()


def test_train_keeps_wells_however_they_are_given(table, tmp_path):
    wells = "W" + (table["specimen"].str[1:].astype(int) // 3).astype(str)
    table[["path", "label", "specimen"]].assign(Group=wells).to_csv(tmp_path / "t.csv", index=False)
    sources = with_groups(table.assign(well=wells), "well"), table.assign(group=wells)
    for source in (*sources, tmp_path / "t.csv"):
        folds = pd.Series(train(source, "majority").split["fold"])
        assert folds.nunique() == 4 and (folds.groupby(wells).nunique() == 1).all()


def test_a_class_with_one_specimen_is_learnt_but_not_scored(table):
    model = train(table[(table["label"] != "igneous") | (table["specimen"] == "S0")])
    assert "igneous" in model.classifier.classes_
    assert model.evaluation.scores["scored_images"].tolist() == [24] * 3
    assert "Untested, and left out of the score: igneous" in repr(model)


def test_a_facies_of_one_well_is_untested(table):
    number = table["specimen"].str[1:].astype(int)
    wells = table.assign(well=(number // 3).where(table["label"] != "igneous", 0))
    assert evaluate(wells, "colour", group_by="well").untested == ["igneous"]


def test_classes_that_are_mostly_missed_are_named(table, tmp_path):
    model = train(table, "majority")
    missed = "It mostly misses metamorphic (0% found), sedimentary (0% found)."
    assert missed in repr(model)
    assert missed in model.predict(table["path"][0]).report(tmp_path / "r.html").read_text()
