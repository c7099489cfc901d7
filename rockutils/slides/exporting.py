"""Export a trained model to ONNX, and check the export against it."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx

from rockutils import store
from rockutils.classifier import Classifier, sharpened
from rockutils.data.images import Size
from rockutils.data.synthetic import CLASSES, Section
from rockutils.data.weights import SOURCES
from rockutils.errors import InputError
from rockutils.machine import precision
from rockutils.slides.portable import to_graph
from rockutils.texture.engine import Engine
from rockutils.texture.model import Texture

FORMAT = 1
TOLERANCE = 0.02  # in any probability
SIDES = 14, 8192


def _licences(classifier: Classifier) -> dict[str, str]:
    """Return the licence of each set of our pretrained weights in a model, by its repository."""
    if hasattr(classifier, "route_"):  # A backbone's layers are named after it.
        names = [layer.name for layer in classifier.route_.layers]
    else:
        names = ["dinov2s"] if isinstance(classifier, Texture) else vars(classifier)["backbones"]
    used = [source for name, source in SOURCES.items() if any(n.startswith(name) for n in names)]
    return {source.repository: source.licence for source in used}


def export(classifier: Classifier, sharpness: float, size: Size, path: Path) -> float:
    """Write the file if it agrees with the model, and return their largest difference."""
    if not all(SIDES[0] <= side <= SIDES[1] for side in size):
        raise InputError(f"size is {size}. Give a height and width from {SIDES[0]} to {SIDES[1]}.")
    with precision("float32"):
        classifier = type(classifier).restore(*classifier.saved())  # built again, in float32
        graph, output = to_graph(classifier, size, sharpness)
        model = graph.finish(probabilities=(output, (1, len(classifier.classes_))))
        facts = {
            "classes": json.dumps(classifier.classes_.tolist()),
            "weights_licences": json.dumps(_licences(classifier)),
            "format": str(FORMAT),  # It comes last, which is how `is_export` knows the file.
        }
        onnx.helper.set_model_props(model, facts)
        onnx.checker.check_model(model)
        height, width = (d.dim_value for d in model.graph.input[0].type.tensor_type.shape.dim[1:3])
        images = [cv2.resize(Section(rock, 0).photograph(), (width, height)) for rock in CLASSES]
        ours = sharpened(classifier.predict_proba(images), sharpness)
        theirs = Engine(None, model.SerializeToString, "float32")(x[None] for x in images)
    gap = float(abs(np.vstack(theirs) - ours).max())
    if not gap <= TOLERANCE:
        raise InputError(f"The export differs from the model by {gap:.3f}, so it was not written.")
    with store.atomic(path) as temporary:
        temporary.write_bytes(model.SerializeToString())
    return gap
