"""A fitted classifier as one ONNX graph, from pixels to probabilities."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from rockutils.classifier import Classifier
from rockutils.data.images import Size
from rockutils.errors import InputError, UnavailableError
from rockutils.texture import tiles
from rockutils.texture.features import add_patch_tokens
from rockutils.texture.graph import Graph


def _texture(model: Any, size: Size) -> tuple[Graph, str]:
    graph, state, recipe = Graph((1, *size, 3)), model.state_, model.recipe
    levels = tiles.pyramid(size, recipe.levels)
    planes = graph("Transpose", graph.floats("pixels"), perm=[0, 3, 1, 2])
    resized = []  # each level's pixels in a row
    places: list[np.ndarray] = []  # and their numbers, laid out as its image
    for level in levels:
        # Resizing is linear, so its effect on the identity matrix does it to any image.
        method = tiles.interpolation(size[0], level)
        down, across = (
            cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)
            for old, new in zip(size, level.size, strict=True)
        )
        image = graph("MatMul", graph("MatMul", down, planes), across.T)
        resized.append(graph("Reshape", image, [3, -1]))
        first = sum(each.size for each in places)
        places.append(first + np.arange(np.prod(level.size)).reshape(level.size))
    x = graph("Clip", graph("Round", graph("Concat", *resized, axis=1)), 0.0, 255.0)
    x = graph("Gather", graph("Transpose", x), tiles.split(places, levels, recipe.all_tiles))
    tokens = add_patch_tokens(graph, x, recipe.blocks)
    mean = graph("ReduceMean", tokens, [0, 2])
    variance = graph("ReduceMean", graph("Pow", graph("Sub", tokens, mean), 2.0), [0, 2])
    features = graph("Flatten", graph("Concat", mean, graph("Sqrt", variance), axis=1))
    scores = graph("Add", graph("MatMul", features, state["weights"]), state["bias"])
    return graph, graph("Mul", scores, state["sharpness"])


def _converted(function: Callable, size: Size) -> tuple[Graph, str]:
    """Convert a TensorFlow function of one image."""
    try:
        import tf2onnx
    except ImportError:
        raise UnavailableError("This model needs a converter. Run `pip install tf2onnx`.") from None
    from rockutils.models.runtime import tf

    pixels = tf.TensorSpec((1, *size, 3), tf.uint8, name="pixels")
    traced = tf.function(function, input_signature=[pixels], autograph=False)
    converted = tf2onnx.convert.from_function(traced, [pixels], opset=18)[0]
    return Graph(converted), converted.graph.output.pop().name


def _network(model: Any) -> tuple[Graph, str]:
    graph, x = _converted(model.whole(model.route_.outputs[0]), model.front_.size)
    return graph, graph("Log", graph("Add", x, 1e-30)) if model.ends_in_softmax else x


def _fshnet(model: Any) -> tuple[Graph, str]:
    from rockutils.models.backbones import pooled_features
    from rockutils.models.runtime import tf

    def frozen(pixels: tf.Tensor) -> tf.Tensor:
        return tf.concat([pooled_features(b, "float32")(pixels) for b in model.backbones], axis=1)

    network, state = model.extractor_, model.state_
    graph, x = _converted(network.whole(network.features_) if model.epochs else frozen, (224, 224))
    x = graph("Gather", x, state["kept"], axis=1)
    x = graph("Div", graph("Sub", x, state["mean"]), state["scale"])
    margins = graph("Add", graph("MatMul", x, state["weights"]), state["intercepts"])
    first, second = np.eye(len(model.classes_))[state["pairs"].T]
    wins = graph.floats(graph("GreaterOrEqual", margins, 0.0))
    votes, total = (graph("MatMul", values, first - second) for values in (wins, margins))
    ties = graph("Div", graph("Softsign", total), 3.0)
    return graph, graph("Mul", graph("Sum", votes, second.sum(axis=0), ties), state["sharpness"])


def to_graph(model: Classifier, size: Size, sharpness: float) -> tuple[Graph, str]:
    """Return a graph and its probabilities. Only the texture model takes the given ``size``."""
    kind = type(model).__name__
    if kind == "Texture":
        graph, logits = _texture(model, size)
    elif kind == "FSHNet":
        graph, logits = _fshnet(model)
    elif hasattr(model, "model_"):
        graph, logits = _network(model)
    else:
        raise InputError(f"A {kind.lower()} model is a baseline and has no export. Train another.")
    return graph, graph("Softmax", graph("Mul", logits, float(sharpness)))
