"""Audit a collection: bad files, copies, how much rock it really shows, and shortcuts."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from rockutils.data import outputs
from rockutils.data.collection import Source, scan_collection
from rockutils.data.groups import grouped, matched
from rockutils.data.tables import seen_from, write_table
from rockutils.errors import InputError, counted, some
from rockutils.plots import pages
from rockutils.plots.captions import caption, collection_name
from rockutils.plots.pictures import large_views
from rockutils.plots.readable import readable
from rockutils.slides import findings
from rockutils.slides.shortcuts import BASELINE, shortcuts
from rockutils.store import digests

CONTACT_SHEET = 21  # fields shown of each class
SIDE = 800  # pixels, of an enlarged picture
COLUMNS = ["path", "label", "specimen", "field", "problem"]
COUNTED = {"path": "images", "copy": "photographs", "field": "fields", "specimen": "specimens"}
PAGE = outputs.page_titled("Audit of ")


def files_in(folder: str | Path) -> list[outputs.Output]:
    """Return the page and the table that an audit saves in a folder."""
    folder = Path(folder).expanduser()
    return [(folder / "audit.html", PAGE), (folder / "images.csv", outputs.table_of(*COLUMNS))]


@dataclass(repr=False)
class Audit:
    """What an audit found.

    Attributes
    ----------
    images
        Every file, with its ``field``, its ``problem``, and whether it is ``usable``.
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
        usable = self.images[self.images["usable"]]
        count = usable[["label", "field", "specimen"]].nunique()
        specimens = (
            counted(count["specimen"], "specimen") if count["specimen"] else "no specimen ids"
        )
        classes = "1 class" if count["label"] == 1 else f"{count['label']} classes"
        text = (
            f"{collection_name(self.images)}: {counted(len(usable), 'image')}, {classes}, "
            f"{counted(count['field'], 'field')}, {specimens}."
        )
        if left_out := len(self.images) - len(usable):
            text += f" That leaves out {left_out:,} of the {len(self.images):,} files."
        return text

    def _counts(self) -> pd.DataFrame:
        """Return the classes' table with the whole collection's row, for reading."""
        whole = self.images[self.images["usable"]][list(COUNTED)].nunique().rename(COUNTED)
        table = pd.concat([self.classes, whole.to_frame("All classes").T]).rename_axis("class")
        return readable(table.loc[:, table.any()])

    def _clues(self) -> pd.DataFrame | None:
        if self.shortcuts is None:
            return None
        clues = self.shortcuts.rename(index={BASELINE: "none: always name the commonest class"})
        return readable(clues.rename(columns={"predicts": "does it give the class away?"}))

    def fields(self, table: pd.DataFrame) -> pd.Series:
        """Return the fields that were found, for some of the audited rows."""
        return table["path"].map(self.images.drop_duplicates("path").set_index("path")["field"])

    def _sheets(self) -> dict[str, tuple[int, list]]:
        sheets = {}
        for label, rows in self.images[self.images["usable"]].groupby("label"):
            rows = rows.assign(views=rows.groupby("field")["path"].transform("size"))
            firsts = rows.drop_duplicates("field").sort_values(
                "views", ascending=False, kind="stable"
            )
            shown = firsts.head(CONTACT_SHEET)
            names = shown["name"].map(lambda name: PurePosixPath(name).name)
            texts = names + " (" + shown["views"].map(lambda n: counted(n, "view")) + ")"
            sheets[str(label)] = len(firsts), large_views(shown.assign(name=texts), SIDE)
        return sheets

    def html(self) -> str:
        """Return the self-contained page."""
        return pages.render(
            "audit",
            name=collection_name(self.images),
            summary=self.summary,
            findings=self.findings,
            examples=[[large_views(e, SIDE) for e in each.examples] for each in self.findings],
            passed=self.passed,
            classes=self._counts(),
            shortcuts=self._clues(),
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
        advice = {finding.title: finding.advice for finding in self.findings}
        tables = {"Classes": self._counts()}
        if advice:
            tables["Findings"] = pd.Series(advice).to_frame("What to do")
        return pages.render("tables", lead=self.summary, tables=tables, end="")


def audit(
    source: Source | pd.DataFrame, specimen_pattern: str | None = None, layout: str | None = None
) -> Audit:
    """Audit what `load_collection` would take. No file is changed."""
    table = scan_collection(source, specimen_pattern, layout)
    opened = table[~table["problem"].str.startswith("unreadable")]
    if opened.empty:
        raise InputError(f"No file can be read: {some(table['name'] + ': ' + table['problem'])}.")
    found = matched(opened)
    table = table.assign(
        digest=digests(table["path"]),
        field=pd.Series(found["field"], opened.index).astype("str"),
        copy=pd.Series(found["duplicate"], opened.index),
        has_overlay=pd.Series(found["has_overlay"], opened.index, float),
    )
    flags, good = findings.flag_files(table), table[table["problem"] == ""]
    classes = good.groupby("label")[list(COUNTED)].nunique().rename(columns=COUNTED)
    noted = [*findings.file_findings(table, flags), *findings.class_findings(good, classes)]
    tested = grouped(good) if len(good) else good.assign(group=0)
    tested = tested[tested.groupby("label")["group"].transform("nunique") > 1]
    clues = shortcuts(tested) if tested["label"].nunique() > 1 else None
    noted += [] if clues is None else findings.shortcut_findings(clues)
    problems = pd.Series(["; ".join(flags.columns[row]) for row in flags.to_numpy()], table.index)
    table["usable"] = table["problem"] == ""
    table["problem"] = table["problem"].where(flags["unreadable"], problems)
    passed = list(flags.columns[~flags.any()])
    return Audit(table, classes.rename_axis("class"), clues, tested, noted, passed)
