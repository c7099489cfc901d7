"""Any compiled Keras model as a scikit-learn classifier, trained by Keras's own ``fit``."""

import copy
import gc
import time
import weakref
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import cv2
import numpy as np
import pandas as pd
from scipy.special import softmax

from rockutils import origins, store
from rockutils.classifier import Classifier
from rockutils.data.pixels import Images, identities
from rockutils.data.splits import set_aside
from rockutils.errors import InputError
from rockutils.machine import progress
from rockutils.models import activations, batches, gradcam, stock
from rockutils.models.runtime import keras, seeded
from rockutils.models.steps import Route, Value, route_of

_trained: weakref.WeakValueDictionary = weakref.WeakValueDictionary()  # variables, by their id


class KerasClassifier(Classifier):
    """Train a Keras model on a table's images.

    The frozen start of the model runs once for each image and view, and the rest trains on its
    stored activations. That start ends before the first layer that learns, that is random in
    training, or that is your own code. A model that has no such start is trained whole.

    Parameters
    ----------
    build
        Takes the number of classes, and returns a new compiled model from pixels (0 to 255) to
        that many logits. Images are squeezed to its input's size, or else to 224 x 224.
    epochs, batch_size, callbacks
        As for Keras's ``fit``. If a callback watches a ``val_`` measure and ``fit`` is given no
        ``validation`` rows, about an eighth of the groups is set aside for it.
    views
        How many augmented views of each image are stored and taken in turn; 0 for none; None for
        a fresh view in every epoch, which runs the frozen layers every time.
    seed
        Decides the first weights, dropout, and the order of the images.
    keep
        Whether the store keeps the trained weights, so that the same fit is never repeated.

    Attributes
    ----------
    model_
        The trained Keras model, from pixels to logits.
    history_
        What Keras measured in each epoch.
    """

    takes_validation = True

    def __init__(
        self,
        build: Callable[[int], keras.Model],
        epochs: int = 20,
        batch_size: int = 32,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        views: int | None = 0,
        seed: int = 0,
        keep: bool = True,
    ):
        self.build = build
        self.epochs = epochs
        self.batch_size = batch_size
        self.callbacks = callbacks
        self.views = views
        self.seed = seed
        self.keep = keep

    def _new_model(self, classes: int) -> keras.Model:
        for name in ("epochs", "batch_size"):
            value = getattr(self, name)
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} is {value!r}. Give a whole number, 1 or more.")
        if isinstance(self.build, keras.Model):
            raise InputError("build is a model. Give a function that makes one for each fold.")
        gc.collect()  # An earlier model's memory is held in cycles, which Python frees late.
        with seeded(int(self.seed)):
            model = self.build(classes)
        if not getattr(model, "compiled", False):
            raise InputError("build must return a Keras model on which compile has been called.")
        shape = getattr(model, "output_shape", (None, classes))
        if shape != (None, classes):
            raise InputError(
                f"The model gives {shape}. End it with Dense(classes), here {classes}."
            )
        if any(id(variable) in _trained for variable in model.trainable_weights):
            raise InputError(
                "build returned layers that an earlier fit has trained, so they have seen this "
                "fold's test images. Make the backbone and every other layer inside build."
            )
        return model

    def _describe(self, model: keras.Model) -> str | None:
        try:
            compiled = stock.describe_compilation(model)
            callbacks = stock.describe_callbacks(self.callbacks)
            network = stock.describe(route_of(model))
        except stock.OwnCodeError:
            return None
        settings = self.epochs, self.batch_size, self.views, self.seed
        return store.key(network, compiled, callbacks, settings)

    def fingerprint(self, classes: int) -> str | None:
        """Return a digest of the model as it is built now, and of how it would be trained.

        It is None if either holds your own code, such as a layer, a loss or a callback.
        """
        return self._describe(self._new_model(classes))

    def _adopt(self, model: keras.Model) -> None:
        """Make a model ours, cut where it stops being frozen."""
        self.model_, self.route_ = model, route_of(model)
        self.features_ = _features(self.route_)
        self.front_, self.end_ = activations.cut(model, self.route_, [self.features_])

    def whole(self, value: Value) -> Callable:
        """Return the TensorFlow function from ``uint8`` pixels to one of the model's values."""
        route = self.route_.between(self.route_.inputs, [value])
        return lambda pixels: route([keras.ops.cast(pixels, self.front_.dtype)])[0]

    def _learn(
        self, table: pd.DataFrame, labels: np.ndarray, validation: pd.DataFrame | None = None
    ) -> store.Arrays:
        watched = [str(getattr(callback, "monitor", "")) for callback in self.callbacks]
        if validation is None and any(name.startswith("val_") for name in watched):
            table, validation = set_aside(table, self.seed)
        self._adopt(self._new_model(len(self.classes_)))
        _trained.update((id(variable), variable) for variable in self.model_.trainable_weights)
        parts = [part for part in (table, validation) if part is not None]
        rows = [(identities(part), self.numbers(part["label"])) for part in parts]
        network = self._describe(self.model_)
        known = network and all(all(images) for images, _ in rows)
        entry = store.entry("networks", [network, rows] if known else None)
        saved = store.load(entry)
        if saved:
            self.end_.set_weights([saved[str(n)] for n in range(len(self.end_.weights))])
        else:
            saved = self._train(table, validation) | origins.stamp()
            if self.keep:
                weights = {str(n): values for n, values in enumerate(self.end_.get_weights())}
                store.save(entry, saved | weights)
        origins.note(saved)
        epochs = pd.RangeIndex(1, len(saved["history"]) + 1, name="epoch")
        self.history_ = pd.DataFrame(saved["history"], epochs, saved["measures"])
        return {"seconds": saved["seconds"]}

    def _train(self, table: pd.DataFrame, validation: pd.DataFrame | None) -> store.Arrays:
        settings = stock.compilation(self.model_)
        if self.end_ is not self.model_ or not settings["metrics"]:
            self.end_.compile(**settings | {"metrics": settings["metrics"] or ["accuracy"]})
        feed = batches.Feed(self.front_, self.batch_size, self.end_ is self.model_, self._targets)
        training = feed.shuffled(table, self.epochs, self.views, self.seed)
        watching = None if validation is None else feed.in_order(validation)
        # Keras's steering callbacks remember their best score, which no other fit may inherit.
        callbacks = [copy.copy(c) if type(c) in stock.STEERING else c for c in self.callbacks]
        started = time.perf_counter()
        with progress(self.epochs, f"training on the {origins.device}", unit="epoch") as bar:
            tick = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: bar.update())
            history = self.end_.fit(
                training,
                epochs=self.epochs,
                steps_per_epoch=feed.steps(table),
                validation_data=watching,
                callbacks=[*callbacks, tick],
                shuffle=False,
                verbose=0,
            )
        measures = pd.DataFrame(history.history, dtype=float)
        if not np.isfinite(measures["loss"]).all():
            raise InputError(
                "Training diverged: the loss is not a number. Lower the learning rate."
            )
        return {
            "history": measures.to_numpy(),
            "measures": measures.columns.to_numpy(str),
            "seconds": np.array(time.perf_counter() - started),
        }

    def _targets(self, table: pd.DataFrame) -> np.ndarray:
        """Return the labels as the model's loss takes them: as numbers, or one-hot."""
        numbers, loss = self.numbers(table["label"]), self.model_.loss
        name = loss if isinstance(loss, str) else type(loss).__name__
        if name.lower().startswith("categorical"):
            return np.eye(len(self.classes_), dtype=np.float32)[numbers]
        return numbers

    def _run(self, table: pd.DataFrame, value: Value) -> np.ndarray:
        route = self.route_.between(self.front_.edge, [value])
        outputs = [route(batch)[0] for batch in self.front_.batches(table)]
        return np.concatenate(outputs).astype(np.float32)

    @property
    def ends_in_softmax(self) -> bool:
        """Whether the model gives probabilities in place of logits."""
        last = self.route_.layers[-1]
        activation = getattr(last, "activation", None)
        return isinstance(last, keras.layers.Softmax) or activation is keras.activations.softmax

    def _probabilities(self, table: pd.DataFrame) -> np.ndarray:
        outputs = self._run(table, self.route_.outputs[0]).astype(float)
        return softmax(np.log(outputs + 1e-30) if self.ends_in_softmax else outputs, axis=1)

    def transform(self, table: Images) -> np.ndarray:
        """Return the output of the layer named ``features``, or else what the last Dense reads."""
        rows = self._rows(table)
        return self._run(rows, self.features_).reshape(len(rows), -1)

    def gradcam(self, table: Images, labels: Any = None) -> dict[str, np.ndarray]:
        """Return Grad-CAM on each branch's last feature map, (images, rows, columns), by layer.

        The maps explain ``labels``, or else the predicted classes. Each is scaled to peak at 1,
        or is all zero if it has no positive evidence.
        """
        rows = self._rows(table)
        numbers = self.numbers(self.predict(rows) if labels is None else labels)
        return gradcam.maps(self.route_, self.front_, rows, numbers)

    def evidence(self, table: Images, labels: Any) -> list[np.ndarray]:
        branches = self.gradcam(table, labels).values()
        resized = [[cv2.resize(heat, (28, 28)) for heat in maps] for maps in branches]
        return list(np.mean(resized, axis=0)) if resized else []

    @property
    def calibrated(self) -> bool:
        return False

    def saved(self) -> tuple[dict[str, Any], store.Arrays]:
        weights = {f"weight_{n}": values for n, values in enumerate(self.model_.get_weights())}
        return {"network": stock.architecture(self.model_)}, {"classes": self.classes_} | weights

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: store.Arrays) -> Self:
        model = stock.rebuild(settings["network"])
        model.set_weights([arrays[f"weight_{n}"] for n in range(len(model.weights))])
        fitted = cls(_loaded)
        fitted.classes_, fitted.state_ = arrays["classes"], {}
        fitted._adopt(model)
        return fitted


def _loaded(classes: int) -> keras.Model:
    raise InputError(
        "A model file has no build function. Give KerasClassifier yours to train anew."
    )


def _features(route: Route) -> Value:
    """Find the value that describes an image."""
    for step in route.steps:
        if step.layer.name == "features":
            return step.outputs[0]
    dense = [step for step in route.steps if isinstance(step.layer, keras.layers.Dense)]
    return dense[-1].inputs[0] if dense else route.outputs[0]
