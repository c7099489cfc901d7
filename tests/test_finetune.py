from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rockutils import InputError, KerasClassifier, load_collection, make_model, with_groups
from rockutils.data.pixels import load_pixels
from rockutils.data.splits import holdout
from rockutils.data.weights import load_weights
from rockutils.models import activations, batches
from rockutils.models.finetune import FineTuned
from rockutils.models.runtime import tf
from rockutils.models.thawed import Thawed
from rockutils.scoring.fitting import run

SMALL = {"size": (32, 32), "units": 32, "views": 1, "batch_size": 12, "learning_rate": 3e-4}


def small(**settings):
    return FineTuned(**{"backbones": ("vgg16",), "epochs": 2} | SMALL | settings)


@pytest.mark.parametrize(
    ("shape", "stride", "padding"),
    [
        ((3, 3, 4, 6), 1, "same"),
        ((3, 3, 4, 6), 2, "valid"),
        ((3, 3, 4, 6), 2, "same"),
        ((1, 3, 4, 6), 1, "same"),
        ((1, 1, 4, 6), 1, "same"),
        ((1, 1, 4, 6), 2, "same"),
        ((3, 3, 1, 4), 1, "same"),
        ((3, 3, 1, 4), 2, "same"),
    ],
)
def test_thawed_gradients_are_tensorflows(shape, stride, padding):
    random = np.random.default_rng(0)
    sizes = (2, 7, 8, 4), shape, shape[3], shape[3]
    x, kernel, gain, offset = (random.normal(size=size).astype(np.float32) for size in sizes)
    depthwise = shape[2] == 1
    kernel = kernel.transpose(0, 1, 3, 2) if depthwise else kernel
    x, layer = tf.Variable(x), Thawed(kernel.shape, depthwise, stride, padding, "silu", False)
    layer.set_weights([kernel, gain, offset])
    convolve = tf.nn.depthwise_conv2d if layer.depthwise else tf.nn.conv2d
    with tf.GradientTape(persistent=True) as tape:
        plain = convolve(x, layer.kernel.value, [1, stride, stride, 1], padding.upper())
        outputs = layer(tf.identity(x)) ** 2, tf.nn.silu(plain * gain + offset) ** 2
    ours, theirs = (tape.gradient(y, [x, layer.kernel.value]) for y in outputs)
    assert outputs[0].shape == layer.compute_output_shape(x.shape)
    for pair in (outputs, *zip(ours, theirs, strict=True)):
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-2)


def test_the_block_learns_and_the_rest_does_not(table):
    fitted, original = small().fit(table), load_weights("vgg16")
    base = fitted.model_.get_layer("vgg16")
    moved = {}
    for number in (21, 24):
        kernel = original[f"features.{number}.weight"].transpose(2, 3, 1, 0)
        moved[number] = abs(
            base.get_layer(f"vgg16_features_{number}").kernel.numpy() - kernel
        ).max()
    assert moved[21] == 0 < moved[24] < 0.01
    assert fitted.history_["loss"].is_monotonic_decreasing


def test_the_seed_alone_decides_a_fit_whatever_stays_in_memory(table, monkeypatch):
    first, other = (small(keep=False, seed=n).fit(table).predict_proba(table) for n in (0, 1))
    monkeypatch.setattr(batches, "HELD", 3)
    np.testing.assert_array_equal(small(keep=False).fit(table).predict_proba(table), first)
    assert not np.allclose(other, first)


def test_a_finished_run_is_not_repeated(table, monkeypatch):
    first = run(small(keep=False), holdout(table))
    monkeypatch.setattr(FineTuned, "_learn", lambda *_, **__: pytest.fail("trained again"))
    pd.testing.assert_frame_equal(run(small(keep=False), holdout(table)).history, first.history)


