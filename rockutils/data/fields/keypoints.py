"""Propose pairs of images that share keypoints, without comparing every pair."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rockutils.data.fields.matching import HALF, View

#: Keypoints compared with each other at once.
BLOCK = 256
#: Bits of a keypoint's hash. Sixteen sort in linear time and fill blocks up to 17 million.
PLANES = 16
#: Votes count together if they agree on the turn to within one of this many sectors.
SECTORS = 12
#: One or two votes arise by chance between most images.
MINIMUM_VOTES = 3


class KeypointSearch:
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
