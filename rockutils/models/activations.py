"""Run the frozen layers once for each image and augmented view, and keep the result."""

import functools
import zlib
from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.images import Size, identities, load_pixels, parallel
from rockutils.models.backbones import extract_features, trunk
from rockutils.models.runtime import fast_dtype, tf


def augment(pixels: np.ndarray, view: int) -> np.ndarray:
    """Return a view of an image: 0 is the image itself, any other is randomly changed.

    The changes are flips, a turn of up to 20 degrees, and up to 10% of zoom, shift and
    brightness. They depend only on the pixels and the view's number, so folds share them.
    """
    if view == 0:
        return pixels
    random = np.random.default_rng([zlib.crc32(pixels.tobytes()), view])
    size = np.array(pixels.shape[1::-1])
    angle, (zoom, gain) = random.uniform(-20, 20), random.uniform(0.9, 1.1, 2)
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), angle, zoom)
    matrix[:, 2] += size * random.uniform(-0.1, 0.1, 2)
    moved = cv2.warpAffine(pixels, matrix, size.tolist(), borderMode=cv2.BORDER_REFLECT)
    flips = tuple(axis for axis in (0, 1) if random.random() < 0.5)
    return cv2.convertScaleAbs(np.flip(moved, flips), alpha=gain)


@functools.cache
def _trunk(backbone: str, size: Size, dtype: str) -> Callable:
    model = trunk(backbone, size, dtype)
    return tf.function(
        lambda pixels: tf.cast(model(pixels), tf.float16),
        input_signature=[tf.TensorSpec((None, *size, 3), tf.uint8)],
        autograph=False,
    )


def run_trunk(pixels: np.ndarray, backbone: str, view: int = 0) -> np.ndarray:
    """Return the last block's ``float16`` input for a view of a batch of pixels."""
    viewed = np.stack([augment(image, view) for image in pixels])
    function = _trunk(backbone, pixels.shape[1:3], fast_dtype())
    # Small layers leave cores idle, which another batch can use.
    return np.concatenate(parallel(function, [viewed[i : i + 8] for i in range(0, len(viewed), 8)]))


def trunk_activations(table: pd.DataFrame, backbone: str, size: Size, view: int = 0) -> store.Rows:
    """Keep `run_trunk` of each image in the store: together they can outgrow a laptop's memory."""
    return store.Rows(
        "activations",
        (backbone, size, view, fast_dtype()),
        identities(table),
        lambda rows: run_trunk(load_pixels(table.iloc[rows], size), backbone, view),
    )


def frozen_features(table: pd.DataFrame, backbone: str, size: Size) -> np.ndarray:
    """Return the pooled features of a backbone as ImageNet left it."""
    return store.Rows(
        "features",
        (backbone, size, fast_dtype()),
        identities(table),
        lambda rows: extract_features(load_pixels(table.iloc[rows], size), backbone, fast_dtype()),
    ).stacked()
