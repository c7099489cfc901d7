"""Fields, copies and overlays: planted answers on generated rocks, then the real collections."""

import re
from itertools import groupby

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.metrics.cluster import pair_confusion_matrix

from rockutils.data.fields import find_fields
from rockutils.data.fields import search as fields
from rockutils.data.fields.overlays import find_overlays
from rockutils.errors import InputError

HEIGHT, WIDTH = 240, 320
SLIDE = 480
WHITE, BLACK, RED, YELLOW = (255, 255, 255), (0, 0, 0), (255, 0, 0), (255, 255, 0)


def slide(seed, light=0):
    """Return a mosaic of grains. Another light keeps their outlines and deals new colours."""
    random = np.random.default_rng(seed)
    centres = random.uniform(0, SLIDE // 2, (1200, 2))
    grains = KDTree(centres).query(np.indices((SLIDE // 2, SLIDE // 2)).transpose(1, 2, 0))[1]
    random = np.random.default_rng([seed, light])
    colours = random.uniform(50, 200, (len(centres), 1)) + random.normal(0, 8, (len(centres), 3))
    return cv2.resize(colours[grains].clip(0, 255).astype(np.uint8), (SLIDE, SLIDE))


def photograph(rock, angle=0, shift=(0, 0)):
    transform = cv2.getRotationMatrix2D((SLIDE / 2, SLIDE / 2), angle, 1)
    transform[:, 2] += np.add(shift, ((WIDTH - SLIDE) / 2, (HEIGHT - SLIDE) / 2))
    return cv2.warpAffine(rock, transform, (WIDTH, HEIGHT))


def resized(image, width, height):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def save(folder, pictures, quality=90):
    paths = [folder / f"{number}.jpg" for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        Image.fromarray(picture).save(path, quality=quality)
    return paths


def bar(image, left, top, colour=WHITE):
    return cv2.rectangle(image.copy(), (left, top), (left + 60, top + 5), colour, -1)


def caption(image, left, top, colour=YELLOW, text="200 um"):
    font = cv2.FONT_HERSHEY_SIMPLEX
    return cv2.putText(image.copy(), text, (left, top + 14), font, 0.6, colour, 2)


def label(image, left, top):
    boxed = cv2.rectangle(image.copy(), (left, top), (left + 76, top + 30), WHITE, -1)
    return bar(caption(boxed, left + 4, top + 2, RED), left + 8, top + 21, RED)


def framed(image, colour=WHITE):
    return cv2.copyMakeBorder(image[20:-20, 20:-20], *[20] * 4, cv2.BORDER_CONSTANT, value=colour)


def eyepiece(image):
    disc = cv2.circle(np.zeros_like(image), (WIDTH // 2, HEIGHT // 2), 115, (1, 1, 1), -1)
    return image * disc


COPIES = {
    "noisy": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [1, 40])[1], cv2.IMREAD_COLOR),
    "halved": lambda image: resized(image, WIDTH // 2, HEIGHT // 2),
    "enlarged": lambda image: cv2.resize(image, None, fx=3, fy=3),
    "squeezed": lambda image: resized(image, 224, 224),
    "recoloured": lambda image: (image * [1.1, 1.0, 0.9] + 8).clip(0, 255).astype(np.uint8),
    "flipped": np.fliplr,
    "upright": np.rot90,
    "with a scale bar": lambda image: label(image, 230, 200),
}
VIEWS = {
    "turned a little": lambda seed: photograph(slide(seed), angle=2),
    "turned": lambda seed: photograph(slide(seed), angle=37),
    "stage at 90 degrees": lambda seed: photograph(slide(seed), angle=90),
    "shifted": lambda seed: photograph(slide(seed), shift=(80, 70)),
    "cropped": lambda seed: photograph(slide(seed))[30:170, 100:250],
    "cropped and enlarged": lambda seed: resized(photograph(slide(seed))[:120, :160], 320, 240),
    "turned and flipped": lambda seed: np.flipud(photograph(slide(seed), angle=130)),
    "turned and squeezed": lambda seed: resized(photograph(slide(seed), angle=20), 224, 224),
    "other light": lambda seed: photograph(slide(seed, light=1)),
    "other light, nudged": lambda seed: photograph(slide(seed, light=1), shift=(6, -4)),
    "framed": lambda seed: framed(photograph(slide(seed), angle=15)),
    "through the eyepiece": lambda seed: eyepiece(photograph(slide(seed), angle=60)),
}
NAMES = [*COPIES, *VIEWS]
MARKS = {
    "white bar": bar,
    "black bar": lambda *place: bar(*place, BLACK),
    "yellow caption": caption,
    "white caption": lambda *place: caption(*place, WHITE),
    "boxed scale": label,
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One rock for each change: all the originals, then all the changed images."""
    originals = [photograph(slide(seed)) for seed in range(len(NAMES))]
    changed = [
        COPIES[name](originals[seed]) if name in COPIES else VIEWS[name](seed)
        for seed, name in enumerate(NAMES)
    ]
    paths = save(tmp_path_factory.mktemp("planted"), originals + changed)
    return paths, find_fields(paths)


@pytest.mark.parametrize("name", NAMES)
def test_a_changed_image_joins_its_original_and_no_other(planted, name):
    _, found = planted
    original, changed = NAMES.index(name), NAMES.index(name) + len(NAMES)
    assert np.flatnonzero(found.field == original).tolist() == [original, changed]
    assert (found.duplicate[original] == found.duplicate[changed]) == (name in COPIES)
    assert found.has_overlay[changed] == (name == "with a scale bar")


def test_links_connect_exactly_the_fields(planted):
    paths, found = planted
    graph = coo_array((np.ones(len(found.links)), found.links.T), shape=(len(paths),) * 2)
    assert connected_components(graph, directed=False)[1].tolist() == found.field.tolist()


def test_names_and_order_change_nothing(planted, tmp_path):
    paths, found = planted
    order = np.random.default_rng(0).permutation(len(paths))
    renamed = [tmp_path / f"{number}.jpg" for number in range(len(paths))]
    for new, old in zip(renamed, order, strict=True):
        new.write_bytes(paths[old].read_bytes())
    again = find_fields(renamed)
    assert sorted(np.sort(order[again.links]).tolist()) == found.links.tolist()
    assert list(dict.fromkeys(again.field)) == list(range(len(NAMES)))


def test_keypoints_alone_find_turned_and_flipped_views(planted, monkeypatch):
    monkeypatch.setattr(fields, "_join_by_likeness", lambda groups, vectors: None)
    field = find_fields(planted[0]).field
    for name in ("turned", "shifted", "turned and flipped", "cropped and enlarged"):
        assert field[NAMES.index(name)] == field[NAMES.index(name) + len(NAMES)], name


def test_a_traverse_is_one_field_though_its_ends_do_not_overlap(tmp_path):
    rock = slide(0)
    ends = [rock[:200, :200], rock[:200, 240:440]]
    paths = save(tmp_path, [*ends, rock[:200, 120:320]])
    assert find_fields(paths[:2]).field.tolist() == [0, 1]
    assert find_fields(paths).field.tolist() == [0, 0, 0]


def cluttered(image):
    """Add a frame, a scale bar and two captions in a colour that passes for a mineral's."""
    for top in (24, 170):
        image = caption(image, 30, top, (215, 215, 170), "Quarry 12, section B, XPL")
    return framed(label(image, 220, 188))


@pytest.mark.parametrize("decorate", [cluttered, eyepiece, lambda image: label(image, 20, 20)])
def test_shared_overlays_neither_join_rocks_nor_hide_a_turn(tmp_path, decorate):
    pictures = [photograph(slide(seed), angle) for angle in (0, 25) for seed in range(4)]
    found = find_fields(save(tmp_path, [decorate(picture) for picture in pictures]))
    assert found.field.tolist() == [0, 1, 2, 3] * 2
    assert found.duplicate.tolist() == list(range(8))


@pytest.mark.parametrize("name", MARKS)
@pytest.mark.parametrize(("left", "top"), [(10, 8), (130, 110), (235, 205)])
def test_a_mark_is_found_wherever_it_is(name, left, top):
    plain = photograph(slide(1))
    marked = MARKS[name](plain, left, top)
    marks, border = find_overlays(marked)
    assert marks[(marked != plain).any(axis=2)].mean() > 0.95
    assert marks.mean() < 0.06
    assert not border.any()


@pytest.mark.parametrize("decorate", [framed, lambda image: framed(image, BLACK), eyepiece])
def test_a_border_is_masked_and_is_not_a_scale_bar(decorate):
    plain = photograph(slide(2))
    marks, border = find_overlays(decorate(plain))
    drawn = (decorate(plain) != plain).any(axis=2)
    assert border[drawn].all()
    assert border[~drawn].mean() < 0.1
    assert not marks.any()


def test_blank_and_tiny_images_stay_apart(tmp_path):
    random = np.random.default_rng(0)
    blanks = [np.full((HEIGHT, WIDTH, 3), level, np.uint8) for level in (0, 128, 255)]
    labelled = [label(blank, 230, 200) for blank in blanks[:2]]
    tiny = [random.integers(0, 256, (*size, 3), np.uint8) for size in [(1, 1), (2, 900), (9, 7)]]
    paths = save(tmp_path, blanks + labelled + tiny)
    assert find_fields(paths).field.tolist() == list(range(len(paths)))


def test_identical_files_are_copies_even_when_blank(tmp_path):
    found = find_fields(save(tmp_path, [np.zeros((50, 50, 3), np.uint8)] * 2))
    assert found.field.tolist() == found.duplicate.tolist() == [0, 0]
    assert found.links.tolist() == [[0, 1]]


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_images_for_a_pair(tmp_path, count):
    found = find_fields(save(tmp_path, [photograph(slide(0))] * count))
    assert found.field.tolist() == found.duplicate.tolist() == [0] * count
    assert found.links.shape == (0, 2)


def test_twelve_bit_files_are_read_at_their_depth(tmp_path):
    paths = [tmp_path / "8.png", tmp_path / "12.png"]
    image = photograph(slide(0))
    cv2.imwrite(str(paths[0]), image)
    cv2.imwrite(str(paths[1]), image.astype(np.uint16) * 16)
    assert find_fields(paths, bits=[16, 12]).duplicate.tolist() == [0, 0]


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.jpg"):
        find_fields([tmp_path / "absent.jpg"])


def pair_scores(truth, field):
    (_, extra), (missed, right) = pair_confusion_matrix(truth, field)
    return right / (right + extra), right / (right + missed)


def test_nanjing_specimens_come_back_despite_their_scale_bars(real):
    paths = sorted(real("nanjing").rglob("沉2[34]*.jpg"))
    specimens = ["-".join(re.findall(r"\d+", path.name)[:2]) for path in paths]
    found = find_fields(paths)
    precision, recall = pair_scores(specimens, found.field)
    assert precision == 1
    assert recall >= 0.97
    assert found.has_overlay.mean() >= 0.95


def test_sycamore_scale_bars_are_found_and_join_no_specimens(real):
    paths = sorted(real("sycamore").rglob("*.jpg"))[:60]
    found = find_fields(paths)
    specimens = np.array([path.name.split("_")[1] for path in paths])
    assert (specimens[found.links[:, 0]] == specimens[found.links[:, 1]]).all()
    has_bar = np.array(["_PP_S" in path.name for path in paths])
    assert found.has_overlay[has_bar].mean() >= 0.8
    assert found.has_overlay[~has_bar].mean() <= 0.05


def test_alteration_falls_into_few_fields_of_one_class_each(real):
    paths = sorted(real("alteration").rglob("*.jpg"))
    paths = [
        path for _, files in groupby(paths, lambda path: path.parent) for path in [*files][:12]
    ]
    found = find_fields(paths)
    assert pair_scores([path.parent.name for path in paths], found.field)[0] == 1
    assert len(set(found.field)) < len(paths) / 2
