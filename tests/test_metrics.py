import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score, precision_recall_fscore_support

from rockutils.plots import charts, style
from rockutils.plots.training import confusion
from rockutils.scoring import metrics
from rockutils.scoring.intervals import accuracy_interval, mean_interval
from rockutils.scoring.metrics import Predictions


def answers(truth, predicted, views=1):
    group = np.repeat(np.arange(len(truth)), views)
    rows = {"label": np.repeat(list(truth), views), "group": group, "specimen": group}
    table = pd.DataFrame(rows).assign(path=range(len(group)))
    return Predictions.from_labels(table, np.repeat(list(predicted), views))


def test_scores_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).choice(list("abc"), (2, 90))
    result = answers(truth, predicted)
    assert metrics.scores(result)["macro_f1"] == pytest.approx(
        f1_score(truth, predicted, average="macro")
    )
    ours = metrics.per_class(result)[["precision", "recall", "f1"]].T
    theirs = precision_recall_fscore_support(truth, predicted, average=None)
    np.testing.assert_allclose(ours, theirs[:3])


def test_more_views_of_the_same_specimens_do_not_narrow_an_interval():
    def width(specimens, views):
        scores = metrics.scores(answers("ab" * specimens, "aa" * specimens, views))
        return scores["image_accuracy_high"] - scores["image_accuracy_low"]

    assert width(10, 25) == pytest.approx(width(10, 1))
    assert width(250, 1) == pytest.approx(2 * 1.96 * 0.5 / 500**0.5, rel=0.1)


def test_a_few_specimens_without_an_error_prove_little():
    scores = metrics.scores(answers("ababab", "ababab", views=50))
    assert scores["image_accuracy_low"] == pytest.approx(0.5407, abs=1e-4)  # Clopper and Pearson


def test_a_specimens_verdict_averages_its_images():
    rows = pd.DataFrame({"label": "a", "specimen": "s", "group": 0, "path": range(3)})
    result = Predictions(rows, np.array([[0.4, 0.6], [0.4, 0.6], [1, 0]]), np.array(["a", "b"]))
    scores = metrics.scores(result)
    assert (scores["image_accuracy"], scores["specimen_accuracy"]) == (1 / 3, 1)
    assert scores["ece"] == pytest.approx(0.4)


def test_a_comparison_counts_specimens_and_not_images():
    truth = "ab" * 15
    perfect = answers(truth, truth, views=20)
    assert not metrics.compare(perfect, answers(truth, "ba" + truth[2:], 20))["beyond_noise"]
    gain = metrics.compare(perfect, answers(truth, "aa" * 15, 20))
    assert (gain["beyond_noise"], gain["difference"]) == (True, 0.5)


def test_folds_that_learnt_other_classes_are_aligned():
    pooled = Predictions.pooled([answers("bc", "bc"), answers("ab", "ab")])
    assert pooled.predicted.tolist() == list("bcab")


def test_heat_is_measured_against_the_dark_area(lesson):
    darkness = np.tile([1.0, 0.0], (3, 2, 1))
    maps = np.array([[[1, 1], [1, 1]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]], np.float32)
    np.testing.assert_allclose(
        lesson("06")["heat_measures"](maps, darkness), [[0.5, 0.5, 0, 1], [0.5, 0, 0.5, 0.25]]
    )


@pytest.mark.filterwarnings("error")
def test_a_confusion_chart_shows_its_counts_and_any_label_as_text():
    labels = ["花岗岩", r"$\nosuchcommand$"]
    with plt.rc_context(style.settings()):
        figure, (ax,) = style.panels("Confusion")
        confusion(answers([labels[1]] * 3 + labels[:1], labels[:1] * 4), ax)
        figure.canvas.draw()  # A missing glyph would warn, and mathematics would not parse.
    counts = {text.get_position(): text.get_text() for text in ax.texts if text.get_text()}
    assert counts == {(1.5, 0.5): "3", (1.5, 1.5): "1"}
    plt.close(figure)


@pytest.mark.parametrize("groups", [10, 33, 100])
@pytest.mark.parametrize("accuracy", [0.6, 0.9, 0.99])
@pytest.mark.parametrize("correlation", [0.1, 0.5, 0.9])
def test_intervals_cover_the_truth_with_correlated_images_and_unequal_groups(
    groups, accuracy, correlation
):
    random, covered = np.random.default_rng(0), []
    weight = 1 / correlation - 1
    for _ in range(400):
        sizes = np.ceil(random.lognormal(1.5, 0.8, groups)).astype(int)
        rates = random.beta(weight * accuracy, weight * (1 - accuracy), groups)
        group = np.repeat(np.arange(groups), sizes)
        found = accuracy_interval("a", random.random(len(group)) < rates[group], pd.Series(group))
        covered.append(found["a_low"] <= accuracy <= found["a_high"])
    assert np.mean(covered) >= 0.93


def test_one_image_of_each_specimen_gives_the_exact_binomial_interval():
    found = accuracy_interval("a", np.arange(33) < 31, pd.Series(range(33)))
    exact = stats.binomtest(31, 33).proportion_ci()
    assert (found["a_low"], found["a_high"]) == pytest.approx(tuple(exact))


def test_a_mean_of_single_values_has_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    _, *ends = mean_interval("mean", values, pd.Series(range(12))).values()
    assert ends == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))


def test_the_paired_test_is_the_sign_test_where_groups_are_single_images():
    gain = np.repeat([1.0, -1.0, 0.0], [12, 4, 30])
    found = metrics.paired_test(gain, pd.Series(range(46)))["p_value"]
    assert found == pytest.approx(stats.binomtest(12, 16).pvalue, abs=0.01)


def test_the_headline_labels_each_bar_with_its_own_score_and_the_same_images():
    row = {"model": "fshnet", "group": "specimen", "groups": 33, "protocol": "as published"}
    for column, share in (("by_image", 0.99), ("by_group", 0.75), ("ours", 0.9)):
        row |= {column + end: share for end in ("", "_low", "_high")} | {f"images_{column}": 288}
    table = pd.DataFrame([row], ["nanjing"])
    figure, (ax,) = style.panels("Headline")
    charts.headline(table, ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([99, 75, 90])
    texts = [text.get_text() for text in ax.texts]
    assert texts == ["99.0% of 288, as published", "75.0% of 288", "90.0% of 288"]
    with pytest.raises(ValueError, match="not of the same images"):
        charts.headline(table.assign(images_by_image=58), ax)
    plt.close(figure)
