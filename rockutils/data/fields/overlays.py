"""Find what is not rock in a photomicrograph: scale bars, captions and borders.

Each image is judged alone, and no position is assumed: microscope software lets the user drag a
scale bar anywhere. What gives a drawing away is its pure colour and its level, straight outline.
"""

import cv2
import numpy as np

#: Levels by which a channel of ink may miss 0 or 255. Thin strokes blend with the rock beneath.
INK_TOLERANCE = 90
#: White and black are held closer, because quartz and opaque grains come near them.
NEUTRAL_TOLERANCE = 30
#: The shortest scale bar or caption, as a fraction of the longer side and in pixels.
SHORTEST = 0.05
SHORTEST_PIXELS = 20
#: Grey levels by which a drawn line, or a border, may vary after JPEG compression.
FLATNESS = 16
#: Grey levels between a drawn line and the rock beside it.
LINE_CONTRAST = 40
#: Share of a line's length that must show that contrast; some grains are as pale or dark as ink.
LINE_COVER = 0.8
#: A line of lettering is at least this many times as long as it is tall.
LETTERING_ASPECT = 2.0
#: Share of a colour's pixels that must lie in lettering. Minerals are scattered over the image.
LETTERING_SHARE = 0.6
#: A colour that covers more of the image than this is a mineral's, or a box's.
MOST_INK = 0.05
#: Strokes that a caption's fuller rows cross; "1 mm" has seven and a grain has one.
LETTERING_STROKES = 4
#: Share of its box that lettering fills, unlike a string of specks.
LETTERING_COVER = 0.15
#: Levels between lettering and its surroundings. A mineral's purest pixels fade into the rest.
LETTERING_CONTRAST = 70

Box = tuple[int, int, int, int]  # left, top, width, height


def find_overlays(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the burnt-in marks and the border of an image.

    Parameters
    ----------
    image
        ``uint8`` RGB pixels, a few hundred a side.

    Returns
    -------
    marks : bool array, height x width
        Scale bars and captions, with a margin.
    border : bool array, height x width
        A plain frame, or the dark surround of a round field of view.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    length = max(SHORTEST_PIXELS, round(SHORTEST * max(grey.shape))) | 1
    border = _border(grey)
    inks = _inks(image)
    inks[border] = 0
    marks = np.zeros(grey.shape, bool)
    for box in _lines(grey, inks, length) + _lettering(image, inks, length):
        marks[_window(box, margin=length // 4)] = True
    return marks, border


def _border(grey: np.ndarray) -> np.ndarray:
    """Return the plain area around the picture, if at least two corners are in one."""
    height, width = grey.shape
    corners = [(0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)]
    plain = np.zeros((height + 2, width + 2), np.uint8)
    flags = cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 4
    for corner in corners:
        cv2.floodFill(grey, plain, corner, (0,), (FLATNESS / 2,), (FLATNESS / 2,), flags)
    plain = plain[1:-1, 1:-1]
    whole_side = any(side.all() for side in (plain[0], plain[-1], plain[:, 0], plain[:, -1]))
    alike = np.ptp([grey[y, x] for x, y in corners]) <= FLATNESS / 2
    if not (whole_side or alike):
        return np.zeros(grey.shape, bool)
    # A picture is convex, so extinct grains that touch a black border stay part of it.
    outlines, _ = cv2.findContours(1 - plain, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    picture = np.zeros(grey.shape, np.uint8)
    if outlines:
        cv2.fillConvexPoly(picture, cv2.convexHull(np.vstack(outlines)), (1,))
    # Resampling blends the border into the picture's outermost pixels.
    return cv2.erode(picture, np.ones((5, 5), np.uint8)) == 0


def _inks(image: np.ndarray) -> np.ndarray:
    """Number each pixel 1 to 8 by the corner of the RGB cube that it is near; else 0."""
    inks = np.zeros(image.shape[:2], np.uint8)
    for number, corner in enumerate(np.ndindex(2, 2, 2), start=1):
        tolerance = NEUTRAL_TOLERANCE if len(set(corner)) == 1 else INK_TOLERANCE
        colour = 255 * np.array(corner)
        inks += cv2.inRange(image, colour - tolerance, colour + tolerance).astype(np.uint8) & number
    return inks


def _lines(grey: np.ndarray, inks: np.ndarray, length: int) -> list[Box]:
    """Return the solid bars and boxes: even ink whose upper and lower edges are level."""
    along = np.ones((1, length), np.uint8)
    even = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, along) <= FLATNESS
    solid = (cv2.erode(inks, along, borderValue=(0,)) > 0) & even
    if not solid.any():
        return []
    padded = np.pad(grey, ((2, 2), (0, 0)), mode="edge")
    edges = []
    for beside in (padded[:-4], padded[4:]):
        sharp = (cv2.absdiff(grey, beside) > LINE_CONTRAST).astype(np.float32)
        edges.append(solid & (cv2.blur(sharp, (length, 1)) >= LINE_COVER))
    if not (edges[0].any() and edges[1].any()):
        return []
    _, shapes, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(solid.view(np.uint8), along))
    return [tuple(boxes[shape, :4]) for shape in np.intersect1d(shapes[edges[0]], shapes[edges[1]])]


def _lettering(image: np.ndarray, inks: np.ndarray, length: int) -> list[Box]:
    """Return the rows of strokes in a pure colour that the rock hardly has."""
    found: list[Box] = []
    counts = cv2.calcHist([inks], [0], None, [9], [0, 9]).ravel()
    for number in 1 + np.flatnonzero(counts[1:] >= length):
        if counts[number] > MOST_INK * inks.size:
            continue
        ink = (inks == number).view(np.uint8)
        words = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, length // 2 | 1), np.uint8))
        boxes = cv2.connectedComponentsWithStats(words)[2][1:, :4]
        boxes = boxes[boxes[:, 2] >= np.maximum(length, LETTERING_ASPECT * boxes[:, 3])]
        captions = [tuple(box) for box in boxes if _is_caption(image, ink, tuple(box))]
        if sum(ink[_window(box)].sum() for box in captions) >= LETTERING_SHARE * counts[number]:
            found += captions
    return found


def _is_caption(image: np.ndarray, ink: np.ndarray, box: Box) -> bool:
    """Return whether a box holds several strokes that stand out from what lies around them."""
    strokes = np.diff(ink[_window(box)].astype(int), prepend=0) > 0
    crossed = np.percentile(strokes.sum(axis=1), 75)
    if crossed < LETTERING_STROKES or ink[_window(box)].mean() < LETTERING_COVER:
        return False
    pixels, inked = image[_window(box, margin=2)], ink[_window(box, margin=2)] > 0
    distances = np.abs(pixels[~inked] - pixels[inked].mean(axis=0)).max(axis=1)
    return bool(np.percentile(distances, 75) >= LETTERING_CONTRAST)


def _window(box: Box, margin: int = 0) -> tuple[slice, slice]:
    left, top, width, height = box
    return (
        slice(max(0, top - margin), top + height + margin),
        slice(max(0, left - margin), left + width + margin),
    )
