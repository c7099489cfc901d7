"""Grad-CAM for any network, also one with several branches or with models inside it."""

import numpy as np
import pandas as pd

from rockutils.models.activations import Front
from rockutils.models.runtime import keras, tf
from rockutils.models.steps import Route, Step


def last_maps(route: Route) -> list[Step]:
    """Walk back from the output, and return the step that makes each branch's last feature map."""
    wanted, found = set(route.outputs), []
    for step in reversed(route.steps):
        if wanted.intersection(step.outputs):
            is_map = len(step.outputs[0].shape) == 4
            if is_map and not isinstance(step.layer, keras.layers.MaxPooling2D):
                found.append(step)
            else:
                wanted.update(step.inputs)
    return found[::-1]


def maps(
    route: Route, front: Front, table: pd.DataFrame, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Weight each channel by its mean gradient, add them up, and keep what is positive."""
    steps = last_maps(route)
    if not steps:
        return {}
    explained = [step.outputs[0] for step in steps]
    stored = {value for step in front.route.steps for value in step.inputs}
    if stored.intersection(explained):  # A frozen backbone's map comes before what is stored.
        front = Front(route, explained, front.dtype)
    body, head = route.between(front.edge, explained), route.between(explained, route.outputs)
    heats: list[list[np.ndarray]] = [[] for _ in steps]
    done = 0
    for batch in front.batches(table):
        values = body(batch)
        count = len(values[0])
        with tf.GradientTape() as tape:
            tape.watch(values)
            scores = tf.gather(head(values)[0], labels[done : done + count], batch_dims=1)
        for branch, value, slope in zip(heats, values, tape.gradient(scores, values), strict=True):
            weights = np.asarray(slope, np.float32).mean(axis=(1, 2), keepdims=True)
            heat = np.maximum((weights * np.asarray(value, np.float32)).sum(axis=3), 0)
            branch.append(heat / np.maximum(heat.max(axis=(1, 2), keepdims=True), 1e-30))
        done += count
    names = [step.layer.name for step in steps]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, start=1)]
    return {name: np.concatenate(branch) for name, branch in zip(names, heats, strict=True)}
