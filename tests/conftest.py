"""Fixtures: a private store, and the real collections where they are on disk."""

import ast
import os
import shutil
from pathlib import Path

import matplotlib
import nbformat
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from rockutils import load_collection, with_groups
from rockutils.data.synthetic import CLASSES, Section

matplotlib.use("agg")


@pytest.fixture(scope="session", autouse=True)
def _private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCKUTILS_CACHE", str(tmp_path_factory.mktemp("store")))
        yield


@pytest.fixture(scope="session")
def real():
    """Return a function that gives a public collection's folder, or skips the test."""
    root = Path(os.environ.get("ROCKUTILS_DATA", "data")).absolute()

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"real images: {name} is not under $ROCKUTILS_DATA")
        return root / name

    return folder


@pytest.fixture(scope="session")
def sections(tmp_path_factory):
    """Return a folder of small synthetic sections: 3 classes, 4 specimens, 3 views."""
    root = tmp_path_factory.mktemp("sections")
    for number, rock in enumerate(CLASSES * 4):
        section = Section(rock, number, (144, 192))
        (folder := root / rock / f"S{number}").mkdir(parents=True)
        for light, angle in (("PPL", 0), ("XPL", 0), ("XPL", 10)):
            Image.fromarray(section.photograph(light, angle)).save(folder / f"{light}_{angle}.png")
    return root


@pytest.fixture
def table(sections):
    return with_groups(load_collection(sections))


@pytest.fixture
def folder(sections, tmp_path):
    """Return a copy of the sections that a test may spoil."""
    return Path(shutil.copytree(sections, tmp_path / "slides"))


@pytest.fixture(scope="session")
def shared():
    """Return the folder of released files and cases that lies beside the checkout, or skip."""
    root = Path(__file__).parents[2] / "shared"
    if not (root / "released").is_dir():
        pytest.skip("needs shared/released beside the checkout")
    return root


@pytest.fixture(scope="session")
def lesson():
    """Return a function that gives a notebook's imports, functions and some of its variables."""

    def read(number, *variables, **given):
        (path,) = (Path(__file__).parents[1] / "notebooks").glob(f"{number}_*.ipynb")
        names = dict(given)
        for cell in nbformat.read(path, 4).cells:
            is_parameters = "parameters" in cell.metadata.get("tags", [])
            for node in ast.parse(cell.source).body if cell.cell_type == "code" else []:
                defines = isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)
                wanted = isinstance(node, ast.Assign) and ast.unparse(node.targets) in variables
                if is_parameters or defines or wanted:
                    exec(ast.unparse(node), names)
        return names

    return read


@pytest.fixture
def tab():
    """Return a page of headless Chromium. CI may not go without one."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(60_000)
        yield page
        browser.close()
