"""Time and peak memory of audit, train and predict at 5,000 images, or at 50,000."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.timing import Row, cold, python, timed
from rockutils import Study
from rockutils.data import store
from rockutils.data.collection import locate
from rockutils.models.choices import RATES
from rockutils.study.runs import run_all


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


def _grid_memory(repeats: int = 4) -> list[float]:
    """Return the gigabytes in use after each repeat of one network's four optimizers."""
    study, peaks = Study(), []
    split = study.holdout(study.load("sycamore"))
    for seed in range(repeats):
        run_all([(study.model(f"inceptionv3-{o}", seed=seed, keep=False), split) for o in RATES])
        peaks.append(psutil.Process().memory_info().rss / 1e9)
    return peaks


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
    seconds, peaks = timed(cold, _grid_memory)
    check = f"{peaks[0]:.2f} GB after 4 fits, {peaks[-1]:.2f} GB after 16"
    yield Row("InceptionV3's part of the `quick` grid, four times", seconds, check=check)
