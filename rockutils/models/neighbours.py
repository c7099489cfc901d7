"""Each row's nearest rows of every class, by Manhattan distance, in memory linear in the rows."""

import numba
import numpy as np

BLOCK = 256  # rows whose distances are held at once


@numba.njit(fastmath=True, cache=True, inline="always")
def _overlaps(x: np.ndarray, a: int, p: int) -> tuple:
    """Sum the smaller of each two values, for rows a to a + 3 against rows p and p + 1."""
    ap = bp = cp = dp = aq = bq = cq = dq = np.float32(0)
    for f in range(x.shape[1]):
        ap += min(x[a, f], x[p, f])
        aq += min(x[a, f], x[p + 1, f])
        bp += min(x[a + 1, f], x[p, f])
        bq += min(x[a + 1, f], x[p + 1, f])
        cp += min(x[a + 2, f], x[p, f])
        cq += min(x[a + 2, f], x[p + 1, f])
        dp += min(x[a + 3, f], x[p, f])
        dq += min(x[a + 3, f], x[p + 1, f])
    return ap, aq, bp, bq, cp, cq, dp, dq


@numba.njit(parallel=True, fastmath=True, cache=True)
def _distances(x: np.ndarray, sums: np.ndarray, start: int, out: np.ndarray) -> None:
    """Measure from a block of rows to all later rows, using |u - v| = u + v - 2 min(u, v)."""
    stop = min(start + BLOCK, len(x))
    for strip in numba.prange((len(x) - start + 31) // 32):  # type: ignore[attr-defined]
        first: int = start + 32 * np.int64(strip)  # type: ignore[assignment]
        for a in range(start, min(stop, first + 32), 4):
            for p in range(first, min(first + 32, len(x)), 2):
                for n, overlap in enumerate(_overlaps(x, a, p)):
                    i, j = a + n // 2, p + n % 2
                    out[i - start, j] = sums[i] + sums[j] - 2 * overlap


@numba.njit(cache=True, inline="always")
def _insert(kept: np.ndarray, nearest: np.ndarray, distance: float, row: int) -> None:
    """Put a row into a sorted list, whose farthest drops out."""
    place = len(kept) - 1
    while place and kept[place - 1] > distance:
        kept[place], nearest[place] = kept[place - 1], nearest[place - 1]
        place -= 1
    kept[place], nearest[place] = distance, row


@numba.njit(cache=True)
def _keep(
    distances: np.ndarray, start: int, places: np.ndarray, kept: np.ndarray, nearest: np.ndarray
) -> None:
    """Offer each distance to both its rows. ``places`` has each row's class's columns."""
    for i in range(start, min(start + BLOCK, len(kept))):
        for j in range(i + 1, len(kept)):
            distance = distances[i - start, j]
            for row, other in ((i, j), (j, i)):
                low, high = places[other, 0], places[other, 1]
                if distance < kept[row, high - 1]:
                    _insert(kept[row, low:high], nearest[row, low:high], distance, other)


def nearest_of_each_class(
    x: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return neighbours and their distances: ``counts[0]`` columns of class 0, then of class 1...

    Where a class has too few other rows, the row itself fills the place, infinitely far away.

    >>> x = np.array([[0], [1], [5], [7]], np.float32)
    >>> nearest_of_each_class(x, np.array([0, 0, 0, 1]), np.array([1, 1]))[0].tolist()
    [[1, 3], [0, 3], [1, 3], [2, 3]]
    """
    padded = np.zeros((len(x) + -len(x) % 4, x.shape[1]), np.float32)
    padded[: len(x)] = x
    ends, sums = np.cumsum(counts), padded.sum(axis=1, dtype=np.float64)
    places = np.column_stack([ends - counts, ends])[labels]
    kept = np.full((len(x), ends[-1]), np.inf, np.float32)
    nearest = np.repeat(np.arange(len(x), dtype=np.int32)[:, None], ends[-1], axis=1)
    distances = np.empty((BLOCK, len(padded)), np.float32)
    for start in range(0, len(x), BLOCK):
        _distances(padded, sums, start, distances)
        _keep(distances, start, places, kept, nearest)
    return nearest, kept
