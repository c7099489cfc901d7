"""Turn a run's executed notebooks into linked HTML pages."""

import base64
import json
import re
from pathlib import Path
from urllib.parse import quote

import nbformat
from bs4 import BeautifulSoup
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html
from pygments.formatters import HtmlFormatter

from rockutils.errors import InputError
from rockutils.plots.pages import render, write_page
from rockutils.plots.readable import fit_tables
from rockutils.study.notebook import plain_markdown
from rockutils.study.profiles import PROFILES

WIDGET = "application/vnd.jupyter.widget-view+json"
#: Cells with these tags hold widgets, or speak of files that a reader of the pages does not have.
LEFT_OUT = {"widget", "local"}


def _parts(page: str) -> tuple[str, str]:
    """Return a page's notebook, and its collection if it is of only one."""
    notebook, _, collection = page.removesuffix(".html").partition(".")
    return notebook, collection


def _nearest(notebook: str, page: str, pages: list[str]) -> list[str]:
    """Return a notebook's page for the same collection as this page, or else its first."""
    candidates = [each for each in pages if _parts(each)[0] == notebook]
    same = [each for each in candidates if _parts(each)[1] == _parts(page)[1]]
    return (same or candidates)[:1]


def _neighbours(page: str, pages: list[str]) -> dict[str, list[str]]:
    notebooks = list(dict.fromkeys(_parts(each)[0] for each in pages))
    place = notebooks.index(_parts(page)[0])
    near = {"Previous": notebooks[:place][-1:], "Next": notebooks[place + 1 :][:1]}
    return {word: _nearest(found[0], page, pages) for word, found in near.items() if found}


def _title(notebook: nbformat.NotebookNode, page: str) -> str:
    title, collection = notebook.cells[0].source.splitlines()[0].lstrip("# "), _parts(page)[1]
    return f"{title} ({collection})" if collection else title


def _body(notebook: nbformat.NotebookNode, page: str, pages: list[str]) -> Markup:
    """Convert the cells, with their code folded away, and without what only a kernel can show."""

    def link(match: re.Match) -> str:
        targets = _nearest(match[2], page, pages)
        return f"[{match[1]}]({quote(targets[0])})" if targets else match[1]

    notebook.metadata.pop("widgets", None)
    notebook.cells = [c for c in notebook.cells if LEFT_OUT.isdisjoint(c.metadata.get("tags", []))]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\[([^\]]+)\]\(([\w/]+)\.ipynb\)", link, cell.source)
        else:
            outputs = (output for output in cell.outputs if output.get("name") != "stderr")
            cell.outputs = [output for output in outputs if WIDGET not in output.get("data", {})]
    hidden = {"exclude_input_prompt": True, "exclude_output_prompt": True}
    exporter = HTMLExporter(template_name="basic", exclude_anchor_links=True, **hidden)
    body = BeautifulSoup(exporter.from_notebook_node(notebook)[0], "html.parser")
    for heading in body.select("h1")[:1]:
        heading.string = _title(notebook, page)
    for code in body.select("div.input"):
        fold = code.wrap(body.new_tag("details", attrs={"class": "code"}))
        fold.insert(0, body.new_tag("summary", string="Code"))
    return Markup(fit_tables(str(body)))


def _front(run: Path, titles: dict[str, str]) -> str:
    """Return the first page: what the run found, its profile, and the contents."""
    record = json.loads((run / "run.json").read_text(encoding="utf-8"))
    found = record["notebooks"].get("10_results", {}).get("finding", "")
    figure, headline = run / "headline.png", ""
    if figure.exists():
        headline = "data:image/png;base64," + base64.b64encode(figure.read_bytes()).decode()
    return render(
        "contents",
        titles=titles,
        found=Markup(markdown2html(plain_markdown(found))),
        headline=headline,
        profile=record["profile"],
        meaning=PROFILES[record["profile"]].meaning,
    )


def write_book(run: Path) -> Path:
    """Write a page for each of a run's notebooks into its ``html`` folder; return the index."""
    paths = sorted((run / "notebooks").glob("*.ipynb"))
    if not paths or not (run / "run.json").exists():
        raise InputError(f"{run} holds no finished run. Give a folder of `rockutils run`.")
    notebooks = {f"{path.stem}.html": nbformat.read(path, 4) for path in paths}
    titles = {page: _title(notebook, page) for page, notebook in notebooks.items()}
    pages, code = list(titles), Markup(HtmlFormatter().get_style_defs(".highlight"))
    for page, notebook in notebooks.items():
        body, near = _body(notebook, page, pages), _neighbours(page, pages)
        html = render("lesson", heading=titles[page], body=body, near=near, code=code)
        write_page(html, run / "html" / page)
    write_page(_front(run, titles), index := run / "html" / "index.html")
    return index
