"""Group images that show the same patch of rock, from their pixels alone.

Checking every pair is out of reach, so cheap searches propose pairs: copies of a photograph,
shared keypoints, the same frame in another light, and similar colours. A pair is checked only
while its images are in different fields.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import joblib
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from rockutils.data import images, matching, store
from rockutils.data.matching import HALF, View, shrink
from rockutils.data.overlays import find_overlays

#: Images that repay the second it takes to start a process.
IMAGES_FOR_A_PROCESS = 100
#: Pixels in which keypoints and overlays are sought: enough to keep a scale bar's lettering.
WORKING_AREA = 420 * 315
#: Pixels kept of each image for confirming a match.
THUMBNAIL_AREA = 144 * 108
#: Keypoints in a whole collection, which bounds time and memory, and the range for one image.
KEYPOINT_BUDGET = 1_500_000
KEYPOINT_RANGE = (200, 800)
#: Pairs that may fail in one round, shared among the fields, and the range for one field.
TRIAL_BUDGET = 1500
TRIAL_RANGE = (1, 6)

#: Keypoints compared with each other at once, and rows of any other table of similarities.
BLOCK = 256
#: Bits of a keypoint's hash. Sixteen sort in linear time and fill blocks up to 17 million.
PLANES = 16
#: Each round hashes the keypoints afresh. The search ends after this many that join nothing.
IDLE_ROUNDS = 3
MAXIMUM_ROUNDS = 12
#: Votes count together if they agree on the turn to within one of this many sectors.
SECTORS = 12
#: One or two votes arise by chance between most images.
MINIMUM_VOTES = 3
#: Side of the map of edges by which frames are compared; coarse enough to forgive a nudge.
LAYOUT_SIZE = 16
#: Bins a channel of the colour histogram, which a turn of the stage hardly changes.
PALETTE_BINS = 6

#: Side of the colour sketch by which copies are sought, and the similarity worth checking.
SKETCH_SIZE = 16
SKETCH_SIMILARITY = 0.7
#: Earlier images that each is checked against, so that look-alikes cannot cost quadratic time.
COPY_TRIALS = 3
#: Side at which a copy's detail is compared: a stage turn of one degree moves a corner a pixel.
DETAIL_SIZE = 80
#: Correlation of detail that resaving and resizing keep, and a change of light does not.
DETAIL_CORRELATION = 0.95
#: Mean change of colour, in levels, that still counts as a little recolouring.
RECOLOURING = 30
#: Levels of a sketch's colour that such a recolouring may leave unexplained, for JPEG's sake.
COLOUR_RESIDUAL = 1.5


@dataclass(frozen=True)
class Fields:
    """How the images of a collection are related. Numbers follow first appearance.

    Attributes
    ----------
    field : int array
        Images that overlap, directly or through others, share a number.
    duplicate : int array
        Copies of one photograph share a number: resaved, resized, recoloured a little, flipped
        or turned by right angles. A turn of the stage or a change of light is a new photograph.
    has_overlay : bool array
        Whether the image carries a burnt-in scale bar or caption.
    links : int array, n x 2
        Verified pairs of positions, just enough to connect each field.
    """

    field: np.ndarray
    duplicate: np.ndarray
    has_overlay: np.ndarray
    links: np.ndarray


def find_fields(paths: Sequence[str | Path], bits: Sequence[int] | None = None) -> Fields:
    """Find which images show the same patch of rock.

    Views may differ by a turn of the stage, a shift, a crop, a flip, resizing or the light.
    The result depends on neither the files' names nor their order.

    Parameters
    ----------
    paths
        Readable image files, of any sizes.
    bits
        Each file's bit depth, as `rockutils.read_image` takes it.
    """
    if not len(paths):
        return Fields(np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool), np.zeros((0, 2), int))
    # Working in the order of the files' contents makes every tie fall the same way.
    _, order, rank = np.unique(images.digests(paths), return_index=True, return_inverse=True)
    count = int(np.clip(KEYPOINT_BUDGET // len(order), *KEYPOINT_RANGE))
    files = [(paths[i], 16 if bits is None else bits[i]) for i in order]
    views, sketches, palettes, has_overlay = zip(*_read_all(files, count), strict=True)
    groups = _Groups(views)
    with threadpool_limits(1):  # Threads stall on these small products when a core is busy.
        _join_copies(groups, np.array(sketches))
        duplicate = groups.numbers()
        _join_by_keypoints(groups)
        _join_by_likeness(groups, np.array([_layout(view) for view in views]))
        _join_by_likeness(groups, np.array(palettes))
    identical = [(order[k], i) for i, k in enumerate(rank) if order[k] != i]
    links = [(order[i], order[j]) for i, j in groups.links] + identical
    return Fields(
        field=pd.factorize(groups.numbers()[rank])[0],
        duplicate=pd.factorize(duplicate[rank])[0],
        has_overlay=np.array(has_overlay)[rank],
        links=np.unique(np.sort(np.array(links, int).reshape(-1, 2)), axis=0),
    )


def _read_all(files: list[tuple[str | Path, int]], count: int) -> Iterator[tuple]:
    """Read in processes: describing is many small array steps, for which threads would queue."""
    workers = min(joblib.cpu_count(), 1 + len(files) // IMAGES_FOR_A_PROCESS)
    pool = joblib.Parallel(
        workers, return_as="generator", initializer=cv2.setNumThreads, initargs=(1,)
    )
    with store.progress(len(files), "finding fields") as bar:
        for result in pool(joblib.delayed(_read)(*file, count) for file in files):
            bar.update()
            yield result


def _read(path: str | Path, bits: int, count: int) -> tuple[View, np.ndarray, np.ndarray, bool]:
    """Return an image's view, colour sketch and palette, and whether it has an overlay."""
    size = images.image_size(path)
    image = images.read_resized(path, _within(size, WORKING_AREA), bits)
    marks, border = find_overlays(image)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    view = matching.describe(grey, ~(marks | border), count, _within(size, THUMBNAIL_AREA))
    histogram = cv2.calcHist([image], [0, 1, 2], None, [PALETTE_BINS] * 3, [0, 256] * 3)
    sketch = shrink(image.astype(np.float32), (SKETCH_SIZE, SKETCH_SIZE))
    return view, sketch, np.sqrt(histogram.ravel()), bool(marks.any())


