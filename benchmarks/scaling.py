"""Time and peak memory of audit and train at 5,000 images, or at 50,000; the grid's memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.timing import Row, cold, python, timed
from rockutils import Study, store
from rockutils.data.collection import locate
from rockutils.models.names import RATES
from rockutils.scoring.fitting import run_all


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


def images(large: bool, scratch: Path) -> tuple[Path, str]:
    """Return a folder of 5,000 images or of 50,000, and its description."""
    source = locate("alteration")
    source = _tenfold(source, scratch / "images") if large else source
    return source, f"{len(list(source.rglob('*.jpg'))):,} {'crops of ' * large}`alteration` images"


def command_row(size: str, scratch: Path, command: str, *arguments: object) -> Row:
    """Run a command of rockutils, with its store in a scratch folder."""
    seconds, memory = python("-m", "rockutils", command, *arguments, cache=scratch / "store")
    return Row(f"`rockutils {command}`, {size}", seconds, check=f"{memory:.1f} GB at most")


def _grid_memory(repeats: int = 4) -> list[float]:
    """Return the gigabytes in use after each repeat of one network's four optimizers."""
    study, peaks = Study(), []
    split = study.holdout(study.load_for_grid("sycamore"))
    for seed in range(repeats):
        run_all([(study.model(f"inceptionv3-{o}", seed=seed, keep=False), split) for o in RATES])
        peaks.append(psutil.Process().memory_info().rss / 1e9)
    return peaks


def rows(large: bool) -> Iterator[Row]:
    """Train follows audit in one store, so it reuses the fields."""
    with store.scratch() as folder:
        source, size = images(large, folder)
        for command in ("audit", "train"):
            yield command_row(size, folder, command, source, "--out", folder / command)
    seconds, peaks = timed(cold, _grid_memory)
    check = f"{peaks[0]:.2f} GB after 4 fits, {peaks[-1]:.2f} GB after 16"
    yield Row("InceptionV3's part of the `quick` grid, four times", seconds, check=check)
