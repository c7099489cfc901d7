"""Rewrite the tables of the README and the manual from the result files: python docs/fill.py.

A table stands between ``<!-- NAME -->`` and ``<!-- end -->``, where NAME is a function below.
"""

import json
import re
from importlib.metadata import version
from pathlib import Path

import nbformat
import pandas as pd

from rockutils.data.weights import SOURCES
from rockutils.models.names import MIN_CONFIDENCE
from rockutils.plots.captions import display_name
from rockutils.scoring.metrics import in_percent
from rockutils.study import sweeps

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BY_SPECIMEN = "nanjing", "sycamore"
SIZE = {"scored_images": "Images", "scored_groups": "Groups"}
SPLITS = {"by_image": "Split by image", "by_group": "Unseen groups"}


def _read(name: str) -> pd.DataFrame:
    """Read a table of figures/, with each score and its interval as one cell in percent."""
    table = pd.read_csv(ROOT / "figures" / f"{name}.csv")
    return table.assign(**in_percent(table).select_dtypes(exclude="number"))


def _each(name: str) -> pd.DataFrame:
    return pd.concat([_read(f"{c}/{name}").assign(collection=c) for c in BY_SPECIMEN])


def _percent(values: pd.Series) -> pd.Series:
    return (100 * values).map("{:.1f}".format)


def _markdown(table: pd.DataFrame, **columns: str) -> str:
    """Write some columns under new headings; ``collection`` and ``model`` come first."""
    if "collection" in table:
        table = table.assign(collection="`" + table["collection"] + "`")
    if "model" in table:
        table = table.assign(model=table["model"].map(display_name))
    columns = {
        name: name.capitalize() for name in ("collection", "model") if name in table
    } | columns
    rows = [
        columns.values(),
        ["---"] * len(columns),
        *table[list(columns)].astype(object).fillna("").to_numpy(),
    ]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def _wide(table: pd.DataFrame, cells: str, rows: str, columns: str) -> str:
    wide = table.pivot_table(cells, rows, columns, "first", sort=False)
    headings = {rows: rows.capitalize()} | {name: name for name in wide}
    return _markdown(wide.reset_index(), **headings)


def _with_sizes(table: pd.DataFrame) -> pd.DataFrame:
    """Mark the scores by image that come from one test set and not from all the folds."""
    fewer = table["images_by_image"] < table["images_by_group"]
    sizes = " on " + table["images_by_image"].map("{:,}".format)
    size = [f"{r.images_by_group:,} in {r.groups} {r.group}s" for r in table.itertuples()]
    return table.assign(by_image=table["by_image"] + sizes.where(fewer, ""), size=size)


def headline() -> str:
    table = _with_sizes(_read("headline")).rename(columns={"model": "kind"})
    table["by_group"] += table["kind"].map({"fshnet-frozen": ", frozen"}).fillna("")
    table["by_image"] += table["kind"].map({"fshnet-frozen": ", frozen"}).fillna("")
    fshnet = {name: f"FSHNet, {text.lower()}" for name, text in SPLITS.items()}
    return _markdown(table, size="Images", **fshnet, ours="Our model, unseen groups")


def claims() -> str:
    """One row for each claim, with its verdicts in all the collections and splits."""
    table = _read("claims")
    table["claim"] = table["claim"].str.replace(r"^\w+'s Grad-CAM", "Grad-CAM", regex=True)
    table["where"] = "`" + table["measured on"].str.split(":").str[0] + "`"
    split = table["measured on"].str.extract(r"split (by \w+)")[0]
    table["where"] += " " + split
    places = table.groupby(["claim", "verdict"], sort=False)["where"].unique().map(", ".join)
    return _markdown(places.reset_index(), claim="Claim", verdict="Verdict", where="Measured on")


def networks() -> str:
    table = _each("scores").query("not model.str.contains('10X')")
    sizes = " images of " + table["scored_groups"].astype(str) + " specimens"
    table["on"] = "`" + table["collection"] + "`, " + table["scored_images"].astype(str) + sizes
    return _wide(table, "image_accuracy", "model", "on")


def grid() -> str:
    table = _read("alteration/grid_by_image")
    table["cell"] = _percent(table["accuracy"]) + " (" + _percent(table["quoted_accuracy"]) + ")"
    table[["model", "optimizer"]] = table["model"].str.split("-", expand=True)
    wide = table.pivot_table("cell", "model", "optimizer", "first", sort=False)
    return _markdown(wide.reset_index(), **{name: display_name(name) for name in wide})


