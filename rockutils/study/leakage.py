"""Experiments that show how a score gets inflated, and how it grows with more specimens."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rockutils.classifier import Classifier
from rockutils.data.groups import thin
from rockutils.data.splits import Split
from rockutils.models.svm import fit_svm, svm_probabilities
from rockutils.scoring.fitting import run
from rockutils.scoring.metrics import Predictions, score_table, scores


def deal_labels(table: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Shuffle the labels among whole groups, so that they say nothing about the rock."""
    labels = table.groupby("group")["label"].first()
    dealt = pd.Series(np.random.default_rng(seed).permutation(labels.to_numpy()), labels.index)
    table = table.assign(label=table["group"].map(dealt))
    table.attrs["original"] = None  # The published folds are balanced for the true labels.
    return table


def svm_on(
    features: pd.DataFrame, splits: Sequence[Split], selector: object | None = None
) -> Predictions:
    """Cross-validate FSHNet's SVM on given features, indexed like the table.

    Whatever made the features is outside the folds, so this leaks if it saw the labels.
    """
    parts = []
    for train, _, test in splits:
        classes, labels = np.unique(train["label"].to_numpy(str), return_inverse=True)
        x, groups = features.loc[train.index].to_numpy(), train["group"].to_numpy()
        state = fit_svm(x, labels, groups, selector=selector)
        probabilities = svm_probabilities(state, features.loc[test.index].to_numpy())
        parts.append(Predictions(test, probabilities, classes))
    return Predictions.pooled(parts)


def side_by_side(by_image: Predictions, by_group: Predictions) -> dict[str, object]:
    """Return one model's accuracy under both splits, with intervals and sizes."""
    row: dict[str, object] = {"group": by_group.rows.attrs["split_by"]}
    for name, result in (("by_image", scores(by_image)), ("by_group", scores(by_group))):
        row |= {name + end: result[f"image_accuracy{end}"] for end in ("", "_low", "_high")}
        row[f"images_{name}"] = result["scored_images"]
    return row | {"groups": result["scored_groups"]}


def learning_curve(model: Classifier, splits: Sequence[Split], draws: int = 3) -> pd.DataFrame:
    """Score the same test images after training on 1, 2, 4... groups of each class."""
    most = min(split.train.groupby("label")["group"].nunique().min() for split in splits)
    results = {}
    for count in sorted({*(2 ** np.arange(int(np.log2(most)) + 1)), most}):
        parts = [
            run(model, Split(thin(train, count, len(train), draw), None, test.assign(repeat=draw)))
            for train, _, test in splits
            for draw in range(draws)
        ]
        results[int(count)] = Predictions.pooled([part.test for part in parts])
    return score_table(results).rename_axis("training groups in each class")
