"""Widgets for JupyterLab."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import ipywidgets

from rockutils.errors import InputWarning
from rockutils.plots.pages import render
from rockutils.slides.model import Model


def picker(model: Model, paths: Sequence[str | Path]) -> ipywidgets.Widget:
    """Let the user choose one of some images, or upload others, and see the answer and its map.

    Uploads go only to the notebook's own kernel, and are deleted once they are shown.
    """
    options = [("/".join(Path(path).parts[-2:]), str(path)) for path in paths]
    choice = ipywidgets.Dropdown(options=options, description="Image", layout={"width": "30em"})
    upload, page = ipywidgets.FileUpload(multiple=True), ipywidgets.HTML()

    def show(*files: str | Path) -> None:
        page.value = "Looking..."
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # The card says it.
            page.value = render("cards", cards=model.predict(*files).cards())

    def show_uploads(_: object) -> None:
        with tempfile.TemporaryDirectory() as folder:
            files = {Path(folder, Path(file.name).name): file.content for file in upload.value}
            for path, content in files.items():
                path.write_bytes(content)
            show(*files)

    choice.observe(lambda change: show(change.new), "value")
    upload.observe(show_uploads, "value")
    if options:
        show(choice.value)
    return ipywidgets.VBox([ipywidgets.HBox([choice, upload]), page])
