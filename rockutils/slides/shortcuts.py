"""How well the class can be guessed from clues that are not the rock's fabric."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from rockutils.data.colour import colour_numbers
from rockutils.data.splits import make_folds, splits
from rockutils.models.baselines import Majority
from rockutils.scoring.metrics import Predictions, compare, scores

BASELINE = "commonest class"


def _clues(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each clue that varies, as numbers."""
    clues = {
        "image size": table[["height", "width"]],
        "file size": table["path"].map(lambda path: Path(path).stat().st_size).to_frame(),
        "mean colour": pd.DataFrame(colour_numbers(table)[:, :3], table.index),
        "light": table[["light"]],
        "magnification": table.filter(["magnification", "um_per_pixel"]),
        "scale bar or caption": table[["has_overlay"]],
    }
    numbers = {name: pd.get_dummies(clue).fillna(0) for name, clue in clues.items()}
    return {name: x for name, x in numbers.items() if (x.nunique() > 1).any()}


def shortcuts(table: pd.DataFrame) -> pd.DataFrame:
    """Cross-validate a small forest on each clue alone, with the table's groups kept whole.

    ``predicts`` says whether a clue beats always naming the commonest class by more than noise.
    """
    folds = splits(table, make_folds(table))
    majority = Majority().fit(table)
    results = {
        BASELINE: [Predictions(t, majority.predict_proba(t), majority.classes_) for *_, t in folds]
    }
    for name, x in _clues(table).items():
        results[name] = []
        for train, _, test in folds:
            forest = ExtraTreesClassifier(30, min_samples_leaf=3, random_state=0)
            forest.fit(x.loc[train.index].to_numpy(float), train["label"])
            probabilities = forest.predict_proba(x.loc[test.index].to_numpy(float))
            results[name].append(Predictions(test, probabilities, np.array(forest.classes_, str)))
    pooled = {name: Predictions.pooled(parts) for name, parts in results.items()}
    rows = []
    for result in pooled.values():
        gain = compare(result, pooled[BASELINE])
        accuracy = {k: v for k, v in scores(result).items() if k.startswith("image_accuracy")}
        rows.append(accuracy | {"predicts": gain["beyond_noise"] and gain["difference"] > 0})
    return pd.DataFrame(rows, pd.Index(list(pooled), name="clue"))
