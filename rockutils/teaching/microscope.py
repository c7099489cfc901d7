"""A virtual microscope: turn the stage and switch the light, with a model's answer alongside."""

import functools
from collections.abc import Callable
from numbers import Real

import ipywidgets
import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from rockutils.data.images import read_image
from rockutils.data.pixels import as_rows, files
from rockutils.data.synthetic import LIGHTS, Section
from rockutils.errors import InputError
from rockutils.models.names import MIN_CONFIDENCE
from rockutils.plots.pages import render
from rockutils.plots.plates import overlay
from rockutils.slides.model import Model
from rockutils.slides.prediction import verdicts

Views = dict[str, dict[str, Callable[[], np.ndarray]]]  # by light, then by place of the stage


def _drawn(section: Section) -> Views:
    return {
        light: {f"{a}°": functools.partial(section.photograph, light, a) for a in range(0, 360, 5)}
        for light in LIGHTS
    }


def _photographed(rows: pd.DataFrame) -> Views:
    """Offer the photographs that exist. Turning one would not bring its grains to extinction."""
    if rows.empty:
        raise InputError("The specimen has no rows. Check its id against the table.")
    views: Views = {}
    known = rows.reindex(columns=["light", "angle"]).astype(object).fillna({"light": "Not stated"})
    order = np.argsort(pd.to_numeric(known["angle"], errors="coerce").to_numpy(), kind="stable")
    for position, file in zip(order, files(rows.iloc[order]), strict=True):
        light, angle = known.iloc[position]
        places = views.setdefault(light, {})
        unnamed = not isinstance(angle, Real) or pd.isna(angle) or f"{angle:g}°" in places
        place = f"view {len(places) + 1}" if unnamed else f"{angle:g}°"
        places[place] = functools.partial(read_image, *file)
    return views


def microscope(model: Model, specimen: Section | pd.DataFrame) -> ipywidgets.Widget:
    """Show a synthetic `Section`, or the rows of one real specimen, to a trained model."""
    synthetic = isinstance(specimen, Section)
    views = _drawn(specimen) if isinstance(specimen, Section) else _photographed(specimen)
    light = ipywidgets.ToggleButtons(options=list(views), description="Light")
    stage = ipywidgets.SelectionSlider(options=list(views[light.value]), description="Stage")
    stage.continuous_update, stage.layout.width, page = False, "32em", ipywidgets.HTML()

    @functools.lru_cache(maxsize=256)
    def look(light: str, place: str) -> str:
        pixels, classes = views[light][place](), model.classifier.classes_
        table = as_rows([pixels])
        probabilities, strange = model.answer(table)
        verdict = verdicts(probabilities, strange, classes, MIN_CONFIDENCE).iloc[0]
        maps = model.evidence(table, [verdict["label"]])
        pixels = np.asarray(ImageOps.contain(Image.fromarray(pixels), (300, 300)))
        return render(
            "microscope",
            title=f"{'SYNTHETIC section, ' * synthetic}{light}, {place}",
            pictures=[pixels, *(overlay(pixels, heat) for heat in maps)],
            verdict=verdict,
            shares=pd.Series(probabilities[0], classes).nlargest(5),
        )

    def show(_: object = None) -> None:
        if stage.value in views[light.value]:
            page.value = look(light.value, stage.value)

    def switch(_: object) -> None:
        places, place = list(views[light.value]), stage.value
        stage.unobserve(show, "value")
        stage.options = places
        stage.value = place if place in places else places[0]
        stage.observe(show, "value")
        show()

    light.observe(switch, "value")
    stage.observe(show, "value")
    show()
    return ipywidgets.VBox([light, stage, page])
