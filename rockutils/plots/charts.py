"""Charts of collections and results. Each draws on the axes that it is given."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rockutils.plots.captions import display_name
from rockutils.plots.style import PALETTE, look
from rockutils.scoring.metrics import Predictions


def _rows(ax: Axes, names: Sequence[object] | pd.Index) -> None:
    ax.set_yticks(range(len(names)), [textwrap.fill(display_name(name), 34) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)


def _legend(ax: Axes) -> None:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1)


def counts(table: pd.DataFrame, ax: Axes, unit: str = "Images") -> None:
    """Draw a table of counts as stacked bars, one for each row."""
    left = np.zeros(len(table))
    for number, (name, values) in enumerate(table.items()):
        bars = ax.barh(
            range(len(table)), values, left=left, label=name, color=look(number)["color"]
        )
        left += values.to_numpy()
    ax.bar_label(bars, [f"{total:,.0f}" for total in left], padding=2)
    _rows(ax, table.index)
    ax.set(xlabel=unit, xlim=(0, 1.12 * left.max()))
    _legend(ax)


def histograms(pixels: np.ndarray, ax: Axes) -> None:
    """Draw how red, green, blue and brightness are distributed over a batch's pixels."""
    flat = pixels.reshape(1, -1, 3)
    channels = [*flat[0].T, cv2.cvtColor(flat, cv2.COLOR_RGB2GRAY).ravel()]
    styles = ("Red", 5, "-"), ("Green", 2, "--"), ("Blue", 0, ":"), ("Brightness", 6, "-")
    for values, (name, colour, line) in zip(channels, styles, strict=True):
        shares = 100 * np.bincount(values // 8, minlength=32) / len(values)
        ax.plot(np.arange(4, 256, 8), shares, line, color=PALETTE[colour], label=name)
    ax.set(xlabel="Pixel value", ylabel="Pixels (%)", xlim=(0, 255), ylim=(0, None))


def spread(table: pd.DataFrame, column: str, ax: Axes, by: str = "light") -> None:
    """Draw each image's value as a dot in its class's row."""
    row, labels = pd.factorize(table["label"], sort=True)
    place = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(table))
    kinds = table[by].fillna("not stated")
    for number, kind in enumerate(sorted(kinds.unique())):
        chosen = (kinds == kind).to_numpy()
        ax.scatter(table[column][chosen], place[chosen], 7, label=kind, lw=0, **look(number))
    _rows(ax, labels)
    ax.set_xlabel(column.capitalize())
    _legend(ax)


