import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from rockutils import InputError, load_collection, with_groups
from rockutils.data import public
from rockutils.data.splits import make_folds
from rockutils.data.tables import read_table, write_table
from rockutils.errors import InputWarning
from rockutils.models.names import make_model
from rockutils.scoring.fitting import cross_validate

FACTS = ["name", "label", "specimen"]
CLEAN = "path,label,specimen\nigneous/S0/PPL_0.png,NA,007\nigneous/S3/PPL_0.png,tuff,8\n"


def test_specimen_folders_and_lights_are_understood(table):
    assert list(table)[:6] == ["path", "label", "specimen", "field", "light", "um_per_pixel"]
    assert table.loc[0, [*FACTS, "light"]].tolist() == [
        "igneous/S0/PPL_0.png",
        "igneous",
        "S0",
        "PPL",
    ]
    assert table.groupby("label")["specimen"].nunique().tolist() == [4, 4, 4]


def test_system_files_and_notes_are_ignored(folder, table):
    picture = folder / "igneous/S0/PPL_0.png"
    for junk in ("__MACOSX/a.png", ".ipynb_checkpoints/a.png", "igneous/._a.png", "Thumbs.db"):
        (folder / junk).parent.mkdir(exist_ok=True)
        shutil.copy(picture, folder / junk)
    (folder / "igneous/notes.txt").write_text("cut in May")
    pd.testing.assert_frame_equal(load_collection(folder)[FACTS], table[FACTS])


def test_split_and_light_folders_are_neither_classes_nor_specimens(table, tmp_path):
    for row in table.itertuples():
        part = "Test" if row.specimen in ("S0", "S1") else "train"
        target = tmp_path / part / row.label / row.light / f"{row.specimen}_{row.Index}.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, target)
    loaded = load_collection(tmp_path)
    assert set(loaded["label"]) == set(table["label"])
    assert loaded["split"].value_counts().to_dict() == {"train": 30, "test": 6}
    assert loaded["specimen"].isna().all()
    assert load_collection(tmp_path, "([^_]+)_")["specimen"].nunique() == 12
    with pytest.raises(InputError, match="matches no file name"):
        load_collection(tmp_path, "slide(.)")


def test_bad_files_are_named_and_left_out(folder):
    (folder / "igneous/S0/empty.jpg").touch()
    shutil.copy(folder / "igneous/S0/PPL_0.png", folder / "metamorphic/S1/twin.png")
    with pytest.warns(InputWarning, match=r"(?s)two classes.*empty.jpg: .*empty.*twin.png"):
        assert len(load_collection(folder)) == 35


def test_sources_without_two_classes_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="Check the spelling"):
        load_collection("sycamor")
    (tmp_path / "none").mkdir()
    with pytest.raises(InputError, match="holds no images"):
        load_collection(tmp_path / "none")
    for rock in ("igneous", "metamorphic"):
        shutil.rmtree(folder / rock)
    with pytest.raises(InputError, match=r"only one class.*sedimentary"):
        load_collection(folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("path,label,specimen", "Path, LABEL ,Specimen"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("/", "\\"),
        "Thin sections, spring term\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_tables_as_people_save_them(folder, text):
    (folder / "labels.csv").write_bytes(text.encode())
    assert load_collection(folder / "labels.csv")[FACTS].to_numpy().tolist() == [
        line.split(",") for line in CLEAN.splitlines()[1:]
    ]


def test_a_workbook_gives_the_same_table(folder):
    cells = [line.split(",") for line in CLEAN.splitlines()]
    with pd.ExcelWriter(folder / "labels.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes")
        pd.DataFrame(cells).to_excel(book, sheet_name="s", header=False, index=False, startrow=2)
    assert load_collection(folder / "labels.xlsx")[FACTS].to_numpy().tolist() == cells[1:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("label", "rock").encode(), "columns path and label"),
        (CLEAN.replace("tuff", "tuff, welded").encode(), "line 3 has more cells"),
        (CLEAN.replace("specimen", "Label").encode(), "more than one 'label'"),
        (CLEAN.replace("tuff", "凝灰岩").encode("gbk"), "CSV UTF-8"),
        (CLEAN.replace("specimen", "um_per_pixel").replace(",8", ",x").encode(), "line 3.*'x'"),
        (b"path,label\n", "no rows"),
    ],
)
def test_ambiguous_tables_name_the_cause(folder, content, message):
    (folder / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_collection(folder / "labels.csv")


def test_written_text_is_never_a_formula(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "@x", "花"], "n": [-1.5, 0, 1]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", ["n"]).to_dict("list") == {
        "'=a": ["'=1+1", "'@x", "花"],
        "n": ["-1.5", "0", "1"],
    }


def test_the_whole_nanjing_set_runs_the_three_group_task(tmp_path, monkeypatch):
    listing = gzip.decompress((Path(__file__).parent / "data/nanjing_paths.txt.gz").read_bytes())
    for number, name in enumerate(listing.decode().splitlines()):
        (path := tmp_path / "nanjing" / name).parent.mkdir(parents=True, exist_ok=True)
        colour = tuple(200 * (path.name[0] == group) + number % 50 for group in "火变沉")
        Image.new("RGB", (8, 8), colour).save(path, comment=str(number))  # stand-in pixels
    monkeypatch.setenv("ROCKUTILS_DATA", str(tmp_path))
    table = with_groups(load_collection("nanjing"))
    counts = {"Metamorphic": 972, "Igneous": 963, "Sedimentary": 699}
    assert table["label"].value_counts().to_dict() == counts
    assert table[["specimen", "rock_type"]].nunique().tolist() == [324, 108]
    assert set(table["light"]) == {"PPL", "XPL", "gypsum"}
    described = public.classes().query("collection == 'nanjing'").set_index("name")["description"]
    assert all(name.isascii() and described[name] for name in table["rock_type"].unique())
    assert cross_validate(make_model("colour"), table, make_folds(table)).correct.all()
    assert with_groups(table, "rock_type")["group"].nunique() == 108


@pytest.mark.parametrize(("name", "classes"), [("nanjing", 11), ("sycamore", 4), ("alteration", 5)])
def test_real_collections_load_with_english_names(real, name, classes):
    real(name)
    table = load_collection(name)
    assert table["label"].nunique() == classes
    assert set(table["label"].map(public.class_name)) <= set(public.classes()["name"])
    assert table["specimen"].notna().all() == (name != "alteration")
    assert table["light"].notna().all()
