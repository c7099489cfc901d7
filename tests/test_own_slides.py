"""From a folder to a model file, predictions, a report and a map."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rockutils import InputError, evaluate, load_model, make_model, store, train
from rockutils.cli import main
from rockutils.data import scans
from rockutils.data.synthetic import Section
from rockutils.slides import modelfile
from rockutils.teaching.picker import picker
from rockutils.texture import tiles

FIRST_FORMAT = Path(__file__).parent / "data" / "format1"
ROCKS = ["igneous", "metamorphic", "sedimentary"]


@pytest.fixture(scope="module")
def model_file(sections, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "my.rockmodel"
    assert main(["train", str(sections), "--um-per-pixel", "2", "--out", str(path)]) == 0
    return path


@pytest.fixture
def new(tmp_path):
    """Two new specimens, an empty file, and a picture of no rock with an awkward name."""
    for rock, specimen in (("metamorphic", "=A1"), ("sedimentary", "岩2")):
        (folder := tmp_path / "new" / specimen).mkdir(parents=True)
        for angle in (0, 30):
            pixels = Section(rock, 40, (144, 192)).photograph("XPL", angle)
            Image.fromarray(pixels).save(folder / f"{angle}.png")
    (folder / "empty.jpg").touch()
    Image.new("RGB", (200, 150), "red").save(tmp_path / "new" / "<script>.png")
    return tmp_path / "new"


def test_the_model_file_says_what_it_is_and_holds_no_path_or_pickle(model_file, sections):
    about, arrays = modelfile.read(model_file)
    assert (about["classes"], about["scores"]["split_by"]) == (ROCKS, "specimen")
    assert not any(array.dtype.hasobject for array in arrays.values())
    texts = json.dumps(about) + str([a.tolist() for a in arrays.values() if a.dtype.kind == "U"])
    assert "igneous/S0/PPL_0.png" in texts
    assert str(sections.parent) not in texts
    assert "accuracy to expect on new specimens" in repr(load_model(model_file))
    assert model_file.with_suffix(".audit.html").exists()


def test_every_image_gets_a_row_and_every_specimen_a_verdict(model_file, new, tmp_path):
    out = tmp_path / "answers.csv"
    with pytest.warns(UserWarning, match="empty.jpg: unreadable: the file is empty"):
        command = ["predict", str(model_file), str(new), "--out", str(out), "--report"]
        assert main([*command, "--min-confidence", "0"]) == 0
    rows = pd.read_csv(out)
    assert list(rows) == ["path", "label", "confidence", "status", *ROCKS]
    assert rows["status"].tolist() == ["unfamiliar", *["ok"] * 4, "unreadable"]
    np.testing.assert_allclose(rows[ROCKS][:5].sum(axis=1), 1, atol=1e-4)
    verdicts = pd.read_csv(tmp_path / "answers_specimens.csv")
    assert verdicts[["specimen", "images", "label"]].to_numpy().tolist() == [
        ["'=A1", 2, "metamorphic"],
        ["岩2", 2, "sedimentary"],
    ]
    page = out.with_suffix(".html").read_text(encoding="utf-8")
    assert page.index("</table>") < page.index("empty.jpg") < page.index("岩2/0.png")
    assert "2 of 3; 1 unreadable" in page and "&lt;script&gt;.png" in page
    assert page.count('src="data:') == 5 * (2 + 3)
    assert "<script" not in page
    assert "@font-face" in page


def test_the_level_of_abstention_is_the_users(model_file, new):
    model = load_model(model_file)
    assert set(model.predict(new / "=A1", min_confidence=1).images["status"]) == {"uncertain"}
    with pytest.raises(InputError, match="fraction from 0 to 1"):
        model.predict(new, min_confidence=70)


@pytest.mark.parametrize("name", ["fshnet", "colour"])
def test_other_models_reload_with_the_same_answers(name, table, tmp_path):
    brief = (
        {} if name == "colour" else {"backbones": ("efficientnetv2b0",), "epochs": 1, "views": 0}
    )
    table = table[table["specimen"].isin(["S0", "S1", "S3", "S4"])]
    model = train(table, make_model(name, **brief))
    assert (model.about["sharpness"] != 1) == (name == "fshnet")  # calibrated on unseen groups
    model.save(tmp_path / "model")
    paths = list(table["path"][:2])
    if name == "fshnet":  # in another process, with an empty store
        command = [sys.executable, "-m", "rockutils", "predict", "model", *paths, "--out", "a.csv"]
        environment = os.environ | {"ROCKUTILS_CACHE": str(tmp_path)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=True
        )
        assert b"oneDNN" not in done.stderr
        again = pd.read_csv(tmp_path / "a.csv")
    else:
        answers = load_model(tmp_path / "model").predict(*paths)
        again = answers.images
        assert 'class="heat"' not in answers.cards()
    np.testing.assert_allclose(again[ROCKS[:2]], model.predict(*paths).probabilities, atol=1e-3)


def test_a_file_of_the_first_format_opens_with_its_answers():
    expected = pd.read_csv(FIRST_FORMAT / "answers.csv")
    rows = load_model(FIRST_FORMAT / "synthetic.model").predict(FIRST_FORMAT).images
    assert rows["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(rows[ROCKS], expected[ROCKS], atol=0.02)


def test_a_damaged_foreign_or_newer_file_is_refused(model_file, tmp_path, monkeypatch):
    content, path = model_file.read_bytes(), tmp_path / "model"
    for spoilt in (content[:5000], content[:30_000] + b"x" * 9 + content[30_009:], b"hello"):
        path.write_bytes(spoilt)
        with pytest.raises(InputError, match="damaged, or is not a rockutils model"):
            load_model(path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("about.npy", "w") as entry:
        np.save(entry, np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="not a rockutils model"):
        load_model(path)
    monkeypatch.setattr(modelfile, "FORMAT", 1)
    with pytest.raises(InputError, match="Upgrade rockutils"):
        load_model(model_file)


def test_no_output_may_replace_an_input(model_file, new, capsys):
    for out in (model_file, new / "=A1/0.png"):
        before = out.read_bytes()
        assert main(["predict", str(model_file), str(new), "--out", str(out)]) == 1
        assert out.read_bytes() == before
    assert "Choose another output" in capsys.readouterr().err


@pytest.mark.parametrize("zoom", [1, 2])
def test_a_mosaic_becomes_its_known_layout(model_file, sections, tmp_path, zoom):
    layout = ["igneous/S0", "metamorphic/S1", None, "sedimentary/S2", "sedimentary/S5", None]
    mosaic = Image.new("RGB", (3 * 192, 2 * 144), (240, 238, 235))
    for number, name in enumerate(layout):
        if name:
            mosaic.paste(
                Image.open(sections / name / "XPL_0.png"), (number % 3 * 192, number // 3 * 144)
            )
    mosaic.resize((zoom * 576, zoom * 288)).save(scan := tmp_path / "scan.png")
    command = ["map", str(model_file), str(scan), "--out", str(tmp_path)]
    assert main(command) == 1  # It asks for the scale.
    assert main([*command, "--um-per-pixel", str(2 / zoom)]) == 0
    rows = pd.read_csv(tmp_path / "tiles.csv").fillna({"label": ""})
    assert rows["label"].tolist() == [(name or "").split("/")[0] for name in layout]
    fractions = pd.read_csv(tmp_path / "fractions.csv").set_index("label")["area_fraction"]
    assert fractions.to_dict() == {"sedimentary": 0.5, "igneous": 0.25, "metamorphic": 0.25}
    assert (tmp_path / "map.png").exists()


def test_a_scan_past_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.new("RGB", (2000, 1000)).save(path := tmp_path / "scan.png")
    path.write_bytes(path.read_bytes()[:200])  # Decoding would fail with another message.
    monkeypatch.setattr(scans, "LARGEST_SCAN", 10**6)
    with pytest.raises(InputError, match=r"2,000 x 1,000 pixels.*at most 1 megapixels"):
        scans.read_scan(path)


def test_the_picker_clears_its_page_whatever_goes_wrong(model_file, new, monkeypatch):
    model = load_model(model_file)
    choice, asker, page = picker(model, [new / "=A1/0.png", new / "岩2/0.png"]).children
    assert "<b>Metamorphic</b>" in page.value
    asker.act("begin", size=10**9)
    assert page.value == "" and "1,000 MB" in asker.message
    choice.index = 1
    assert "<b>Sedimentary</b>" in page.value and asker.message == ""
    monkeypatch.setattr(model, "answer", lambda _: 1 / 0)
    choice.index = 0
    assert page.value == "" and "ZeroDivisionError" in asker.message


def test_the_views_of_a_field_in_a_flat_folder_get_one_verdict(model_file, tmp_path):
    for number, rock in enumerate(ROCKS):
        section = Section(rock, 50 + number, (144, 192))
        for light in ("PPL", "XPL"):
            Image.fromarray(section.photograph(light)).save(tmp_path / f"{number}_{light}.png")
    model = load_model(model_file)
    answers = model.predict(tmp_path)
    assert answers.specimens["field"].tolist() == [f"{n}_PPL.png, {n}_XPL.png" for n in range(3)]
    assert answers.specimens.loc[0, ["images", "label"]].tolist() == [2, "igneous"]
    np.testing.assert_allclose(answers.specimens[ROCKS][:1], [answers.probabilities[:2].mean(0)])
    assert list(answers.images) == ["path", "label", "confidence", "status", *ROCKS]
    for _ in range(2):  # The second time, it knows its own files.
        assert len(answers.save(tmp_path / "out/a.csv")) == 2
    assert model.predict(tmp_path, fields=False).specimens.empty


def test_evaluate_writes_what_a_paper_needs_and_takes_the_options_of_train(folder, capsys):
    shared = ["--um-per-pixel", "2", "--repeats", "2", "--against", "majority", "--model", "colour"]
    for _ in range(2):  # Its figure is not taken for an image, and is replaced.
        assert main(["evaluate", str(folder), *shared, "--out", str(folder / "paper")]) == 0
    answers = pd.read_csv(folder / "paper/predictions.csv").query("model == 'colour'")
    assert len(answers) == 2 * 36
    assert all((folder / "paper" / path).exists() for path in answers["path"])
    matrix = pd.read_csv(folder / "paper/confusion.csv").set_index("true class")[ROCKS]
    scores = pd.read_csv(folder / "paper/scores.csv").set_index("model")
    right = (answers["label"] == answers["predicted"]).mean()
    assert np.trace(matrix) / 72 == right == pytest.approx(scores["image_accuracy"]["colour"], 1e-5)
    assert "36 images in 12 groups, split by specimen" in scores["scored_on"]["colour"]
    capsys.readouterr()
    assert main(["train", str(folder), *shared, "--json", "--out", str(folder / "m")]) == 0
    assert json.loads(capsys.readouterr().out)["image_accuracy"] == pytest.approx(right)
    options = [set(inspect.signature(call).parameters) for call in (train, evaluate)]
    assert options[0] == options[1]


def test_clearing_the_store_leaves_other_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ROCKUTILS_CACHE", str(tmp_path))
    store.cached("runs", 1, lambda: {"a": np.zeros(250_000)})
    (mine := tmp_path / "runs/ab/mine.npz").parent.mkdir(exist_ok=True)
    mine.touch()
    main(["store"])
    assert "2.0 MB  runs" in capsys.readouterr().out
    main(["store", "--clear"])
    assert list(tmp_path.rglob("*.npz")) == [mine]


def test_copying_the_notebooks_keeps_a_users_changes(tmp_path):
    (tmp_path / "01_eda.ipynb").write_text("mine")
    assert main(["notebooks", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*.ipynb"))) == 14
    assert (tmp_path / "01_eda.ipynb").read_text() == "mine"


@pytest.mark.parametrize("name", ["texture", "colour", "efficientnetv2b0", "fshnet-frozen"])
def test_released_models_give_their_answers(name, shared):
    expected = pd.read_csv(shared / f"released/{name}.csv")
    rows = (
        load_model(shared / f"released/{name}.rockmodel").predict(shared / "released/images").images
    )
    assert rows["label"].tolist() == expected["label"].tolist()
    # In one image, FSHNet's vote between the two losing classes turns on the processor's precision.
    np.testing.assert_allclose(np.sort(rows[ROCKS]), np.sort(expected[ROCKS]), atol=0.03)
    if name != "fshnet-frozen":
        np.testing.assert_allclose(rows[ROCKS], expected[ROCKS], atol=0.03)


def test_training_images_are_marked(model_file, sections, new, tmp_path):
    shutil.copy(sections / "igneous/S0/PPL_0.png", new / "=A1/renamed.png")
    answers = load_model(model_file).predict(new / "=A1")
    assert answers.images["in_training"].tolist() == [False, False, True]
    assert answers.report(tmp_path / "r.html").read_text().count("In the training set") == 1


def test_answers_load_back_from_another_folder_but_never_as_labels(model_file, new, monkeypatch):
    monkeypatch.chdir(new)
    model = load_model(model_file)
    first = model.predict("=A1", "岩2/0.png")
    for name in ("answers.csv", "answers.xlsx"):
        saved = first.save(Path("../far/away", name))[0]
        np.testing.assert_allclose(model.predict(saved).probabilities, first.probabilities)
        with pytest.raises(InputError, match="a model's guesses"):
            train(saved)
    assert pd.read_excel(saved)["label"].tolist() == first.images["label"].tolist()


def test_an_image_that_exhausts_memory_costs_only_its_row(model_file, new, monkeypatch):
    cut, usual = tiles.cut, load_model(model_file).predict(new / "=A1").images["label"].tolist()

    def short(pixels, *arguments):
        if pixels.shape[1] == 200:
            raise MemoryError
        return cut(pixels, *arguments)

    monkeypatch.setattr(tiles, "cut", short)
    with store.scratch(), pytest.warns(UserWarning, match="script>.png: .*not enough memory"):
        answers = load_model(model_file).predict(new / "<script>.png", new / "=A1")
    assert answers.images["label"].tolist() == ["", *usual]


def test_a_store_that_cannot_be_written_does_not_stop_predict(model_file, new, tmp_path):
    (tmp_path / "file").touch()
    model = load_model(model_file)
    usual = model.predict(new / "=A1").images
    with store.at(tmp_path / "file/store"), pytest.warns(UserWarning, match="cannot be written"):
        pd.testing.assert_frame_equal(model.predict(new / "=A1").images, usual)


def test_glass_is_known_under_vignetting(sections):
    y, x = np.mgrid[-1:1:144j, -1:1:192j]
    light = (1 - 0.3 * (x**2 + y**2))[..., None]
    assert scans.is_glass((light * [240, 238, 235]).astype(np.uint8))
    rock = np.asarray(Image.open(sections / "sedimentary/S2/PPL_0.png"))
    assert not scans.is_glass((light * rock).astype(np.uint8))


def test_a_map_checks_its_confidence_and_its_scale(model_file, tmp_path):
    Image.new("RGB", (800, 600)).save(scan := tmp_path / "scan.png")
    model = load_model(model_file)
    with pytest.raises(InputError, match="fraction from 0 to 1"):
        model.map(scan, same_scale=True, min_confidence=70)
    with pytest.raises(InputError, match="makes it one tile"):
        model.map(scan, um_per_pixel=0.02)
