"""The two papers' networks: pretrained backbones whose last blocks learn with a new head."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from rockutils.data.images import Size
from rockutils.data.pixels import Images
from rockutils.errors import InputError
from rockutils.models.backbones import backbone
from rockutils.models.network import KerasClassifier
from rockutils.models.runtime import KerasTensor, keras, layers
from rockutils.store import Arrays


def _features(maps: list[KerasTensor], pooling: type) -> KerasTensor:
    """Turn each backbone's map into a list of numbers, and join the lists."""
    if len(maps) == 1:
        return pooling(name="features")(maps[0])
    return layers.Concatenate(name="features")([pooling()(x) for x in maps])


def pooled_head(maps: list[KerasTensor], classes: int, units: int) -> KerasTensor:
    """FSHNet's head: average each backbone's map, join them, and add one dense layer."""
    x = _features(maps, layers.GlobalAveragePooling2D)  # (batch, 512 + 1280) for the fusion
    x = layers.Dense(units, activation="relu")(x)
    return layers.Dense(classes)(x)  # The loss and predict_proba apply the softmax.


def flatten_head(maps: list[KerasTensor], classes: int, units: int) -> KerasTensor:
    """The alteration paper's head, which keeps every position of the map."""
    l2 = keras.regularizers.L2(1e-5)
    x = _features(maps, layers.Flatten)  # (batch, rows * columns * channels)
    x = layers.BatchNormalization(momentum=0.9)(x)
    x = layers.Dense(units, activation="relu", kernel_regularizer=l2)(x)
    x = layers.Dropout(0.25)(x)
    x = layers.BatchNormalization(momentum=0.9)(x)
    return layers.Dense(classes, kernel_regularizer=l2)(x)


HEADS = {"pooled": pooled_head, "flatten": flatten_head}


@dataclass(repr=False, eq=False)
class FineTuned(KerasClassifier):
    """A `KerasClassifier` whose model is built from settings. The defaults are FSHNet's.

    Parameters
    ----------
    backbones
        One name, or several for a fusion network, in a tuple.
    head, units
        ``pooled`` (FSHNet) or ``flatten`` (the alteration paper), and its dense layer's width.
    size, thawed
        As for `backbone`.
    optimizer
        The name of any of Keras's optimizers, such as ``adamw``.
    patience
        If set, stop after so many epochs without a better validation loss, halve the learning
        rate after every two such epochs, and keep the best epoch's weights.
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
    thawed: int = 1

    def build(self, classes: int) -> keras.Model:  # type: ignore[override]
        """Return the compiled model."""
        if self.head not in HEADS:
            raise InputError(f"head is {self.head!r}. Choose from {', '.join(HEADS)}.")
        if not isinstance(self.units, Integral) or self.units < 1:
            raise InputError(f"units is {self.units!r}. Give a whole number, 1 or more.")
        pixels = keras.Input((*self.size, 3), dtype="uint8")
        maps = [backbone(name, self.size, self.thawed)(pixels) for name in self.backbones]
        model = keras.Model(pixels, HEADS[self.head](maps, classes, self.units))
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(self._optimizer(), loss, metrics=["accuracy"])
        return model

    def _optimizer(self) -> keras.Optimizer:
        config = {"learning_rate": float(self.learning_rate)}
        try:
            return keras.optimizers.get({"class_name": self.optimizer, "config": config})
        except (TypeError, ValueError):
            raise InputError(f"optimizer is {self.optimizer!r}. Name one of Keras's.") from None

    @property
    def callbacks(self) -> list[keras.callbacks.Callback]:  # type: ignore[override]
        """The alteration paper's schedule, if ``patience`` is set."""
        if not self.patience:
            return []
        return [
            keras.callbacks.EarlyStopping(
                min_delta=1e-3, patience=self.patience, restore_best_weights=True
            ),
            keras.callbacks.ReduceLROnPlateau(min_delta=1e-3, patience=2, factor=0.5),
        ]

    def gradcam(self, table: Images, labels: Any = None) -> dict[str, np.ndarray]:
        """As in `KerasClassifier`, with each map under its backbone's name."""
        return dict(zip(self.backbones, super().gradcam(table, labels).values(), strict=True))

    def _learnt(self) -> dict[str, keras.Variable]:
        """Name what training changes: a block's weights by their layer, the head's by position."""
        named: dict[str, keras.Variable] = {}
        head = []
        for layer in self.route_.layers:
            if layer.name.startswith(self.backbones):
                named |= {f"{layer.name}_{each.name}": each for each in layer.trainable_weights}
            else:
                head += layer.weights
        return named | {f"head_{number}": variable for number, variable in enumerate(head)}

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        weights = {name: variable.numpy() for name, variable in self._learnt().items()}
        return self.get_params(), {"classes": self.classes_} | weights

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        fitted = cls(**settings)
        fitted.classes_, fitted.state_ = arrays["classes"], {}
        fitted._adopt(fitted.build(len(fitted.classes_)))
        for name, variable in fitted._learnt().items():
            variable.assign(arrays[name])
        return fitted
