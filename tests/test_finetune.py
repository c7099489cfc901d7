import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rockutils import InputError, load_collection, make_model, with_groups
from rockutils.data.splits import holdout
from rockutils.data.weights import load_weights
from rockutils.models import activations, finetune, optimizers
from rockutils.models.finetune import FineTuned
from rockutils.models.optimizers import OPTIMIZERS
from rockutils.models.runtime import keras, tf
from rockutils.models.thawed import Thawed
from rockutils.scoring.fitting import run

SMALL = {"size": (96, 96), "units": 32, "views": 1, "batch_size": 12, "learning_rate": 3e-4}


def small(**settings):
    return FineTuned(**{"backbones": ("inceptionv3",), "epochs": 2} | SMALL | settings)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_take_keras_steps(name, monkeypatch):
    monkeypatch.setattr(optimizers, "SLAB", 8)
    random, moved = np.random.default_rng(0), []
    steps = [[random.normal(size=s) for s in (5, (3, 7), (3, 4))] for _ in range(6)]
    for kind in (optimizers.Optimizer, optimizers.DeviceOptimizer):
        variables = [keras.Variable(np.ones(shape, np.float32)) for shape in (5, (7, 4))]
        variables[1].regularizer = keras.regularizers.L2(0.3)
        optimizer = kind(name, 0.1, variables)
        for step in steps:
            plain, *factors = (tf.constant(values, tf.float32) for values in step)
            optimizer.step([plain, tuple(factors)])
            optimizer.rate *= 0.9
        moved.append(np.concatenate([v.numpy().ravel() for v in variables]) - 1)
    assert abs(moved[1]).min() > 1e-6
    np.testing.assert_allclose(*moved, rtol=2e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "stride", "padding"),
    [
        ((3, 3, 4, 6), 1, "same"),
        ((3, 3, 4, 6), 2, "valid"),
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
    x, layer = tf.Variable(x), Thawed(kernel, None, gain, offset, stride, padding, "silu")
    convolve = tf.nn.depthwise_conv2d if layer.depthwise else tf.nn.conv2d
    with tf.GradientTape(persistent=True) as tape:
        plain = convolve(x, layer.kernel.value, [1, stride, stride, 1], padding.upper())
        outputs = layer(tf.identity(x)) ** 2, tf.nn.silu(plain * gain + offset) ** 2
    ours, theirs = (tape.gradient(y, [x, layer.kernel.value]) for y in outputs)
    assert outputs[0].shape == layer.compute_output_shape(x.shape)
    for pair in (outputs, *zip(ours, theirs, strict=True)):
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-2)


def test_the_block_learns(table):
    state, original = small().fit(table).state_, load_weights("inceptionv3")
    ours, theirs = "inceptionv3_Mixed_7c_branch1x1", "Mixed_7c.branch1x1"
    kernel = original[f"{theirs}.conv.weight"].transpose(2, 3, 1, 0)
    assert 0 < abs(state[f"{ours}_conv_kernel"] - kernel).max() < 0.01
    assert state["history"][-1, 1] < state["history"][0, 1]


def test_fits_share_a_network_without_touching_each_other(table):
    first = small(keep=False).fit(table)
    answers = first.predict_proba(table)
    other = small(keep=False, seed=1).fit(table).predict_proba(table)
    assert not np.allclose(other, answers)
    np.testing.assert_allclose(first.predict_proba(table[::-1])[::-1], answers, atol=0.02)
    first = small(keep=False, seed=2).fit(table).predict_proba(table)
    np.testing.assert_array_equal(small(keep=False, seed=2).fit(table).predict_proba(table), first)


def test_activations_that_do_not_fit_in_memory_give_the_same_network(table, monkeypatch):
    held = small(keep=False, views=2).fit(table).state_
    monkeypatch.setattr(finetune, "HELD", 3)
    np.testing.assert_array_equal(
        small(keep=False, views=2).fit(table).state_["head_0"], held["head_0"]
    )


def test_fresh_views_differ_in_every_epoch(table, monkeypatch):
    seen, augment = set(), activations.augment
    monkeypatch.setattr(activations, "augment", lambda x, view: seen.add(view) or augment(x, view))
    small(views=None, epochs=3).fit(table)
    assert seen == {1, 2, 3}


def test_early_stopping_halves_the_rate_and_stops(table):
    history = run(small(epochs=30, patience=3, learning_rate=1e-9), holdout(table)).history
    assert history["learning_rate"].tolist() == [1e-9, 1e-9, 1e-9, 5e-10]


def test_a_finished_run_is_not_repeated(table, monkeypatch):
    first = run(small(keep=False), holdout(table))
    monkeypatch.setattr(FineTuned, "_learn", lambda *_, **__: pytest.fail("trained again"))
    pd.testing.assert_frame_equal(run(small(keep=False), holdout(table)).history, first.history)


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
    with pytest.raises(InputError, match="optimizer is 'adamw'"):
        small(optimizer="adamw").fit(table)
    with pytest.raises(InputError, match="Unknown model 'vgg19'"):
        make_model("vgg19")
