"""Time and peak memory of predict at 5,000 images, or at 50,000."""

from collections.abc import Iterator

from benchmarks.scaling import command_row, images
from benchmarks.timing import Row, python
from rockutils import store
from rockutils.data.collection import locate


def rows(large: bool) -> Iterator[Row]:
    """One model serves both sizes. It is trained in the usual store; predict has an empty one."""
    with store.scratch() as folder:
        model = folder / "model"
        python("-m", "rockutils", "train", locate("alteration"), "--out", model)
        source, size = images(large, folder)
        options = "--no-fields", "--out", folder / "answers.csv"
        yield command_row(size, folder, "predict", model, source, *options)
