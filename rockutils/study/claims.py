"""Hold each published claim against a run's tables."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from rockutils.plots.captions import display_name
from rockutils.scoring.metrics import holm
from rockutils.study import published

WHOLE_NANJING = "put the whole set in data/nanjing, then ./run_all.sh --profile standard"
CONTRAST = "Adam and RMSprop minus SGD and Adadelta"  # a row of notebook 03's comparisons
LEAST_PLANTED = 0.01  # the least that a planted avoidance must score for the measure to be of use


class Claim(NamedTuple):
    """What a paper says, and what we found.

    If there is a ``p_value``, the verdict is the one that stands should the test succeed.
    """

    claim: str
    measured: str
    verdict: str
    p_value: float = np.nan


def _sign(gain: float) -> str:
    return "holds" if gain > 0 else "does not hold"


def _bounds(low: float, high: float) -> str:
    """Judge a claim that a quantity is positive from its interval."""
    if low > 0:
        return "holds"
    return "does not hold" if high < 0 else "within noise"


def judge(claims: Iterable[tuple[str, Claim]]) -> pd.DataFrame:
    """Tabulate claims with what each was measured on, correcting for the number of tests."""
    rows = [(source, *claim) for source, claim in claims]
    table = pd.DataFrame(rows, columns=["measured on", *Claim._fields])
    table["corrected_p"] = holm(table["p_value"].astype(float))
    table["verdict"] = table["verdict"].mask(table["corrected_p"] >= 0.05, "within noise")
    return table


def accuracy_claim(name: str, score: pd.Series, three_groups: bool) -> Iterator[Claim]:
    """Yield the FSHNet paper's headline for a collection, if it has one."""
    measured = f"{score['image_accuracy']:.1%} of {score['scored_images']:.0f} images"
    if name == "nanjing":
        quoted = published.FSHNET.loc["fshnet", "nanjing"]
        verdict = _bounds(
            score["image_accuracy_low"] - quoted, score["image_accuracy_high"] - quoted
        )
        if not three_groups:
            measured, verdict = f"{measured}, by rock type", f"not yet measured: {WHOLE_NANJING}"
        yield Claim(f"FSHNet gets {quoted:.2%} on three rock groups", measured, verdict)
    if name == "sycamore":
        quoted = published.FSHNET.loc["fshnet", "sycamore"]
        verdict = "cannot be tested: our copy has four classes"
        yield Claim(f"FSHNet gets {quoted:.0%} on five microfacies", measured, verdict)


def gain_claims(gains: pd.DataFrame) -> Iterator[Claim]:
    """Yield the FSHNet paper's claims that one model beats another, from notebook 05."""
    for row in gains.itertuples():
        claim = f"{display_name(row.model)} beats {display_name(row.against)}"
        measured = f"a gain of {100 * row.difference:.1f} points"
        yield Claim(claim, measured, _sign(row.difference), row.p_value)


def time_claim(times: pd.DataFrame) -> Claim:
    """Return the FSHNet paper's claim about speed, from notebook 05."""
    fshnet, fusion = times.set_index("model").loc[["fshnet", "fusion"], "test_milliseconds"]
    return Claim(
        "FSHNet answers in half the fusion network's time",
        f"{fshnet:.0f} against {fusion:.0f} ms from file to label",
        "cannot be tested: the paper does not say what its times include",
    )


def field_claim(both: pd.DataFrame) -> Claim:
    """Return the alteration paper's headline on unseen groups, from notebook 03."""
    (row,) = both.itertuples()
    quoted = published.ALTERATION.loc[row.model, "accuracy"]
    verdict = _bounds(row.by_group_low - quoted, row.by_group_high - quoted)
    if row.group == "field":
        verdict = "cannot be tested: our copy names no specimens, and fields give an upper bound"
    measured = f"{row.by_group:.1%} of {row.images_by_group:,} images; {row.by_image:.1%} by image"
    return Claim(f"{display_name(row.model)} gets {quoted:.0%}", measured, verdict)


def grid_claim(grid: pd.DataFrame) -> Claim:
    """Return the alteration paper's claim about all its pairs, from notebook 03."""
    accuracy, least = grid["accuracy"], published.ALTERATION["accuracy"].min()
    return Claim(
        f"Every network and optimizer gets at least {least:.1%}",
        f"{accuracy.min():.1%} to {accuracy.max():.1%}",
        "holds" if accuracy.min() >= least else "does not hold",
    )


def optimizer_claim(gains: pd.DataFrame) -> Claim:
    """Return the alteration paper's ranking of the optimizers, from notebook 03."""
    row = gains.set_index("comparison").loc[CONTRAST]
    measured = f"a gain of {100 * row['difference']:.1f} points on SGD and Adadelta"
    claim = "Adam and RMSprop are the most accurate optimizers"
    return Claim(claim, measured, _sign(row["difference"]), row["p_value"])


def heat_claims(heat: pd.DataFrame) -> Iterator[Claim]:
    """Yield the claims about Grad-CAM, from notebook 06.

    A map avoids the dark if it does so at least half as much as the planted one, which puts no
    heat at all on a dark pixel.
    """
    rows = heat.set_index("model")
    networks = rows[rows.index != "planted"]
    for name, row in networks.iterrows():
        claim = f"{display_name(name)}'s Grad-CAM avoids the extinct background"
        measured = f"{row['dark_heat']:.1%} of the heat on {row['dark_area']:.1%} of the area"
        if "planted" not in rows.index:
            yield Claim(claim, measured, "not yet measured: it needs notebook 06's planted map")
            continue
        planted = rows.loc["planted"]
        measured += f"; a map that wholly avoids it has {planted['dark_heat']:.1%}"
        if planted["avoidance_low"] <= 0 or planted["avoidance"] < LEAST_PLANTED:
            yield Claim(claim, measured, "cannot be tested: the grid is too coarse to show it")
        else:
            yield Claim(claim, measured, _sign(row["beyond_half"]), row["p_value"])
    if "vgg16" in networks.index and len(networks) > 1:
        vgg, others = networks.loc["vgg16"], networks.drop("vgg16")
        yield Claim(
            "VGG16's maps are the most diffuse",
            ", ".join(f"{display_name(n)} {share:.0%}" for n, share in networks["spread"].items()),
            _bounds(
                vgg["spread_low"] - others["spread_high"].max(),
                vgg["spread_high"] - others["spread_low"].max(),
            ),
        )
