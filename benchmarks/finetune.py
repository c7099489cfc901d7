"""Fine-tune each backbone and the fusion on sycamore, from files, in a new process.

Unless ``large``, each side trains for two epochs on a quarter of the images, and the time is scaled
up. Tracing is counted once, and everything else grows with the images and the epochs.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.timing import Row, cold
from rockutils import load_collection, make_model, with_groups
from rockutils.data.splits import Split, holdout

MODELS = "vgg16", "efficientnetv2b0", "resnet50", "densenet121", "inceptionv3", "fusion"
EPOCHS = 20
SAMPLE = 96  # images: three whole batches


def _ours(name: str, train: pd.DataFrame, epochs: int, clock: object) -> Callable:
    from rockutils import KerasClassifier

    named = make_model(name)
    model = KerasClassifier(named.build, epochs, callbacks=[clock], views=named.views)
    return model.fit(train).predict


def _keras(name: str, train: pd.DataFrame, epochs: int, clock: object) -> Callable:
    """Decode once, augment in a prefetching tf.data pipeline, and call ``fit``."""
    from benchmarks import plain
    from rockutils.models.runtime import keras, layers, tf

    classes, labels = np.unique(train["label"], return_inverse=True)
    settings = make_model(name)
    keras.utils.set_random_seed(0)
    whole = plain.network(settings.backbones, len(classes))
    model = keras.Model(whole.input, whole.output[0])
    steps = [layers.RandomFlip(), layers.RandomRotation(20 / 360), layers.RandomZoom(0.1)]
    steps += [layers.RandomTranslation(0.1, 0.1), layers.RandomBrightness(0.05)]
    augment = layers.Pipeline(steps)
    data = tf.data.Dataset.from_tensor_slices((plain.read(train["path"]), labels))
    data = data.shuffle(len(labels)).batch(settings.batch_size)
    data = data.map(lambda x, y: (augment(x), y), num_parallel_calls=2).prefetch(2)
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread can add five seconds to an epoch.
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(settings.learning_rate), loss)
    model.fit(
        data.with_options(options), epochs=epochs, callbacks=[clock], verbose=0, shuffle=False
    )
    return lambda test: classes[model.predict(plain.read(test["path"]), verbose=0).argmax(axis=1)]


def _measure(side: Callable, name: str, split: Split, large: bool) -> tuple[float, float]:
    """Return the seconds for all the work and, if it was all done, the test accuracy."""
    from rockutils.models.runtime import keras

    train = split.train if large else split.train.sample(SAMPLE, random_state=0)
    times = [time.perf_counter()]

    def note(*_: object) -> None:
        times.append(time.perf_counter())

    clock = keras.callbacks.LambdaCallback(on_train_begin=note, on_epoch_end=note)
    predict = side(name, train, EPOCHS if large else 2, clock)
    if large:
        return times[-1] - times[0], np.mean(predict(split.test) == split.test["label"])
    preparing, first, second = np.diff(times)
    tracing = max(first - second, 0)
    return tracing + (preparing + EPOCHS * second) * len(split.train) / SAMPLE, np.nan


def rows(large: bool) -> Iterator[Row]:
    """Both sides train on the 70/10/20 split by specimen."""
    split = holdout(with_groups(load_collection("sycamore")))
    for name in MODELS:
        ours, right = cold(_measure, _ours, name, split, large)
        theirs, their_right = cold(_measure, _keras, name, split, large)
        check = f"{right:.1%} against {their_right:.1%} of unseen images right"
        check = check if large else f"scaled up from two epochs of {SAMPLE} images"
        work = f"Fine-tune `{name}`, {len(split.train)} `sycamore` images"
        yield Row(work, ours, "Keras `fit`", theirs, check)
