"""Figures of training and its outcome: curves, confusion matrices and the confused images."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from rockutils.plots.captions import display_name
from rockutils.plots.plates import plate, thumbnails
from rockutils.plots.style import panels
from rockutils.scoring.metrics import Predictions


def _spread_out(ax: Axes, measure: str) -> None:
    """Give halving the errors, or the loss, the same height everywhere."""
    if measure != "accuracy":
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
        return
    ax.set_yscale("function", functions=(lambda a: -np.log(1.02 - a), lambda y: 1.02 - np.exp(-y)))
    ax.set(yticks=[0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 1], ylim=(0, 1.003))
    ax.yaxis.set(major_formatter=PercentFormatter(1, 0), minor_locator=NullLocator())


def curve_panels(histories: Mapping[str, Sequence[pd.DataFrame]], measure: str) -> Figure:
    """Draw each model's ``accuracy`` or ``loss`` by epoch, from Keras's history of each fit."""
    title = f"{measure.capitalize()} while training"
    size = (2.3, 2) if len(histories) > 2 else (3.6, 2.6)
    figure, axes = panels(title, len(histories), size=size, sharey=True)
    parts = {measure: "Training", f"val_{measure}": "Validation"}
    for ax, (name, fits) in zip(axes, histories.items(), strict=True):
        for number, history in enumerate(fits):
            curves = history.filter(list(parts)).rename(columns=parts)
            sns.lineplot(curves, markers=True, ax=ax, legend=ax is axes[0] and number == 0)
        ax.set(title=display_name(name), xlabel="Epoch", ylabel=measure.capitalize())
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    _spread_out(axes[0], measure)
    return figure


def confusion(predictions: Predictions, ax: Axes, names: bool = True) -> None:
    """Draw a confusion matrix of counts, shaded by each true class's share."""
    counts = predictions.confusion()
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    numbers = [str(number + 1) for number in range(len(counts))]
    named = [f"{display_name(label)}  {n}" for n, label in zip(numbers, counts.index, strict=True)]
    texts = counts.astype(str).where(counts > 0, "") if len(counts) <= 25 else False
    ticks = {"xticklabels": numbers, "yticklabels": named if names else numbers}
    shading = {"cmap": "Blues", "vmin": 0, "vmax": 1, "cbar": False, "square": True}
    sns.heatmap(shares, annot=texts, fmt="", annot_kws={"size": 7}, ax=ax, **ticks, **shading)
    ax.set(xlabel="Predicted class", ylabel="True class" if names else "")
    ax.tick_params(labelrotation=0)
    ax.spines[:].set_visible(True)


def confusion_panels(results: Mapping[str, Predictions]) -> Figure:
    """Draw each model's confusion matrix, with the class names once in each row."""
    side = min(1.4 + 0.14 * len(next(iter(results.values())).classes), 12)
    size = side + 1.6 / min(len(results), 4), side + 0.2
    figure, axes = panels("Confusion on held-out images", len(results), size=size)
    for number, (name, result) in enumerate(results.items()):
        confusion(result, axes[number], names=number % 4 == 0)
        right = f"{result.correct.mean():.1%} of {len(result.rows):,}"
        axes[number].set_title(f"{display_name(name)}\n{right}")
    return figure


def confusion_figure(predictions: Predictions, model: str, about: str) -> Figure:
    """Draw one confusion matrix that stands alone: named classes, counts, shares and a scale."""
    counts = predictions.confusion()
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    texts = counts.astype(str) + shares.map("\n{:.0f}%".format)
    side = min(2.2 + 0.4 * len(counts), 24)
    right = f"{predictions.correct.mean():.1%} of {len(predictions.rows):,} right"
    title = f"{display_name(model).removesuffix(' (ours)')}: {right}"
    figure, (ax,) = panels(title, size=(side + 0.7, side))
    names = [textwrap.fill(display_name(label), 18) for label in counts.index]
    sns.heatmap(
        shares.set_axis(names).set_axis(names, axis=1),
        annot=texts.where(counts > 0, "") if len(counts) <= 40 else False,
        fmt="",
        cmap="Blues",
        vmin=0,
        vmax=100,
        square=True,
        xticklabels=True,
        yticklabels=True,
        cbar_kws={"label": "Share of the true class, %", "shrink": 0.7},
        ax=ax,
    )
    ax.set(
        xlabel="Predicted class", ylabel="True class", title=textwrap.fill(about, int(10 * side))
    )
    ax.tick_params("x", labelrotation=90)
    ax.tick_params("y", labelrotation=0)
    ax.spines[:].set_visible(True)
    return figure


def confused_pairs(results: Predictions, pairs: int = 4) -> Figure:
    """Show the pairs of classes that are most confused, with the images nearest to the wrong one.

    Pairs rank by their errors and then by the probability given to the wrong class, so there is
    something to look at even where no image was missed.
    """
    truth = results.rows["label"].to_numpy(str)
    given = pd.DataFrame(results.probabilities, columns=results.classes)
    errors, means = results.confusion(), given.groupby(truth).mean()
    wrong = [(true, other) for true in means.index for other in means if other != true]
    wrong.sort(key=lambda pair: (errors.loc[pair], means.loc[pair]), reverse=True)
    images = results.rows.drop_duplicates("path").set_index("path", drop=False)
    by_image = given.groupby(results.rows["path"].to_numpy()).mean()
    rows = {}
    for true, other in wrong[:pairs]:
        ranked = images.loc[by_image[other].sort_values(ascending=False).index]
        shown = ranked[ranked["label"] == other].head(1), ranked[ranked["label"] == true].head(3)
        count = f"{errors.loc[true, other]} of {errors.loc[true].sum():,} answers"
        name = f"{display_name(true)}\ntaken for\n{display_name(other)}\n{count}"
        rows[name] = thumbnails(pd.concat(shown))
    headings = ["The other class", "Most mistaken", "Second", "Third"]
    return plate("The most confused pairs of classes", rows, headings)
