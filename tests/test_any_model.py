"""A user's own Keras and scikit-learn models, and edits that must take effect."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import rockutils
from rockutils import Features, InputError, KerasClassifier, evaluate, load_model, make_model, train
from rockutils.data.pixels import load_pixels
from rockutils.data.splits import holdout
from rockutils.machine import precision
from rockutils.models import activations
from rockutils.models.runtime import keras, layers
from rockutils.scoring import fitting
from rockutils.scoring.keys import describe_model
from rockutils.slides import modelfile


def compiled(pixels, x, classes, optimizer="adam", **last):
    model = keras.Model(pixels, layers.Dense(classes, **last)(x))
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=not last))
    return model


def tiny(classes, first=None, dropout=0.0, **options):
    """A toy with a frozen convolution, to test the plumbing and not the rock."""
    pixels = keras.Input((16, 16, 3))
    x = layers.Rescaling(1 / 255)(pixels)
    x = layers.Conv2D(8, 3, activation="relu", trainable=False)(first(x) if first else x)
    x = layers.Dropout(dropout)(layers.GlobalAveragePooling2D()(x))
    return compiled(pixels, x, classes, **options)


def two_branches(classes):
    """Two nested models with the same layer names, one cut inside a residual block."""
    pixels = keras.Input((32, 32, 3), dtype="uint8")
    inner = keras.Input((32, 32, 3))
    x = layers.Conv2D(4, 3, name="vgg16_features_0", trainable=False)(inner / 255)
    y = layers.BatchNormalization(trainable=False)(layers.Dropout(0.5)(x))
    other = keras.Model(inner, x + layers.Conv2D(4, 1)(y))
    maps = rockutils.backbone("vgg16", (32, 32))(pixels), other(pixels, training=False)
    x = layers.Concatenate()([layers.GlobalAveragePooling2D()(each) for each in maps])
    return compiled(pixels, layers.Dropout(0.3)(x), classes, keras.optimizers.SGD(1e-3))


def test_training_on_stored_activations_equals_training_the_whole_model(table, monkeypatch):
    with precision("float32"):
        cut = KerasClassifier(two_branches, epochs=2, views=2, keep=False).fit(table)
        monkeypatch.setattr(activations, "MOST_NUMBERS", 0)
        whole = KerasClassifier(two_branches, epochs=2, views=2, keep=False).fit(table)
    assert whole.end_ is whole.model_ and len(cut.front_.edge) == 3
    np.testing.assert_allclose(cut.history_, whole.history_, rtol=1e-4)
    for ours, theirs in zip(cut.model_.get_weights(), whole.model_.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    logits = cut.model_(load_pixels(table, (32, 32)))
    np.testing.assert_allclose(cut.predict_proba(table), keras.ops.softmax(logits), atol=1e-4)
    assert len(cut.gradcam(table[:2])) == 2


def test_a_network_from_keras_applications_is_cut_where_it_is_thawed(table):
    def build(classes):  # Untrained weights will do, since only the cut is looked at.
        base = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
        for layer in base.layers[:-3]:
            layer.trainable = False
        model = keras.Sequential(
            [keras.Input((32, 32, 3)), base, layers.Flatten(), layers.Dense(classes)]
        )
        model.compile("sgd", keras.losses.CategoricalCrossentropy(True, label_smoothing=0.1))
        return model

    fitted = KerasClassifier(build, epochs=1).fit(table)
    assert [layer.name for layer in fitted.end_.parts][:2] == ["conv_pw_13", "conv_pw_13_bn"]


@pytest.mark.parametrize("first", [layers.RandomFlip, lambda: layers.Lambda(lambda x: x)])
def test_nothing_after_a_random_layer_or_a_users_code_is_stored(table, first):
    fitted = KerasClassifier(lambda classes: tiny(classes, first()), epochs=1).fit(table)
    assert fitted.end_ is fitted.model_


def test_a_subclassed_model_is_trained_whole(table):
    class Mine(keras.Model):
        def __init__(self, classes):
            super().__init__()
            self.dense = layers.Dense(classes)

        def call(self, pixels):
            return self.dense(keras.ops.mean(pixels / 255, axis=(1, 2)))

    def build(classes):
        model = Mine(classes)
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        return model

    assert KerasClassifier(build, epochs=1).fit(table).predict_proba(table).shape == (36, 3)


def test_a_softmax_is_not_applied_twice(table):
    fitted = KerasClassifier(lambda n: tiny(n, activation="softmax"), epochs=1).fit(table)
    expected = fitted.model_(load_pixels(table, (16, 16)))
    np.testing.assert_allclose(fitted.predict_proba(table), expected, atol=1e-5)


def test_layers_that_another_fold_has_trained_are_refused(table):
    pixels, dense = keras.Input((4, 4, 3)), layers.Dense(5)
    model = KerasClassifier(
        lambda n: compiled(pixels, dense(layers.Flatten()(pixels)), n), epochs=1
    )
    with pytest.raises(InputError, match="have seen this fold's test images"):
        evaluate(table, model)


def test_callbacks_run_and_a_checkpoint_is_the_whole_model(table, tmp_path):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True)
    for _ in range(2):
        (tmp_path / "best.keras").unlink(missing_ok=True)
        fitted = fitting.fit(
            KerasClassifier(tiny, epochs=1, callbacks=[checkpoint]), holdout(table)
        )
        assert keras.saving.load_model(tmp_path / "best.keras").input_shape == (None, 16, 16, 3)
    assert "val_accuracy" in fitted.history_


def curve(model, table):
    return fitting.run(model, holdout(table)).history["loss"].tolist()


def test_an_edit_to_a_function_or_to_a_variable_that_it_reads_takes_effect(table, monkeypatch):
    notebook = {"tiny": tiny, "keras": keras, "rate": 0.01}
    source = "def build(n): return tiny(n, dropout={}, optimizer=keras.optimizers.Adam(rate))"
    exec(source.format(0.0), notebook)
    first = curve(KerasClassifier(notebook["build"], epochs=2), table)
    exec(source.format(0.5), notebook)
    model = KerasClassifier(notebook["build"], epochs=2)
    second = curve(model, table)
    notebook["rate"] = 0.1
    third = curve(model, table)
    assert first != second != third
    monkeypatch.setattr(KerasClassifier, "_learn", lambda *_, **__: pytest.fail("trained again"))
    assert curve(model, table) == third


def test_a_class_that_is_redefined_takes_effect(table):
    def define(answer):
        class Mine(ClassifierMixin, BaseEstimator):
            def fit(self, table, y):
                self.classes_ = np.unique(y)
                return self

            def predict(self, table):
                assert table["label"].isna().all()  # It is never shown the answers.
                return np.repeat(self.classes_[answer], len(table))

        class Gain(keras.Layer):
            def call(self, x):
                return (1 + answer) * x

        return Mine(), KerasClassifier(lambda n: tiny(n, Gain()), epochs=1)

    (old, old_network), (new, new_network) = define(0), define(1)
    found = [set(evaluate(table, each).predictions["Mine"].predicted) for each in (old, new)]
    assert found == [{"igneous"}, {"metamorphic"}]
    assert curve(old_network, table) != curve(new_network, table)


def test_an_edit_to_the_package_takes_effect(sections, tmp_path):
    shutil.copytree(Path(rockutils.__file__).parent, tmp_path / "rockutils")
    code = "import rockutils, sys; print(*set(rockutils.evaluate(sys.argv[1], 'majority')"
    command = [sys.executable, "-c", f"{code}.predictions['majority'].predicted))", sections]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    before = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    file = tmp_path / "rockutils/models/baselines.py"
    file.write_text(file.read_text().replace("np.bincount(labels) / len(labels)", "np.eye(3)[2]"))
    after = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert (before.strip(), after.strip()) == ("igneous", "sedimentary")


def test_what_cannot_be_keyed_is_not_stored(table):
    def loss(labels, logits):
        return keras.losses.sparse_categorical_crossentropy(labels, logits, True)

    def own_loss(classes):
        model = tiny(classes)
        model.compile("adam", loss)
        return model

    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1)
    unknowable = [
        KerasClassifier(own_loss),
        KerasClassifier(tiny, callbacks=[schedule]),
        KerasClassifier(lambda n: tiny(n, layers.Activation(lambda x: x))),
        make_pipeline(Features("texture"), RandomForestClassifier()),
        make_model("fshnet-frozen", selector=SelectKBest(lambda x, y: x[0])),
        FrozenEstimator(make_model("majority").fit(table)),
    ]
    assert [describe_model(model, 3) for model in unknowable] == [None] * 6
    assert describe_model(make_pipeline(Features("texture"), SVC(random_state=0)), 3)


def test_adding_scales_changes_a_stored_score(table):
    scales = np.where(table["label"] == "igneous", 4.0, 2.0)
    before, after = (
        fitting.run(make_model(disturbed=0), holdout(rows)).test.probabilities
        for rows in (table, table.assign(um_per_pixel=scales))
    )
    assert not np.allclose(before, after, atol=0.01)


def test_labels_keep_their_type_and_an_unfitted_model_says_so(table):
    y = table["specimen"].str[1:].astype(int).to_numpy()  # twelve classes
    model, folds = make_model(disturbed=0), [(np.arange(36), np.arange(36))]
    with pytest.raises(NotFittedError):
        model.predict(table)
    probabilities = cross_val_predict(model, table, y, cv=folds, method="predict_proba")
    np.testing.assert_array_equal(probabilities.argmax(axis=1), y)
    assert model.fit(table, y).predict(table).dtype == y.dtype


def test_any_classifiers_are_compared_on_the_same_folds(table):
    svm, forest = (make_pipeline(Features("texture"), c()) for c in (SVC, RandomForestClassifier))
    result = evaluate(table, svm, against=[forest, svm, make_model("colour"), "texture"])
    others = ["RandomForestClassifier", "SVC 2", "Colour", "texture", "colour", "majority"]
    assert list(result.comparisons.index) == others
    folds = [
        (np.flatnonzero(result.folds[0] != n), np.flatnonzero(result.folds[0] == n))
        for n in range(4)
    ]
    ours = result.predictions["SVC"]
    theirs = cross_val_predict(svm, table, table["label"], cv=folds)
    assert ours.predicted.tolist() == theirs[ours.rows.index].tolist()


@pytest.mark.parametrize(
    "parts",
    [
        {"selector": SelectKBest(k=50)},
        {"selector": PCA(10), "svm": LogisticRegression()},
        {"network": KerasClassifier(two_branches, epochs=1)},
    ],
)
def test_fshnets_parts_can_be_replaced(table, parts):
    frozen = make_model("efficientnetv2b0-frozen")
    usual = frozen.fit(table).predict_proba(table)
    changed = frozen.set_params(**parts).fit(table)
    assert changed.score(table, table["label"]) > 0.8
    assert not np.allclose(changed.predict_proba(table), usual, atol=0.01)
    assert make_model("fshnet", learning_rate=0.5).extractor().learning_rate == 0.5


def test_a_users_network_is_saved_without_code_and_reloads_elsewhere(table, tmp_path):
    table = table[table["specimen"].isin(["S0", "S1", "S3", "S4"])]
    model = train(table, KerasClassifier(two_branches, epochs=1))
    model.save(tmp_path / "model")
    code = "import rockutils, sys; print(rockutils.load_model('model').predict(sys.argv[1])"
    command = [sys.executable, "-c", f"{code}.probabilities[0, 0])", table["path"].iloc[0]]
    answers = model.predict(table["path"].iloc[0])
    assert float(subprocess.check_output(command, cwd=tmp_path)) == pytest.approx(
        answers.probabilities[0, 0], abs=1e-3
    )
    assert answers.cards().count('class="heat"') == len(answers.images)
    assert model.export(tmp_path / "model.onnx") < 0.005

    about, arrays = modelfile.read(tmp_path / "model")
    about["settings"]["network"]["config"]["layers"][1] |= {"module": "os", "class_name": "getpid"}
    modelfile.write(tmp_path / "model", about, arrays)
    with pytest.raises(InputError, match="names code"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (make_pipeline(Features("texture"), SVC()), "holds a Pipeline"),
        (make_model("efficientnetv2b0-frozen", svm=SVC()), "holds a SVC"),
        (KerasClassifier(lambda n: tiny(n, layers.Lambda(lambda x: x)), 1), "your own code"),
    ],
)
def test_other_models_predict_but_say_why_they_cannot_be_saved(table, tmp_path, model, cause):
    trained = train(table[table["specimen"].isin(["S0", "S1", "S3", "S4"])], model)
    assert trained.predict(table["path"][0]).cards().count('class="shot"') == 1
    with pytest.raises(InputError, match=cause):
        trained.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
