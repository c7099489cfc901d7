"""Charts of scores with their intervals. Each draws on the axes that it is given."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rockutils.plots.captions import display_name
from rockutils.plots.style import PALETTE, look

#: The headline's bars: each one's column in the table, name and colour.
BARS = {
    "by_image": ("FSHNet, split by image", PALETTE[1]),
    "by_group": ("FSHNet, unseen groups", PALETTE[0]),
    "ours": ("Our model, unseen groups", PALETTE[2]),
}


def _rows(ax: Axes, names: Sequence[object] | pd.Index) -> None:
    ax.set_yticks(range(len(names)), [textwrap.fill(display_name(name), 34) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)


def _legend(ax: Axes) -> None:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1)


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


def band(table: pd.DataFrame, column: str, ax: Axes) -> None:
    """Draw a fraction against the table's index, in percent, inside its interval."""
    ax.plot(table.index, 100 * table[column], **look(0))
    ends = 100 * table[f"{column}_low"], 100 * table[f"{column}_high"]
    ax.fill_between(table.index, *ends, color=PALETTE[0], alpha=0.15, lw=0)
    ax.set(xlabel=str(table.index.name).capitalize(), ylabel="Images right (%), 95% interval")


def headline(table: pd.DataFrame, ax: Axes) -> None:
    """Draw each collection's three accuracies as bars, which must be of the same images."""
    sizes = table[[f"images_{column}" for column in BARS]]
    if (sizes.nunique(axis=1) > 1).any():
        raise ValueError(f"The bars are not of the same images:\n{sizes}")
    for number, (column, (label, colour)) in enumerate(BARS.items()):
        place = np.arange(len(table)) + 0.27 * (number - 1)
        bars = ax.barh(place, 100 * table[column], 0.25, color=colour, label=label)
        counts = zip(table[column], table[f"images_{column}"], strict=True)
        texts = [f"{share:.1%} of {images:,}" for share, images in counts]
        if number == 0:
            notes = zip(texts, table["protocol"], strict=True)
            texts = [f"{text}, {protocol}" for text, protocol in notes]
        ax.bar_label(bars, texts, label_type="center", color="w" if number else "k")
        ax.hlines(place, 100 * table[f"{column}_low"], 100 * table[f"{column}_high"], "k", lw=1)
    names = []
    for row in table.itertuples():
        bound = " (upper bound)" if row.group == "field" else ""
        frozen = "" if row.model == "fshnet" else "\nFSHNet frozen"
        names.append(f"{row.Index}\n{row.groups} {row.group}s{bound}{frozen}")
    _rows(ax, table.index)
    ax.set(yticklabels=names, xlim=(0, 100), xlabel="Images right, % (lines: 95% intervals)")
    _legend(ax)
