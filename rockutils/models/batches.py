"""Feed Keras's ``fit`` with batches of stored activations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rockutils.data.pixels import load_pixels
from rockutils.models.activations import Front, unpacked
from rockutils.models.runtime import tf

HELD = 10**9  # bytes of activations that stay in memory; the others are read when needed

Reader = Callable[[np.ndarray, int], list[np.ndarray] | np.ndarray]  # rows and epoch to records


@dataclass
class Feed:
    """Makes batches of what a network's front gives, each with its ``targets``.

    ``whole`` says that the model being trained takes one tensor of pixels, and not a list.
    """

    front: Front
    batch_size: int
    whole: bool
    targets: Callable[[pd.DataFrame], np.ndarray]

    def steps(self, table: pd.DataFrame) -> int:
        """Return the batches in an epoch. They are evened out, so that none is tiny."""
        return -(-len(table) // self.batch_size)

    def _stored(self, table: pd.DataFrame, numbers: list[int]) -> Reader:
        """Compute some views of every image now, and take them in turn."""
        views = [self.front.rows(table, number) for number in numbers]
        held: dict[tuple[int, int], np.ndarray] = {}

        def hold(row: int, view: int, record: np.ndarray) -> np.ndarray:
            if len(held) * record.nbytes < HELD:
                held[row, view] = record
            return record

        def read(row: int, view: int) -> np.ndarray:
            return held[row, view] if (row, view) in held else hold(row, view, views[view][row])

        for view, rows in enumerate(views):
            for row, record in rows.missing():
                hold(row, view, record)
        return lambda rows, epoch: [read(row, (row + epoch) % len(views)) for row in rows]

    def _fresh(self, table: pd.DataFrame, first: int) -> Reader:
        """Compute a new view of each image in every epoch."""
        pixels = load_pixels(table, self.front.size)
        return lambda rows, epoch: self.front.compute(pixels[rows], first + epoch)

    def _dataset(
        self, table: pd.DataFrame, read: Reader, orders: Sequence[np.ndarray]
    ) -> tf.data.Dataset:
        """Return the batches of each epoch, one after another, given its order of the rows."""
        targets = self.targets(table)

        def batch(rows: np.ndarray, epoch: int) -> tuple:
            tensors = unpacked(read(rows, epoch))
            return tensors[0] if self.whole else tensors, targets[rows]

        def batches() -> Iterator[tuple]:
            for epoch, order in enumerate(orders):
                for rows in np.array_split(order, self.steps(table)):
                    yield batch(rows, epoch)

        def spec(x: np.ndarray) -> tf.TensorSpec:
            return tf.TensorSpec((None, *x.shape[1:]), x.dtype)

        signature = tf.nest.map_structure(spec, batch(orders[0][:1], 0))
        data = tf.data.Dataset.from_generator(batches, output_signature=signature)
        data = data.apply(tf.data.experimental.assert_cardinality(len(orders) * self.steps(table)))
        options = tf.data.Options()
        options.autotune.enabled = False  # Its thread can take five seconds to stop.
        return data.with_options(options)

    def shuffled(
        self, table: pd.DataFrame, epochs: int, views: int | None, seed: int
    ) -> tf.data.Dataset:
        """Return the training batches of every epoch."""
        if views is None:
            read = self._fresh(table, first=1 + seed * epochs)
        else:
            read = self._stored(table, list(range(1, views + 1)) if views else [0])
        random = np.random.default_rng(seed)
        return self._dataset(table, read, [random.permutation(len(table)) for _ in range(epochs)])

    def in_order(self, table: pd.DataFrame) -> tf.data.Dataset:
        """Return batches of the images as they are, for validation."""
        return self._dataset(table, self._stored(table, [0]), [np.arange(len(table))])
