"""The report of a model's answers: specimens first, and then each image with its evidence."""

import datetime
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rockutils.machine import progress
from rockutils.plots import pages, plates
from rockutils.plots.pictures import PictureFolder, data_url, shrunk
from rockutils.slides.predictor import Predictor

MOST_EMBEDDED = 600  # images in a page that is one file
AT_ONCE = 64  # images whose pixels are held in memory

Card = dict[str, Any]


def cards(
    model: Predictor, rows: pd.DataFrame, url: Callable[[np.ndarray], str] = data_url
) -> list[Card]:
    """Add to each answer its picture, its evidence and the most similar training images."""
    empty: Card = {"picture": None, "heat": None, "similar": []}
    found = {index: row | empty for index, row in rows.to_dict("index").items()}
    readable = rows[rows["problem"] == ""]
    with progress(len(readable), "drawing evidence") as bar:
        for start in range(0, len(readable), AT_ONCE):
            part = readable[start : start + AT_ONCE]
            maps, similar = model.evidence(part, part["label"]), model.familiarity.similar(part)
            for index, pixels, heat, others in zip_longest(part.index, shrunk(part), maps, similar):
                card = found[index]
                card["picture"] = url(pixels)
                if heat is not None:
                    card["heat"] = url(plates.heat_colours(heat, pixels.shape))
                card["similar"] = [_pictured(other, url) for other in others]
            bar.update(len(part))
    return list(found.values())


def _pictured(known: dict[str, str], url: Callable[[np.ndarray], str]) -> Card:
    pixels = plates.remembered_thumbnail(known["identity"])
    return {**known, "picture": None if pixels is None else url(pixels)}


def write_report(
    model: Predictor, images: pd.DataFrame, specimens: pd.DataFrame, path: Path, **facts: Any
) -> None:
    """Write the page for tables of answers that are in the order in which they are shown."""
    folder, large = PictureFolder(path), len(images) > MOST_EMBEDDED
    if large:
        folder.open()
    own: dict[str | None, list[Card]] = {}
    for card in cards(model, images, folder.url if large else data_url):
        own.setdefault(None if pd.isna(card["specimen"]) else card["specimen"], []).append(card)
    html = pages.render(
        "report",
        specimens=[row | {"cards": own[row["specimen"]]} for row in specimens.to_dict("records")],
        loose=own.get(None, []),
        classes=model.classifier.classes_,
        summary=model.summary,
        model=model.about["scores"]["model"],
        training=model.about["training"],
        date=datetime.date.today().isoformat(),
        folder=folder.folder.name if large else "",
        **facts,
    )
    pages.write_page(html, path)
    folder.sweep()
