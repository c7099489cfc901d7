"""Tables that say how far a model's confidence can be trusted."""

import numpy as np
import pandas as pd

from rockutils.scoring.metrics import Predictions


def reliability(predictions: Predictions, bins: int = 6) -> pd.DataFrame:
    """Return mean confidence and accuracy in bins that hold equally many images."""
    rows = pd.DataFrame({"confidence": predictions.confidence, "accuracy": predictions.correct})
    rank = rows["confidence"].rank(method="first") - 1
    return rows.groupby(bins * rank // len(rows)).mean()


def coverage(predictions: Predictions) -> pd.DataFrame:
    """Return, for each least confidence, the share of images answered and their accuracy."""
    levels = pd.Index(np.arange(0, 100, 5) / 100, name="min_confidence")
    answered = predictions.confidence >= levels.to_numpy()[:, None]
    right = (answered & predictions.correct).sum(axis=1)
    table = pd.DataFrame(
        {"coverage": answered.mean(axis=1), "answered": answered.sum(axis=1)}, levels
    )
    return table.assign(accuracy=right / table["answered"].where(table["answered"] > 0))


def by_light(predictions: Predictions) -> dict[str, Predictions]:
    """Split predictions by light, so that each specimen gets a verdict from each and from all."""
    light = predictions.rows["light"]
    each = {name: predictions.where(light == name) for name in sorted(light.dropna().unique())}
    return (each if len(each) > 1 else {}) | {"all lights": predictions}


def disputed(predictions: Predictions) -> pd.DataFrame:
    """List the specimens, or fields, whose verdict is not their label, the surest first."""
    unit = next(c for c in ("specimen", "field", "name") if predictions.rows[c].notna().all())
    verdicts = predictions.by(unit)
    table = verdicts.rows[[unit, "label"]].assign(
        predicted=verdicts.predicted, confidence=verdicts.confidence, example=verdicts.rows["name"]
    )
    wrong = table[~verdicts.correct].sort_values("confidence", ascending=False)
    return wrong.drop_duplicates([unit, "label"]).set_index(unit)
