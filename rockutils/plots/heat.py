"""Measure where a heat map's heat lies, and how spread out it is."""

import cv2
import numpy as np
import pandas as pd

DARK = 30  # brightness, of 255, below which a pixel counts as extinct


def resampled(maps: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Bring maps, (images, rows, columns), to another grid by averaging over area."""
    return np.stack([cv2.resize(heat, size[::-1], interpolation=cv2.INTER_AREA) for heat in maps])


def heat_measures(maps: np.ndarray, pixels: np.ndarray) -> pd.DataFrame:
    """Measure each map against its image. An all-zero map has no measures.

    ``dark_area`` is the share of the image that is dark, and ``dark_heat`` the share of the heat
    that falls there: they are equal for a map that ignores darkness. ``spread`` is the share of
    the grid that the heat in effect covers (its perplexity): 1 for an even map.
    """
    dark = np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) < DARK for image in pixels])
    darkness = resampled(dark.astype(np.float32), maps.shape[1:])
    totals = maps.sum(axis=(1, 2), keepdims=True)
    shares = maps / np.where(totals > 0, totals, np.nan)
    entropy = -(shares * np.log(np.maximum(shares, 1e-30))).sum(axis=(1, 2))
    return pd.DataFrame(
        {
            "dark_area": darkness.mean(axis=(1, 2)),
            "dark_heat": (shares * darkness).sum(axis=(1, 2)),
            "spread": np.exp(entropy) / maps[0].size,
        }
    ).dropna()
