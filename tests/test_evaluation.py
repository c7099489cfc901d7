import json
import shutil

import numpy as np
import pandas as pd

from rockutils import evaluate, load_collection, make_model, with_groups
from rockutils.cli import main
from rockutils.data.splits import make_folds, splits
from rockutils.models import baselines
from rockutils.models.baselines import Colour
from rockutils.scoring.fitting import cross_validate


def test_json_has_the_promised_fields_and_the_baselines(sections, tmp_path, capsys):
    command = ["evaluate", str(sections), "--model", "efficientnetv2b0-frozen", "--json"]
    assert main([*command, "--save-folds", str(tmp_path / "folds.csv")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["split_by"], result["upper_bound"]) == ("specimen", False)
    for name in ("image_accuracy", "specimen_accuracy", "macro_f1"):
        assert 0 <= result[f"{name}_low"] <= result[name] <= result[f"{name}_high"] <= 1
    assert result["image_accuracy"] > 0.6 > result["models"]["majority"]["image_accuracy"]
    assert set(result["against"]) == {"colour", "majority"}
    assert main([*command, "--folds", str(tmp_path / "folds.csv"), "--seed", "5"]) == 0
    assert json.loads(capsys.readouterr().out) == result


def test_a_score_by_field_is_called_an_upper_bound(table, tmp_path):
    for row in table.itertuples():
        (tmp_path / row.label).mkdir(exist_ok=True)
        shutil.copy(row.path, tmp_path / row.label / f"{row.Index}.png")
    result = evaluate(tmp_path, "colour")
    assert "upper bound, not the accuracy on new specimens" in repr(result)
    assert "--specimen-pattern" in result._repr_html_()
    assert result.to_dict()["specimen_accuracy"] is None


def test_no_fit_sees_a_specimen_that_it_is_scored_on(table, monkeypatch):
    fitted, learn = [], Colour._learn

    def watched(self, rows, labels):
        fitted.append(set(rows["specimen"]))
        return learn(self, rows, labels)

    monkeypatch.setattr(Colour, "_learn", watched)
    table = table[1:]  # so that no other test's runs are in the store
    rows = cross_validate(Colour(), table, make_folds(table)).rows
    scored = [set(fold["specimen"]) for _, fold in rows.groupby("fold")]
    assert fitted == [set(table["specimen"]) - held for held in scored]
    assert sorted(rows["path"]) == sorted(table["path"])


def test_random_labels_fool_a_split_by_image_but_not_ours(real, lesson):
    real(name := "nanjing")
    dealt = lesson("08")["deal_labels"](with_groups(load_collection(name)))
    model, chance = make_model("efficientnetv2b0-frozen"), 1 / dealt["label"].nunique()
    by_image, by_specimen = (
        cross_validate(model, table, make_folds(table)).correct.mean()
        for table in (with_groups(dealt, "image"), dealt)
    )
    assert by_image > 0.8
    assert by_specimen < chance + 0.15


def test_a_learning_curve_scores_the_same_images_at_each_size(table, lesson):
    curve = lesson("08", frozen=Colour())["learning_curve"](splits(table, make_folds(table)))
    assert curve["scored_images"].to_dict() == {1: 36, 2: 36, 3: 36}


def test_a_command_says_how_it_read_its_source_and_bad_input_is_one_line(sections, capsys):
    assert main(["evaluate", str(sections), "--model", "colour", "--group-by", "well"]) == 1
    printed = capsys.readouterr()
    read, classes, example, error = printed.err.splitlines()
    assert (printed.out, read) == ("", f"Read {sections.name}: 36 images, 12 specimens.")
    assert classes == "Classes: igneous (12), metamorphic (12), sedimentary (12)."
    assert example == "For example, igneous/S0/PPL_0.png: class igneous, specimen S0."
    assert "no column 'well'" in error


def test_the_colour_baseline_learns_from_a_share_of_each_class(table, monkeypatch):
    seen = []
    monkeypatch.setattr(baselines, "fit_svm", lambda x, labels, *_: seen.append(labels) or {})
    first, second, third = (rows for _, rows in table.groupby("label"))
    uneven = pd.concat([first, second, third.head(1)])  # 12, 12 and 1 images
    Colour(most_images=8).fit(uneven)
    Colour(most_images=25).fit(uneven)
    assert [np.bincount(labels).tolist() for labels in seen] == [[4, 4, 1], [12, 12, 1]]
