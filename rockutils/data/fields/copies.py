"""Tell whether two images are one photograph, resaved, resized, recoloured or flipped."""

import cv2
import numpy as np

from rockutils.data.fields.matching import shrink

#: Side of the colour sketch by which copies are sought.
SKETCH_SIZE = 16
#: Side at which a copy's detail is compared: a stage turn of one degree moves a corner a pixel.
DETAIL_SIZE = 80
#: Correlation of detail that resaving and resizing keep, and a change of light does not.
DETAIL_CORRELATION = 0.95
#: Mean change of colour, in levels, that still counts as a little recolouring.
RECOLOURING = 30
#: Levels of a sketch's colour that such a recolouring may leave unexplained, for JPEG's sake.
COLOUR_RESIDUAL = 1.5


def fingerprint(sketch: np.ndarray) -> np.ndarray:
    """Return a vector that flips and right-angle turns leave alone, and a scale bar nearly so."""
    grey = sketch.mean(axis=2)
    texture = grey - cv2.medianBlur(grey, 3)
    spectrum = np.abs(cv2.dct(np.tanh(texture / (np.percentile(np.abs(texture), 75) + 1e-3))))
    # Zero frequencies are left out: they hold the edges of any frame.
    values = (spectrum + spectrum.T)[1:, 1:][np.triu_indices(len(sketch) - 1)]
    return values - values.mean()


def is_copy(
    first_sketch: np.ndarray, second_sketch: np.ndarray, first: np.ndarray, second: np.ndarray
) -> bool:
    """Return whether some flip or turn gives two images nearly the same detail and colours."""
    ours = _detail(first), _colours(first_sketch, first)
    detail, colours = _detail(second), _colours(second_sketch, second)
    return any(
        _same_detail(our_detail, detail) and _same_colours(our_colours, colours)
        for our_detail, our_colours in zip(*map(_orientations, ours), strict=True)
    )


def _same_detail(first: np.ndarray, second: np.ndarray) -> bool:
    both = ~np.isnan(first + second)
    ours, theirs = unit(np.array([first[both], second[both]]))
    return bool(ours @ theirs >= DETAIL_CORRELATION)


def _same_colours(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether one gentle curve maps the colours. A new light recolours grain by grain."""
    both = ~np.isnan(first + second).any(axis=2)
    ours, theirs = first[both], second[both]
    if not both.any() or np.abs(ours - theirs).mean() > RECOLOURING:
        return False
    terms = np.column_stack([np.ones(len(ours)), ours, ours**2])
    residuals = theirs - terms @ np.linalg.lstsq(terms, theirs)[0]
    return bool(residuals.std() <= COLOUR_RESIDUAL)


def _colours(sketch: np.ndarray, thumbnail: np.ndarray) -> np.ndarray:
    """Return the sketch of the rock, and NaN elsewhere."""
    hidden = shrink((thumbnail == 0).astype(np.float32), (SKETCH_SIZE, SKETCH_SIZE)) > 0
    return np.where(hidden[..., None], np.nan, sketch)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    """Return the fine texture of the rock, and NaN elsewhere."""
    grey = shrink(np.where(thumbnail, thumbnail, np.nan), (DETAIL_SIZE, DETAIL_SIZE))
    return grey - cv2.GaussianBlur(grey, (5, 5), 0)


def _orientations(image: np.ndarray) -> list[np.ndarray]:
    return [np.rot90(side, turns) for side in (image, image[::-1]) for turns in range(4)]


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length 1."""
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
