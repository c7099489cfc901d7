"""Stress a fitted model: other cameras, other subjects, and images with parts hidden."""

from collections.abc import Callable, Mapping
from functools import partial

import cv2
import numpy as np
import pandas as pd
from sklearn.datasets import load_sample_images

from rockutils.data.camera import rephotograph
from rockutils.data.images import read_image
from rockutils.data.pixels import as_rows, files
from rockutils.data.splits import Split
from rockutils.scoring.intervals import mean_interval
from rockutils.scoring.metrics import Predictions
from rockutils.texture.familiarity import Familiarity
from rockutils.texture.features import Recipe, texture_features
from rockutils.texture.model import Texture


def _twice_as_close(pixels: np.ndarray) -> np.ndarray:
    height, width = np.array(pixels.shape[:2]) // 4
    return rephotograph(pixels[height:-height, width:-width], scale=2)


def _twice_as_far(pixels: np.ndarray) -> np.ndarray:
    small = rephotograph(pixels, scale=0.5)  # Mirror images stand in for the rock around it.
    return np.pad(small, [(0, len(small)), (0, small.shape[1]), (0, 0)], "symmetric")


#: Each change, and how many times larger it makes a pixel on the rock.
CHANGES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "Unchanged": (np.asarray, 1),
    "Warmer lamp": (partial(rephotograph, gain=(1.15, 1, 0.85)), 1),
    "Cooler lamp": (partial(rephotograph, gain=(0.85, 1, 1.15)), 1),
    "Exposure x 0.7": (partial(rephotograph, gain=0.7), 1),
    "Exposure x 1.4": (partial(rephotograph, gain=1.4), 1),
    "JPEG quality 30": (partial(rephotograph, quality=30), 1),
    "Double magnification": (_twice_as_close, 0.5),
    "Half magnification": (_twice_as_far, 2),
}


def other_cameras(model: Texture, test: pd.DataFrame) -> dict[str, Predictions]:
    """Predict the test images after each change; also with the new scale given, if that helps."""
    originals, results = [read_image(*file) for file in files(test)], {}
    for name, (change, factor) in CHANGES.items():
        changed, scale = [change(pixels) for pixels in originals], test["um_per_pixel"].to_numpy()
        results[name] = Predictions(test, model.predict_proba(changed), model.classes_)
        if factor != 1 and np.isfinite(model.recipe.side):
            told = model.predict_proba(as_rows(changed).assign(um_per_pixel=factor * scale))
            results[f"{name}, scale given"] = Predictions(test, told, model.classes_)
    return results


def hiding(model: Texture, test: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Measure the fall in an answer's probability when a quarter of the image is hidden.

    The cells of an 8 x 8 grid that have the most evidence, or random ones, are painted over with
    other cells of the same image, so that what is left is still rock.
    """
    random, labels = np.random.default_rng(seed), model.predict(test)
    hidden: dict[str, list[np.ndarray]] = {"marked": [], "random": []}
    for file, heat in zip(files(test), model.evidence(test, labels), strict=True):
        ranks = np.argsort(-cv2.resize(heat, (8, 8), interpolation=cv2.INTER_AREA).ravel())
        for name, order in (("marked", ranks), ("random", random.permutation(64))):
            sources = random.choice(order[16:], 16, replace=False)
            hidden[name].append(_painted_over(read_image(*file), order[:16], sources))
    own = np.arange(len(test)), model.numbers(labels)
    before = model.predict_proba(test)[own]
    falls = {name: before - model.predict_proba(images)[own] for name, images in hidden.items()}
    falls["marked minus random"] = falls["marked"] - falls["random"]
    rows = [mean_interval("fall", values, test["group"]) for values in falls.values()]
    return pd.DataFrame(rows, pd.Index(list(falls), name="hidden")).assign(scored_images=len(test))


def _painted_over(pixels: np.ndarray, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
    grid = [cell for strip in np.array_split(pixels, 8) for cell in np.array_split(strip, 8, 1)]
    for cell, source in zip(cells, sources, strict=True):
        grid[cell][:] = cv2.resize(grid[source], grid[cell].shape[1::-1])
    return pixels


def not_rock(seed: int = 0) -> list[np.ndarray]:
    """Return pictures of no rock: crops of scikit-learn's two photographs, and drawn patterns."""
    random, pictures = np.random.default_rng(seed), []
    for photograph in load_sample_images().images:
        corners = random.integers(0, [180, 320], (4, 2))
        pictures += [photograph, *(photograph[y : y + 240, x : x + 320] for y, x in corners)]
    rows, columns = np.indices((240, 320))
    page = np.full((240, 320, 3), 255, np.uint8)
    for line in range(8):
        cv2.putText(page, "Thin sections, box 12", (9, 25 + 28 * line), 0, 0.7, (0, 0, 0))
    patterns = [0 * rows, 0 * rows + 255, rows, 255 * ((rows // 20 + columns // 20) % 2)]
    pictures += [np.dstack([pattern] * 3).astype(np.uint8) for pattern in patterns]
    return [*pictures, page, random.integers(0, 256, page.shape, np.uint8)]


def flagged(splits: list[Split], others: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the share that is called unfamiliar of each kind of image, over the folds."""
    flags: dict[str, list[np.ndarray]] = {}
    others = {**others, "Not rock": as_rows(not_rock())}
    recipe = Recipe.fit(splits[0].train)
    features = {name: texture_features(rows, recipe) for name, rows in others.items()}
    for train, _, test in splits:
        fitted = Familiarity.learn(train, recipe)
        for name, x in {"Unseen groups": texture_features(test, recipe), **features}.items():
            flags.setdefault(name, []).append(fitted.far(x))
        for label, rows in test.groupby("label"):
            rest = train[train["label"] != label]
            if rest["group"].nunique() > 1:
                without = Familiarity.learn(rest, recipe)
                flags.setdefault("A class left out", []).append(without.predict(rows))
    table = pd.DataFrame({"flagged": {n: np.concatenate(f).mean() for n, f in flags.items()}})
    sizes = [len(others[n]) if n in others else sum(map(len, f)) for n, f in flags.items()]
    return table.assign(scored_images=sizes).rename_axis("images")
