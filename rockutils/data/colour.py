"""Six numbers that sum up an image's colour."""

import cv2
import numpy as np
import pandas as pd

from rockutils import store
from rockutils.data.images import read_resized
from rockutils.data.pixels import files, identities
from rockutils.machine import parallel


def colour_numbers(table: pd.DataFrame) -> np.ndarray:
    """Return the mean and SD of red, green and blue at 224x224, (images, 6)."""
    rows = files(table)

    def measure(position: int) -> np.ndarray:
        picture, bits = rows[position]
        return np.ravel(cv2.meanStdDev(read_resized(picture, (224, 224), bits)))

    return store.Rows("colour", None, identities(table), lambda p: parallel(measure, p)).stacked()
