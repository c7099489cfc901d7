"""Fine-tune each backbone and the fusion for 20 epochs, from files, in a new process."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.timing import Row, cold, timed
from rockutils import load_collection, make_model
from rockutils.data.splits import holdout

MODELS = "vgg16", "efficientnetv2b0", "resnet50", "densenet121", "inceptionv3", "fusion"


def _ours(name: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    seconds, model = timed(make_model(name, keep=False).fit, train)
    return seconds, model.score(test, test["label"])


def _keras(name: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """Decode once, augment in a prefetching tf.data pipeline, and call ``fit``."""
    from benchmarks import plain
    from rockutils.models.runtime import keras, layers, tf

    classes, labels = np.unique(train["label"], return_inverse=True)
    settings = make_model(name)

    def fit() -> keras.Model:
        keras.utils.set_random_seed(0)
        whole = plain.network(settings.backbones, len(classes))
        model = keras.Model(whole.input, whole.output[0])
        steps = [layers.RandomFlip(), layers.RandomRotation(20 / 360), layers.RandomZoom(0.1)]
        steps += [layers.RandomTranslation(0.1, 0.1), layers.RandomBrightness(0.05)]
        augment = layers.Pipeline(steps)
        data = tf.data.Dataset.from_tensor_slices((plain.read(train["path"]), labels))
        data = data.shuffle(len(labels)).batch(settings.batch_size)
        data = data.map(lambda x, y: (augment(x), y), num_parallel_calls=tf.data.AUTOTUNE)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(settings.learning_rate), loss)
        model.fit(data.prefetch(tf.data.AUTOTUNE), epochs=settings.epochs, verbose=0, shuffle=False)
        return model

    seconds, model = timed(fit)
    logits = model.predict(plain.read(test["path"]), verbose=0)
    return seconds, np.mean(classes[logits.argmax(axis=1)] == test["label"])


def rows(large: bool) -> Iterator[Row]:
    """Both sides are scored on the test specimens of the 70/10/20 split."""
    source = "sycamore" if large else "nanjing"
    train, _, test = holdout(load_collection(source))
    train = train if large else train.sample(64, random_state=0)
    for name in MODELS:
        (ours, right), (theirs, their_right) = (cold(f, name, train, test) for f in (_ours, _keras))
        check = f"{right:.1%} against {their_right:.1%} of {len(test)} unseen images right"
        work = f"Fine-tune `{name}`, {len(train)} `{source}` images"
        yield Row(work, ours, "Keras `fit`", theirs, check)
