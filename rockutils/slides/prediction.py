"""A model's answers for a batch of images: tables, and a report to read."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rockutils.data import outputs
from rockutils.data.collection import Source, describe, load_collection
from rockutils.data.labels import with_scale
from rockutils.data.tables import seen_from, write_table
from rockutils.data.unlabelled import list_unlabelled
from rockutils.errors import InputError, InputWarning, UnreadableError, counted, some
from rockutils.plots import pages
from rockutils.slides.predictor import Predictor

STATUSES = ["unreadable", "unfamiliar", "uncertain", "ok"]  # from most to least in need of a look
MOST_PICTURED = 200  # images that a report illustrates; it lists them all
REPORT = outputs.page_titled("Thin-section report")


def files_at(path: str | Path) -> list[outputs.Output]:
    """Return the table of images that is saved at a path, and that of specimens beside it."""
    path = Path(path).expanduser()
    specimens = path.with_stem(f"{path.stem}_specimens")
    return [
        (path, outputs.answers_for("path")),
        (specimens, outputs.answers_for("specimen", "images")),
    ]


def check_confidence(min_confidence: float) -> None:
    """Refuse a level that is not a probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence is {min_confidence}. Give a fraction from 0 to 1.")


def verdicts(
    probabilities: np.ndarray, unfamiliar: Any, classes: np.ndarray, min_confidence: float
) -> pd.DataFrame:
    """Return ``label, confidence, status`` and each class's probability. NaN means unreadable."""
    confidence = probabilities.max(axis=1)
    tests = [np.isnan(confidence), np.asarray(unfamiliar), confidence < min_confidence]
    table = pd.DataFrame(
        {
            "label": np.where(tests[0], "", classes[probabilities.argmax(axis=1)]),
            "confidence": confidence,
            "status": np.select(tests, STATUSES[:3], "ok"),
        }
    )
    taken = {
        *table,
        "path",
        "specimen",
        "images",
        "left",
        "top",
        "right",
        "bottom",
        outputs.IN_TRAINING,
    }
    names = [f"{name} (class)" if name in taken else str(name) for name in classes]
    return table.join(pd.DataFrame(probabilities, columns=names))


