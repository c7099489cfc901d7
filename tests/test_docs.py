import re
import runpy
from pathlib import Path

import pytest

import rockutils
from rockutils.study import sweeps

ROOT = Path(__file__).parents[1]
FILL = runpy.run_path(str(ROOT / "docs/fill.py"))
PAGES = [*FILL["PAGES"], ROOT / "figures/README.md", ROOT / "data/README.md"]


@pytest.mark.parametrize("page", FILL["PAGES"], ids=lambda page: page.name)
def test_tables_are_those_of_the_result_files(page):
    assert FILL["filled"](page) == page.read_text(encoding="utf-8"), "run docs/fill.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in rockutils.__all__ if f"`{name}" not in text] == []


def test_the_package_knows_the_notebooks_defaults():
    assert FILL["defaults"]() == sweeps.DEFAULTS.read_text(encoding="utf-8"), "run docs/fill.py"


def test_a_new_backbone_needs_no_edit_to_the_package(table):
    text = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    code = re.search(r"(?s)## A new backbone.*?```python\n(.*?)```", text)[1]
    names = {}
    exec(code, names)
    new = table["specimen"].isin(["S0", "S1", "S2"])
    fitted = names["convnext"].fit(table[~new])
    assert fitted.score(table[new], table["label"][new]) > 0.75
    assert fitted.end_.count_params() < 10**4  # The backbone ran once, and only the head trained.
