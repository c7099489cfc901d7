"""A model's answers for a batch of images: tables, and a report to read."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rockutils.data.collection import Source, load_collection
from rockutils.data.tables import write_table
from rockutils.plots import pages

if TYPE_CHECKING:
    from rockutils.slides.model import Model

STATUSES = ["unreadable", "unfamiliar", "uncertain", "ok"]  # from most to least in need of a look
MOST_PICTURED = 200  # images that a report illustrates; it lists them all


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
    taken = {*table, "path", "specimen", "images", "left", "top", "right", "bottom"}
    names = [f"{name} (class)" if name in taken else str(name) for name in classes]
    return table.join(pd.DataFrame(probabilities, columns=names))


@dataclass(repr=False)
class Prediction:
    """What `Model.predict` returns."""

    model: "Model"
    files: pd.DataFrame
    probabilities: np.ndarray
    min_confidence: float

    def _verdicts(self, probabilities: np.ndarray, unfamiliar: Any) -> pd.DataFrame:
        classes = self.model.classifier.classes_
        return verdicts(probabilities, unfamiliar, classes, self.min_confidence)

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for every image: ``path, label, confidence, status``, and the probabilities."""
        return self.files[["path"]].join(
            self._verdicts(self.probabilities, self.files["unfamiliar"])
        )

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

    def save(self, path: str | Path) -> list[Path]:
        """Write the images' CSV, and ``NAME_specimens.csv`` beside it if specimens are known."""
        tables = {(path := Path(path).expanduser()): self.images}
        if len(self.specimens):
            tables[path.with_stem(f"{path.stem}_specimens")] = self.specimens
        for target, table in tables.items():
            write_table(table, target)
        return list(tables)

    def cards(self, most: int = MOST_PICTURED) -> list[dict[str, Any]]:
        """Gather what a page shows of each image, the doubtful ones first."""
        from rockutils.reporting import plates  # Tables alone should not wait for Matplotlib.

        rows = self.files.join(self.images[["label", "confidence", "status"]])
        rows["rank"] = rows["status"].map(STATUSES.index)
        rows = rows.sort_values(["rank", "confidence"], kind="stable")
        cards = {
            index: row | {"pictures": [], "similar": []}
            for index, row in rows.to_dict("index").items()
        }
        shown = rows[rows["problem"] == ""].head(most)
        if len(shown):
            maps = self.model.classifier.evidence(shown, shown["label"])
            similar = self.model.familiarity.similar(shown)
            parts = shown.index, plates.thumbnails(shown, 220), maps or repeat(None), similar
            for index, pixels, heat, others in zip(*parts, strict=False):
                marked = [] if heat is None else [plates.overlay(pixels, heat)]
                cards[index]["pictures"] = [pixels, *marked]
                cards[index]["similar"] = [
                    other | {"pixels": plates.remembered_thumbnail(other["identity"])}
                    for other in others
                ]
        return list(cards.values())

    def report(self, path: str | Path, training: Source | None = None) -> Path:
        """Write a self-contained HTML page with pictures, evidence maps and similar images.

        ``training`` is the training collection, needed only on a computer that has not seen it.
        """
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
        pages.write_page(html, path := Path(path).expanduser())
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
        return f"{len(self.images):,} image{'s' * (len(self.images) != 1)}: {listed}."

    def _repr_html_(self) -> str:
        named = self.images.assign(path=self.files["name"])
        tables = {"Images, the doubtful first": self._short(named).head(10)}
        if len(self.specimens):
            tables["Specimens"] = self._short(self.specimens).head(10)
        end = "Up to ten rows are shown. The whole tables are .images and .specimens."
        return pages.render("tables", lead=repr(self), tables=tables, end=end)
