"""A scatter plot in which a point shows its image. It needs no kernel and no script."""

import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib import colormaps
from matplotlib.colors import to_hex

from rockutils.plots.captions import caption
from rockutils.plots.pages import render, with_font
from rockutils.plots.plates import thumbnails
from rockutils.plots.style import PALETTE

MOST_POINTS = 1000  # Each carries its picture, of about 6 kB.


def explorer(points: np.ndarray, table: pd.DataFrame) -> HTML:
    """Plot (images, 2) points, coloured by class or by group. A larger table is sampled."""
    x, y = (100 * (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9)).round(1).T
    rows = table.assign(x=x, y=y).sample(min(len(table), MOST_POINTS), random_state=0)
    rows["class_number"], classes = pd.factorize(rows["label"], sort=True)
    rows["group_number"], groups = pd.factorize(rows["group"])
    scattered = np.arange(len(groups)) * 0.618 % 1  # Neighbours differ most.
    many = [to_hex(colour) for colour in colormaps["turbo"](scattered)]
    page = render(
        "explorer",
        points=list(zip(rows.itertuples(), thumbnails(rows, 160), strict=True)),
        classes=classes,
        class_colours=PALETTE,
        group_colours=many,
        unit=table.attrs.get("split_by", "group"),
        caption=caption(table),
    )
    return HTML(render("frame", page=with_font(page), title="Images placed by t-SNE"))
