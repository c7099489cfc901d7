"""Six numbers that sum up an image's colour."""

import cv2
import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data import images

NAMES = [f"{what} {channel}" for what in ("mean", "SD") for channel in ("red", "green", "blue")]


def colour_numbers(table: pd.DataFrame) -> np.ndarray:
    """Return the mean and SD of red, green and blue at 224x224, (images, 6)."""
    rows = images.files(table)

    def measure(position: int) -> np.ndarray:
        path, bits = rows[position]
        return np.ravel(cv2.meanStdDev(images.read_resized(path, (224, 224), bits)))

    return store.Rows(
        "colour", None, images.identities(table), lambda p: images.parallel(measure, p)
    ).stacked()
