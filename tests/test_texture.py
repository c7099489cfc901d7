import numpy as np
import pytest
from sklearn.linear_model import Ridge

from rockutils import load_collection, read_image, with_groups
from rockutils.data.pixels import as_rows
from rockutils.data.splits import holdout, make_folds
from rockutils.data.synthetic import Section
from rockutils.scoring import trust
from rockutils.scoring.fitting import cross_validate
from rockutils.study import stress
from rockutils.texture import tiles
from rockutils.texture.familiarity import Familiarity
from rockutils.texture.features import Recipe, contributions, texture_features
from rockutils.texture.model import Texture, discount, ridge


@pytest.fixture(scope="module")
def new_sections():
    rocks = ["igneous", "metamorphic", "sedimentary"] * 4
    pixels = [Section(rock, 50 + n, (144, 192)).photograph() for n, rock in enumerate(rocks)]
    table = as_rows(pixels)
    return table.assign(label=rocks, group=range(12), specimen=None, um_per_pixel=2.0)


@pytest.mark.parametrize("shape", [(9, 20), (20, 9)])
def test_ridge_is_scikit_learns_in_both_forms(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    theirs = Ridge(0.5, fit_intercept=False).fit(x, x[:, :2] ** 2).coef_.T
    np.testing.assert_allclose(ridge(x, x[:, :2] ** 2, 0.5), theirs, atol=1e-4)


def test_discounting_whitens_a_shared_error():
    groups = np.array([0, 1, 0, 0, 2, 1])
    whitener = np.eye(6)
    discount(whitener, groups, ratio=5)
    covariance = np.eye(6) + 5 * (groups[:, None] == groups)
    np.testing.assert_allclose(whitener @ covariance @ whitener.T, np.eye(6), atol=1e-9)


def test_repeating_a_large_groups_views_adds_no_weight():
    once = np.random.default_rng(0).normal(size=(12, 3))
    often = np.tile(once, (50, 1))
    for values in (once, often):
        discount(values, np.zeros(len(values)), ratio=5)
    np.testing.assert_allclose(often.T @ often, once.T @ once)


def test_an_evidence_map_adds_up_to_the_score(table):
    pixels, weights = read_image(table["path"][0]), np.random.default_rng(0).normal(size=3072)
    recipe = Recipe(2, np.nan, (3, 5, 7, 9), all_tiles=True)
    (features,) = texture_features(as_rows([pixels]), recipe)
    mean = contributions(pixels, recipe, 1, weights).mean()
    assert mean == pytest.approx(features @ weights, abs=0.05)


def test_evidence_lies_on_the_half_that_has_the_class(table, new_sections):
    model = Texture().fit(table)
    left, right = (pixels[:, :96] for pixels in new_sections["pixels"][1:3])
    both = [np.hstack([left, right])]
    for label, side in (("metamorphic", 0), ("sedimentary", 1)):
        halves = np.hsplit(model.evidence(both, [label])[0], 2)
        assert halves[side].mean() > halves[1 - side].mean()


def test_it_names_new_specimens_also_under_another_camera(table, new_sections):
    model = Texture().fit(table.assign(um_per_pixel=2.0))
    results = stress.other_cameras(model, new_sections)
    for change in ("Unchanged", "Warmer lamp", "Exposure x 0.7", "JPEG quality 30"):
        assert results[change].correct.sum() >= 10, change
    assert model.recipe.extents(new_sections.assign(um_per_pixel=[4.0, np.nan] * 6)) == [2, 1] * 6
    falls = stress.hiding(model, new_sections)["fall"]
    assert falls["marked"] > falls["random"]


def test_one_specimen_of_each_of_two_classes_is_enough_to_fit(table):
    two = table[table["specimen"].isin(["S1", "S2"])]
    assert Texture().fit(two).score(two, two["label"]) == 1


def test_a_mislabelled_specimen_is_disputed_and_still_scored(table, lesson):
    table.loc[table["specimen"] == "S2", "label"] = "metamorphic"
    result = cross_validate(Texture(), table, make_folds(table))
    assert trust.disputed(result).loc["S2", "predicted"] == "sedimentary"
    assert len(result.rows) == len(table)
    curve = lesson("09")["coverage"](result)
    assert curve.loc[0.0].tolist() == [1, 36, result.correct.mean()]
    assert curve["coverage"].is_monotonic_decreasing


def test_what_is_not_rock_is_unfamiliar(table, new_sections):
    familiarity = Familiarity.learn(table, Recipe.fit(table))
    assert familiarity.predict(as_rows(stress.not_rock())).all()
    assert familiarity.predict(new_sections).sum() <= 3


def test_similar_images_come_from_other_specimens(table):
    (similar,) = Familiarity.learn(table, Recipe.fit(table)).similar(table.head(1))
    specimens = [each["name"].split("/")[1] for each in similar]
    assert len(set(specimens) - {"S0"}) == 3


def test_another_real_collection_is_unfamiliar(real):
    real("sycamore"), real("alteration")
    train, _, test = holdout(with_groups(load_collection("sycamore")))
    familiarity = Familiarity.learn(train, Recipe.fit(train))
    others = load_collection("alteration").sample(40, random_state=0)
    assert familiarity.predict(others).mean() >= 0.95
    assert familiarity.predict(test).mean() < 0.3


def test_five_tiles_see_the_whole_frame_and_each_corner_closer():
    quarters = np.kron(np.array([[10, 20], [30, 40]], np.uint8), np.ones((252, 336), np.uint8))
    cut = tiles.cut(quarters, tiles.pyramid(quarters.shape, 3), all_tiles=False)
    assert cut.shape == (5, *tiles.TILE)
    assert [round(np.median(tile)) for tile in cut] == [25, 10, 40, 20, 30]
