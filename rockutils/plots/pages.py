"""HTML pages that need no script and no network. Every value is escaped."""

import base64
import functools
import io
import re
import uuid
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup

from rockutils import store
from rockutils.data.public import class_name
from rockutils.errors import counted
from rockutils.plots.captions import display_name
from rockutils.plots.pictures import data_url
from rockutils.plots.readable import fit_tables


def _table(table: pd.DataFrame) -> Markup:
    return Markup(fit_tables(table.to_html(na_rep="", escape=True)))


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rockutils.plots"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "data_url": data_url,
        "named": display_name,
        "in_full": class_name,
        "table": _table,
    }
    environment.globals |= {"counted": counted, "new_id": lambda: f"p{uuid.uuid4().hex[:12]}"}
    return environment


def render(template: str, **values: object) -> str:
    """Fill one of the package's templates, an HTML one unless its name has another suffix."""
    name = template if "." in template else f"{template}.html"
    return _templates().get_template(name).render(**values)


def _font_face(html: str) -> str:
    """Embed the page's Chinese, Japanese and Korean glyphs, for readers who have no such font."""
    glyphs = "".join(set(re.findall("[\u2e80-\uffef]", html)))
    if not glyphs:
        return ""
    from fontTools import subset, ttLib

    from rockutils.plots.style import cjk_font

    font, file = ttLib.TTFont(cjk_font(), fontNumber=2), io.BytesIO()  # the simplified Chinese one
    subsetter = subset.Subsetter(subset.Options(layout_features=[]))
    subsetter.populate(text=glyphs)
    subsetter.subset(font)
    font.save(file)
    source = "data:font/otf;base64," + base64.b64encode(file.getvalue()).decode()
    return f"@font-face{{font-family: embedded; unicode-range: U+2E80-FFEF; src: url({source})}}"


def with_font(html: str) -> str:
    """Add to a page's first style sheet the font that it calls ``embedded``."""
    return html.replace("</style>", _font_face(html) + "</style>", 1)


def write_page(html: str, path: Path) -> None:
    """Save a page atomically."""
    with store.atomic(path) as temporary:
        temporary.write_text(with_font(html), encoding="utf-8", errors="replace")
