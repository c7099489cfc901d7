"""Time and peak memory of audit, train and predict at 5,000 images, or at 50,000."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import Row, python
from rockutils.data import store
from rockutils.data.collection import locate


def _tenfold(source: Path, folder: Path) -> Path:
    """Write ten different crops of each image."""
    random = np.random.default_rng(0)
    for path in sorted(source.rglob("*.jpg")):
        (parent := folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        with Image.open(path) as image:
            for number in range(10):
                box = (*random.uniform(0, 40, 2), *(image.size - random.uniform(0, 40, 2)))
                image.resize(image.size, box=box).save(parent / f"{path.stem}_{number}.jpg")
    return folder


def rows(large: bool) -> Iterator[Row]:
    """Train follows audit in one store, so it reuses the fields. Predict has an empty store."""
    with store.scratch() as folder:
        images = locate("alteration")
        images = _tenfold(images, folder / "images") if large else images
        commands = [
            ("first", "audit", images, "--out", folder / "audit"),
            ("first", "train", images, "--out", folder / "model"),
            ("second", "predict", folder / "model", images, "--out", folder / "answers.csv"),
        ]
        size = f"{len(list(images.rglob('*.jpg'))):,} {'crops of ' * large}`alteration` images"
        for cache, *command in commands:
            seconds, memory = python("-m", "rockutils", *command, cache=folder / cache)
            yield Row(
                f"`rockutils {command[0]}`, {size}", seconds, check=f"{memory:.1f} GB at most"
            )
