"""Choose or upload an image in JupyterLab, and see a model's answer."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ipywidgets
import traitlets

from rockutils.errors import InputError, InputWarning
from rockutils.slides.model import Model
from rockutils.teaching.panel import Panel

MOST_BYTES = 500 * 10**6  # in one upload


class Asker(Panel):
    """An upload button that shows its answers on a ``page``."""

    most_bytes = traitlets.Int(MOST_BYTES).tag(sync=True)

    def __init__(self, model: Model, page: ipywidgets.HTML):
        super().__init__()
        self._model, self._page = model, page
        self._files: dict[tuple[int, str], bytearray] = {}
        self.html = '<label>Or upload: <input type="file" multiple></label>'

    def on_show(self, paths: Sequence[str | Path], **_: Any) -> None:
        """Answer for some files."""
        self._page.value, self.message, answers = "Looking...", "", ""
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):  # Cards say it.
                answers = self._model.predict(*paths, fields=False).cards()
        finally:
            self._page.value = answers

    def on_begin(self, size: int, **_: Any) -> None:
        """Start an upload."""
        self._files, self._page.value, self.message = {}, "", ""
        if size > self.most_bytes:
            raise InputError(
                f"That is {size / 1e6:,.0f} MB, and an upload may be {self.most_bytes / 1e6:,.0f}. "
                "Give the files' paths to model.predict."
            )
        self._page.value = "Receiving..."

    def on_piece(self, number: int, name: str, buffers: list[memoryview], **_: Any) -> None:
        """Take the next piece of a file."""
        self._files.setdefault((number, name), bytearray()).extend(buffers[0])

    def on_finish(self, failure: str = "", **_: Any) -> None:
        """Answer for the files that have arrived, and delete them."""
        files, self._files, self._page.value = self._files, {}, ""
        if failure:
            raise InputError(f"The browser could not read that file ({failure}).")
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"upload {n + 1}", Path(name).name) for n, name in files]
            for path, content in zip(paths, files.values(), strict=True):
                path.parent.mkdir()
                path.write_bytes(content)
            self.on_show(paths)


def picker(model: Model, paths: Sequence[str | Path]) -> ipywidgets.Widget:
    """Let the user choose one of some images, or upload others, and see the answer and its map.

    Uploads go only to the notebook's own kernel, and are deleted once they are shown.
    """
    options = [("/".join(Path(path).parts[-2:]), str(path)) for path in paths]
    choice = ipywidgets.Dropdown(options=options, description="Image", layout={"width": "30em"})
    page = ipywidgets.HTML()
    asker = Asker(model, page)
    choice.observe(lambda change: asker.act("show", paths=[change.new]), "value")
    if options:
        asker.act("show", paths=[choice.value])
    return ipywidgets.VBox([choice, asker, page])
