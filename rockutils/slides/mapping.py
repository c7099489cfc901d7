"""Turn a large mosaic or slide scan into a class map with area fractions."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from rockutils import store
from rockutils.data import scans
from rockutils.data.collection import as_files
from rockutils.data.listing import check_scale
from rockutils.data.tables import write_table
from rockutils.errors import InputError
from rockutils.plots import plates, style
from rockutils.slides.prediction import verdicts

if TYPE_CHECKING:
    from rockutils.slides.model import Model

MOST_TILES = 50_000
BOX = ["left", "top", "right", "bottom"]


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

    def save(self, folder: str | Path) -> Path:
        """Write ``map.png``, ``tiles.csv`` and ``fractions.csv``, and return the picture's path."""
        write_table(self.tiles, Path(folder, "tiles.csv"))
        write_table(self.fractions.reset_index(), Path(folder, "fractions.csv"))
        picture = Path(folder, "map.png")
        with plt.rc_context(style.settings()), store.atomic(picture) as temporary:
            (figure := self.figure()).savefig(temporary)
        plt.close(figure)
        return picture

    def __repr__(self) -> str:
        glass = (self.tiles["status"] == "glass").sum()
        table = self.fractions.round(3).to_string() if len(self.fractions) else "No rock was found."
        return f"{self.name}: {len(self.tiles):,} tiles, {glass:,} of them empty glass\n{table}"


def _zoom(model: "Model", um_per_pixel: float | None, same_scale: bool) -> float:
    """Return how many of the scan's pixels span one pixel of a training image."""
    if same_scale == (um_per_pixel is not None):
        raise InputError(
            "What is the scan's scale? Give either --um-per-pixel, or --same-scale if its pixels "
            "are the same size as the training images'."
        )
    if um_per_pixel is None:
        return 1.0
    check_scale(um_per_pixel, f"um_per_pixel {um_per_pixel}")
    side = model.familiarity.state_["side"].item()
    if np.isnan(side):
        raise InputError(
            "The model does not know its training images' scale. Train it with --um-per-pixel, "
            "or resize the scan to that scale and give --same-scale."
        )
    frame = model.about["images"]
    return side / (frame["height"] * frame["width"]) ** 0.5 / um_per_pixel


def map_scan(
    model: "Model", path: Path, um_per_pixel: float | None, same_scale: bool, min_confidence: float
) -> ClassMap:
    """Classify a scan tile by tile, at the training scale. See `Model.map`."""
    zoom, frame = _zoom(model, um_per_pixel, same_scale), model.about["images"]
    scan, classes = scans.read_scan(path), model.classifier.classes_
    size = frame["width"], frame["height"]
    across, down = (
        scans.edges(side, zoom * tile) for side, tile in zip(scan.size, size, strict=True)
    )
    if (len(across) - 1) * (len(down) - 1) > MOST_TILES:
        raise InputError(f"{path} would make over {MOST_TILES:,} tiles. Check its scale.")
    boxes = [(x0, y0, x1, y1) for y0, y1 in pairwise(down) for x0, x1 in pairwise(across)]
    probabilities = np.full((len(boxes), len(classes)), np.nan)
    strange = np.zeros(len(boxes), bool)
    with store.progress(len(boxes), "mapping", unit="tile") as bar:
        for start in range(0, len(boxes), 8):
            numbered = enumerate(boxes[start : start + 8], start)
            tiles = {n: scan.crop(box).convert("RGB").resize(size) for n, box in numbered}
            if rock := [n for n, tile in tiles.items() if not scans.is_glass(tile)]:
                with store.scratch() as folder:
                    table = as_files([np.asarray(tiles[n]) for n in rock], folder)
                    probabilities[rock], strange[rock] = model.answer(table)
            bar.update(len(tiles))
    answers = verdicts(probabilities, strange, classes, min_confidence)
    answers["status"] = answers["status"].replace("unreadable", "glass")
    small = [-(-900 * side // max(scan.size)) for side in scan.size]
    overview = np.asarray(scan.resize(small, Image.Resampling.NEAREST).convert("RGB"))  # no copy
    return ClassMap(path.name, pd.DataFrame(boxes, columns=BOX).join(answers), overview)
