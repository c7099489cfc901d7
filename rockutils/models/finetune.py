"""Fine-tune the last block of one backbone, or of several side by side."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from rockutils import store
from rockutils.classifier import Classifier
from rockutils.data.images import Size, identities, load_pixels
from rockutils.data.splits import set_aside
from rockutils.errors import InputError
from rockutils.models.activations import run_trunk, trunk_activations
from rockutils.models.backbones import trunk
from rockutils.models.heads import HEADS
from rockutils.models.network import Network, shared_network
from rockutils.models.optimizers import OPTIMIZERS, make_optimizer
from rockutils.models.runtime import fast_dtype
from rockutils.store import Arrays

PROGRESS = 1e-3  # the least fall in validation loss that counts as improving
HELD = 2048  # views of images whose activations stay in memory; others are read when needed

Batch = list[np.ndarray]  # each backbone's activations


def _accuracy_and_loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    logs = log_softmax(logits, axis=1)
    return np.mean(logs.argmax(axis=1) == labels), -logs[np.arange(len(labels)), labels].mean()


@dataclass(repr=False, eq=False)
class FineTuned(Classifier):
    """Pretrained backbones whose last blocks are trained with a new head.

    The defaults are the FSHNet paper's. Batch normalisation in the backbones stays frozen.

    Parameters
    ----------
    backbones
        One name, or several for a fusion network, in a tuple.
    head, units
        ``pooled`` (FSHNet) or ``flatten`` (the alteration paper), and its dense layer's width.
    size
        Height and width to which images are squeezed.
    patience
        If set, stop after so many epochs without a better validation loss, halve the learning
        rate after every two such epochs, and keep the best epoch's weights.
    views
        How many augmented views of each image are cached and taken in turn; 0 for none; None
        for a fresh view in every epoch, which runs the frozen layers every time.
    keep
        Whether to save the tuned weights in the store, so that the same fit is never repeated.
    """

    backbones: tuple[str, ...] = ("vgg16", "efficientnetv2b0")
    head: str = "pooled"
    units: int = 256
    size: Size = (224, 224)
    optimizer: str = "adam"
    learning_rate: float = 4e-5
    batch_size: int = 32
    epochs: int = 20
    patience: int | None = None
    views: int | None = 4
    seed: int = 0
    keep: bool = True
    calibrated = False

    def _check(self) -> None:
        for name, choices in (("head", HEADS), ("optimizer", OPTIMIZERS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
        for name in ("units", "batch_size", "epochs"):
            if not isinstance(value := getattr(self, name), Integral) or value < 1:
                raise InputError(f"{name} is {value!r}. Give a whole number, 1 or more.")

    def _learn(
        self, table: pd.DataFrame, labels: np.ndarray, validation: pd.DataFrame | None = None
    ) -> Arrays:
        self._check()
        if validation is None and self.patience:
            table, validation = set_aside(table, self.seed)
        rows = [(identities(t), list(t["label"])) for t in (table, validation) if t is not None]
        name = store.key(self.settings(), fast_dtype(), rows)
        state = store.load("networks", name)
        if state is None:
            state = self._train(table, validation)
            if self.keep:
                store.save("networks", name, state)
        return state

    def _stored(self, table: pd.DataFrame, view: int = 0) -> list[store.Rows]:
        return [trunk_activations(table, name, self.size, view).filled() for name in self.backbones]

    def _views(self, table: pd.DataFrame) -> Callable[[np.ndarray, int], Batch]:
        """Return a function from rows and an epoch to their augmented activations."""
        if self.views is None:
            pixels = load_pixels(table, self.size)
            first = 1 + self.seed * self.epochs
            return lambda rows, epoch: [
                run_trunk(pixels[rows], name, first + epoch) for name in self.backbones
            ]
        views = [self._stored(table, view) for view in range(1, self.views + 1) or [0]]
        read = functools.lru_cache(HELD)(lambda row, view: [branch[row] for branch in views[view]])
        return lambda rows, epoch: [
            np.stack([read(row, (row + epoch) % len(views))[branch] for row in rows])
            for branch in range(len(self.backbones))
        ]

    def _network(self, batch: Batch, momentum: float) -> Network:
        shapes = tuple((name, x.shape[1:]) for name, x in zip(self.backbones, batch, strict=True))
        classes = len(self.classes_)
        return shared_network(shapes, self.head, classes, self.units, momentum, fast_dtype())

    def _train(self, table: pd.DataFrame, validation: pd.DataFrame | None) -> Arrays:
        labels, batch = self.numbers(table["label"]), self._views(table)
        watched = None if validation is None else self._stored(validation)
        steps = -(-len(table) // self.batch_size)
        # Keras's 0.99 suits the paper's 140 steps an epoch; with fewer, the statistics would lag.
        momentum = min(0.99, round(0.25 ** (1 / steps), 2)) if self.head == "flatten" else 0
        started = time.perf_counter()
        network = self._network(batch(np.arange(1), 0), momentum)
        network.reset(self.seed)
        variables = network.model.trainable_weights
        optimizer = make_optimizer(self.optimizer, self.learning_rate, variables)
        random = np.random.default_rng(self.seed)
        history, best, best_loss, stale = [], None, np.inf, 0
        with store.progress(self.epochs, "+".join(self.backbones), unit="epoch") as bar:
            for epoch in range(self.epochs):
                order, logits = random.permutation(len(table)), []
                for rows in np.array_split(order, steps):
                    output, gradients = network.gradients(batch(rows, epoch), labels[rows])
                    optimizer.step(gradients)
                    logits.append(output)
                accuracy = loss = np.nan
                if validation is not None and watched:
                    output = np.vstack([network.forward(x)[0] for x, _ in _in_batches(watched)])
                    accuracy, loss = _accuracy_and_loss(output, self.numbers(validation["label"]))
                trained = _accuracy_and_loss(np.vstack(logits), labels[order])
                history.append((*trained, accuracy, loss, optimizer.rate))
                bar.update()
                if not np.isfinite(trained[1]):
                    raise InputError(f"Training diverged. Lower learning_rate in {self!r}.")
                if self.patience and loss < best_loss - PROGRESS:
                    best, best_loss, stale = network.weights(), loss, 0
                elif best and (stale := stale + 1) == self.patience:
                    break
                elif best and stale % 2 == 0:
                    optimizer.rate /= 2
        facts = {"history": history, "momentum": momentum, "seconds": time.perf_counter() - started}
        return (best or network.weights()) | {name: np.array(v) for name, v in facts.items()}

    def _each_batch(self, table: pd.DataFrame) -> Iterator[tuple[Network, Batch, range]]:
        branches = [trunk_activations(table, name, self.size) for name in self.backbones]
        for batch, rows in _in_batches(branches):
            network = self._network(batch, self.state_["momentum"].item())
            network.load(self.state_)
            yield network, batch, rows

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        logits = [network.forward(batch)[0] for network, batch, _ in self._each_batch(table)]
        return softmax(np.vstack(logits).astype(float), axis=1)

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return the tuned features that the head sees, (images, features)."""
        return np.vstack([net.forward(batch)[1] for net, batch, _ in self._each_batch(table)])

    def gradcam(self, table: pd.DataFrame, labels: Any = None) -> dict[str, np.ndarray]:
        """Return each backbone's Grad-CAM maps, (images, rows, columns), scaled to peak at 1.

        They explain ``labels``, or else the predicted classes. A map with no positive evidence
        is all zero. `rockutils.models.network.CAM_LAYERS` names the layers.
        """
        numbers = self.numbers(self.predict(table) if labels is None else labels)
        heats = [net.gradcam(batch, numbers[rows]) for net, batch, rows in self._each_batch(table)]
        maps = [np.concatenate(branch) for branch in zip(*heats, strict=True)]
        scaled = [m / np.maximum(m.max(axis=(1, 2), keepdims=True), 1e-30) for m in maps]
        return dict(zip(self.backbones, scaled, strict=True))

    def whole_network(self, output: int = 0) -> tuple[Size, Callable]:
        """Return the input size, and a function from pixels to the logits (0) or features (1)."""
        trunks = [trunk(name, self.size, fast_dtype()) for name in self.backbones]
        network = self._network([each.output for each in trunks], self.state_["momentum"].item())
        network.load(self.state_)
        return self.size, lambda pixels: network.model([each(pixels) for each in trunks])[output]

    def evidence(self, table: pd.DataFrame, labels: Any) -> list[np.ndarray]:
        branches = self.gradcam(table, labels).values()
        return list(np.mean([[cv2.resize(m, (28, 28)) for m in maps] for maps in branches], axis=0))


def _in_batches(branches: list[store.Rows]) -> Iterator[tuple[Batch, range]]:
    every, streams = range(len(branches[0])), [iter(branch) for branch in branches]
    for rows in (every[start : start + 32] for start in every[::32]):
        yield [np.stack([next(stream) for _ in rows]) for stream in streams], rows
