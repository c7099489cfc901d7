"""Turn a large mosaic or slide scan into a class map with area fractions."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from rockutils import store
from rockutils.data import outputs, scans
from rockutils.data.images import image_size
from rockutils.data.labels import check_scale
from rockutils.data.pixels import as_rows
from rockutils.data.tables import write_table
from rockutils.errors import InputError
from rockutils.machine import progress
from rockutils.plots import plates, style
from rockutils.slides.prediction import check_confidence, verdicts
from rockutils.slides.predictor import Predictor

MOST_TILES = 50_000
AT_ONCE = 16  # tiles
BOX = ["left", "top", "right", "bottom"]


def files_in(folder: str | Path) -> list[outputs.Output]:
    """Return the picture and the two tables that a map saves in a folder."""
    folder = Path(folder).expanduser()
    return [
        (folder / "map.png", outputs.is_figure),
        (folder / "tiles.csv", outputs.answers_for(*BOX)),
        (folder / "fractions.csv", outputs.table_of("label", "tiles", "area_fraction")),
    ]


@dataclass(repr=False)
class ClassMap:
    """A scan's tiles, each with its box in pixels and its verdict. Glass has status ``glass``."""

    name: str
    tiles: pd.DataFrame
    overview: np.ndarray

    @property
    def called(self) -> pd.Series:
        """Each tile's class where the answer can be trusted, else its status in brackets."""
        return self.tiles["label"].where(
            self.tiles["status"] == "ok", "(" + self.tiles["status"] + ")"
        )

    @cached_property
    def fractions(self) -> pd.DataFrame:
        """Each class's share of the area that is not glass."""
        rock = self.called[self.tiles["status"] != "glass"]  # Tiles are equal in area.
        counts = rock.value_counts().rename("tiles").rename_axis("label")
        return counts.to_frame().assign(area_fraction=counts / counts.sum())

    def figure(self) -> Figure:
        """Draw the scan beside its map."""
        grid = self.called.to_numpy(str).reshape(self.tiles["top"].nunique(), -1)
        with plt.rc_context(style.settings()):
            return plates.class_map(self.name, self.overview, grid, self.fractions["area_fraction"])

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write ``map.png``, ``tiles.csv`` and ``fractions.csv``, and return the picture's path."""
        outputs.check(files_in(folder), force=force)
        picture, tiles, fractions = (path for path, _ in files_in(folder))
        write_table(self.tiles, tiles)
        write_table(self.fractions.reset_index(), fractions)
        figure = self.figure()
        with plt.rc_context(style.settings()), store.atomic(picture) as temporary:
            figure.savefig(temporary, metadata={"Software": outputs.FIGURE_MARK})
        plt.close(figure)
        return picture

    def __repr__(self) -> str:
        glass = (self.tiles["status"] == "glass").sum()
        table = self.fractions.round(3).to_string() if len(self.fractions) else "No rock was found."
        return f"{self.name}: {len(self.tiles):,} tiles, {glass:,} of them empty glass\n{table}"


def _zoom(model: Predictor, um_per_pixel: float | None, same_scale: bool) -> float:
    """Return how many of the scan's pixels span one pixel of a training image."""
    if same_scale == (um_per_pixel is not None):
        raise InputError(
            "What is the scan's scale? Give either --um-per-pixel, or --same-scale if its pixels "
            "are the same size as the training images'."
        )
    if um_per_pixel is None:
        return 1.0
    check_scale(um_per_pixel, f"um_per_pixel {um_per_pixel}")
    side = model.familiarity.recipe.side
    if np.isnan(side):
        raise InputError(
            "The model does not know its training images' scale. Train it with --um-per-pixel, "
            "or resize the scan to that scale and give --same-scale."
        )
    frame = model.about["images"]
    return side / (frame["height"] * frame["width"]) ** 0.5 / um_per_pixel


def _boxes(path: Path, size: tuple[int, ...], tile: tuple[float, float]) -> list[tuple]:
    """Return each tile's left, top, right and bottom, row by row."""
    down, across = scans.edges(size[0], tile[0]), scans.edges(size[1], tile[1])
    count = (len(down) - 1) * (len(across) - 1)
    facts = (
        f"{path} is {size[1]:,} x {size[0]:,} pixels, and at this scale one training image "
        f"covers {tile[1]:,.0f} x {tile[0]:,.0f}"
    )
    if count > MOST_TILES:
        raise InputError(f"{facts}. That would make over {MOST_TILES:,} tiles. Check its scale.")
    if count == 1:
        raise InputError(f"{facts}. That makes it one tile. Check its scale, or use predict.")
    logging.getLogger("rockutils.source").info("%s: %s tiles.", facts, f"{count:,}")
    return [(x0, y0, x1, y1) for y0, y1 in pairwise(down) for x0, x1 in pairwise(across)]


def map_scan(
    model: Predictor,
    path: Path,
    um_per_pixel: float | None,
    same_scale: bool,
    min_confidence: float,
) -> ClassMap:
    """Classify a scan tile by tile, at the training scale. See `Model.map`."""
    check_confidence(min_confidence)
    zoom = _zoom(model, um_per_pixel, same_scale)
    height, width = model.about["images"]["height"], model.about["images"]["width"]
    boxes = _boxes(path, image_size(path), (zoom * height, zoom * width))
    scan, classes = scans.read_scan(path), model.classifier.classes_

    def tile(number: int) -> np.ndarray:
        left, top, right, bottom = boxes[number]
        return np.asarray(Image.fromarray(scan[top:bottom, left:right]).resize((width, height)))

    probabilities = np.full((len(boxes), len(classes)), np.nan)
    strange = np.zeros(len(boxes), bool)
    with progress(len(boxes), "mapping", unit="tile") as bar:
        for start in range(0, len(boxes), AT_ONCE):
            tiles = {n: tile(n) for n in range(start, min(start + AT_ONCE, len(boxes)))}
            rock = [n for n, pixels in tiles.items() if not scans.is_glass(pixels)]
            if rock:
                probabilities[rock], strange[rock] = model.answer(as_rows([tiles[n] for n in rock]))
            bar.update(len(tiles))
    answers = verdicts(probabilities, strange, classes, min_confidence)
    answers["status"] = answers["status"].replace("unreadable", "glass")
    step = -(-max(scan.shape) // 1200)
    return ClassMap(
        path.name, pd.DataFrame(boxes, columns=BOX).join(answers), scan[::step, ::step].copy()
    )
