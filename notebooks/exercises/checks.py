"""Tell a student whether an answer is right. Each check works the answer out in another way.

A check also knows the likely mistakes, so that its hint speaks to what the student did.
"""

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

import rockutils
from rockutils.models.neighbours import nearest_of_each_class
from rockutils.models.relieff import ReliefF


def _say(fault):
    """Print the verdict, given what is wrong or None, and return whether the answer is right."""
    print(f"Not yet. {fault}" if fault else "Right.")
    return not fault


def _unanswered(*answers):
    if any(answer is ... for answer in answers):
        print("Not answered yet.")
        return True
    return False


def _numbers(answer):
    """Read a number, list, Series or array; a dictionary or a Series of classes by its keys."""
    if isinstance(answer, dict | pd.Series):
        answer = pd.Series(answer).sort_index()
    try:
        return np.asarray(answer, float).squeeze()
    except (TypeError, ValueError):
        return None


def _matches(given, expected):
    """Allow rounding, to two decimals or more, but no other difference."""
    wanted = _numbers(expected)
    if given.shape != wanted.shape:
        return False
    roundings = [wanted, *(wanted.round(places) for places in (2, 3, 4))]
    return any(np.allclose(given, each, rtol=1e-5, atol=1e-5) for each in roundings)


def _fault(answer, expected, hint, mistakes):
    given, wanted = _numbers(answer), _numbers(expected)
    if given is not None and _matches(given, wanted):
        return None
    for text, value in mistakes.items():
        if given is not None and _matches(given, value):
            return text
    if given is None or given.shape != wanted.shape:
        needed = f"numbers of shape {wanted.shape}" if wanted.ndim else "one number"
        found = f"is a {type(answer).__name__}" if given is None else f"has shape {given.shape}"
        return f"Give {needed}; yours {found}."
    if wanted.max() <= 1 and np.allclose(given, 100 * wanted, atol=0.5):
        return "That is in percent. Give a fraction, from 0 to 1."
    return hint


def _judge(answer, expected, hint, mistakes=None):
    """``mistakes`` maps a hint to the wrong answer that it explains."""
    return not _unanswered(answer) and _say(_fault(answer, expected, hint, mistakes or {}))


def _inspect(answer, fault_of, kind):
    """Judge an answer that is not a number, by a function that names its fault."""
    if _unanswered(answer):
        return False
    try:
        return _say(fault_of())
    except (AttributeError, TypeError, ValueError, KeyError):
        return _say(f"Give {kind}; yours is a {type(answer).__name__}.")


def specimens(table, answer):
    counts = table.drop_duplicates("specimen")["label"].value_counts()
    mistakes = {
        "Those are images. Count the different specimens.": table["label"].value_counts(),
        "That is the total. Count within each label.": counts.sum(),
    }
    return _judge(answer, counts, "Group by label, and count the different specimens.", mistakes)


def dark_share(pixels, answer):
    dark = pixels.sum(axis=2) < 180
    mistakes = {
        "That counts single colours. Average them, over axis 2, first.": (pixels < 60).mean(),
        "That is the number of dark pixels. Divide by the number of all.": dark.sum(),
        "That is the bright share.": 1 - dark.mean(),
    }
    if _numbers(answer) is not None and _matches(_numbers(answer), (pixels.sum(2) <= 180).mean()):
        return _say(None)  # Whether 60 itself is dark is no matter.
    return _judge(answer, dark.mean(), "Compare each pixel's mean in `xpl` with 60.", mistakes)


def centre_brightness(images, answer):
    sums = np.array([image[50, 50].sum() for image in images])
    mistakes = {
        "That is the sum of the three colours. Take their mean.": sums,
        "That is the whole image's mean. Take only the centre pixel.": images.mean(axis=(1, 2, 3)),
    }
    return _judge(answer, sums / 3, "The axes are angle, row, column and colour.", mistakes)


def period(images, answer):
    cycles = 1 + abs(np.fft.rfft(images[:, 50, 50].mean(axis=1)))[1:].argmax()
    mistakes = {
        "That is from dark to brightest. Go on to the next dark.": 180 / cycles,
        "That is the number of extinctions. Give the degrees between them.": cycles,
    }
    return _judge(answer, 360 / cycles, "The dips divide 360 degrees evenly. Count them.", mistakes)


