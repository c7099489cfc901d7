"""The same networks and weights as a competent user would write them: stock layers, float32."""

import numpy as np
from PIL import Image

from rockutils.machine import parallel
from rockutils.models.architectures import STAGES
from rockutils.models.backbones import pretrained, scaled
from rockutils.models.layers import Pretrained
from rockutils.models.runtime import KerasTensor, keras, layers

SIZE = 224, 224


class Stock(Pretrained):
    """Makes Conv2D and BatchNormalization layers, with nothing folded or fused."""

    def norm(self, x: KerasTensor, path: str, activation: str | None = None) -> KerasTensor:
        layer = layers.BatchNormalization(epsilon=self.epsilon, trainable=False)
        x = layer(x)
        parts = "weight", "bias", "running_mean", "running_var"
        layer.set_weights([self.weights[f"{path}.{part}"] for part in parts])
        return layers.Activation(activation)(x) if activation else x

    def conv(
        self,
        x: KerasTensor,
        path: str,
        norm: str | None = None,
        activation: str | None = None,
        stride: int = 1,
        padding: str | int = "same",
    ) -> KerasTensor:
        frozen = Pretrained(self.name, self.dtype, self.epsilon, thawed=False)
        x = frozen.conv(x, path, None, None if norm else activation, stride, padding)
        x._keras_history.operation.trainable = self.thawed
        return self.norm(x, norm, activation) if norm else x


def network(backbones: tuple[str, ...], classes: int, tuned: dict | None = None) -> keras.Model:
    """Build pixels to [logits, features, each last map], with a fitted model's weights if given."""
    pixels, maps = keras.Input((*SIZE, 3)), []
    for name in backbones:
        x, epsilon = scaled(name, pixels), pretrained(name, "float32", False).epsilon
        for stage in STAGES[name]:
            x = stage(Stock(name, "float32", epsilon, thawed=stage is STAGES[name][-1]), x)
        maps.append(x)
    features = layers.Concatenate()([layers.GlobalAveragePooling2D()(x) for x in maps])
    logits = layers.Dense(classes)(layers.Dense(256, activation="relu")(features))
    model = keras.Model(pixels, [logits, features, *maps])
    head = iter(range(4))
    for variable in model.trainable_weights if tuned else []:
        name = variable.path.replace("/", "_")
        variable.assign(tuned[name if name in tuned else f"head_{next(head)}"])
    return model


def read(paths: list[str]) -> np.ndarray:
    """Decode and resize files with Pillow, on every core."""

    def one(path: str) -> np.ndarray:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize(SIZE, Image.Resampling.BILINEAR))

    return np.stack(parallel(one, list(paths)))
