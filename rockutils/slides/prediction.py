"""A model's answers for a batch of images: tables, and a report to read."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rockutils.data import outputs
from rockutils.data.collection import Source, describe, load_collection
from rockutils.data.groups import matched, named_after_first
from rockutils.data.labels import with_scale
from rockutils.data.tables import seen_from, write_table
from rockutils.data.unlabelled import list_unlabelled
from rockutils.errors import InputError, InputWarning, UnreadableError, counted, some
from rockutils.plots import pages
from rockutils.plots.readable import readable
from rockutils.slides.predictor import Predictor

STATUSES = ["unreadable", "unfamiliar", "uncertain", "ok"]  # from most to least in need of a look
MOST_MATCHED = 50_000  # images without ids among which fields are sought
#: Columns that stand beside the classes' probabilities, here or in a map's tiles.
OTHER_COLUMNS = (
    *("path", "specimen", "field", "images", outputs.IN_TRAINING),
    *("left", "top", "right", "bottom"),
)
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
    taken = {*table, *OTHER_COLUMNS}
    names = [f"{name} (class)" if name in taken else str(name) for name in classes]
    return table.join(pd.DataFrame(probabilities, columns=names))


@dataclass(repr=False)
class Prediction:
    """What `Model.predict` returns."""

    model: Predictor
    files: pd.DataFrame
    probabilities: np.ndarray
    min_confidence: float
    source: str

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

    @property
    def _slides(self) -> pd.Series:
        return self.files["specimen"].fillna(self.files["field"])

    @cached_property
    def specimens(self) -> pd.DataFrame:
        """A verdict for each specimen, or else field, from the mean over its readable images.

        Unfamiliar images count only where they are most of a specimen, which is then unfamiliar.
        If there are fields, a last column, ``field``, lists each one's files.
        """
        specimen, strange = self._slides, self.files["unfamiliar"]
        opened = self.files["problem"] == ""
        mostly = strange.where(opened).astype(float).groupby(specimen).mean() > 0.5
        used = opened & (~strange | specimen.isin(mostly.index[mostly]))
        means = pd.DataFrame(self.probabilities).where(used, axis=0).groupby(specimen).mean()
        sizes = used.groupby(specimen).sum().rename("images").rename_axis("specimen").reset_index()
        table = sizes.join(self._verdicts(means.to_numpy(), mostly))
        if self.files["field"].notna().any():
            views = self.files.groupby("field")["name"].agg(lambda names: some(names, 300))
            table["field"] = table["specimen"].map(views)
        return table

    def save(self, path: str | Path, force: bool = False) -> list[Path]:
        """Write the images' CSV or xlsx, and ``NAME_specimens`` beside it if there are verdicts.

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

    def _to_show(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Add each answer's ``rival`` and its share, and put the doubtful answers first."""
        classes, start = self.model.classifier.classes_, answers.columns.get_loc("status")
        shares = answers.iloc[:, start + 1 : start + 1 + len(classes)].to_numpy()
        second = np.argsort(-shares, axis=1, kind="stable")[:, 1]
        shown = answers.loc[:, :"status"].assign(
            rival=classes[second],
            rival_share=shares[np.arange(len(shares)), second],
            rank=answers["status"].map(STATUSES.index),
        )
        return shown.sort_values(["rank", "confidence"], kind="stable").drop(columns="rank")

    def _shown_images(self) -> pd.DataFrame:
        files = self.files.drop(columns="path").assign(specimen=self._slides)
        return self._to_show(self.images).join(files)

    def cards(self) -> str:
        """Return each image's answer, picture and evidence as HTML, the doubtful ones first."""
        from rockutils.slides.reporting import cards  # Tables should not wait for Matplotlib.

        return pages.render("cards", cards=cards(self.model, self._shown_images()))

    def report(self, path: str | Path, training: Source | None = None, force: bool = False) -> Path:
        """Write a page with each specimen's verdict, and each image with its evidence.

        It is one file; beyond 600 images, the pictures are in ``NAME_pictures`` beside it.
        ``training`` is the training collection, needed only on a computer that has not seen it.
        """
        from rockutils.plots.plates import remember_thumbnails
        from rockutils.slides.reporting import write_report

        path = Path(path).expanduser()
        outputs.check([(path, REPORT)], force=force)
        if training:
            remember_thumbnails(load_collection(training))
        write_report(
            self.model,
            self._shown_images(),
            self._to_show(self.specimens),
            path,
            source=self.source,
            counts=repr(self).splitlines(),
            min_confidence=self.min_confidence,
            unit=self._unit,
        )
        return path

    @property
    def _unit(self) -> str:
        """What gets a verdict."""
        found = [name for name in ("specimen", "field") if self.files[name].notna().any()]
        return found[0] if len(found) == 1 else "slide"

    def __repr__(self) -> str:
        lines = [_tally(self.specimens, self._unit)] if len(self.specimens) else []
        lines.append(_tally(self.images, "image"))
        if seen := self.files[outputs.IN_TRAINING].sum():
            lines[-1] += f" {seen:,} of them were in the training set, so those are no test."
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        named = self.images.assign(path=self.files["name"])
        tables = {}
        for unit, answers in ((self._unit, self.specimens), ("image", named)):
            if len(answers):
                shown = self._to_show(answers).loc[:, :"status"].head(10)
                shown = shown.set_index(answers.columns[0]).rename_axis(unit)
                tables[f"Each {unit}, the doubtful first"] = readable(shown)
        end = "Up to ten rows are shown. The whole tables are .specimens and .images."
        return pages.render("tables", lead=repr(self), tables=tables, end=end)


def _tally(answers: pd.DataFrame, noun: str) -> str:
    counts = answers["status"].value_counts()
    listed = ", ".join(f"{counts[each]:,} {each}" for each in STATUSES[::-1] if each in counts)
    return f"{counted(len(answers), noun)}: {listed}."


def _fields(table: pd.DataFrame) -> pd.Series:
    """Find which of the readable images without a specimen id show one patch of rock."""
    loose = table[table["specimen"].isna() & (table["problem"] == "")]
    if len(loose) > MOST_MATCHED:
        message = f"Over {MOST_MATCHED:,} images have no specimen id, so no fields were sought."
        warnings.warn(message, InputWarning, stacklevel=4)
    if not 1 < len(loose) <= MOST_MATCHED:
        return pd.Series(dtype="str")
    fields = matched(loose)["field"]
    names = named_after_first(loose, fields)
    shared = pd.Series(fields, loose.index).groupby(names).transform("nunique") > 1
    return names.mask(shared, named_after_first(loose.assign(name=loose["path"]), fields))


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


def _source(paths: Sequence[str | Path]) -> str:
    """Name what was asked about, without showing a report's reader this computer's folders."""
    given = [Path(path).expanduser().resolve() for path in paths]
    if len(given) > 3:
        given = [path.parent if path.is_file() else path for path in given]
    return some(dict.fromkeys(path.name for path in given), 3)


def predict(
    model: Predictor,
    paths: Sequence[str | Path],
    min_confidence: float,
    specimen_pattern: str | None,
    um_per_pixel: float | None,
    fields: bool,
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
    table["field"] = _fields(table) if fields else pd.Series(dtype="str")
    return Prediction(model, table, probabilities, min_confidence, _source(paths))
