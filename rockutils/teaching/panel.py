"""A widget that is one piece of HTML, whose clicks, keys and uploads call its Python methods."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from rockutils.errors import InputError


class Panel(anywidget.AnyWidget):
    """An element with ``data-action="NAME"`` calls ``on_NAME`` with its other data.

    ``data-key`` gives it a key. A failure is shown as ``message``, since a widget has no traceback.
    """

    _esm = Path(__file__).with_name("panel.js").read_text(encoding="utf-8")
    html = traitlets.Unicode().tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(lambda _, event, buffers: self.act(**event, buffers=buffers))

    def act(self, action: str, **details: Any) -> None:
        """Do what the user asked for."""
        try:
            getattr(self, f"on_{action}")(**details)
        except InputError as error:
            self.message = str(error)
        except Exception as error:
            self.message = f"That failed. {type(error).__name__}: {error}"
