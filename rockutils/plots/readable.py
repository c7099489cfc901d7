"""Tables for reading: plain headings, one unit, no raw values, and a layout that fits a phone."""

import re

import pandas as pd

from rockutils.plots.captions import display_name
from rockutils.scoring.metrics import in_percent

#: Columns of fractions, besides those that have an interval.
SHARES = (
    r"(\w+_)?accuracy(_sd)?|chance|texture|fshnet|flagged|coverage|confidence|ece"
    r"|same .*|share right|beyond_half"
)
HEADINGS = {
    "scored_images": "images",
    "scored_groups": "groups",
    "image_accuracy": "images right",
    "specimen_accuracy": "specimens right",
    "by_image": "split by image",
    "by_group": "unseen groups",
    "difference": "gain",
    "beyond_noise": "more than noise?",
    "p_value": "p-value",
    "ece": "calibration error",
    "fshnet": "FSHNet",
    "f1": "F1",
    "macro_f1": "macro F1",
}


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        whole = value == round(value) or abs(value) >= 100
        return f"{value:,.0f}" if whole else f"{value:.3g}"
    return str(value)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table as text, with every share in percent and each interval beside its score."""
    columns = {}
    for name, values in in_percent(table).items():
        heading = HEADINGS.get(str(name), str(name).replace("_", " "))
        if f"{name}_low" in table:
            heading += ", %"
        elif re.fullmatch(SHARES, str(name)):
            heading += ", %"
            values = (100 * values).map("{:.1f}".format, na_action="ignore")
        elif name in ("p_value", "corrected_p"):
            values = values.astype(object).mask(values < 0.001, "under 0.001")
        texts = values.astype(object).map(_cell, na_action="ignore").fillna("")
        if (texts != "").any():
            columns[heading[:1].upper() + heading[1:]] = texts.to_numpy()
    title = ", ".join(filter(None, table.index.names)).capitalize()
    return pd.DataFrame(columns, table.index.map(display_name).rename(None)).rename_axis(
        columns=title
    )


def fit_tables(html: str) -> str:
    """Give each cell its column's heading, so that a phone can show a row as a short list."""
    from bs4 import BeautifulSoup

    page = BeautifulSoup(html, "html.parser")
    for table in page.select("table:has(thead)"):
        headings = [cell.get_text() for cell in table.select("thead tr:first-child th")]
        table.attrs = {"class": "long" if len(headings) > 3 else "short"}
        for row in table.select("tbody tr"):
            for cell, heading in zip(row.select("th, td"), headings, strict=False):
                cell["data-heading"] = heading
    return str(page)