def test_the_lessons_build_the_named_models(lesson):
    build = partial(lesson("02")["build"], name="efficientnetv2b0")
    pairs = [(KerasClassifier(build, views=4), "efficientnetv2b0")]
    grid = lesson("03", "callbacks", paper=make_model("vgg16-adam"))
    pairs += [(grid["pair"]("vgg16", name), f"vgg16-{name}") for name in grid["optimizers"]]
    build = partial(
        lesson("04", paper=make_model("fusion"))["build"], names=["vgg16", "efficientnetv2b0"]
    )
    pairs.append((KerasClassifier(build, views=4), "fusion"))
    prints = {name: taught.fingerprint(4) for taught, name in pairs}
    assert prints == {name: make_model(name).fingerprint(4) for name in prints}
    assert len(set(prints.values()) - {None}) == 6


def test_the_lessons_gradcam_is_the_packages(table, lesson):
    fitted, rows = small(size=(64, 64), head="flatten", epochs=1, views=0).fit(table), table[::9]
    taught = lesson("06")["gradcam"](
        fitted.model_, load_pixels(rows, (64, 64)), fitted.numbers(rows["label"])
    )
    assert taught.shape == (4, 4, 4) and taught.max() == 1
    np.testing.assert_allclose(taught, fitted.gradcam(rows, rows["label"])["vgg16"], atol=0.03)


def test_fresh_views_differ_in_every_epoch(table, monkeypatch):
    seen, augment = set(), activations.augment
    monkeypatch.setattr(activations, "augment", lambda x, view: seen.add(view) or augment(x, view))
    small(views=None, epochs=3).fit(table)
    assert seen == {1, 2, 3}


def test_early_stopping_halves_the_rate_and_stops(table):
    history = run(small(epochs=30, patience=3, learning_rate=1e-9), holdout(table)).history
    assert history["learning_rate"].tolist() == pytest.approx(
        [1e-9, 1e-9, 1e-9, 5e-10], rel=1e-3, abs=0
    )


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    """Noise, half of which has a chequered patch in one of its corners."""
    root, random = tmp_path_factory.mktemp("targets"), np.random.default_rng(0)
    patch = np.kron(np.indices((6, 6)).sum(axis=0) % 2, np.ones((8, 8)))[..., None] * [255, 0, 0]
    for number in range(48):
        pixels = random.integers(100, 150, (128, 128, 3), np.uint8)
        top, left = 8 + 64 * (number // 2 % 2), 8 + 64 * (number // 4 % 2)
        if number % 2:
            pixels[top : top + 48, left : left + 48] = patch
        (folder := root / ("plain", "target")[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number:02}.png")
    table = with_groups(load_collection(root), "image")
    return table.assign(number=table["name"].str[-6:-4].astype(int))


@pytest.mark.parametrize(
    ("backbones", "head"),
    [(("vgg16", "efficientnetv2b0"), "pooled"), (("densenet121",), "flatten")],
)
def test_gradcam_finds_a_planted_target(targets, backbones, head):
    model = small(backbones=backbones, head=head, size=(128, 128), views=0, epochs=3)
    model.set_params(learning_rate=4e-5, units=256).fit(targets[targets["number"] < 40])
    test = targets[(targets["number"] >= 40) & (targets["label"] == "target")]
    maps = model.gradcam(test, test["label"])
    assert list(maps) == list(backbones)
    for heat in maps.values():
        half = heat.shape[1] // 2
        quarters = heat.reshape(-1, 2, half, 2, half).sum(axis=(2, 4)).transpose(0, 2, 1)
        assert quarters.reshape(-1, 4).argmax(axis=1).tolist() == list(test["number"] // 2 % 4)
    assert all(np.isfinite(heat).all() for heat in model.gradcam(test, ["plain"] * 4).values())


def test_bad_settings_are_named(table):
    with pytest.raises(InputError, match="optimizer is 'adamz'"):
        small(optimizer="adamz").fit(table)
    with pytest.raises(InputError, match="Unknown model 'vgg19'"):
        make_model("vgg19")
