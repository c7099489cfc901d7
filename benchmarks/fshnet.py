"""FSHNet from files to labels, with the networks already built on both sides."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import plain
from benchmarks.timing import Row, timed
from rockutils import load_collection, make_model, store, with_groups
from rockutils.data.images import read_resized
from rockutils.data.splits import holdout
from rockutils.machine import parallel
from rockutils.models.svm import svm_probabilities
from rockutils.scoring.fitting import fit


def rows(large: bool) -> Iterator[Row]:
    """The model comes from the usual store, and names the images that it was not trained on.

    Both sides decode as the training did: a JPEG at reduced scale, which is also faster.
    """
    read = partial(read_resized, size=plain.SIZE)
    for source in ("nanjing", "sycamore"):
        table = with_groups(load_collection(source))
        model = fit(make_model("fshnet"), split := holdout(table))
        network = plain.network(model.backbones, len(model.classes_), model.extractor_.saved()[1])
        new = table.drop(split.train.index)

        def keras(paths: list[str], model=model, network=network) -> np.ndarray:
            features = network.predict(np.stack(parallel(read, list(paths))), verbose=0)[1]
            return model.classes_[svm_probabilities(model.state_, features).argmax(axis=1)]

        with store.scratch():
            model.predict(split.train[:33]), keras(split.train["path"][:33])
            (ours, labels), (theirs, expected) = (
                timed(model.predict, new),
                timed(keras, new["path"]),
            )
        check = f"the same label for {np.sum(labels == expected)} of {len(new)}"
        yield Row(
            f"FSHNet names {len(new)} `{source}` files", ours, "Keras `predict`", theirs, check
        )
