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

from rockutils import machine, store
from rockutils.data import images
from rockutils.data.fields import matching
from rockutils.data.fields.copies import SKETCH_SIZE, fingerprint, is_copy, unit
from rockutils.data.fields.keypoints import KeypointSearch
from rockutils.data.fields.matching import View, shrink
from rockutils.data.fields.overlays import find_overlays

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

#: Rows of a table of similarities that are held at once.
BLOCK = 256
#: Each round hashes the keypoints afresh. The search ends after this many that join nothing.
IDLE_ROUNDS = 3
MAXIMUM_ROUNDS = 12
#: Side of the map of edges by which frames are compared; coarse enough to forgive a nudge.
LAYOUT_SIZE = 16
#: Bins a channel of the colour histogram, which a turn of the stage hardly changes.
PALETTE_BINS = 6

#: The similarity of two sketches at which they are checked for being copies.
SKETCH_SIMILARITY = 0.7
#: Earlier images that each is checked against, so that look-alikes cannot cost quadratic time.
COPY_TRIALS = 3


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
    _, order, rank = np.unique(store.digests(paths), return_index=True, return_inverse=True)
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


def _start_worker() -> None:
    cv2.setNumThreads(1)
    # Once it has freed a block this large, glibc reuses smaller ones and stops asking for pages.
    np.empty(2**24, np.uint8)


def _read_all(files: list[tuple[str | Path, int]], count: int) -> Iterator[tuple]:
    """Read in processes: describing is many small array steps, for which threads would queue."""
    largest = max(np.prod(images.image_size(path)) for path, _ in files)
    room = max(1, machine.room_for(2 * images.BYTES_A_PIXEL * float(largest)))
    workers = min(machine.CORES, room, 1 + len(files) // IMAGES_FOR_A_PROCESS)
    pool = joblib.Parallel(workers, return_as="generator", initializer=_start_worker)
    with machine.progress(len(files), "finding fields") as bar:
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
    prints = unit(np.array([fingerprint(sketch) for sketch in sketches]))
    for start in range(0, len(prints), BLOCK):
        similarities = prints[start : start + BLOCK] @ prints[: start + BLOCK].T
        for image, similarity in enumerate(similarities, start):
            earlier = np.flatnonzero(similarity[:image] > SKETCH_SIMILARITY)
            for other in earlier[np.argsort(-similarity[earlier])[:COPY_TRIALS]].tolist():
                if groups.sets.connected(other, image):
                    continue
                thumbnails = groups.views[other].thumbnail, groups.views[image].thumbnail
                if is_copy(sketches[other], sketches[image], *thumbnails):
                    groups.join(other, image)


def _join_by_keypoints(groups: _Groups) -> None:
    """Join fields in rounds, each keypoint voting for its nearest match in another field."""
    search = KeypointSearch(groups.views)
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


def _layout(view: View) -> np.ndarray:
    """Return where a frame's edges lie, which survives a change of light on a still stage."""
    return shrink(matching.edges(view.thumbnail), (LAYOUT_SIZE, LAYOUT_SIZE)).ravel()


def _join_by_likeness(groups: _Groups, vectors: np.ndarray) -> None:
    """Check each field against the images outside it whose vectors are most like its own."""
    vectors, field = unit(vectors), groups.numbers()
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
