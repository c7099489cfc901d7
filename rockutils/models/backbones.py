"""Pretrained backbones as Keras models that take ``uint8`` pixels."""

import functools

import numpy as np

from rockutils.data.images import Size
from rockutils.data.weights import IMAGENET
from rockutils.errors import InputError
from rockutils.machine import parallel, precision
from rockutils.models.architectures import STAGES
from rockutils.models.layers import Pretrained
from rockutils.models.runtime import KerasTensor, fast_dtype, keras, layers, tf

SMALLEST_SIDE = 75  # Below this, InceptionV3's last grid is empty.


def pretrained(name: str, dtype: str, thawed: bool) -> Pretrained:
    """Return the maker of a backbone's layers."""
    if name not in STAGES:
        raise InputError(f"Unknown backbone {name!r}. Choose from {', '.join(STAGES)}.")
    epsilon = 1e-3 if name in ("efficientnetv2b0", "inceptionv3") else 1e-5
    return Pretrained(name, dtype, epsilon, thawed)


def scaled(name: str, pixels: KerasTensor) -> KerasTensor:
    """Scale values from 0 to 255 as a backbone expects."""
    mean, deviation = np.array(((0.5,) * 3, (0.5,) * 3) if name == "inceptionv3" else IMAGENET)
    return layers.Rescaling((1 / (255 * deviation)).tolist(), (-mean / deviation).tolist())(pixels)


def backbone(name: str, size: Size | None = (224, 224), thawed: int = 1) -> keras.Model:
    """Build a pretrained Keras model from ``uint8`` pixels to its last feature map.

    Parameters
    ----------
    name
        ``vgg16``, ``efficientnetv2b0``, ``resnet50``, ``densenet121`` or ``inceptionv3``.
    size
        The height and width of its input; None for any.
    thawed
        How many of its last blocks are trainable. Batch normalisation never is.
    """
    frozen, trainable = (pretrained(name, fast_dtype(), each) for each in (False, True))
    stages = STAGES[name]
    if thawed not in range(len(stages) + 1):
        raise InputError(f"thawed is {thawed!r}. Give from 0 to {len(stages)} blocks of {name}.")
    pixels = keras.Input((*(size or (None, None)), 3), dtype="uint8", name="pixels")
    x = scaled(name, pixels)
    for number, stage in enumerate(stages):
        x = stage(frozen if number < len(stages) - thawed else trainable, x)
    return keras.Model(pixels, x, name=name)


@functools.cache
def pooled_features(name: str, dtype: str) -> tf.types.experimental.PolymorphicFunction:
    """Return the traced function from pixels to the last feature map's mean."""
    with precision(dtype):
        model = backbone(name, size=None, thawed=0)
    return tf.function(
        lambda pixels: tf.reduce_mean(tf.cast(model(pixels), tf.float32), axis=(1, 2)),
        input_signature=[tf.TensorSpec((None, None, None, 3), tf.uint8)],
        autograph=False,
    )


def extract_features(images: np.ndarray, backbone: str, dtype: str = "float32") -> np.ndarray:
    """Return a backbone's last feature map, averaged over space.

    Parameters
    ----------
    images
        ``uint8`` RGB pixels of shape (images, height, width, 3), used at their own size.
    backbone
        ``vgg16``, ``efficientnetv2b0``, ``resnet50``, ``densenet121`` or ``inceptionv3``.
    dtype
        A Keras dtype policy.

    Returns
    -------
    ``float32`` features of shape (images, channels).
    """
    images = np.asarray(images)
    shaped = images.ndim == 4 and images.shape[3] == 3 and len(images) > 0
    if images.dtype != np.uint8 or not shaped or min(images.shape[1:3]) < SMALLEST_SIDE:
        raise InputError(
            f"images is {images.dtype} of shape {images.shape}. Give uint8 RGB pixels of shape "
            f"(images, height, width, 3), at least {SMALLEST_SIDE} pixels a side."
        )
    batch = max(1, 8 * 224**2 // images[0, ..., 0].size)
    batches = [images[start : start + batch] for start in range(0, len(images), batch)]
    return np.concatenate(parallel(pooled_features(backbone, dtype), batches))
