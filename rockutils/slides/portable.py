"""A fitted classifier as one ONNX graph, from pixels to probabilities."""

import itertools

import cv2
import numpy as np

from rockutils.classifier import Classifier
from rockutils.data.images import Size
from rockutils.errors import InputError, UnavailableError
from rockutils.texture import tiles
from rockutils.texture.graph import Graph


def _texture(model: Classifier, size: Size) -> tuple[Graph, str]:
    graph, state = Graph((1, *size, 3)), model.state_
    grids = tiles.pyramid(size, state["levels"].item())
    planes = graph("Transpose", graph.floats("pixels"), perm=[0, 3, 1, 2])
    levels, places, numbers = [], [], itertools.count()
    for rows, columns in grids:
        # Resizing is linear, so its effect on the identity matrix does it to any image.
        shape = rows * tiles.TILE[0], columns * tiles.TILE[1]
        method = tiles.interpolation(size[0], rows)
        down, across = (
            cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)
            for old, new in zip(size, shape, strict=True)
        )
        level = graph("MatMul", graph("MatMul", down, planes), across.T)
        levels.append(graph("Reshape", level, [3, -1]))
        places.append(np.fromiter(numbers, int, shape[0] * shape[1]).reshape(shape))
    x = graph("Clip", graph("Round", graph("Concat", *levels, axis=1)), 0.0, 255.0)
    tokens = tiles.add_patch_tokens(
        graph, graph("Gather", graph("Transpose", x), tiles.split(places))
    )
    mean = graph("ReduceMean", tokens, [0, 2])
    variance = graph("ReduceMean", graph("Pow", graph("Sub", tokens, mean), 2.0), [0, 2])
    features = graph("Flatten", graph("Concat", mean, graph("Sqrt", variance), axis=1))
    scores = graph("Add", graph("MatMul", features, state["weights"]), state["bias"])
    return graph, graph("Mul", scores, state["sharpness"])


def _networks(model: Classifier) -> tuple[Graph, str]:
    """Convert a model's Keras part, and return its logits or, for FSHNet, its features."""
    try:
        import tf2onnx
    except ImportError:
        raise UnavailableError("This model needs a converter. Run `pip install tf2onnx`.") from None
    from rockutils.models.runtime import tf

    size, function = model.whole_network()
    pixels = tf.TensorSpec((1, *size, 3), tf.uint8, name="pixels")
    traced = tf.function(function, input_signature=[pixels], autograph=False)
    converted = tf2onnx.convert.from_function(traced, [pixels], opset=18)[0]
    return Graph(converted), converted.graph.output.pop().name


def _fshnet(model: Classifier) -> tuple[Graph, str]:
    (graph, x), state = _networks(model), model.state_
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
    if kind not in ("Texture", "FSHNet", "FineTuned"):
        raise InputError(f"A {kind.lower()} model is a baseline and has no export. Train another.")
    others = {"FSHNet": _fshnet, "FineTuned": _networks}
    graph, logits = _texture(model, size) if kind == "Texture" else others[kind](model)
    return graph, graph("Softmax", graph("Mul", logits, float(sharpness)))
