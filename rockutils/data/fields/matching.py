"""Decide whether two images show the same patch of rock.

Matched keypoints propose a transform, and the grain edges of the whole overlap must then confirm
it. Positions and directions are complex numbers, ``x + iy``: multiplying turns and scales them,
and conjugating mirrors them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

#: Blur of each level of an octave, in pixels. Blobs are sought in all but the first and last.
BLURS = 1.2 * 2 ** (np.arange(-1, 4) / 3)
#: Three octaves let a crop match the image of which it is an enlarged part.
OCTAVES = 3
#: Blobs that respond less than this, in squared grey levels, are noise.
BLOB_FLOOR = 0.25
#: Radii of the rings that describe a blob's surroundings, in units of its size.
RINGS = np.array([1.5, 3.0, 4.5, 6.0, 7.5])
RING_SAMPLES = 32
#: How many angular harmonics are kept of each ring. A longer ring resolves more of them.
HARMONICS = (3, 5, 7, 8, 9)
#: A descriptor holds this many real parts, then as many imaginary parts, which mirroring negates.
HALF = sum(HARMONICS)

#: Only the closest matches vote for a transform, since the vote is quadratic in their number.
MATCHES = 120
#: Relative error allowed in a keypoint's direction and size. It also absorbs a squeezed aspect.
FRAME_TOLERANCE = 0.35
#: Three points fit any affine transform, so five are the fewest worth checking.
MINIMUM_INLIERS = 5
#: Distance from its predicted place, in thumbnail pixels, within which a keypoint is an inlier.
INLIER_DISTANCE = 1.5
#: A 4:3 frame squeezed square and turned by 90 degrees is stretched 1.78 times.
MAXIMUM_STRETCH = 2.0

#: Side of the square on which whole frames are slid over each other; fast for the FFT.
SLIDE_SIZE = 128
#: Standard deviations of a correlation peak worth checking. The highest by chance is about 4.
SLIDE_PEAK = 6.0

#: Side of the tiles in which edges are compared, in thumbnail pixels.
TILE = 5
#: Gradients below this, in grey levels a pixel, are noise.
EDGE_FLOOR = 1.0
#: A tile whose edges correlate less than this, either way, is blank and has no say.
TILE_FLOOR = 0.01
#: Standard deviations by which agreeing tiles must outnumber the half expected by chance.
#: A scale bar has too few tiles to reach it, and chance almost never does.
MINIMUM_AGREEMENT = 7.0


@dataclass(frozen=True)
class View:
    """What is kept of one image for matching.

    Attributes
    ----------
    points : complex array
        Keypoint positions, in thumbnail pixels.
    frames : complex array
        Each keypoint's size (modulus) and direction (argument).
    descriptors : int8 array, points x 64
        Vectors of one length, which do not change when the image is turned or enlarged.
    thumbnail : uint8 array
        The image in grey, with 0 wherever it shows something other than rock.
    """

    points: np.ndarray
    frames: np.ndarray
    descriptors: np.ndarray
    thumbnail: np.ndarray


def describe(grey: np.ndarray, rock: np.ndarray, count: int, size: tuple[int, int]) -> View:
    """Keep `count` keypoints from where `rock` is true, and a thumbnail of (height, width)."""
    thumbnail = np.maximum(shrink(grey, size), 1)
    thumbnail[shrink((~rock).astype(np.float32), size) > 0] = 0
    points, sizes, rings = _keypoints(grey, rock, count)
    directions, descriptors = _describe_rings(rings)
    down, across = np.divide(size, grey.shape)
    points = (points.real + 0.5) * across - 0.5 + 1j * ((points.imag + 0.5) * down - 0.5)
    frames = sizes * across * directions
    return View(points.astype(np.complex64), frames.astype(np.complex64), descriptors, thumbnail)


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) by averaging."""
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def overlap(first: View, second: View) -> bool:
    """Return whether two views show the same patch of rock."""
    transforms = chain(_by_keypoints(first, second), _by_sliding(first.thumbnail, second.thumbnail))
    return any(
        _agreement(first.thumbnail, second.thumbnail, transform) >= MINIMUM_AGREEMENT
        for transform in transforms
    )


