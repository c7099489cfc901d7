"""Tell a student whether an answer is right. Each check works the answer out in another way."""

import numpy as np
from sklearn import metrics
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

import rockutils
from rockutils.models.neighbours import nearest_of_each_class
from rockutils.models.relieff import PrintedRelief, ReliefF


def _judge(answer, expected, hint, tolerance=1e-4):
    """Print the verdict and return whether it is right. ``expected`` is called only if need be."""
    if answer is ...:
        print("Not answered yet.")
        return False
    try:
        given, wanted = np.asarray(answer, float), np.asarray(expected(), float)
        right = given.shape == wanted.shape and np.allclose(given, wanted, 0, tolerance)
    except (TypeError, ValueError):
        right = False
    print("Right." if right else f"Not yet. {hint}")
    return right


def specimens(table, answer):
    counts = table.drop_duplicates("specimen")["label"].value_counts().sort_index()
    return _judge(answer, lambda: counts, "Count different specimens, not rows, in each class.")


def dark_share(pixels, answer):
    dark = np.count_nonzero(pixels.sum(axis=2) < 180) / pixels[..., 0].size
    return _judge(answer, lambda: dark, "Average the colours (axis 2) first, and then compare.")


def centre_brightness(images, answer):
    hint = "You need one number for each angle. The axes are angle, row, column, colour."
    return _judge(answer, lambda: [image[50, 50].sum() / 3 for image in images], hint)


def period(images, angles, answer):
    cycles = 1 + abs(np.fft.rfft(images[:, 50, 50].mean(axis=1)))[1:].argmax()
    hint = "Count the dips in one whole turn of 360 degrees."
    return _judge(answer, lambda: 360 / cycles, hint, tolerance=angles[1])


def accuracy(result, answer):
    return _judge(answer, result.correct.mean, "Divide the diagonal's sum by the whole sum.")


def recall(result, answer):
    expected = metrics.recall_score(result.rows["label"], result.predicted, average=None)
    return _judge(answer, lambda: expected, "A true class is a row: divide by each row's sum.")


def precision(result, answer):
    expected = metrics.precision_score(result.rows["label"], result.predicted, average=None)
    return _judge(answer, lambda: expected, "An answer is a column: divide by each column's sum.")


def distances(x, answer):
    hint = "Take absolute values, and then sum over the last axis."
    return _judge(answer, lambda: metrics.pairwise.manhattan_distances(x), hint)


def neighbours(x, labels, hits, misses):
    nearest = nearest_of_each_class(x, labels, np.array([1, 1]))[0]
    expected = [nearest[np.arange(len(x)), column] for column in (labels, 1 - labels)]
    answer = ... if hits is ... or misses is ... else [hits, misses]
    return _judge(answer, lambda: expected, "A sample is not its own hit. Use argmin along a row.")


def weights(x, labels, answer):
    if isinstance(answer, np.ndarray) and np.ptp(answer):  # The paper scales them from 0 to 1.
        answer = (answer - answer.min()) / np.ptp(answer)
    expected = PrintedRelief().fit(x, labels).feature_importances_
    return _judge(answer, lambda: expected, "x[hits] holds each sample's hit. Average over axis 0.")


def features(pixels, answer):
    whole = np.ndim(answer) == 2 and len(answer) == len(pixels)
    hint = "Give it all the pixels, and the backbone's name."
    first = answer[:2] if whole else answer
    return _judge(
        first, lambda: rockutils.extract_features(pixels[:2], "efficientnetv2b0"), hint, 0.01
    )


def grouped_score(model, x, labels, groups, answer):
    def expected():
        return cross_val_score(model, x, labels, groups=groups, cv=StratifiedGroupKFold(4)).mean()

    return _judge(answer, expected, "Pass cv=folds and the specimens as groups; take the mean.")


def chance(labels, answer):
    expected = (labels.value_counts(normalize=True) ** 2).sum()
    return _judge(answer, lambda: expected, "How often is a blind guess right?", tolerance=0.01)


def shared(train, test, answer):
    expected = np.mean([specimen in set(train["specimen"]) for specimen in test["specimen"]])
    return _judge(answer, lambda: expected, "Compare the two tables' specimen columns.")


def pipeline(model):
    steps = [type(step) for _, step in model.steps] if isinstance(model, Pipeline) else []
    answer = ... if model is ... else steps[:1] == [ReliefF] and steps[-1:] == [SVC]
    return _judge(answer, lambda: True, "Put ReliefF first and the SVC last.")


def noise_score(x, labels, answer):
    model = make_pipeline(ReliefF(50), SVC(kernel="linear"))
    hint = "Keep 50 features and the linear kernel, and give it x, not best."
    return _judge(answer, lambda: cross_val_score(model, x, labels, cv=5).mean(), hint)


def _holds(answer, test, hint):
    """Judge an answer that is not a number by a test of it."""
    try:
        verdict = ... if answer is ... else bool(test())
    except (AttributeError, TypeError, ValueError):
        verdict = False
    return _judge(verdict, lambda: True, hint)


def pooled(base, answer):
    def averages():
        from rockutils.models.runtime import keras

        pixels = np.random.default_rng(0).integers(0, 256, (1, *base.input.shape[1:]), np.uint8)
        maps, found = keras.Model(base.input, [base.output, answer])(pixels)
        wanted = np.asarray(maps, np.float32).mean(axis=(1, 2))
        return found.shape == wanted.shape and np.allclose(found, wanted, atol=0.05)

    return _holds(answer, averages, "You need one mean for each channel: (batch, 1280).")


def network(model, classes):
    def gives_logits():
        linear = model.layers[-1].activation.__name__ == "linear"
        return linear and model.output_shape == (None, classes)

    return _holds(model, gives_logits, "End with one unit for each class, and no activation.")


def history(answer, epochs, images):
    def is_that_fit():
        # An accuracy is a whole number of images over their count, which tells the count.
        right = images * np.array(answer.history["accuracy"])
        return len(answer.epoch) == epochs and np.allclose(right, right.round(), atol=0.01)

    return _holds(answer, is_that_fit, "Give fit the pixels and labels at ~new, and the epochs.")


def classifier(answer, rate, epochs):
    def has_settings():
        found = float(answer.build(3).optimizer.learning_rate)
        return answer.epochs == epochs and np.isclose(found, rate)

    return _holds(answer, has_settings, "Give it partial(build, rate=...), and the epochs.")


def best_rate(losses, answer):
    best = min(losses, key=lambda rate: losses[rate].iloc[-1])
    return _judge(answer, lambda: best, "Give the rate, not its loss, from the last row.", 1e-6)
