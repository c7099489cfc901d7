import numpy as np
import pytest
import skrebate
from sklearn.utils.estimator_checks import check_estimator

from rockutils import InputError, ReliefF
from rockutils.models import relieff


def planted(sizes, features=12):
    y = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(0).normal(size=(len(y), features))
    x[:, 2] += 2 * y
    return x, y


@pytest.mark.parametrize("sizes", [(30, 45), (95, 130, 310), (4, 30, 7), (6, 30)])
def test_scores_are_skrebates(sizes):
    x, y = planted(sizes)
    theirs = skrebate.ReliefF(n_neighbors=10).fit(x, y).feature_importances_
    np.testing.assert_allclose(ReliefF().fit(x, y).feature_importances_, theirs, atol=1e-6)


def test_many_text_labels_are_classes():
    x, y = planted([12] * 14)
    names = np.array(list("qwertyuiopasdf"))[y]
    theirs = skrebate.ReliefF(n_neighbors=5, label_type="multiclass").fit(x, y)
    ours = ReliefF(1, n_neighbors=5).fit(x, names)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)
    np.testing.assert_array_equal(ours.transform(x), x[:, [2]])


def test_a_dead_channel_changes_no_other_score():
    x, y = planted((20, 20, 20))
    padded = ReliefF().fit(np.column_stack([x, np.zeros(len(x))]), y).feature_importances_
    np.testing.assert_allclose(padded, [*ReliefF().fit(x, y).feature_importances_, 0], atol=1e-7)


def test_the_printed_algorithm_follows_its_listing():
    x, y = planted((9, 8, 7))
    weights = np.zeros(x.shape[1])
    for i, row in enumerate(x):
        nearest = [j for j in np.argsort(abs(x - row).sum(axis=1)) if j != i]
        hit, miss = (next(j for j in nearest if (y[j] == y[i]) == same) for same in (True, False))
        weights += abs(row - x[miss]) - abs(row - x[hit])
    ours = relieff.PrintedRelief().fit(x, y).feature_importances_
    np.testing.assert_allclose(ours, (weights - weights.min()) / np.ptp(weights), atol=1e-5)


def test_it_follows_scikit_learns_conventions():
    results = check_estimator(ReliefF(2), on_skip=None, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="n_neighbors is 0"):
        ReliefF(n_neighbors=0).fit(*planted((5, 5)))
