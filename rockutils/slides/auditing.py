"""Audit a collection: bad files, copies, how much rock it really shows, and shortcuts."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from rockutils.data import outputs
from rockutils.data.collection import Source, scan_collection
from rockutils.data.groups import grouped, matched
from rockutils.data.tables import seen_from, write_table
from rockutils.errors import InputError, some
from rockutils.plots import pages
from rockutils.plots.captions import caption, collection_name, display_name
from rockutils.plots.plates import thumbnails
from rockutils.scoring.metrics import in_percent
from rockutils.slides import findings
from rockutils.slides.shortcuts import shortcuts
from rockutils.store import digests

CONTACT_SHEET = 21  # fields shown of each class
COLUMNS = ["path", "label", "specimen", "field", "problem"]
PAGE = outputs.page_titled("Audit of ")


def files_in(folder: str | Path) -> list[outputs.Output]:
    """Return the page and the table that an audit saves in a folder."""
    folder = Path(folder).expanduser()
    return [(folder / "audit.html", PAGE), (folder / "images.csv", outputs.table_of(*COLUMNS))]


def _pictures(rows: pd.DataFrame, texts: pd.Series) -> list[tuple[np.ndarray, str]]:
    return list(zip(thumbnails(rows, 148), texts, strict=True))


@dataclass(repr=False)
class Audit:
    """What an audit found.

    Attributes
    ----------
    images
        Every file, with its ``field`` and its ``problem``.
    classes
        Images, different photographs, fields and specimens of each class.
    shortcuts
        Each clue's cross-validated accuracy on the rows in ``tested``; None if too few.
    """

    images: pd.DataFrame
    classes: pd.DataFrame
    shortcuts: pd.DataFrame | None
    tested: pd.DataFrame
    findings: list[findings.Finding]
    passed: list[str]

    @property
    def summary(self) -> str:
        """The collection's size in one sentence."""
        count = self.images[["label", "field", "specimen"]].nunique()
        specimens = f"{count['specimen']:,} specimens" if count["specimen"] else "no specimen ids"
        return (
            f"{collection_name(self.images)}: {len(self.images):,} files, {count['label']} "
            f"classes, {count['field']:,} fields, {specimens}."
        )

    def fields(self, table: pd.DataFrame) -> pd.Series:
        """Return the fields that were found, for some of the audited rows."""
        return table["path"].map(self.images.drop_duplicates("path").set_index("path")["field"])

    def _sheets(self) -> dict[str, tuple[int, list]]:
        sheets = {}
        for label, rows in self.images.dropna(subset="field").groupby("label"):
            rows = rows.assign(views=rows.groupby("field")["path"].transform("size"))
            firsts = rows.drop_duplicates("field").sort_values(
                "views", ascending=False, kind="stable"
            )
            shown = firsts.head(CONTACT_SHEET)
            names = shown["name"].map(lambda name: PurePosixPath(name).name)
            texts = "field " + shown["field"] + " (" + shown["views"].astype(str) + "): " + names
            sheets[str(label)] = len(firsts), _pictures(shown, texts)
        return sheets

    def html(self) -> str:
        """Return the self-contained page."""
        return pages.render(
            "audit",
            name=collection_name(self.images),
            summary=self.summary,
            findings=self.findings,
            examples=[[_pictures(e, e["name"]) for e in each.examples] for each in self.findings],
            passed=self.passed,
            classes=self.classes.rename(index=display_name),
            shortcuts=None if self.shortcuts is None else in_percent(self.shortcuts),
            shortcut_caption=caption(self.tested),
            sheets=self._sheets(),
        )

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write ``audit.html`` and ``images.csv``, and return the page's path."""
        outputs.check(files_in(folder), force=force)
        (page, _), (table, _) = files_in(folder)
        write_table(self.images[COLUMNS].assign(path=seen_from(table, self.images["path"])), table)
        return self.write_page(page)

    def write_page(self, path: Path) -> Path:
        """Write the page alone."""
        pages.write_page(self.html(), path)
        return path

    def __repr__(self) -> str:
        return "\n- ".join([self.summary, *(finding.title for finding in self.findings)])

    def _repr_html_(self) -> str:
        advice = pd.DataFrame([(f.title, f.advice) for f in self.findings], columns=["", "Advice"])
        tables = {
            "Classes": self.classes.rename(index=display_name),
            "Findings": advice.set_index(""),
        }
        return pages.render("tables", lead=self.summary, tables=tables, end="")


def audit(
    source: Source | pd.DataFrame, specimen_pattern: str | None = None, layout: str | None = None
) -> Audit:
    """Audit what `load_collection` would take. No file is changed."""
    table = scan_collection(source, specimen_pattern, layout)
    readable = table[~table["problem"].str.startswith("unreadable")]
    if readable.empty:
        raise InputError(f"No file can be read: {some(table['name'] + ': ' + table['problem'])}.")
    found = matched(readable)
    table = table.assign(
        digest=digests(table["path"]),
        field=pd.Series(found["field"], readable.index).astype("str"),
        copy=pd.Series(found["duplicate"], readable.index),
        has_overlay=pd.Series(found["has_overlay"], readable.index, float),
    )
    flags, good = findings.flag_files(table), table[table["problem"] == ""]
    columns = {"path": "images", "copy": "photographs", "field": "fields", "specimen": "specimens"}
    classes = good.groupby("label")[list(columns)].nunique().rename(columns=columns)
    noted = [*findings.file_findings(table, flags), *findings.class_findings(good, classes)]
    tested = grouped(good) if len(good) else good.assign(group=0)
    tested = tested[tested.groupby("label")["group"].transform("nunique") > 1]
    clues = shortcuts(tested) if tested["label"].nunique() > 1 else None
    noted += [] if clues is None else findings.shortcut_findings(clues)
    problems = pd.Series(["; ".join(flags.columns[row]) for row in flags.to_numpy()], table.index)
    table["problem"] = table["problem"].where(flags["unreadable"], problems)
    passed = list(flags.columns[~flags.any()])
    return Audit(table, classes.rename_axis("class"), clues, tested, noted, passed)
