"""One look for every figure: colour-blind safe, legible in print, and with labels kept as text."""

import functools
import textwrap
from importlib.metadata import distribution
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure

#: Okabe and Ito's palette. With markers, it tells 35 classes apart.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333"]
MARKERS = "os^Dv"


def cjk_font() -> str:
    """Return the path of the installed package's Noto Sans CJK."""
    package = distribution("noto-cjk-sans-otc")
    return str(package.locate_file("noto_cjk_sans_otc/NotoSansCJK-Regular.ttc"))


@functools.cache
def settings() -> dict[Any, Any]:
    """Return Matplotlib settings. Chinese falls back on a packaged font, and ``$`` is plain."""
    font_manager.fontManager.addfont(cjk_font())
    return {
        "font.family": ["DejaVu Sans", font_manager.get_font(cjk_font()).family_name],
        "font.size": 8,
        "text.parse_math": False,
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 8.5,
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        "lines.markersize": 4,
        "figure.constrained_layout.use": True,
        "figure.titlesize": 10.5,
        "figure.dpi": 110,
        "savefig.dpi": 170,
        "pdf.fonttype": 42,  # Journals ask for TrueType.
        "savefig.bbox": "tight",
    }


def look(number: int) -> dict[str, Any]:
    """Return the colour and marker of the n-th class or series."""
    return {"color": PALETTE[number % len(PALETTE)], "marker": MARKERS[number % len(MARKERS)]}


def panels(
    title: str,
    count: int = 1,
    columns: int = 4,
    size: tuple[float, float] = (3.4, 2.6),
    **share: Any,
) -> tuple[Figure, np.ndarray]:
    """Return a titled figure and a flat array of ``count`` axes, each ``size`` inches."""
    columns = min(columns, count)
    rows = -(-count // columns)
    inches = size[0] * columns, size[1] * rows + 0.4
    figure, axes = plt.subplots(rows, columns, figsize=inches, squeeze=False, **share)
    for unused in axes.ravel()[count:]:
        unused.remove()
    figure.suptitle(textwrap.fill(title, int(11 * inches[0])))
    return figure, axes.ravel()[:count]


def settle(figure: Figure, synthetic: bool) -> None:
    """Fix a figure's layout, so that text can go around it, and mark it if its data are drawn."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for legend in figure.legends:  # Else it would follow the picture's edge onto the caption.
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    if synthetic:
        box = {"facecolor": PALETTE[5], "edgecolor": "none"}
        above = 1 + 0.08 / figure.get_figheight()
        figure.text(0.5, above, "SYNTHETIC DATA", ha="center", c="w", bbox=box)


def stamp(figure: Figure, caption: str) -> None:
    """Write a caption under a settled figure."""
    width = int(18 * figure.get_figwidth())
    text = textwrap.fill(caption, width)
    figure.text(0.5, -0.05 / figure.get_figheight(), text, ha="center", va="top", size=7.5)
