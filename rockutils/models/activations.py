"""Cut a network where it stops being frozen, and run the frozen layers once for each view."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import cv2
import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.pixels import identities, load_pixels
from rockutils.machine import parallel
from rockutils.models import stock
from rockutils.models.runtime import keras, tf
from rockutils.models.steps import Route, Step, Value, is_frozen

USUAL_SIZE = 224, 224  # for a model that takes images of any size
MOST_NUMBERS = 10**6  # stored for one view of an image; past that, the model is trained whole


def augment(pixels: np.ndarray, view: int) -> np.ndarray:
    """Return a view of an image: 0 is the image itself, any other is randomly changed.

    The changes are flips, a turn of up to 20 degrees, and up to 10% of zoom, shift and
    brightness. They depend only on the pixels and the view's number, so folds share them.
    """
    if view == 0:
        return pixels
    random = np.random.default_rng([zlib.crc32(pixels.tobytes()), view])
    size = np.array(pixels.shape[1::-1])
    angle = random.uniform(-20, 20)
    zoom, gain = random.uniform(0.9, 1.1, 2)
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), angle, zoom)
    matrix[:, 2] += size * random.uniform(-0.1, 0.1, 2)
    moved = cv2.warpAffine(pixels, matrix, size.tolist(), borderMode=cv2.BORDER_REFLECT)
    flips = tuple(axis for axis in (0, 1) if random.random() < 0.5)
    return cv2.convertScaleAbs(np.flip(moved, flips), alpha=gain)


def _can_be_stored(step: Step) -> bool:
    try:
        stock.config_of(step.layer)
    except stock.OwnCodeError:
        return False
    return is_frozen(step)


def frozen_edge(route: Route, needed: Sequence[Value] = ()) -> list[Value]:
    """Return the last values that are the same in every epoch, on the way to the outputs."""
    fixed = set(route.inputs)
    edge: dict[Value, None] = {}  # a set that keeps its order
    for step in route.steps:
        if fixed.issuperset(step.inputs) and _can_be_stored(step):
            fixed.update(step.outputs)
        else:
            edge |= dict.fromkeys(value for value in step.inputs if value in fixed)
    edge |= dict.fromkeys(value for value in [*needed, *route.outputs] if value in fixed)
    # A value that follows from the others without any weights is cheaper to compute than to read.
    cheap = set()
    for step in route.steps:
        weightless = not getattr(step.layer, "weights", None)
        if weightless and step.inputs and all(v in edge or v in cheap for v in step.inputs):
            cheap.update(step.outputs)
    return [value for value in edge if value not in cheap]


def _packed(tensors: Sequence[Any]) -> np.ndarray:
    """Make one record for each image. NumPy's files have no bfloat16, so they hold its bits."""
    arrays = {f"{n} {x.dtype.name}": np.asarray(x) for n, x in enumerate(tensors)}
    columns = [(name, f"u{x.itemsize}", x.shape[1:]) for name, x in arrays.items()]
    records = np.empty(len(tensors[0]), columns)
    for name, x in arrays.items():
        records[name] = x.view(f"u{x.itemsize}")
    return records


def unpacked(records: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, ...]:
    """Turn some images' records into a batch of each tensor."""
    names = records[0].dtype.names or ()
    return tuple(np.stack([each[name] for each in records]).view(name.split()[1]) for name in names)


class Front:
    """The frozen start of a network: from pixels to the values in ``edge``."""

    def __init__(self, route: Route, edge: list[Value], dtype: str):
        self.route, self.edge, self.dtype = route.between(route.inputs, edge), edge, dtype
        height, width = route.inputs[0].shape[1:3]
        self.size = (height, width) if height and width else USUAL_SIZE
        front = self.route  # The traced function must not hold on to ``self``.
        self.run = tf.function(
            lambda pixels: front([tf.cast(pixels, dtype)]),
            input_signature=[tf.TensorSpec((None, *self.size, 3), tf.uint8)],
            autograph=False,
        )
        try:
            self._key: str | None = store.key(stock.describe(self.route), dtype)
        except stock.OwnCodeError:  # Grad-CAM may need a front that holds a user's layer.
            self._key = None

    def compute(self, pixels: np.ndarray, view: int = 0) -> np.ndarray:
        """Return the records of a view of some images."""
        viewed = np.stack([augment(image, view) for image in pixels])
        batches = [viewed[start : start + 8] for start in range(0, len(viewed), 8)]
        # Small layers leave cores idle, which another batch can use.
        return np.concatenate([_packed(each) for each in parallel(self.run, batches)])

    def rows(self, table: pd.DataFrame, view: int = 0) -> store.Rows:
        """Keep each image's record in the store: together they can outgrow a laptop's memory."""

        def compute(positions: list[int]) -> np.ndarray:
            return self.compute(load_pixels(table.iloc[positions], self.size), view)

        items = identities(table) if self._key else [None] * len(table)
        return store.Rows("activations", (self._key, view), items, compute)

    def batches(self, table: pd.DataFrame, size: int = 32) -> Iterator[list[tf.Tensor]]:
        """Yield the activations of a table's images as they are, in order."""
        records = iter(self.rows(table))
        while batch := list(islice(records, size)):
            yield [tf.convert_to_tensor(each) for each in unpacked(batch)]


class End(keras.Model):
    """The rest of a network, as a Keras model of its own that shares the whole one's layers."""

    def __init__(self, route: Route, whole: keras.Model):
        super().__init__(autocast=False)
        self.route, self.parts, self.built = route, route.layers, True
        self.save, self.save_weights = whole.save, whole.save_weights  # for ModelCheckpoint

    def call(self, activations: Sequence[Any]) -> Any:
        return self.route(activations)[0]


def cut(model: keras.Model, route: Route, needed: Sequence[Value]) -> tuple[Front, keras.Model]:
    """Return a model's frozen front and its end, which is the whole model if it cannot be cut."""
    edge = frozen_edge(route, needed)
    dtype = model.inputs[0].dtype if getattr(model, "inputs", None) else "float32"
    front = Front(route, edge, dtype)
    numbers = sum(np.prod([side or 1 for side in value.shape]) for value in edge)
    if any(layer.weights for layer in front.route.layers) and numbers <= MOST_NUMBERS:
        return front, End(route.between(edge, route.outputs), model)
    return Front(route, route.inputs, dtype), model