@dataclass(repr=False)
class Prediction:
    """What `Model.predict` returns."""

    model: Predictor
    files: pd.DataFrame
    probabilities: np.ndarray
    min_confidence: float

    def _verdicts(self, probabilities: np.ndarray, unfamiliar: Any) -> pd.DataFrame:
        classes = self.model.classifier.classes_
        return verdicts(probabilities, unfamiliar, classes, self.min_confidence)

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for every image: ``path, label, confidence, status``, and the probabilities.

        If any image was in the training set, a last column, ``in_training``, says which.
        """
        answers = self._verdicts(self.probabilities, self.files["unfamiliar"])
        table, seen = self.files[["path"]].join(answers), self.files[outputs.IN_TRAINING]
        return table.join(seen) if seen.any() else table

    @cached_property
    def specimens(self) -> pd.DataFrame:
        """A verdict for each known specimen, from the mean over its readable images.

        Unfamiliar images count only where they are most of a specimen, which is then unfamiliar.
        """
        specimen, strange = self.files["specimen"], self.files["unfamiliar"]
        readable = self.files["problem"] == ""
        mostly = strange.where(readable).astype(float).groupby(specimen).mean() > 0.5
        counted = readable & (~strange | specimen.isin(mostly.index[mostly]))
        means = pd.DataFrame(self.probabilities).where(counted, axis=0).groupby(specimen).mean()
        sizes = counted.groupby(specimen).sum().rename("images").reset_index()
        return sizes.join(self._verdicts(means.to_numpy(), mostly))

    def save(self, path: str | Path, force: bool = False) -> list[Path]:
        """Write the images' CSV or xlsx, and ``NAME_specimens`` beside it if specimens are known.

        Only ``force`` replaces a file that is not earlier answers.
        """
        outputs.check(files_at(path), force=force)
        (images, _), (specimens, _) = files_at(path)
        given = self.images["path"]
        absolute = given.map(lambda each: Path(each).is_absolute())
        write_table(
            self.images.assign(path=given.where(absolute, seen_from(images, given))), images
        )
        if self.specimens.empty:
            specimens.unlink(missing_ok=True)  # Earlier verdicts would pass for these answers'.
            return [images]
        write_table(self.specimens, specimens)
        return [images, specimens]

    def cards(self, most: int = MOST_PICTURED) -> list[dict[str, Any]]:
        """Gather what a page shows of each image, the doubtful ones first."""
        from rockutils.plots import plates  # Tables alone should not wait for Matplotlib.

        rows = self.files.join(self.images[["label", "confidence", "status"]])
        rows["rank"] = rows["status"].map(STATUSES.index)
        rows = rows.sort_values(["rank", "confidence"], kind="stable")
        cards = {
            index: row | {"pictures": [], "similar": []}
            for index, row in rows.to_dict("index").items()
        }
        shown = rows[rows["problem"] == ""].head(most)
        if len(shown):
            maps = self.model.evidence(shown, shown["label"])
            similar = self.model.familiarity.similar(shown)
            parts = shown.index, plates.thumbnails(shown, 220), maps, similar
            for index, pixels, heat, others in zip_longest(*parts):
                marked = [] if heat is None else [plates.overlay(pixels, heat)]
                cards[index]["pictures"] = [pixels, *marked]
                cards[index]["similar"] = [
                    other | {"pixels": plates.remembered_thumbnail(other["identity"])}
                    for other in others
                ]
        return list(cards.values())

    def report(self, path: str | Path, training: Source | None = None, force: bool = False) -> Path:
        """Write a self-contained HTML page with pictures, evidence maps and similar images.

        ``training`` is the training collection, needed only on a computer that has not seen it.
        """
        path = Path(path).expanduser()
        outputs.check([(path, REPORT)], force=force)
        if training:
            from rockutils.plots.plates import remember_thumbnails

            remember_thumbnails(load_collection(training))
        html = pages.render(
            "report",
            counts=repr(self),
            summary=self.model.summary,
            min_confidence=self.min_confidence,
            specimens=self._short(self.specimens),
            cards=self.cards(),
        )
        pages.write_page(html, path)
        return path

    @staticmethod
    def _short(table: pd.DataFrame) -> pd.DataFrame:
        table = table.sort_values("status", key=lambda s: s.map(STATUSES.index), kind="stable")
        return table.loc[:, :"status"].round(2).set_index(table.columns[0])

    def __repr__(self) -> str:
        counts = self.images["status"].value_counts()
        listed = ", ".join(
            f"{counts[status]:,} {status}" for status in STATUSES[::-1] if status in counts
        )
        text, seen = (
            f"{counted(len(self.images), 'image')}: {listed}.",
            self.files[outputs.IN_TRAINING],
        )
        if seen.any():
            text += f" {seen.sum():,} of them were in the training set, so those are no test."
        return text

    def _repr_html_(self) -> str:
        named = self.images.assign(path=self.files["name"])
        tables = {"Images, the doubtful first": self._short(named).head(10)}
        if len(self.specimens):
            tables["Specimens"] = self._short(self.specimens).head(10)
        end = "Up to ten rows are shown. The whole tables are .images and .specimens."
        return pages.render("tables", lead=repr(self), tables=tables, end=end)


def _answer(model: Predictor, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Answer for the readable rows. One that fails only now, as for memory, gets its problem."""
    probabilities = np.full((len(table), len(model.classifier.classes_)), np.nan)
    strange = np.zeros(len(table), bool)
    while (table["problem"] == "").any():
        good = (table["problem"] == "").to_numpy()
        try:
            probabilities[good], strange[good] = model.answer(table[good])
            break
        except UnreadableError as error:  # The store has kept what was finished.
            failed = good & (table["path"] == error.path)
            if not failed.any():
                raise
            table.loc[failed, "problem"] = f"unreadable: {error.cause}"
    return probabilities, strange


def predict(
    model: Predictor,
    paths: Sequence[str | Path],
    min_confidence: float,
    specimen_pattern: str | None,
    um_per_pixel: float | None,
) -> Prediction:
    """Name the images in files, folders and tables. See `Model.predict`."""
    check_confidence(min_confidence)
    table = list_unlabelled(paths, set(model.classifier.classes_), specimen_pattern)
    logging.getLogger("rockutils.source").info("%s", describe(table))
    table = with_scale(table, um_per_pixel)
    if table["um_per_pixel"].notna().any() and not model.uses_scale:
        message = "um_per_pixel is not used: that takes the texture model, trained with a scale."
        warnings.warn(message, InputWarning, stacklevel=3)
    if model.about["images"]["bits"] > 8:  # The training set knows the camera's depth better.
        table["bits"] = table["bits"].mask(table["bits"] > 8, model.about["images"]["bits"])
    probabilities, strange = _answer(model, table)
    bad = table[table["problem"] != ""]
    if len(bad):
        causes = some(bad["path"] + ": " + bad["problem"], 20)
        warnings.warn(f"No answer for {counted(len(bad), 'file')}. {causes}", InputWarning, 3)
    table = table.assign(unfamiliar=strange, in_training=model.trained_on(table))
    return Prediction(model, table, probabilities, min_confidence)
