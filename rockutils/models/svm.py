"""Select features, standardise them and fit an SVM, with C chosen inside the training set."""

from itertools import combinations

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rockutils.classifier import fit_sharpness
from rockutils.data.splits import inner_folds
from rockutils.store import Arrays

#: The values of C to search. The first wins ties, and is used when no search is possible.
PENALTIES = {"linear": (0.1, 0.01, 1.0, 0.001, 10.0), "rbf": (10.0, 1.0, 100.0)}
USUAL_SHARPNESS = 1.5  # for scores that count votes


def _prepare(x: np.ndarray, labels: np.ndarray, selector: object | None) -> Arrays:
    state = {"kept": np.arange(x.shape[1])}
    if selector is not None:
        state = {"kept": clone(selector).fit(x, labels).get_support(indices=True)}
    scaler = StandardScaler().fit(x[:, state["kept"]])
    return state | {"mean": scaler.mean_, "scale": scaler.scale_}


def _standardised(state: Arrays, x: np.ndarray) -> np.ndarray:
    return (x[:, state["kept"]] - state["mean"]) / state["scale"]


def _machine(x: np.ndarray, labels: np.ndarray, kernel: str, penalty: float) -> Arrays:
    """Fit an SVC and return its one-against-one rules as plain arrays."""
    svc = SVC(C=penalty, kernel=kernel, gamma="auto").fit(x, labels)
    pairs = np.array(list(combinations(range(len(svc.classes_)), 2)))
    owner = labels[svc.support_]
    weights = np.zeros((len(owner), len(pairs)))  # support vectors x pairs
    for column, (first, second) in enumerate(pairs):
        weights[owner == first, column] = svc.dual_coef_[second - 1, owner == first]
        weights[owner == second, column] = svc.dual_coef_[first, owner == second]
    sign = -1 if len(pairs) == 1 else 1  # scikit-learn reverses the rule for two classes.
    rules = {"pairs": pairs, "intercepts": sign * svc.intercept_, "penalty": np.array(penalty)}
    if kernel == "linear":
        return rules | {"weights": sign * svc.support_vectors_.T @ weights}
    return rules | {"weights": sign * weights, "vectors": svc.support_vectors_}


def _scores(state: Arrays, x: np.ndarray) -> np.ndarray:
    """Return each class's votes, with ties broken by the margins as scikit-learn does."""
    x = _standardised(state, x)
    if "vectors" in state:
        x = rbf_kernel(x, state["vectors"])
    margins = x @ state["weights"] + state["intercepts"]  # images x pairs
    first, second = np.eye(state["pairs"].max() + 1)[state["pairs"].T]
    total = margins @ (first - second)
    return (margins >= 0) @ first + (margins < 0) @ second + total / (3 * (abs(total) + 1))


def fit_svm(
    x: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    kernel: str = "linear",
    selector: object | None = None,
    calibrate: bool = True,
) -> Arrays:
    """Fit the pipeline. Each fold of the search keeps groups whole and selects afresh.

    It equals a ``GridSearchCV`` for C, but selects once for all values and gives plain arrays.
    ``calibrate`` is for features that have not themselves learnt from these labels.
    """
    penalties = PENALTIES[kernel]
    scores: dict[float, list[np.ndarray]] = {penalty: [] for penalty in penalties}
    folds = inner_folds(labels, groups)
    for train, held in folds:
        state = _prepare(x[train], labels[train], selector)
        ready = _standardised(state, x[train])
        for penalty in penalties:
            machine = _machine(ready, labels[train], kernel, penalty)
            scores[penalty].append(_scores(state | machine, x[held]))
    best, sharpness = penalties[0], USUAL_SHARPNESS
    if folds:
        truth = np.concatenate([labels[held] for _, held in folds])
        best = max(penalties, key=lambda c: np.mean(np.vstack(scores[c]).argmax(axis=1) == truth))
    if folds and calibrate:
        owners = np.concatenate([groups[held] for _, held in folds])
        sharpness = fit_sharpness(np.vstack(scores[best]), truth, owners, USUAL_SHARPNESS)
    state = _prepare(x, labels, selector) | {"sharpness": np.array(sharpness)}
    return state | _machine(_standardised(state, x), labels, kernel, best)


def svm_probabilities(state: Arrays, x: np.ndarray) -> np.ndarray:
    """Apply what `fit_svm` returned."""
    return softmax(state["sharpness"] * _scores(state, x), axis=1)