def accuracy(result, answer):
    mistakes = {"That is the number right. Divide by the number of all.": result.correct.sum()}
    return _judge(answer, result.correct.mean(), "Use the diagonal and the whole sum.", mistakes)


def _per_class(result):
    truth = result.rows["label"]
    options = {"average": None, "zero_division": 0}
    return metrics.precision_recall_fscore_support(truth, result.predicted, **options)[:2]


def recall(result, answer):
    precisions, recalls = _per_class(result)
    mistakes = {"That is precision. A true class is a row: sum over axis 1.": precisions}
    return _judge(answer, recalls, "Divide the diagonal by each row's sum.", mistakes)


def precision(result, answer):
    precisions, recalls = _per_class(result)
    mistakes = {"That is recall. An answer is a column: sum over axis 0.": recalls}
    return _judge(answer, precisions, "Divide the diagonal by each column's sum.", mistakes)


def distances(x, answer):
    expected, signed = metrics.pairwise.manhattan_distances(x), (x[:, None] - x).sum(axis=2)
    mistakes = {
        "Those are Euclidean distances. Sum the absolute values.": metrics.euclidean_distances(x),
        "Differences cancel there. Take absolute values.": signed,
        "Take the absolute values before the sum, not after.": abs(signed),
        "That is the mean. Take the sum.": expected / x.shape[1],
    }
    return _judge(answer, expected, "Sum the absolute differences over the last axis.", mistakes)


def _hits_and_misses(x, labels):
    nearest = nearest_of_each_class(x, labels, np.array([1, 1]))[0]
    return [nearest[np.arange(len(x)), column].ravel() for column in (labels, 1 - labels)]


def neighbours(x, labels, hits, misses):
    if _unanswered(hits, misses):
        return False
    own, other = _hits_and_misses(x, labels)
    gaps = abs(x - x[own]).sum(axis=1)
    mistakes = {
        "Each sample is its own hit there. Hide `itself` too.": np.arange(len(x)),
        "Those are the misses. A hit has the same class.": other,
        "Those are distances. Use argmin for the row numbers.": gaps,
    }
    fault = _fault(hits, own, "For the hits, use argmin over the same class.", mistakes)
    hint = "The hits are right. For the misses, use argmin over the other class."
    return _say(fault or _fault(misses, other, hint, {}))


def weights(x, labels, answer):
    near, far = (abs(x - x[rows]) for rows in _hits_and_misses(x, labels))
    expected = far.mean(axis=0) - near.mean(axis=0)
    mistakes = {
        "The sign is reversed. Take the hit's difference from the miss's.": -expected,
        "That is the sum over the samples. Take the mean.": len(x) * expected,
    }
    return _judge(answer, expected, "Take absolute differences, then means over axis 0.", mistakes)


def features(pixels, answer):
    def fault():
        if np.ndim(answer) != 2 or len(answer) != len(pixels):
            return f"Give it all {len(pixels)} images, for one row of features each."
        expected = rockutils.extract_features(pixels[:2], "efficientnetv2b0")
        given = np.asarray(answer[:2], float)
        if given.shape != expected.shape:
            return "Those are another backbone's features."
        alike = np.linalg.norm(given - expected) < 0.1 * np.linalg.norm(expected)
        return None if alike else "Give it the pixels as they are, and keep what it returns."

    return _inspect(answer, fault, "an array of features")


def grouped_score(model, x, labels, groups, answer):
    if _unanswered(answer, x):
        return False
    if np.ndim(x) != 2 or len(x) != len(labels):
        return _say("This needs the features, so get those right first.")
    folds = cross_val_score(model, x, labels, groups=groups, cv=StratifiedGroupKFold(4))
    mistakes = {"Those are the four folds' scores. Take their mean.": folds}
    hint = "Check each argument: the model, its features, the labels, cv and groups."
    return _judge(answer, folds.mean(), hint, mistakes)


