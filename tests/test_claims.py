import pandas as pd
import pytest

from rockutils.study import claims


def gains(*rows):
    table = pd.DataFrame(rows, columns=["difference", "p_value"])
    return [("data", claim) for claim in claims.gain_claims(table.assign(model="a", against="b"))]


def test_one_lucky_gain_among_twelve_does_not_hold():
    assert claims.judge(gains((0.05, 0.03)))["verdict"].tolist() == ["holds"]
    table = claims.judge(gains((0.05, 0.03), *[(0.01, 0.5)] * 11))
    assert set(table["verdict"]) == {"within noise"}
    assert table["corrected_p"][0] == pytest.approx(0.36)


def test_a_clear_gain_or_loss_survives_the_correction():
    table = claims.judge(gains((0.1, 0.001), (-0.1, 0.001), *[(0.01, 0.5)] * 10))
    assert table["verdict"][:3].tolist() == ["holds", "does not hold", "within noise"]


@pytest.mark.parametrize(
    ("planted", "measured", "verdict"),
    [(0.002, 0.002, "cannot be tested"), (0.04, 0.001, "does not hold"), (0.04, 0.03, "holds")],
)
def test_avoidance_is_judged_against_the_planted_map(planted, measured, verdict):
    heat = pd.DataFrame({"model": ["planted", "resnet50"], "avoidance": [planted, measured]})
    heat = heat.assign(dark_area=0.05, dark_heat=0.05 - heat["avoidance"], p_value=0.001)
    heat = heat.assign(avoidance_low=heat["avoidance"] / 2, beyond_half=measured - planted / 2)
    table = claims.judge(("data", claim) for claim in claims.heat_claims(heat))
    assert table["verdict"].str.split(":").str[0].tolist() == [verdict]


def test_a_score_on_other_classes_never_judges_the_papers_accuracy():
    ends = {"image_accuracy": 0.8, "image_accuracy_low": 0.7, "image_accuracy_high": 0.9}
    score = pd.Series(ends | {"scored_images": 288})
    (part,), (whole,) = (claims.accuracy_claim("nanjing", score, each) for each in (False, True))
    assert part.verdict.startswith("not yet measured") and whole.verdict == "does not hold"