def curves(histories: Sequence[pd.DataFrame], measure: str, ax: Axes) -> None:
    """Draw ``accuracy`` or ``loss`` by epoch, with a pair of lines for each repeat."""
    for repeat, history in enumerate(histories):
        for number, (name, prefix) in enumerate((("Training", ""), ("Validation", "validation_"))):
            label = None if repeat else name
            ax.plot(history[prefix + measure], label=label, ms=2.5, **look(number))
    ax.set(xlabel="Epoch", ylabel=measure.capitalize())
    ax.set_ylim(0, 1.03 if measure == "accuracy" else None)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def confusion(predictions: Predictions, ax: Axes, names: bool = True) -> None:
    """Draw a confusion matrix of counts, shaded by each true class's share."""
    matrix = predictions.confusion()
    shares = matrix.to_numpy() / np.maximum(matrix.sum(axis=1).to_numpy()[:, None], 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(shares > 0) if len(matrix) <= 25 else []:
        colour = "white" if shares[row, column] > 0.55 else "black"
        count = str(matrix.iloc[row, column])
        ax.text(column, row, count, ha="center", va="center", color=colour, size=7)
    numbers = [str(number + 1) for number in range(len(matrix))]
    named = [f"{display_name(label)}  {n}" for n, label in zip(numbers, matrix.index, strict=True)]
    ax.set_xticks(range(len(matrix)), numbers)
    ax.set_yticks(range(len(matrix)), named if names else numbers)
    ax.set(xlabel="Predicted class", ylabel="True class" if names else None)
    ax.spines[:].set_visible(True)


def dots(table: pd.DataFrame, columns: dict[str, str], ax: Axes, unit: str = "Percent") -> None:
    """Draw fractions in percent, with intervals where the table has ``_low`` and ``_high``.

    ``columns`` maps the table's columns to their names in the legend.
    """
    shown = [column for column in columns if table[column].notna().any()]
    for number, column in enumerate(shown):
        place = np.arange(len(table)) + 0.7 * ((number + 0.5) / len(shown) - 0.5)
        ax.plot(100 * table[column], place, ls="", label=columns[column], **look(number))
        if f"{column}_low" in table:
            ends = 100 * table[f"{column}_low"], 100 * table[f"{column}_high"]
            ax.hlines(place, *ends, color=look(number)["color"], lw=1)
    _rows(ax, table.index)
    ax.set_xlabel(unit + (" (lines: 95% intervals)" if f"{shown[0]}_low" in table else ""))
    ax.grid(axis="x", color="0.9")
    if len(shown) > 1:
        _legend(ax)


def leak(table: pd.DataFrame, ax: Axes) -> None:
    """Join each model's accuracy ``by_image`` to its accuracy ``by_group``."""
    rows = np.arange(len(table))
    by_image, by_group = 100 * table["by_image"], 100 * table["by_group"]
    ax.hlines(rows, by_group, by_image, color="0.88", lw=7)
    ax.plot(by_image, rows, "s", color=PALETTE[1], ms=6, label="Split by image (papers' protocol)")
    ax.plot(by_group, rows, "o", color=PALETTE[0], ms=6, label="Split by group, 95% interval")
    ax.hlines(rows, 100 * table["by_group_low"], 100 * table["by_group_high"], PALETTE[0], lw=1)
    for row, image, group in zip(rows, by_image, by_group, strict=True):
        ax.text(image, row - 0.17, f"{image:.1f}", ha="center", size=7, color="#8a5f00")
        ax.text(group, row + 0.17, f"{group:.1f}", ha="center", va="top", size=7, color=PALETTE[0])
    _rows(ax, table.index)
    ax.set_xlabel("Images right (%)")


def headline(table: pd.DataFrame, ax: Axes) -> None:
    """Draw each collection's accuracy ``by_image`` and ``by_group``, and ``ours``, as bars."""
    series = {
        "by_image": ("FSHNet, split by image (papers' protocol)", PALETTE[1]),
        "by_group": ("FSHNet, unseen groups", PALETTE[0]),
        "ours": ("Our model, unseen groups", PALETTE[2]),
    }
    for number, (column, (label, colour)) in enumerate(series.items()):
        place = np.arange(len(table)) + 0.27 * (number - 1)
        bars = ax.barh(place, 100 * table[column], 0.25, color=colour, label=label)
        sizes = table["images_by_group" if number else "images_by_image"]
        texts = [f"{v:.1%} of {n:,}" for v, n in zip(table[column], sizes, strict=True)]
        ax.bar_label(bars, texts, label_type="center", color="w" if number else "k")
        ax.hlines(place, 100 * table[f"{column}_low"], 100 * table[f"{column}_high"], "k", lw=1)
    _rows(ax, table.index)
    names = [
        f"{row.Index}\n{row.groups} {row.group}s{' (upper bound)' * (row.group == 'field')}"
        + "\nFSHNet frozen" * (row.model != "fshnet")
        for row in table.itertuples()
    ]
    ax.set(yticklabels=names, xlim=(0, 100), xlabel="Images right, % (lines: 95% intervals)")
    _legend(ax)


def band(table: pd.DataFrame, column: str, ax: Axes, number: int = 0, label: str = "") -> None:
    """Draw a fraction against the table's index, in percent, inside its interval."""
    ax.plot(table.index, 100 * table[column], label=label, **look(number))
    ends = 100 * table[f"{column}_low"], 100 * table[f"{column}_high"]
    ax.fill_between(table.index, *ends, color=look(number)["color"], alpha=0.15, lw=0)
    ax.set(xlabel=str(table.index.name).capitalize(), ylabel="Images right (%), 95% interval")


def embedding(points: np.ndarray, labels: pd.Series, ax: Axes) -> None:
    """Draw a two-dimensional embedding, whose axes have no meaning."""
    for number, label in enumerate(sorted(labels.unique())):
        chosen = points[(labels == label).to_numpy()]
        ax.scatter(
            chosen[:, 0],
            chosen[:, 1],
            14,
            label=display_name(label),
            lw=0,
            alpha=0.85,
            **look(number),
        )
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)


def ranked_weights(weights: np.ndarray, sources: np.ndarray, kept: int, ax: Axes) -> None:
    """Draw features' weights from best to worst, coloured by the backbone that they come from."""
    order = np.argsort(-weights)
    for number, source in enumerate(dict.fromkeys(sources)):
        ranks = np.flatnonzero(sources[order] == source)
        label = f"{display_name(source)}: {np.sum(ranks < kept)} of {len(ranks):,} kept"
        heights = np.where(sources[order] == source, weights[order], 0)
        ax.stairs(heights, fill=True, color=PALETTE[number], lw=0, label=label)
    ax.axvline(kept, color="k", ls="--", lw=1)
    ax.set(xlabel="Rank of feature", ylabel="Weight")
    ax.legend()
