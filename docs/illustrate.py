"""Photograph a report on synthetic sections, for the README: python docs/illustrate.py."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import rockutils
from rockutils.data.synthetic import CLASSES, Section

with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    new = Path(name, "synthetic sections")
    for number, rock in enumerate(CLASSES):
        (folder := new / f"TS-{number + 1}").mkdir(parents=True)
        section = Section(rock, seed=100 + number)
        for light, angle in (("PPL", 0), ("XPL", 0), ("XPL", 30)):
            Image.fromarray(section.photograph(light, angle)).save(folder / f"{light}_{angle}.png")
    report = rockutils.train("synthetic").predict(new).report(Path(name, "report.html"))

    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1000, "height": 800})
    page.goto(report.as_uri())
    page.locator(".shot input").nth(1).check()
    # Only the verdicts and the first specimen's cards fit in a picture.
    page.add_style_tag(content="dl, body > p, h2 { display: none } body { margin-top: 0 }")
    page.evaluate("scrollTo(0, 0)")
    bottom = page.locator(".shots").first.bounding_box()
    clip = {"x": 0, "y": 0, "width": 1000, "height": bottom["y"] + bottom["height"] + 10}
    page.screenshot(path=Path(__file__).with_name("report.png"), clip=clip)
