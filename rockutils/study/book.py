"""Turn a run's executed notebooks into linked HTML pages."""

import re
from pathlib import Path
from urllib.parse import quote

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from rockutils.errors import InputError
from rockutils.plots.pages import render, write_page

WIDGET = "application/vnd.jupyter.widget-view+json"


def _body(notebook: nbformat.NotebookNode, pages: dict[str, str]) -> Markup:
    """Convert the cells, without what only a live kernel can show."""

    def link(match: re.Match) -> str:
        targets = [name for name in pages if name.split(".")[0] == match[2]]
        return f"[{match[1]}]({quote(targets[0])})" if targets else match[1]

    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\[([^\]]+)\]\(([\w/]+)\.ipynb\)", link, cell.source)
            continue
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if WIDGET in output.get("data", {}):
                output.data = {"text/plain": "This widget runs in JupyterLab."}
    hidden = {"exclude_input_prompt": True, "exclude_output_prompt": True}
    exporter = HTMLExporter(template_name="basic", exclude_anchor_links=True, **hidden)
    return Markup(exporter.from_notebook_node(notebook)[0])


def write_book(run: Path) -> Path:
    """Write a page for each of a run's notebooks into its ``html`` folder; return the index."""
    paths = sorted((run / "notebooks").glob("*.ipynb"))
    if not paths:
        raise InputError(f"{run} has no executed notebooks. Give a folder of `rockutils run`.")
    notebooks = {f"{path.stem}.html": nbformat.read(path, 4) for path in paths}
    titles = {
        name: notebook.cells[0].source.splitlines()[0].lstrip("# ")
        + "".join(f" ({part})" for part in name.split(".")[1:-1])
        for name, notebook in notebooks.items()
    }
    names, code = list(titles), Markup(HtmlFormatter().get_style_defs(".highlight"))
    for number, (name, notebook) in enumerate(notebooks.items()):
        near = {"Previous": names[:number][-1:], "Next": names[number + 1 : number + 2]}
        body = _body(notebook, titles)
        page = render("lesson", heading=titles[name], body=body, near=near, code=code)
        write_page(page, run / "html" / name)
    write_page(render("contents", titles=titles), index := run / "html" / "index.html")
    return index
