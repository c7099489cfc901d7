"""The labelling widget's wait for the next slide, at 5,000 images."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, timed
from rockutils import labeller, load_collection


def rows(large: bool) -> Iterator[Row]:
    """Features come from the usual store. A step chooses, draws the panel and saves the sheet."""
    table = load_collection("alteration")
    for ids, slides in ((None, "their fields"), (table["name"], "5,000 slides")):
        with tempfile.TemporaryDirectory() as folder:
            drawer = table[["path", "name"]].assign(specimen=ids)
            start, widget = timed(labeller, drawer, Path(folder, "labels.csv"))
            steps = []
            for _ in range(200 if large and ids is not None else 24):
                (slide,) = widget.suggestions.queue
                label = table["label"][widget.suggestions.views(slide).index[0]]
                steps.append(timed(widget.on_label, slide, label)[0])
        check = f"{max(steps):.2f} s at most in {len(steps)} steps; {start:.0f} s to open"
        yield Row(f"A step of `labeller`, `alteration` as {slides}", np.median(steps), check=check)
