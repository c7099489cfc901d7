"""Synthetic sections obey the optics and show the fabrics that were planted in them."""

import cv2
import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rockutils.data.optics import interference_colour, transmission
from rockutils.data.synthetic import CLASSES, LIGHTS, Section
from rockutils.errors import InputError

SIZE = (160, 160)


@pytest.fixture(scope="module")
def sections() -> dict[str, list[Section]]:
    return {rock: [Section(rock, seed, SIZE) for seed in range(12)] for rock in CLASSES}


def turned_back(section: Section, light: str, angle: float) -> np.ndarray:
    """Undo the turn of the stage, so that each grain stays at the same pixels."""
    matrix = cv2.getRotationMatrix2D((79.5, 79.5), -angle, 1)
    grey = section.photograph(light, angle).mean(axis=2)
    return cv2.warpAffine(grey, matrix, SIZE)[30:-30, 30:-30]


def anisotropy(image: np.ndarray) -> float:
    """Measure how well edges line up, from 0 (no preferred direction) to 1."""
    south, east = np.gradient(cv2.GaussianBlur(image.mean(axis=2), (0, 0), 1))
    doubled = (east + 1j * south) ** 2
    return abs(doubled.sum()) / abs(doubled).sum()


def test_known_retardations_give_the_colours_of_the_chart() -> None:
    black, grey, yellow, tint, blue, white = interference_colour([0, 150, 350, 540, 650, 9000])
    assert black.max() == 0
    assert 0.4 < grey.min() < grey.max() < 0.8
    assert min(yellow[0], yellow[1]) > 2 * yellow[2]
    assert min(tint[0], tint[2]) > 5 * tint[1]
    assert blue[2] > 2 * max(blue[0], blue[1])
    assert white == pytest.approx(0.5, abs=0.05)


def test_transmission_vanishes_every_quarter_turn() -> None:
    angles = np.arange(360)
    assert angles[transmission(angles) < 1e-6].tolist() == [0, 90, 180, 270]
    assert transmission(45) == pytest.approx(1)


@pytest.mark.parametrize("rock", CLASSES)
def test_a_grain_goes_dark_every_90_degrees(sections: dict[str, list[Section]], rock: str) -> None:
    views = np.array([turned_back(sections[rock][0], "XPL", angle) for angle in range(0, 360, 45)])
    change = views[0] - views[1]
    grains = change > np.quantile(change, 0.98)
    brightness = views[:, grains].mean(axis=1)
    assert brightness[::2].min() > 2.5 * brightness[1::2].max()


def test_only_pleochroic_grains_change_in_plain_light(sections: dict[str, list[Section]]) -> None:
    def change(angle: float) -> np.ndarray:
        return abs(
            np.array(
                [
                    turned_back(section, "PPL", angle) - turned_back(section, "PPL", 0)
                    for section in sections["metamorphic"]
                ]
            )
        )

    assert np.median(change(90)) < 4
    assert np.quantile(change(90), 0.99) > 25
    assert np.quantile(change(180), 0.99) < 10


def test_foliation_is_anisotropic(sections: dict[str, list[Section]]) -> None:
    igneous, metamorphic, sedimentary = (
        np.median([anisotropy(section.photograph()) for section in sections[rock]])
        for rock in CLASSES
    )
    assert metamorphic > 2 * max(igneous, sedimentary)


def test_turning_the_stage_leaves_no_corner_empty() -> None:
    section = Section("sedimentary", 0, (60, 140))
    for angle in range(0, 180, 10):
        image = section.photograph("PPL", angle)
        assert (image.shape, image.dtype) == ((60, 140, 3), np.uint8)
        assert image[[0, 0, -1, -1], [0, -1, 0, -1]].max(axis=1).min() > 25


@pytest.mark.parametrize("rock", CLASSES)
def test_pixels_depend_only_on_the_arguments(sections: dict[str, list[Section]], rock: str) -> None:
    first, other = sections[rock][:2]
    first.photograph("PPL", 10)
    image = first.photograph("XPL", 30)
    assert np.array_equal(image, Section(rock, 0, SIZE).photograph("XPL", 390))
    assert not np.array_equal(image, other.photograph("XPL", 30))


def test_colour_recognises_specimens_but_not_rocks(sections: dict[str, list[Section]]) -> None:
    views = [(light, angle) for light in LIGHTS for angle in (0, 30, 60)]
    images = [one.photograph(*view) for rock in CLASSES for one in sections[rock] for view in views]
    colours = [np.ravel(cv2.meanStdDev(image)) for image in images]
    rocks, specimens = np.repeat(CLASSES, 12 * 6), np.repeat(np.arange(36), 6)
    model = make_pipeline(StandardScaler(), SVC(C=100))
    by_specimen = cross_val_score(model, colours, rocks, groups=specimens, cv=GroupKFold(6)).mean()
    by_image = cross_val_score(model, colours, rocks, cv=KFold(6, shuffle=True, random_state=0))
    assert by_specimen < 0.6
    assert by_image.mean() > by_specimen + 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("granite", 0), "'granite'.*igneous, metamorphic, sedimentary"),
        (("igneous", -1), "seed -1"),
        (("igneous", 0.5), "seed 0.5"),
        (("igneous", 0, (0, 64)), r"size \(0, 64\)"),
        (("igneous", 0, 64), "size 64"),
    ],
)
def test_a_bad_specimen_is_named(arguments: tuple, message: str) -> None:
    with pytest.raises(InputError, match=message):
        Section(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("UV", 0), "'UV'.*PPL, XPL"), (("XPL", np.nan), "angle nan"), (("XPL", "9"), "angle '9'")],
)
def test_a_bad_view_is_named(arguments: tuple, message: str) -> None:
    with pytest.raises(InputError, match=message):
        Section("igneous", 0, (16, 16)).photograph(*arguments)