def labelling() -> str:
    table = _read("labelling")
    sealed = table.dropna(subset="sealed_accuracy").assign(accuracy=table["sealed_accuracy"])
    table = pd.concat([table.assign(of=table["slides"].map("{:.0f}".format)), sealed])
    table = table.assign(of=table["of"].fillna("the sealed"), cell=_percent(table["accuracy"]))
    wide = table.pivot_table("cell", ["collection", "of", "way"], "labelled", "first")
    wide = wide.rename(columns=str)
    counts = {count: f"{count} labelled" for count in wide}
    return _markdown(wide.reset_index(), of="Slides scored", way="Way", **counts)


def licences() -> str:
    table = pd.DataFrame(SOURCES.values())
    table["repository"] = "`" + table["repository"] + "`"
    return _markdown(table, repository="Repository", licence="Licence")


def grid_by_field() -> str:
    return _markdown(_with_sizes(_read("alteration/both_splits")), size="Images", **SPLITS)


def leak() -> str:
    table = _with_sizes(_read("leakage")).sort_values("collection", kind="stable")
    return _markdown(table, size="Images", **SPLITS)


def random_labels() -> str:
    table = _read("random_labels")
    return _markdown(table.assign(chance=_percent(table["chance"])), chance="Chance", **SPLITS)


def before_the_split() -> str:
    table = _read("nanjing/before_the_split").rename(columns={"model": "step"})
    return _markdown(table, step="Step", image_accuracy="Right")


def learning_curve() -> str:
    columns = {"training groups in each class": "Training specimens a class"}
    return _markdown(_read("sycamore/learning_curve"), **columns, image_accuracy="Right")


def texture_scores() -> str:
    scores = {"image_accuracy": "By image", "specimen_accuracy": "By specimen", "ece": "ECE"}
    return _markdown(_read("texture_scores").round(3), part="Part", **SIZE, **scores)


def ablation() -> str:
    table = _each("ablation")
    gains = ("; gain " + table["difference"]).where(table["difference"] != "", "")
    table["cell"] = table["image_accuracy"] + gains
    table["on"] = "`" + table["collection"] + "`"
    return _wide(table, "cell", "step", "on")


def against_fshnet() -> str:
    table = _read("texture_against_fshnet")
    table = table.assign(texture=_percent(table["texture"]), fshnet=_percent(table["fshnet"]))
    return _markdown(table, texture="Ours", fshnet="FSHNet, frozen", difference="Gain, paired")


def coverage() -> str:
    table = _each("coverage")
    table = table[table.iloc[:, 0] == MIN_CONFIDENCE]
    table = table.assign(**{c: _percent(table[c]) for c in ("coverage", "accuracy")})
    return _markdown(table, coverage="Answered", accuracy="Right, of those")


def unfamiliar() -> str:
    table = _read("unfamiliar").rename(columns={"images": "shown"})
    table["cell"] = _percent(table["flagged"]) + " of " + table["scored_images"].map("{:,}".format)
    table["on"] = "Trained on `" + table["trained on"] + "`"
    return _wide(table, "cell", "shown", "on")


def cameras() -> str:
    table = _read("sycamore/other_cameras")
    return _markdown(table, change="Change", scored_images="Images", image_accuracy="Right")


def hiding() -> str:
    table = _read("sycamore/hiding")
    return _markdown(table, hidden="Quarter hidden", scored_images="Images", fall="Fall, points")


def speed() -> str:
    table = pd.read_csv(ROOT / "benchmarks/results.csv", dtype={"version": str})
    ratio = table["baseline_seconds"] / table["seconds"]
    table["ratio"] = ratio.map("{:,.1f}x".format, na_action="ignore")
    for name in ("seconds", "baseline_seconds"):
        table[name] = table[name].map(lambda s: f"{s:,.{2 * (s < 10)}f}", na_action="ignore")
    table["cpu"] = table["hardware"].str.extract("(bfloat16|float32)")
    earlier = table["version"] != version("rockutils")
    table.loc[earlier, "work"] += " (version " + table["version"][earlier] + ")"
    times = {"seconds": "Seconds", "baseline": "Baseline", "baseline_seconds": "Its seconds"}
    return _markdown(table, work="Work", **times, ratio="Ratio", check="Check", cpu="CPU")


def filled(page: Path) -> str:
    """Return a page's text with fresh tables."""

    def block(match: re.Match) -> str:
        return f"<!-- {match[1]} -->\n{globals()[match[1]]()}\n<!-- end -->"

    return re.sub(r"(?s)<!-- (\w+) -->.*?<!-- end -->", block, page.read_text(encoding="utf-8"))


def defaults() -> str:
    """Return the notebooks' parameters as the package keeps them, to tell a changed run by."""
    found = {}
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        for cell in nbformat.read(path, 4).cells:
            if "parameters" in cell.metadata.get("tags", []):
                found[path.name[:2]] = sweeps.assignments(cell.source)
    return json.dumps(found, indent=1) + "\n"


if __name__ == "__main__":
    sweeps.DEFAULTS.write_text(defaults(), encoding="utf-8")
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
