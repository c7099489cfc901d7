"""Hold each published claim against a run's tables."""

from collections.abc import Iterator

import pandas as pd

from rockutils.plots.captions import display_name
from rockutils.study import published

Claim = tuple[str, str, str]  # the claim, what we measured, the verdict
WHOLE_NANJING = "put the whole set in data/nanjing, then ./run_all.sh --profile standard"


def _verdict(low: float, high: float) -> str:
    """Judge a claim that a quantity is positive from its interval."""
    return "holds" if low > 0 else "does not hold" if high < 0 else "within noise"


def accuracy_claim(name: str, scores: pd.DataFrame, three_groups: bool) -> Iterator[Claim]:
    """Yield the FSHNet paper's headline for a collection, if it has one, from notebook 05."""
    ours = scores.set_index("model").loc["fshnet"]
    measured = f"{ours['image_accuracy']:.1%} of {ours['scored_images']:.0f} images"
    if name == "nanjing":
        quoted = published.FSHNET.loc["fshnet", "nanjing"]
        verdict = "holds" if ours["image_accuracy_high"] >= quoted else "does not hold"
        if not three_groups:
            measured, verdict = f"{measured}, by rock type", f"not yet measured: {WHOLE_NANJING}"
        yield f"FSHNet gets {quoted:.2%} on three rock groups", measured, verdict
    if name == "sycamore":
        quoted = published.FSHNET.loc["fshnet", "sycamore"]
        verdict = "cannot be tested: our copy has four classes"
        yield f"FSHNet gets {quoted:.0%} on five microfacies", measured, verdict


def gain_claims(gains: pd.DataFrame) -> Iterator[Claim]:
    """Yield the FSHNet paper's claims that one model beats another, from notebook 05."""
    for row in gains.itertuples():
        sign = row.difference * row.beyond_noise
        yield (
            f"{display_name(row.model)} beats {display_name(row.against)}",
            f"a gain of {100 * row.difference:.1f} points, p = {row.p_value:.2f}",
            _verdict(sign, sign),
        )


def time_claim(times: pd.DataFrame) -> Claim:
    """Return the FSHNet paper's claim about speed, from notebook 05."""
    fshnet, fusion = times.set_index("model").loc[["fshnet", "fusion"], "test_milliseconds"]
    return (
        "FSHNet answers in half the fusion network's time",
        f"{fshnet:.0f} against {fusion:.0f} ms from file to label",
        "cannot be tested: the paper does not say what its times include",
    )


def field_claim(both: pd.DataFrame) -> Claim:
    """Return the alteration paper's headline on unseen groups, from notebook 03."""
    (row,) = both.itertuples()
    quoted = published.ALTERATION.loc[row.model, "accuracy"]
    return (
        f"{display_name(row.model)} gets {quoted:.0%}",
        f"{row.by_group:.1%} of {row.images_by_group:,} images; {row.by_image:.1%} by image",
        "cannot be tested: our copy names no specimens, and fields give only an upper bound"
        if row.group == "field"
        else _verdict(row.by_group - quoted + 1e-9, row.by_group_high - quoted),
    )


def alteration_claims(grid: pd.DataFrame, heat: pd.DataFrame) -> Iterator[Claim]:
    """Yield the alteration paper's claims, from the tables of notebooks 03 and 06."""
    accuracy, least = grid.set_index("model")["accuracy"], published.ALTERATION["accuracy"].min()
    yield (
        f"Every network and optimizer gets at least {least:.1%}",
        f"{accuracy.min():.1%} to {accuracy.max():.1%}",
        "holds" if accuracy.min() >= least else "does not hold",
    )
    means = accuracy.groupby(lambda name: name.split("-")[1]).mean()
    lead = means[["adam", "rmsprop"]].min() - means[["sgd", "adadelta"]].max()
    noise = 2 * grid["accuracy_sd"].mean()
    yield (
        "Adam and RMSprop are the most accurate optimizers",
        ", ".join(f"{display_name(name)} {mean:.1%}" for name, mean in means.items()),
        "cannot be tested with one repeat"
        if pd.isna(noise)
        else _verdict(lead - noise, lead + noise),
    )
    for row in heat.itertuples():
        slight = ": but by under a point" if 0 < row.avoidance_low <= row.avoidance < 0.01 else ""
        yield (
            f"{display_name(row.model)}'s Grad-CAM avoids the extinct background",
            f"{row.dark_heat:.1%} of the heat on {row.dark_area:.1%} of the area",
            _verdict(row.avoidance_low, row.avoidance_high) + slight,
        )
    spread = heat.set_index("model")
    vgg, others = spread.loc["vgg16"], spread.drop("vgg16")
    yield (
        "VGG16's maps are the most diffuse",
        ", ".join(f"{display_name(n)} {value:.0%}" for n, value in spread["spread"].items()),
        _verdict(
            vgg["spread_low"] - others["spread_high"].max(),
            vgg["spread_high"] - others["spread_low"].max(),
        ),
    )
