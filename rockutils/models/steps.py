"""A Keras model as one flat list of steps, any stretch of which can be run on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rockutils.models.runtime import keras

_pixel = keras.Input((1,))
Functional = type(keras.Model(_pixel, keras.layers.Identity()(_pixel)))  # It has no public name.


@dataclass(eq=False)
class Value:
    """A place where a tensor passes from one step to others."""

    shape: tuple[int | None, ...]


@dataclass(eq=False)
class Step:
    """One call of a layer, whose arguments hold a `Value` in place of each tensor."""

    layer: Any
    arguments: tuple[tuple, dict]
    outputs: list[Value]

    @property
    def inputs(self) -> list[Value]:
        """The values that it reads."""
        return [each for each in keras.tree.flatten(self.arguments) if isinstance(each, Value)]


@dataclass(eq=False)
class Route:
    """Some steps in order, as a function from a list of tensors to another."""

    inputs: list[Value]
    steps: list[Step]
    outputs: list[Value]

    def __call__(self, tensors: Sequence[Any]) -> list[Any]:
        known = dict(zip(self.inputs, tensors, strict=True))

        def fill(argument: Any) -> Any:
            return known[argument] if isinstance(argument, Value) else argument

        for step in self.steps:
            arguments, options = keras.tree.map_structure(fill, step.arguments)
            results = step.layer(*arguments, **options)
            known.update(zip(step.outputs, keras.tree.flatten(results), strict=True))
        return [known[value] for value in self.outputs]

    def between(self, inputs: list[Value], outputs: list[Value]) -> "Route":
        """Return only the steps that lead from some values to others."""
        wanted, steps = set(outputs) - set(inputs), []
        for step in reversed(self.steps):
            if wanted.intersection(step.outputs):
                steps.append(step)
                wanted |= set(step.inputs) - set(inputs)
        return Route(inputs, steps[::-1], outputs)

    @property
    def layers(self) -> list[keras.Layer]:
        """Each layer once, without bare operations such as ``x + y``."""
        used = dict.fromkeys(step.layer for step in self.steps)
        return [layer for layer in used if isinstance(layer, keras.Layer)]


def _graph(layer: Any) -> keras.Model | None:
    """Return a model's graph of layers, unless it is a subclass, which may do anything."""
    if type(layer) is keras.Sequential:
        return layer._functional
    return layer if type(layer) is Functional else None


def _calls(graph: keras.Model) -> Iterator[Any]:
    """Yield a graph's calls in order. Keras has no public name for them."""
    for depth in sorted(graph._nodes_by_depth, reverse=True):
        yield from (node for node in graph._nodes_by_depth[depth] if not node.is_input)


def _unfold(graph: keras.Model, inputs: list[Value], inherited: dict, steps: list[Step]) -> list:
    """Add a graph's steps to a list, with those of the models in it, and return its outputs."""
    values = {id(tensor): value for tensor, value in zip(graph.inputs, inputs, strict=True)}
    for call in _calls(graph):
        arguments, options = call.arguments.fill_in(values)
        if isinstance(call.operation, keras.Layer):
            options = inherited | options
        step = Step(call.operation, (arguments, options), [Value(x.shape) for x in call.outputs])
        inner = _graph(call.operation)
        if inner and len(inner.inputs) == len(step.inputs):
            mode = {"training": options["training"]} if "training" in options else {}
            step.outputs = _unfold(inner, step.inputs, mode, steps)
        else:
            steps.append(step)
        values.update(zip(map(id, call.outputs), step.outputs, strict=True))
    return [values[id(tensor)] for tensor in graph.outputs]


def route_of(model: keras.Model) -> Route:
    """Flatten a model of one image. One that has no graph is a single step."""
    graph = _graph(model)
    if graph is None:
        pixels, logits = Value(getattr(model, "input_shape", (None,) * 4)), Value((None, None))
        return Route([pixels], [Step(model, ((pixels,), {}), [logits])], [logits])
    pixels = Value(graph.inputs[0].shape)
    steps: list[Step] = []
    outputs = _unfold(graph, [pixels], {}, steps)
    return Route([pixels], steps, outputs)


def is_frozen(step: Step) -> bool:
    """Say whether a step does the same in training as afterwards: no learning and no chance."""
    layer = step.layer
    if not isinstance(layer, keras.Layer):
        return True
    learns = layer.trainable and layer.weights
    has_seed = len(layer.variables) > len(layer.weights)
    by_chance = has_seed or hasattr(layer, "drop_path_rate")  # ConvNeXt's keeps no seed.
    random = by_chance and step.arguments[1].get("training") is not False
    return not (learns or layer.trainable_weights or random)
