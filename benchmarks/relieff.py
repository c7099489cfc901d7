"""ReliefF at the size of the FSHNet paper's training set, and at ten times the rows."""

import tracemalloc
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import skrebate

from benchmarks.timing import Row, timed
from rockutils import Features, ReliefF, load_collection


def _features(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return real FSHNet features of three classes, blended in pairs to make enough rows."""
    table = load_collection("sycamore")
    table = table[table["label"].isin(table["label"].unique()[:3])]
    x = np.hstack([Features(b).transform(table) for b in ("vgg16", "efficientnetv2b0")])
    random = np.random.default_rng(0)
    first, second = random.integers(len(x), size=(2, count))
    share = random.uniform(0, 0.3, (count, 1)).astype(np.float32)
    blends = (1 - share) * x[first] + share * x[second]
    blends += random.uniform(0, 1e-3, blends.shape)  # skrebate takes dead features for categories.
    return blends, table["label"].factorize()[0][first]


def _best(selector: object, x: np.ndarray, y: np.ndarray) -> float:
    selector.fit(x[:200], y[:200])  # compiles
    return min(timed(selector.fit, x, y)[0] for _ in range(5 if len(x) < 5000 else 1))


def rows(large: bool) -> Iterator[Row]:
    """Ten neighbours on every side; fast-select is left out unless it is installed."""
    for count in (2107, 21070):
        (x, y), ours, work = _features(count), ReliefF(500), f"ReliefF, {count:,} x 1,792"
        tracemalloc.start()
        seconds = _best(ours, x, y)
        memory = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most"
        tracemalloc.stop()
        if find_spec("fast_select"):
            import fast_select

            peer = fast_select.ReliefF(500, n_neighbors=10, backend="cpu")
            yield Row(work, seconds, "fast-select", _best(peer, x, y), memory)
        if count == 2107:
            theirs, peer = timed(skrebate.ReliefF(n_neighbors=10).fit, x.astype(float), y)
            gap = abs(peer.feature_importances_ - ours.feature_importances_).max()
            yield Row(work, seconds, "skrebate", theirs, f"scores within {gap:.0e}")