def _within(size: tuple[int, int], area: int) -> tuple[int, int]:
    """Scale a size down to an area, keeping its shape."""
    zoom = min(1.0, np.sqrt(area / (size[0] * size[1])))
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))


class _Groups:
    """The fields found so far, with the pairs that made them and the pairs that failed."""

    def __init__(self, views: Sequence[View]):
        self.views = views
        self.sets = DisjointSet(range(len(views)))
        self.links: list[tuple[int, int]] = []
        self.failed: set[tuple[int, int]] = set()

    def numbers(self) -> np.ndarray:
        """Return a number for each image's field."""
        return np.array([self.sets[i] for i in range(len(self.views))])

    def join(self, first: int, second: int) -> None:
        """Record a verified pair."""
        self.sets.merge(first, second)
        self.links.append((first, second))

    def trials(self) -> int:
        """Return how many of a field's pairs may fail in a round."""
        return int(np.clip(TRIAL_BUDGET // self.sets.n_subsets, *TRIAL_RANGE))

    def check(self, pairs: np.ndarray) -> np.ndarray:
        """Join the pairs that overlap, likeliest first; return which are known not to."""
        failures = np.zeros(len(self.views), int)
        refuted = np.zeros(len(pairs), bool)
        trials = self.trials()
        for row, (first, second) in enumerate(pairs.tolist()):
            ends = [self.sets[first], self.sets[second]]
            pair = min(first, second), max(first, second)
            if pair in self.failed:
                refuted[row] = True
            elif ends[0] != ends[1] and failures[ends[0]] < trials:
                if matching.overlap(self.views[first], self.views[second]):
                    self.join(*pair)
                else:
                    self.failed.add(pair)
                    failures[ends[0]] += 1
                    refuted[row] = True
        return refuted


def _join_copies(groups: _Groups, sketches: np.ndarray) -> None:
    """Join the images that are one photograph."""
    prints = _unit(np.array([_fingerprint(sketch) for sketch in sketches]))
    for start in range(0, len(prints), BLOCK):
        similarities = prints[start : start + BLOCK] @ prints[: start + BLOCK].T
        for image, similarity in enumerate(similarities, start):
            earlier = np.flatnonzero(similarity[:image] > SKETCH_SIMILARITY)
            for other in earlier[np.argsort(-similarity[earlier])[:COPY_TRIALS]].tolist():
                if groups.sets.connected(other, image):
                    continue
                thumbnails = groups.views[other].thumbnail, groups.views[image].thumbnail
                if _is_copy(sketches[other], sketches[image], *thumbnails):
                    groups.join(other, image)


def _fingerprint(sketch: np.ndarray) -> np.ndarray:
    """Return a vector that flips and right-angle turns leave alone, and a scale bar nearly so."""
    grey = sketch.mean(axis=2)
    texture = grey - cv2.medianBlur(grey, 3)
    spectrum = np.abs(cv2.dct(np.tanh(texture / (np.percentile(np.abs(texture), 75) + 1e-3))))
    # Zero frequencies are left out: they hold the edges of any frame.
    values = (spectrum + spectrum.T)[1:, 1:][np.triu_indices(len(sketch) - 1)]
    return values - values.mean()


def _is_copy(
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
    ours, theirs = _unit(np.array([first[both], second[both]]))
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


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _join_by_keypoints(groups: _Groups) -> None:
    """Join fields in rounds, each keypoint voting for its nearest match in another field."""
    search = _KeypointSearch(groups.views)
    idle = 0
    for seed in range(MAXIMUM_ROUNDS):
        before = len(groups.links)
        search.improve(groups.numbers(), np.random.default_rng(seed))
        pairs, voters, choices = search.vote()
        # Keypoints that mislead, such as those of a missed caption, lose their vote.
        search.retire(voters[groups.check(pairs)[choices]])
        idle = idle + 1 if len(groups.links) == before else 0
        if idle == IDLE_ROUNDS:
            return


class _KeypointSearch:
    """Approximate nearest neighbours among all keypoints, in linear time a round."""

    def __init__(self, views: Sequence[View]):
        counts = [len(view.points) for view in views]
        self.image = np.repeat(np.arange(len(views), dtype=np.int32), counts)
        self.angles = np.concatenate([np.angle(view.frames) for view in views])
        self.descriptors = np.concatenate([view.descriptors for view in views])
        # Mirroring each descriptor to one handedness lets flipped images find each other.
        self.mirrored = self.descriptors[:, HALF:].sum(axis=1) < 0
        self.descriptors[self.mirrored, HALF:] *= -1
        self.centre = np.float32(self.descriptors.sum(axis=0) / max(1, len(self.image)))
        self.active = np.ones(len(self.image), bool)
        self.nearest = np.arange(len(self.image), dtype=np.int32)
        self.similarity = np.zeros(len(self.image), np.float32)

    def improve(self, field: np.ndarray, random: np.random.Generator) -> None:
        """Look for a nearer match outside each keypoint's field, among keypoints hashed alike."""
        owner = field.astype(np.int32)[self.image]
        self.similarity[owner == owner[self.nearest]] = 0
        for block in self._blocks(random):
            vectors = self.descriptors[block].astype(np.float32)
            similarity = vectors @ vectors.T.copy()
            similarity *= owner[block, None] != owner[block]
            nearest = similarity.argmax(axis=1)
            best = similarity[np.arange(len(block)), nearest]
            better = best > self.similarity[block]
            self.similarity[block[better]] = best[better]
            self.nearest[block[better]] = block[nearest[better]]

    def _blocks(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield blocks of keypoints that lie on the same sides of some random planes."""
        normals = np.linalg.qr(random.standard_normal((2 * HALF, PLANES), np.float32))[0]
        active = np.flatnonzero(self.active)
        sides = [
            np.packbits((self.descriptors[chunk] - self.centre) @ normals > 0)
            for chunk in np.array_split(active, 1 + len(active) // (8 * BLOCK))
        ]
        codes = np.concatenate(sides).view(">u2").astype(np.uint16)
        ordered = active[np.argsort(codes, kind="stable")]
        for start in range(0, len(ordered), BLOCK):
            yield ordered[start : start + BLOCK]

    def vote(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return pairs of images, most votes first; the keypoints that voted; and their pairs."""
        voters = np.flatnonzero(self.similarity)
        matches = self.nearest[voters]
        flipped = self.mirrored[voters] != self.mirrored[matches]
        turns = self.angles[matches] - np.where(flipped, -1, 1) * self.angles[voters]
        sectors = np.rint(turns * SECTORS / (2 * np.pi)).astype(np.int8) % SECTORS
        count = int(self.image.max(initial=0)) + 1
        shape = count, count, 2, SECTORS
        ballots = (self.image[voters], self.image[matches], flipped, sectors)
        keys = np.ravel_multi_index(ballots, shape)
        options, votes = np.unique(keys, return_counts=True)
        options = options[np.argsort(-votes, kind="stable")[: (votes >= MINIMUM_VOTES).sum()]]
        choices = pd.Index(options).get_indexer(keys)
        pairs = np.column_stack(np.unravel_index(options, shape)[:2])
        return pairs, voters[choices >= 0], choices[choices >= 0]

    def retire(self, keypoints: np.ndarray) -> None:
        """Leave some keypoints out of later rounds."""
        self.active[keypoints] = False
        self.similarity[keypoints] = 0


def _layout(view: View) -> np.ndarray:
    """Return where a frame's edges lie, which survives a change of light on a still stage."""
    return shrink(matching.edges(view.thumbnail), (LAYOUT_SIZE, LAYOUT_SIZE)).ravel()


def _join_by_likeness(groups: _Groups, vectors: np.ndarray) -> None:
    """Check each field against the images outside it whose vectors are most like its own."""
    vectors, field = _unit(vectors), groups.numbers()
    pairs, scores = [], []
    for start in range(0, len(field), BLOCK):
        rows = np.arange(start, min(start + BLOCK, len(field)))
        similarity = vectors[rows] @ vectors.T
        similarity *= field[rows, None] != field
        for _ in range(groups.trials()):
            nearest = similarity.argmax(axis=1)
            pairs.append(np.column_stack([rows, nearest]))
            scores.append(similarity[rows - start, nearest])
            similarity[rows - start, nearest] = 0
    groups.check(np.vstack(pairs)[np.argsort(-np.concatenate(scores), kind="stable")])
