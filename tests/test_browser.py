"""The pages and the widgets in Chromium: on a screen, a phone and paper, and in JupyterLab."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import requests
from browsing import PHONE, assert_fits
from PIL import Image
from playwright.sync_api import expect

from rockutils import audit, load_model, suggest
from rockutils.slides import reporting

MODEL = Path(__file__).parent / "data/format1/synthetic.model"
expect.set_options(timeout=60_000)


@pytest.fixture
def answers(folder):
    Image.new("RGB", (192, 144), "red").save(folder / "igneous/S0" / f"<b>{'long' * 30}.png")
    return load_model(MODEL).predict(folder / "igneous", min_confidence=1)


def assert_enlarges(tab):
    picture = tab.locator(".shot img").first
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 192
    small = picture.bounding_box()["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 1200 > 2 * small
    tab.keyboard.press("Escape")
    assert picture.bounding_box()["width"] == small


def test_the_report_leads_to_large_pictures_and_their_evidence(tab, answers, tmp_path):
    tab.goto(answers.report(tmp_path / "report.html").as_uri())
    assert "3 of 4; 1 left out as unfamiliar" in tab.inner_text(".verdicts")
    assert re.search(r"Uncertain \w+, \d+%; or \w+, \d+%", tab.inner_text(".verdicts tr.doubtful"))
    tab.click(".verdicts a:text-is('S9')")
    assert tab.inner_text(":target").startswith("Specimen S9")
    assert_enlarges(tab)
    tab.locator(".shot img").first.click()
    for shown in (True, False):
        tab.click(":popover-open label")
        assert tab.is_visible(":popover-open .heat") == shown
    tab.keyboard.press("Escape")
    assert_fits(tab)
    tab.set_viewport_size(PHONE)
    badge = tab.locator(".verdicts .badge").first.bounding_box()
    assert badge["x"] + badge["width"] < PHONE["width"]


def test_no_card_is_cut_by_the_end_of_a_printed_page(tab, table, tmp_path):
    for number, path in enumerate(table["path"]):
        shutil.copy(path, tmp_path / f"card{number}.png")
    tab.goto(load_model(MODEL).predict(tmp_path, fields=False).report(tmp_path / "r.html").as_uri())
    tab.pdf(path=tmp_path / "r.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", tmp_path / "r.pdf", "-"], text=True)
    # A card has its file's name at the top, and three similar images at the bottom.
    tops = [len(re.findall(r"card\d+\.png", page)) for page in text.split("\f")]
    assert [page.count("Like") for page in text.split("\f")] == [3 * count for count in tops]
    assert sum(tops) == len(table) > 2 * max(tops)


def test_a_large_report_keeps_its_pictures_beside_it(tab, answers, folder, monkeypatch):
    monkeypatch.setattr(reporting, "MOST_EMBEDDED", 5)
    page = answers.report(folder / "igneous/a #1.html")
    tab.goto(page.as_uri())
    assert tab.locator(".shot").count() == 13 and "data:image" not in page.read_text()
    tab.locator(".shot").first.scroll_into_view_if_needed()
    assert_enlarges(tab)
    assert len(answers.model.predict(folder / "igneous", fields=False).images) == 13
    monkeypatch.undo()
    answers.report(page)
    assert not list(folder.rglob("*.jpg"))


def test_the_audit_and_the_slides_to_label_fit_and_enlarge(tab, folder, table, tmp_path):
    shutil.copy(folder / "igneous/S0/PPL_0.png", folder / "igneous/S0/copy.png")
    to_label = suggest(table.assign(label=None)).save(tmp_path / "labels.csv")[1]
    for page in (audit(folder).save(tmp_path), to_label):
        tab.goto(page.as_uri())
        assert_enlarges(tab)
        assert_fits(tab)


@pytest.fixture
def lab(tab, tmp_path):
    """Return a function that runs a cell in JupyterLab, started with its usual limits."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    address = f"http://127.0.0.1:{port}"
    settings = "--no-browser --allow-root --ip=127.0.0.1 --LabApp.news_url=None"
    settings += " --LabApp.extension_manager=readonly"
    homes = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], str(tmp_path / ".jupyter"))
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", f"--port={port}", *settings.split()],
        cwd=tmp_path,
        env=os.environ | homes | {"JUPYTER_TOKEN": token},
    )

    def run(code):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(code)], metadata=kernel
        )
        nbformat.write(notebook, tmp_path / "a.ipynb")
        for _ in range(300):
            try:
                requests.get(f"{address}/api", timeout=30)
                break
            except requests.ConnectionError:
                time.sleep(0.2)
        tab.goto(f"{address}/lab/tree/a.ipynb?token={token}")
        tab.wait_for_selector("text=(ipykernel) | Idle")
        tab.click(".jp-Notebook .cm-content")
        tab.keyboard.press("Control+Enter")

    yield run
    server.terminate()
    server.wait()


def test_labelling_and_a_large_upload_in_jupyterlab(lab, tab, table, tmp_path):
    table[["path", "specimen"]].to_csv(tmp_path / "drawer.csv", index=False)
    lab(
        "from rockutils import labeller, load_model\nfrom rockutils.teaching.picker import picker\n"
        f"display(labeller('drawer.csv'), picker(load_model({str(MODEL)!r}), []))"
    )
    status, name = tab.locator(".labeller .status"), tab.locator(".labeller h3")
    first = name.inner_text()
    assert tab.locator(".labeller .shot").count() == 3
    status.click()
    tab.keyboard.type("n<b>tuff\n")
    expect(status).to_contain_text("1 of 12 slides labelled: <b>tuff (1)")
    second = name.inner_text()
    tab.keyboard.press("1")
    expect(status).to_contain_text("2 of 12")
    tab.keyboard.press("u")
    expect(name).to_have_text(second)
    tab.click(".labeller button[data-action=label]")
    expect(status).to_contain_text("2 of 12")
    tab.locator(".labeller circle", has_text=re.compile(f"^{first}$")).dispatch_event("click")
    expect(name).to_have_text(first)
    saved = pd.read_csv(tmp_path / "labels.csv").dropna(subset="label")
    assert len(saved) == 6 and set(saved["specimen"]) == {first, second}

    pixels = np.random.default_rng(0).integers(0, 256, (1944, 2592, 3), np.uint8)
    Image.fromarray(pixels).save(large := tmp_path / "large.tif")
    assert large.stat().st_size > 15e6
    (bad := tmp_path / "bad.png").touch()
    for file, words in ((large, "Unfamiliar"), (bad, "the file is empty")):
        expect(tab.locator("input[type=file]:visible")).to_be_enabled()
        tab.set_input_files("input[type=file]:visible", file)
        expect(tab.locator(".card")).to_contain_text(words)
