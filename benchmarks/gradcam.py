"""Grad-CAM for 100 files, with the networks already built on both sides."""

from collections.abc import Iterator

import numpy as np

from benchmarks import plain
from benchmarks.timing import Row, timed
from rockutils import load_collection, make_model, store
from rockutils.models.runtime import keras, tf


def _one_at_a_time(explainer: keras.Model, paths: list[str]) -> np.ndarray:
    heats = []
    for image in plain.read(paths):
        with tf.GradientTape() as tape:
            logits, values = explainer(image[None].astype(np.float32))
            score = tf.reduce_max(logits)
        weights = tf.reduce_mean(tape.gradient(score, values), axis=(0, 1, 2))
        heats.append(np.maximum(values[0].numpy() @ weights.numpy(), 0))
    return np.array(heats)


def rows(large: bool) -> Iterator[Row]:
    """The slowest backbone and the alteration paper's favourite, each tuned for one epoch."""
    table = load_collection("sycamore").sample(frac=1, random_state=0)
    known, new = table[:32], table[32 : 532 if large else 132]
    for name in ("vgg16", "densenet121"):
        with store.scratch():
            model = make_model(name, epochs=1, views=0).fit(known)
            network = plain.network((name,), len(model.classes_), model.saved()[1])
            last = network.get_layer("vgg16_features_28").output if name == "vgg16" else None
            explainer = keras.Model(
                network.input, [network.output[0], network.output[2] if last is None else last]
            )
            model.gradcam(known[:1]), _one_at_a_time(explainer, known["path"][:1])
            ours, maps = timed(model.gradcam, new)
        theirs, expected = timed(_one_at_a_time, explainer, new["path"])
        pairs = zip(maps[name], expected, strict=True)
        alike = np.nanmedian([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs])
        work = f"Grad-CAM, `{name}`, {len(new)} `sycamore` files"
        yield Row(work, ours, "One image at a time", theirs, f"median correlation {alike:.3f}")