def chance(labels, answer):
    mistakes = {"That is for two names. How many are there here?": 0.5}
    hint = "Each name is as common as the others. How often is a blind guess right?"
    return _judge(answer, 1 / labels.nunique(), hint, mistakes)


def shared(train, test, answer):
    def share(column):
        return np.mean([value in set(train[column]) for value in test[column]])

    mistakes = {
        "That compares the classes. Compare the specimens.": share("label"),
        "That is a count. Give it as a share of the test images.": share("specimen") * len(test),
    }
    hint = "For each test image, ask whether its specimen is among the training images'."
    return _judge(answer, share("specimen"), hint, mistakes)


def pipeline(model):
    def fault():
        steps = [step for _, step in model.steps]
        if not isinstance(model, Pipeline) or [type(step) for step in steps] != [ReliefF, SVC]:
            return "It needs two steps: ReliefF, and then the SVC."
        if steps[0].n_features_to_select != 50:
            return "The steps are right. Keep 50 features, as above."
        return (
            None if steps[1].kernel == "linear" else "The steps are right. Keep the linear kernel."
        )

    return _inspect(model, fault, "a pipeline")


def noise_score(x, labels, answer):
    model = make_pipeline(ReliefF(50), SVC(kernel="linear"))
    folds = cross_val_score(model, x, labels, cv=5)
    best = ReliefF(50).fit_transform(x, labels)
    mistakes = {
        "Those are the five folds' scores. Take their mean.": folds,
        "`best` has seen every label. Use x.": cross_val_score(model, best, labels, cv=5).mean(),
    }
    return _judge(answer, folds.mean(), "Use your pipeline, on x, with cv=5.", mistakes)


def pooled(base, answer):
    def fault():
        from rockutils.models.runtime import keras

        pixels = np.random.default_rng(0).integers(0, 256, (1, *base.input.shape[1:]), np.uint8)
        if isinstance(answer, keras.Layer):
            return "That is the layer itself. Call it on base.output."
        maps, found = keras.Model(base.input, [base.output, answer])(pixels)
        wanted = np.asarray(maps, np.float32).mean(axis=(1, 2))
        if found.shape != wanted.shape:
            return f"That has shape {answer.shape}. You need one number a channel: (None, 1280)."
        alike = np.allclose(np.asarray(found, np.float32), wanted, atol=0.05)
        return None if alike else "The shape is right, but those are not the channels' means."

    return _inspect(answer, fault, "a layer's output")


def network(model, classes):
    def fault():
        last = model.layers[-1]
        if model.output_shape != (None, classes):
            return f"It gives {model.output_shape}. End with one unit for each class."
        linear = hasattr(last, "units") and last.activation.__name__ == "linear"
        return None if linear else "The shape is right. Leave out the activation: the loss has it."

    return _inspect(model, fault, "a keras.Model that ends in a Dense layer")


def history(answer, epochs, images):
    def fault():
        if len(answer.epoch) != epochs:
            return f"That is {len(answer.epoch)} epochs, and not {epochs}."
        # An accuracy is a whole number of images over their count, which tells the count.
        right = images * np.array(answer.history["accuracy"])
        whole = np.allclose(right, right.round(), atol=0.01)
        return None if whole else "Fit on all the images at ~new, and no others."

    return _inspect(answer, fault, "what fit returns")


def classifier(answer, rate, epochs):
    def fault():
        if answer.epochs != epochs:
            return f"It trains for {answer.epochs} epochs, and not {epochs}."
        try:
            found = float(answer.build(3).optimizer.learning_rate)
        except (TypeError, ValueError):
            return "It needs a function of `classes` alone, such as partial(build, rate=...)."
        return None if np.isclose(found, rate) else f"Its rate is {found:.2g}, and not {rate}."

    return _inspect(answer, fault, "a KerasClassifier")


def best_rate(losses, answer):
    def fault():
        last = losses.iloc[-1]
        if np.isclose(answer, min(last.index, key=last.get), atol=0):
            return None
        if np.isclose(answer, last.index, atol=0).any():
            return "That rate ends with a higher loss than another. Look at the last row."
        return "Give one of the three rates, which are the columns' names, and not a loss."

    return _inspect(answer, fault, "one number")
