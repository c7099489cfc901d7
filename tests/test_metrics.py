import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from rockutils.plots import charts, style
from rockutils.plots.heat import heat_measures
from rockutils.scoring import metrics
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
    np.testing.assert_allclose(ours, precision_recall_fscore_support(truth, predicted)[:3])


def test_more_views_of_the_same_specimens_do_not_narrow_an_interval():
    def width(specimens, views):
        scores = metrics.scores(answers("ab" * specimens, "aa" * specimens, views))
        return scores["image_accuracy_high"] - scores["image_accuracy_low"]

    assert width(10, 25) == width(10, 1)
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


def test_heat_is_measured_against_the_dark_area():
    pixels = np.zeros((3, 8, 8, 3), np.uint8)
    pixels[:, :, 4:] = 200
    maps = np.array([[[1, 1], [1, 1]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]], np.float32)
    np.testing.assert_allclose(heat_measures(maps, pixels), [[0.5, 0.5, 1], [0.5, 0, 0.25]])


@pytest.mark.filterwarnings("error")
def test_a_confusion_chart_shows_its_counts_and_any_label_as_text():
    labels = ["花岗岩", r"$\nosuchcommand$"]
    with plt.rc_context(style.settings()):
        figure, (ax,) = style.panels("Confusion")
        charts.confusion(answers([labels[1]] * 3 + labels[:1], labels[:1] * 4), ax)
        figure.canvas.draw()  # A missing glyph would warn, and mathematics would not parse.
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(1, 0): "3", (1, 1): "1"}
    plt.close(figure)


@pytest.mark.parametrize("count", [7, 1500])  # one block of resamples, and several
def test_an_interval_is_that_of_resampling_groups_one_draw_at_a_time(count):
    values, random = np.random.default_rng(1).random(count), np.random.default_rng(0)
    draws = [values[random.integers(count, size=count)].mean() for _ in range(metrics.RESAMPLES)]
    expected = values.mean(), *np.percentile([values.mean(), *draws], [2.5, 97.5])
    found = metrics.mean_interval("mean", values, pd.Series(range(count)))
    assert list(found.values()) == pytest.approx(expected)
