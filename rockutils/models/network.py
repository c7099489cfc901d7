"""The trainable end of a network: its backbones' last blocks and a head, as traced functions."""

import functools
import weakref
from collections.abc import Sequence

import numpy as np

from rockutils.models.backbones import last_block
from rockutils.models.heads import HEADS
from rockutils.models.runtime import keras, layers, tf
from rockutils.store import Arrays

#: What Grad-CAM explains in each backbone, by its name in ``keras.applications``.
CAM_LAYERS = {
    "vgg16": "block5_conv3",
    "efficientnetv2b0": "top_activation",
    "resnet50": "conv5_block3_out",
    "densenet121": "relu",
    "inceptionv3": "mixed10",
}


class Network:
    """One architecture, whose weights are swapped for each fit.

    Building and tracing take seconds and memory that TensorFlow never gives back, so folds,
    optimizers and repeats share a network. Its inputs are the frozen trunks' activations.
    """

    def __init__(
        self,
        shapes: tuple[tuple[str, tuple[int, ...]], ...],
        head: str,
        classes: int,
        units: int,
        momentum: float,
        dtype: str,
    ):
        inputs = [keras.Input(shape, dtype="float16", name=name) for name, shape in shapes]
        maps = [last_block(x.name, x, dtype) for x in inputs]
        features, logits = HEADS[head](maps, classes, units, momentum)
        self.model = keras.Model(inputs, [logits, features])
        explained = [
            self.model.get_layer("vgg16_features_28").output if x.name == "vgg16" else block
            for x, block in zip(inputs, maps, strict=True)
        ]
        self._explainer = keras.Model(inputs, [logits, *explained])
        dense = [layer for layer in self.model.layers if type(layer) is layers.Dense]
        self._trainer = keras.Model(inputs, [logits, dense[0].input, dense[0].output])
        self._dense = [layer.kernel for layer in dense]
        drawn = {id(kernel) for kernel in self._dense}
        self._initial = [(v, v.numpy()) for v in self.model.weights if id(v) not in drawn]
        self._holding: weakref.ref | None = None  # to an array of the weights last loaded

        batch = [tf.TensorSpec((None, *shape), tf.float16) for _, shape in shapes]
        labelled = [batch, tf.TensorSpec((None,), tf.int64)]
        trace = functools.partial(tf.function, autograph=False)
        self.forward = trace(lambda x: self.model(x), input_signature=[batch])
        self.gradients = trace(self._gradients, input_signature=labelled)
        self.gradcam = trace(self.gradcam_maps, input_signature=labelled)

    def reset(self, seed: int) -> None:
        """Return to ImageNet's weights in the blocks, and Glorot's random ones in the head."""
        self._holding = None
        random = np.random.default_rng(seed)
        for variable, value in self._initial:
            variable.assign(value)
        for kernel in self._dense:
            values = random.random(kernel.shape, np.float32)
            values -= 0.5
            values *= 2 * (6 / sum(kernel.shape)) ** 0.5
            kernel.assign(values)
        for layer in self.model.layers:
            if isinstance(layer, layers.Dropout):
                layer.seed_generator.state.assign([seed, 0])

    def weights(self) -> Arrays:
        """Copy out the weights: a block's by their published names, the head's by position."""
        return {name: variable.numpy() for name, variable in self._named()}

    def load(self, weights: Arrays) -> None:
        """Put in what `weights` returned."""
        if not self._holding or self._holding() is not weights["head_0"]:
            for name, variable in self._named():
                variable.assign(weights[name])
            self._holding = weakref.ref(weights["head_0"])

    def _named(self) -> list[tuple[str, keras.Variable]]:
        backbones = tuple(x.name for x in self.model.inputs)
        blocks = [v for v in self.model.weights if v.path.startswith(backbones)]
        head = [v for v in self.model.weights if not v.path.startswith(backbones)]
        names = [v.path.replace("/", "_") for v in blocks] + [f"head_{i}" for i in range(len(head))]
        return list(zip(names, blocks + head, strict=True))

    def _gradients(self, batch: Sequence[tf.Tensor], labels: tf.Tensor) -> tuple:
        """Return the logits and the gradients, that of the widest kernel as its two factors."""
        with tf.GradientTape() as tape:
            logits, x, y = self._trainer(batch, training=True)  # y = relu(x @ wide + bias)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        sources = [y if v is self._dense[0] else v for v in self.model.trainable_weights]
        return logits, [
            (tf.cast(x, y.dtype), tf.where(y > 0, gradient, 0)) if source is y else gradient
            for gradient, source in zip(tape.gradient(loss, sources), sources, strict=True)
        ]

    def gradcam_maps(self, batch: Sequence[tf.Tensor], labels: tf.Tensor) -> list[tf.Tensor]:
        """Weight each channel by its mean gradient, add them up, and keep what is positive."""
        with tf.GradientTape() as tape:
            logits, *maps = self._explainer(batch)
            scores = tf.gather(logits, labels, batch_dims=1)
        heats = []
        for values, gradient in zip(maps, tape.gradient(scores, maps), strict=True):
            weight = tf.reduce_mean(tf.cast(gradient, tf.float32), axis=(1, 2), keepdims=True)
            heats.append(tf.nn.relu(tf.reduce_sum(weight * tf.cast(values, tf.float32), axis=3)))
        return heats


shared_network = functools.lru_cache(maxsize=10)(Network)
