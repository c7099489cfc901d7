import html
from pathlib import Path

import numpy as np
import pytest

from rockutils import InputError, load_model
from rockutils.data.synthetic import Section
from rockutils.teaching.explorer import explorer
from rockutils.teaching.microscope import microscope


@pytest.fixture(scope="module")
def model():
    return load_model(Path(__file__).parent / "data/format1/synthetic.model")


def test_the_microscope_keeps_the_stage_when_the_light_is_switched(model):
    light, stage, page = microscope(model, Section("metamorphic", 77, (144, 192))).children
    stage.value = "45°"
    turned = page.value
    light.value = "XPL"
    assert "SYNTHETIC section, PPL, 45°" in turned and "SYNTHETIC section, XPL, 45°" in page.value
    assert page.value.count("<img") == 2 and "evidence for Metamorphic" in page.value


def test_a_real_specimen_offers_only_its_own_photographs(model, table):
    rows = table[table["specimen"] == "S1"].assign(angle=[np.nan, 10, 0])
    light, stage, page = microscope(model, rows).children
    light.value = "PPL"
    assert stage.options == ("view 1",)
    light.value = "XPL"
    assert stage.options == ("0°", "10°") and "XPL, 0°" in page.value
    assert microscope(model, rows.assign(light=None)).children[0].options == ("Not stated",)
    with pytest.raises(InputError, match="no rows"):
        microscope(model, rows[:0])


def test_the_explorer_shows_every_image_and_keeps_labels_as_text(table):
    points = np.random.default_rng(0).normal(size=(len(table), 2))
    frame = explorer(points, table.assign(label='<b onclick="x">')).data
    page = html.unescape(frame.split('srcdoc="')[1].split('"')[0])
    assert page.count("data:image/jpeg") == len(table)
    assert "&lt;b onclick" in page and "<b onclick" not in page
