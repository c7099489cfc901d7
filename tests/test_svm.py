import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rockutils import ReliefF
from rockutils.models.svm import PENALTIES, fit_svm, svm_probabilities


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("kernel", PENALTIES)
def test_saved_arrays_answer_as_scikit_learn_does(kernel, classes):
    x, y = make_classification(400, n_informative=6, n_classes=classes, random_state=0)
    state = fit_svm(x[:200], y[:200], np.arange(200) // 4, kernel, ReliefF(8))
    svc = SVC(C=state["penalty"].item(), kernel=kernel, gamma="auto", break_ties=True)
    theirs = make_pipeline(ReliefF(8), StandardScaler(), svc).fit(x[:200], y[:200])
    ours = svm_probabilities(state, x[200:]).argmax(axis=1)
    np.testing.assert_array_equal(ours, theirs.predict(x[200:]))


def test_with_one_group_a_class_the_papers_c_is_used():
    x, y = make_classification(40, random_state=0)
    assert fit_svm(x, y, groups=y)["penalty"] == 0.1


def test_the_search_for_c_is_the_lessons_grid_search(lesson):
    x, labels = make_classification(120, 30, n_informative=5, n_classes=3, random_state=1)
    train = pd.DataFrame({"group": np.arange(120) // 3})
    search = lesson("05", "svm", "search", labels=labels, train=train)["search"].fit(x, labels)
    state = fit_svm(x, labels, train["group"].to_numpy(), "linear", ReliefF(500))
    assert state["penalty"] == search.best_params_["svc__C"] != 0.1
    np.testing.assert_array_equal(svm_probabilities(state, -x).argmax(axis=1), search.predict(-x))
