"""What a polarising microscope shows: mineral properties, interference colours and extinction."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Colour = tuple[float, float, float]


class Mineral(NamedTuple):
    """How a constituent looks in thin section. The values are typical, not measured."""

    birefringence: float  # the greatest; most grains are cut so as to show less
    relief: float  # from 0 to 1, as are cleavage and turbidity
    cleavage: float = 0.0
    turbidity: float = 0.1
    obliquity: float = 90.0  # greatest angle between a grain's length and its extinction, degrees
    tint: Colour = (0.95, 0.95, 0.93)  # light transmitted with the grain across the polariser
    pleochroism: Colour = (1.0, 1.0, 1.0)  # the share of that left with the grain along it


MINERALS = {
    "quartz": Mineral(0.009, 0.25),
    "plagioclase": Mineral(0.009, 0.3, 0.15, 0.4, 35, (0.92, 0.9, 0.86)),
    "orthoclase": Mineral(0.007, 0.35, 0.15, 0.8, 15, (0.88, 0.83, 0.77)),
    "biotite": Mineral(0.045, 0.6, 0.5, 0.2, 2, (0.68, 0.5, 0.24), (0.3, 0.14, 0.08)),
    "muscovite": Mineral(0.038, 0.5, 0.4, 0.1, 2, (0.88, 0.89, 0.8)),
    "hornblende": Mineral(0.022, 0.7, 0.5, 0.2, 25, (0.56, 0.62, 0.3), (0.25, 0.42, 0.4)),
    "pyroxene": Mineral(0.027, 0.85, 0.45, 0.35, 45, (0.72, 0.68, 0.56)),
    "garnet": Mineral(0.0, 1.0, 0.0, 0.3, 90, (0.74, 0.62, 0.56)),
    "calcite": Mineral(0.172, 0.6, 0.3, 0.6, 45, (0.85, 0.79, 0.68)),
    "clay": Mineral(0.008, 0.3, 0.0, 1.0, 90, (0.58, 0.48, 0.36)),
    "magnetite": Mineral(0.0, 0.8, tint=(0.008, 0.007, 0.007)),
    "pore": Mineral(0.0, 0.1, turbidity=0.0),
    "dyed pore": Mineral(0.0, 0.1, turbidity=0.0, tint=(0.25, 0.58, 0.8)),
}

HIGHEST_RETARDATION = 6000  # nanometres; beyond it every colour is high-order white
XYZ_TO_RGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]
)


@cache
def _michel_levy_chart() -> np.ndarray:
    """Sum the spectrum passed by crossed polars into RGB, for each nanometre of retardation."""
    wavelength = np.arange(390.0, 731.0, 5.0)

    def lobe(peak: float, below: float, above: float) -> np.ndarray:
        return np.exp(-0.5 * ((wavelength - peak) / np.where(wavelength < peak, below, above)) ** 2)

    # The CIE 1931 observer, as approximated by Wyman, Sloan and Shirley (2013).
    x = 1.056 * lobe(600, 38, 31) + 0.362 * lobe(442, 16, 27) - 0.065 * lobe(501, 20, 26)
    y = 0.821 * lobe(569, 47, 41) + 0.286 * lobe(531, 16, 31)
    z = 1.217 * lobe(437, 12, 36) + 0.681 * lobe(459, 26, 14)
    response = np.column_stack([x, y, z]) @ XYZ_TO_RGB.T
    passed = np.sin(np.pi * np.arange(HIGHEST_RETARDATION + 1)[:, None] / wavelength) ** 2
    return np.clip(passed @ response / response.sum(axis=0), 0, 1).astype(np.float32)


def interference_colour(retardation: ArrayLike) -> np.ndarray:
    """Give the Michel-Levy colour of a grain at its brightest between crossed polars.

    Parameters
    ----------
    retardation
        Thickness times birefringence, in nanometres.

    Returns
    -------
    numpy.ndarray
        Linear RGB from 0 to 1, along a new last axis.
    """
    rows = np.rint(np.minimum(np.abs(retardation), HIGHEST_RETARDATION)).astype(int)
    return _michel_levy_chart().take(rows, axis=0)


def transmission(angle: ArrayLike) -> np.ndarray:
    """Give a grain's brightness between crossed polars, `angle` degrees from extinction.

    Examples
    --------
    >>> transmission([0, 22.5, 45, 90]).round(2).tolist()
    [0.0, 0.5, 1.0, 0.0]
    """
    return np.sin(np.asarray(angle) * (np.pi / 90)) ** 2