def edges(thumbnail: np.ndarray) -> np.ndarray:
    """Return the direction of the edge at each pixel, as height x width x 2.

    The gradient's angle is doubled, so a grain boundary looks the same whichever side is
    brighter: that is what survives a change between PPL and XPL. The local mean is removed, or
    any two laminated rocks would agree.
    """
    across = cv2.Sobel(thumbnail, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(thumbnail, cv2.CV_32F, 0, 1, scale=1 / 8)
    energy = across * across + down * down
    rock = cv2.erode(thumbnail, np.ones((3, 3), np.uint8)) > 0
    weight = rock / (energy + cv2.blur(energy, (5, 5)) + EDGE_FLOOR**2)
    parts = (across * across - down * down) * weight, 2 * across * down * weight
    return cv2.merge([(part - cv2.blur(part, (9, 9))) * rock for part in parts])


def _keypoints(grey: np.ndarray, rock: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Return the positions, sizes and surrounding rings of the strongest blobs."""
    levels = list(_blobs(grey, rock))
    strengths = np.concatenate([strength for *_, strength in levels])
    chosen = np.zeros(len(strengths), bool)
    chosen[np.argsort(-strengths, kind="stable")[:count]] = True
    found = []
    for level, step, points, sizes, _ in levels:
        keep, chosen = np.split(chosen, [len(points)])
        points, sizes = points[keep], sizes[keep]
        found.append((points * step, sizes * step, _sample_rings(level, points, sizes)))
    return tuple(np.concatenate(parts) for parts in zip(*found, strict=True))


def _blobs(
    grey: np.ndarray, rock: np.ndarray
) -> Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each level's pixels, their step, and its blobs' positions, sizes and strengths."""
    clearance = cv2.distanceTransform(np.pad(rock, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    image: np.ndarray = grey.astype(np.float32)
    for step in (2**octave for octave in range(OCTAVES)):
        levels = [cv2.GaussianBlur(image, (0, 0), blur) for blur in BLURS]
        responses = list(map(_blob_response, levels, BLURS))
        for k in range(1, len(BLURS) - 1):
            # A blob's inner rings must lie on rock.
            allowed = clearance[::step, ::step] > RINGS[2] * BLURS[k] * step
            points, offsets, heights = _peaks(responses[k - 1 : k + 2], allowed)
            sizes = BLURS[k] * (BLURS[1] / BLURS[0]) ** offsets
            # Large blobs are favoured: they are the ones that survive resizing.
            yield levels[k - 1], step, points, sizes, heights * sizes * step
        image = cv2.pyrDown(image)


def _blob_response(level: np.ndarray, blur: float) -> np.ndarray:
    """Return the determinant of the Hessian, scaled so that levels can be compared."""
    across = cv2.Sobel(level, -1, 2, 0, ksize=1, scale=blur**2)
    down = cv2.Sobel(level, -1, 0, 2, ksize=1, scale=blur**2)
    mixed = cv2.Sobel(level, -1, 1, 1, ksize=3, scale=blur**2 / 4)
    return across * down - mixed * mixed


def _peaks(
    responses: list[np.ndarray], allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the local maxima's positions, offsets between levels, and heights."""
    finer, response, coarser = responses
    highest = response >= cv2.dilate(response, np.ones((3, 3), np.uint8))
    highest &= (response > finer) & (response > coarser) & (response > BLOB_FLOOR) & allowed
    y, x = np.divmod(np.flatnonzero(highest), response.shape[1])
    heights = response[y, x]
    across = x + _vertex(response[y, x - 1], heights, response[y, x + 1])
    down = y + _vertex(response[y - 1, x], heights, response[y + 1, x])
    return across + 1j * down, _vertex(finer[y, x], heights, coarser[y, x]), heights


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return where the parabola through three samples peaks, relative to the middle one."""
    return (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)


def _sample_rings(level: np.ndarray, points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return grey levels as points x rings x samples."""
    shape = len(points), len(RINGS), RING_SAMPLES
    if not len(points):
        return np.zeros(shape, np.float32)
    pattern = np.outer(RINGS, np.exp(2j * np.pi * np.arange(RING_SAMPLES) / RING_SAMPLES)).ravel()
    places = (points[:, None] + sizes[:, None] * pattern).astype(np.complex64)
    samples = cv2.remap(
        level, places.real, places.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    return samples.reshape(shape)


def _describe_rings(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the direction of each blob's brighter side, and its harmonics measured from there."""
    rings = rings - rings.mean(axis=(1, 2), keepdims=True)
    # Saturating keeps one grain that lights up as the stage turns from ruling the descriptor.
    spectrum = np.fft.rfft(np.tanh(rings / (rings.std(axis=(1, 2), keepdims=True) + 1e-6)))
    angles = -np.angle(spectrum[:, 1:-1, 1].sum(axis=1))
    harmonic = np.concatenate([np.arange(count) for count in HARMONICS])
    kept = spectrum[:, np.repeat(np.arange(len(RINGS)), HARMONICS), harmonic]
    turns = np.exp(1j * np.outer(angles, np.arange(max(HARMONICS))))
    kept = kept * turns[:, harmonic] * np.sqrt(1 + harmonic)
    vectors = np.hstack([kept.real, kept.imag])
    vectors *= np.iinfo(np.int8).max / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
    return turns[:, 1], np.rint(vectors).astype(np.int8)


def _by_keypoints(first: View, second: View) -> Iterator[np.ndarray]:
    """Yield affine transforms from the first thumbnail to the second, plain and then mirrored."""
    if min(len(first.points), len(second.points)) < MINIMUM_INLIERS:
        return
    ours, theirs = first.descriptors.astype(np.float32), second.descriptors.astype(np.float32)
    for mirror in (np.asarray, np.conj):
        i, j = _mutual_matches(ours @ theirs.T)
        turns = second.frames[j] / mirror(first.frames[i])
        for group in _consistent_groups(mirror(first.points[i]), second.points[j], turns):
            transform = _fit(first.points[i[group]], second.points[j[group]])
            if transform is not None:
                yield transform
        ours[:, HALF:] *= -1


def _mutual_matches(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the closest of the rows and columns that are each other's best match."""
    nearest = similarity.argmax(axis=1)
    best = similarity[np.arange(len(nearest)), nearest]
    mutual = np.flatnonzero(best >= similarity.max(axis=0)[nearest])
    rows = mutual[np.argsort(-best[mutual], kind="stable")[:MATCHES]]
    return rows, nearest[rows]


def _consistent_groups(
    source: np.ndarray, target: np.ndarray, turns: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the two largest sets of matches that move together; one may be a missed caption."""
    expected = turns[:, None] * (source - source[:, None])
    agree = np.abs(target - target[:, None] - expected) <= FRAME_TOLERANCE * np.abs(expected)
    agree &= np.abs(turns / turns[:, None] - 1) <= np.sqrt(2) * FRAME_TOLERANCE
    for _ in range(2):
        group = np.flatnonzero(agree[agree.sum(axis=1).argmax()])
        if len(group) < MINIMUM_INLIERS:
            return
        yield group
        agree[:, group] = False


def _fit(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """Fit an affine transform by RANSAC, unless no microscope or resizing could give it."""
    transform, inliers = cv2.estimateAffine2D(
        np.column_stack([source.real, source.imag]),
        np.column_stack([target.real, target.imag]),
        ransacReprojThreshold=INLIER_DISTANCE,
        maxIters=200,
    )
    if transform is None or inliers.sum() < MINIMUM_INLIERS or not np.isfinite(transform).all():
        return None
    longest, shortest = np.linalg.svd(transform[:, :2], compute_uv=False)
    return transform if longest < MAXIMUM_STRETCH * shortest else None


def _by_sliding(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the shift that best aligns two frames' edges, for lights that share no blobs."""
    ours, theirs = (
        cv2.dft(cv2.resize(edges(thumbnail), (SLIDE_SIZE, SLIDE_SIZE)))
        for thumbnail in (first, second)
    )
    correlation = cv2.idft(cv2.mulSpectrums(theirs, ours, 0, conjB=True))[..., 0]
    if correlation.max() > SLIDE_PEAK * correlation.std():
        peak = np.array(np.unravel_index(correlation.argmax(), correlation.shape))
        down, across = ((peak / SLIDE_SIZE + 0.5) % 1 - 0.5) * second.shape
        taller, wider = np.divide(second.shape, first.shape)
        yield np.array([[wider, 0, across + (wider - 1) / 2], [0, taller, down + (taller - 1) / 2]])


def _agreement(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> float:
    """Return the z-score of a sign test on whether the overlap's tiles have the same edges.

    Every tile has one vote however strong its edges, so no small part can carry the decision.
    """
    if abs(np.linalg.det(transform[:, :2])) > 1:  # compare at the coarser of the two scales
        first, second, transform = second, first, cv2.invertAffineTransform(transform)
    size = second.shape[::-1]
    covered = cv2.warpAffine((first > 0) * np.uint8(255), transform, size) == 255
    product = edges(cv2.warpAffine(first, transform, size) * covered) * edges(second)
    tiles = cv2.blur(product, (TILE, TILE))[TILE // 2 :: TILE, TILE // 2 :: TILE].sum(axis=2)
    votes = np.sign(tiles[np.abs(tiles) > TILE_FLOOR])
    return float(votes.sum() / np.sqrt(max(1, len(votes))))
