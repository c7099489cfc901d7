"""Imitate another microscope and camera."""

import io

import numpy as np
from PIL import Image


def rephotograph(
    pixels: np.ndarray,
    gain: float | tuple[float, ...] | np.ndarray = 1.0,
    quality: int | None = None,
    scale: float = 1.0,
) -> np.ndarray:
    """Multiply red, green and blue by ``gain``, resample by ``scale``, and save as JPEG."""
    exposed = (pixels * np.asarray(gain, np.float32)).clip(0, 255).round().astype(np.uint8)
    image = Image.fromarray(exposed)
    image = image.resize((round(scale * image.width), round(scale * image.height)))
    if quality:
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        image = Image.open(file)
    return np.asarray(image)


def disturb(pixels: np.ndarray, seed: int) -> np.ndarray:
    """Change the exposure, the white balance and the JPEG quality at random."""
    random = np.random.default_rng(seed)
    gain = np.exp(random.uniform(-0.4, 0.4) + random.uniform(-0.2, 0.2, 3))
    return rephotograph(pixels, gain, round(np.exp(random.uniform(np.log(20), np.log(95)))))
