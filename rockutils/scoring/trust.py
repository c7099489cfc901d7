"""Look behind a score: in each light, and at the labels that a model disputes."""

import pandas as pd

from rockutils.scoring.metrics import Predictions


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
