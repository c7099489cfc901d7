"""One image named by a whole process, beside a process that loads a saved Keras network."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import plain
from benchmarks.timing import Row, python
from rockutils import load_collection, train

KERAS = "import sys, tensorflow, keras; keras.saving.load_model(sys.argv[1])"


def rows(large: bool) -> Iterator[Row]:
    """Take the median of three new images, after one that fills the operating system's caches."""
    paths = load_collection("sycamore")["path"][:4]
    with TemporaryDirectory() as name:
        folder, ours, theirs = Path(name), [], []
        train("nanjing").save(folder / "model")
        plain.network(("vgg16", "efficientnetv2b0"), 11).save(folder / "fusion.keras")
        for path in paths:
            command = "predict", folder / "model", path, "--out", folder / "answers.csv"
            ours.append(python("-m", "rockutils", *command, cache=folder / "store")[0])
            theirs.append(python("-c", KERAS, folder / "fusion.keras")[0])
    work, check = "`rockutils predict`, one image", f"{ours[0]:.1f} s the first time on a computer"
    yield Row(
        work, median(ours[1:]), "Import TensorFlow, load the fusion", median(theirs[1:]), check
    )
