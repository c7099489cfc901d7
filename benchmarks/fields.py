"""Measure how well and how fast `find_fields` groups a folder of images.

    python benchmarks/fields.py FOLDER [REFERENCE.csv]

The reference has the columns ``path`` (relative to FOLDER) and ``field``. Without one, the truth
is the specimen in a Nanjing or Sycamore file name.
"""

import argparse
import re
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.cluster import pair_confusion_matrix

from rockutils.data.fields import find_fields
from rockutils.data.images import SUFFIXES

SPECIMEN = re.compile(r"sample_(\d+)_|(\D\d+)\D+(\d)-\d")


def truth(paths: list[Path], folder: Path, reference: Path | None) -> np.ndarray:
    """Return a number for each image's true group."""
    if reference:
        names = [path.relative_to(folder).as_posix() for path in paths]
        return pd.read_csv(reference, index_col="path").loc[names, "field"].to_numpy()
    matches = [match for path in paths if (match := SPECIMEN.match(path.name))]
    if len(matches) < len(paths):
        raise SystemExit(f"Not every name in {folder} gives a specimen. Supply a reference CSV.")
    return pd.factorize(pd.Series([match.groups() for match in matches]))[0]


def main() -> None:
    """Print the scores and the cost."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("reference", type=Path, nargs="?")
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        parser.error(f"no images under {arguments.folder}")
    paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))]
    expected = truth(paths, arguments.folder, arguments.reference)

    wall, processor = time.perf_counter(), time.process_time()
    found = find_fields(paths)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor

    (_, extra), (missed, right) = pair_confusion_matrix(expected, found.field)
    folders = pd.Series([path.parent for path in paths]).groupby(found.field).nunique()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(paths)} images, {len(folders)} fields, {len(set(expected))} true groups")
    print(f"pair precision {right / max(1, right + extra):.4f}")
    print(f"pair recall {right / max(1, right + missed):.4f}")
    print(f"{(folders > 1).sum()} fields span two folders")
    print(f"{len(paths) - len(set(found.duplicate))} copies, {found.has_overlay.sum()} overlays")
    print(f"{processor:.1f} s of CPU, {wall:.1f} s of wall time, {megabytes:.0f} MB at most")
    for first, second in found.links:
        if expected[first] != expected[second]:
            print("joined across true groups:", paths[first], paths[second])


if __name__ == "__main__":
    main()
