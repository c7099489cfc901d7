"""Plates: figures that show a collection's pixels."""

import textwrap
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rockutils import store
from rockutils.data.images import read_resized
from rockutils.data.pixels import files, identities
from rockutils.machine import parallel
from rockutils.plots.captions import display_name
from rockutils.plots.style import PALETTE, panels

HEAT = "inferno"


def thumbnails(table: pd.DataFrame, width: int = 320) -> list[np.ndarray]:
    """Read a table's images small, each in its own proportions."""
    heights = np.clip(width * table["height"] // table["width"], 1, 3 * width)
    return [
        read_resized(path, (int(height), width), bits)
        for (path, bits), height in zip(files(table), heights, strict=True)
    ]


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Lay a map with values from 0 to 1 over an image in grey: the brighter, the higher."""
    smooth = cv2.resize(heat.astype(np.float32), pixels.shape[1::-1])
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    return (0.45 * grey + 0.55 * 255 * colormaps[HEAT](smooth)[..., :3]).astype(np.uint8)


def heat_colours(heat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Colour a map from 0 to 1, small but in an image's proportions, for a page to lay over it."""
    height, width = (max(1, round(96 * side / max(shape[:2]))) for side in shape[:2])
    smooth = cv2.resize(heat.astype(np.float32), (width, height))
    return colormaps[HEAT](smooth, bytes=True)[..., :3]


def plate(
    title: str, rows: Mapping[str, Sequence[np.ndarray]], columns: Sequence[str] = ()
) -> Figure:
    """Lay out named rows of images, under column headings."""
    width = max(len(row) for row in rows.values())
    first = next(image for row in rows.values() for image in row)
    size = 1.5 + 1 / width, 1.5 * min(first.shape[0] / first.shape[1], 1.5) + 0.1
    figure, axes = panels(title, len(rows) * width, width, size)
    for row_axes, (name, images) in zip(axes.reshape(-1, width), rows.items(), strict=True):
        for ax, image in zip(row_axes, images, strict=False):
            ax.imshow(image)
        label = "\n".join(textwrap.fill(line, 18) for line in display_name(name).splitlines())
        row_axes[0].set_ylabel(label, rotation=0, ha="right", va="center")
    for ax, heading in zip(axes, columns, strict=False):
        ax.set_title(display_name(heading))
    for ax in axes:
        ax.set(xticks=[], yticks=[], frame_on=False)
    return figure


def gallery(table: pd.DataFrame, columns: int = 4) -> Figure:
    """Show a few groups of each class, each in every light that the collection has."""
    table = table.assign(light=table["light"].fillna(""))
    lights = sorted(table["light"].unique())
    slots = [(n, light) for n in range(max(1, columns // len(lights))) for light in lights]
    blank, rows = np.full((3, 4, 3), 255, np.uint8), {}
    for label, members in table.groupby("label"):
        order = pd.factorize(members["group"])[0]
        picks = [members[(order == n) & (members["light"] == light)].head(1) for n, light in slots]
        rows[str(label)] = [thumbnails(pick)[0] if len(pick) else blank for pick in picks]
    return plate("What each class looks like", rows, [light for _, light in slots])


def remember_thumbnails(table: pd.DataFrame) -> None:
    """Keep small copies of training images in the store, so that a model file needs no pixels."""

    def keep(row: int) -> None:
        rows = table.iloc[[row]]
        store.cached(
            "thumbnails", identities(rows)[0], lambda: {"pixels": thumbnails(rows, 160)[0]}
        )

    parallel(keep, range(len(table)), "thumbnails")


def remembered_thumbnail(identity: str) -> np.ndarray | None:
    """Return a copy that `remember_thumbnails` kept on this computer, if there is one."""
    return (store.load(store.entry("thumbnails", identity)) or {}).get("pixels")


def class_map(title: str, overview: np.ndarray, grid: np.ndarray, shares: pd.Series) -> Figure:
    """Draw a scan beside its grid of labels. Statuses, in brackets, are grey; glass is white."""
    height, width = overview.shape[:2]
    figure, axes = panels(title, 2, size=(4, 0.9 + 4 * min(height / width, 2)))
    greys = {"(uncertain)": "0.85", "(unfamiliar)": "0.6"}
    classes = sorted(set(shares.index) - set(greys))
    many = colormaps["viridis"](np.linspace(0, 1, len(classes)))
    colours = greys | dict(zip(classes, PALETTE if len(classes) < 8 else many, strict=False))
    painted = [[to_rgb(colours.get(label, "white")) for label in row] for row in grid]
    for ax, image in zip(axes, (overview, painted), strict=True):
        ax.imshow(image, extent=(0, width, height, 0))
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
    keys = [Patch(color=colours[label]) for label in shares.index]
    names = [f"{label}: {share:.0%}" for label, share in shares.items()]
    figure.legend(
        keys, names, loc="outside lower center", ncols=4, title="Share of the rock's area"
    )
    return figure
