"""Self-contained HTML pages. Every value is escaped, and every picture is embedded."""

import base64
import functools
from pathlib import Path

import cv2
import jinja2
import numpy as np
from markupsafe import Markup

from rockutils.data import store
from rockutils.reporting.captions import display_name


def data_url(pixels: np.ndarray) -> str:
    """Embed pixels as a JPEG."""
    encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rockutils.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "data_url": data_url,
        "named": display_name,
        "table": lambda table: Markup(table.to_html(border=0, na_rep="", escape=True)),
    }
    return environment


def render(template: str, **values: object) -> str:
    """Fill one of the package's templates."""
    return _templates().get_template(f"{template}.html").render(**values)


def write_page(html: str, path: Path) -> None:
    """Save a page atomically."""
    with store.atomic(path) as temporary:
        temporary.write_text(html, encoding="utf-8")
