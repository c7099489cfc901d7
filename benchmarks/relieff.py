"""Time ReliefF beside skrebate at the size of the FSHNet paper's training set."""

import time

import numpy as np
import skrebate

from rockutils import ReliefF

random = np.random.default_rng(0)
y = random.integers(3, size=2107)
x = random.normal(size=(len(y), 1792)) + 0.2 * y[:, None] * random.normal(size=1792)
ReliefF().fit(x[:50], y[:50])  # The first call compiles, or loads what was compiled.
weights = []
for name, selector in (("rockutils", ReliefF()), ("skrebate", skrebate.ReliefF(n_neighbors=10))):
    started = time.perf_counter()
    weights.append(selector.fit(x, y).feature_importances_)
    print(f"{name}: {time.perf_counter() - started:.2f} s")
print(f"largest difference in a weight: {abs(weights[0] - weights[1]).max():.1e}")
