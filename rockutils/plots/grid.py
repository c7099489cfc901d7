"""Figures and tables of the alteration paper's grid of networks and optimizers."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import pandas as pd
from matplotlib.figure import Figure

from rockutils.plots import charts
from rockutils.plots.captions import display_name
from rockutils.plots.plates import plate, thumbnails
from rockutils.plots.style import panels
from rockutils.scoring.metrics import Predictions, log_loss


class Finished(Protocol):
    """A finished training run."""

    @property
    def test(self) -> Predictions: ...
    @property
    def history(self) -> pd.DataFrame: ...
    @property
    def seconds(self) -> float: ...


def curve_panels(runs: Mapping[str, Sequence[Finished]], measure: str) -> Figure:
    """Draw each model's ``accuracy`` or ``loss`` by epoch, with every repeat."""
    title = f"{measure.capitalize()} while training"
    figure, axes = panels(title, len(runs), size=(2.3, 1.9), sharey=measure == "accuracy")
    for ax, (name, repeats) in zip(axes, runs.items(), strict=True):
        charts.curves([run.history for run in repeats], measure, ax)
        ax.set_title(display_name(name))
    axes[0].legend()
    return figure


def confusion_panels(results: Mapping[str, Predictions]) -> Figure:
    """Draw each model's confusion matrix, with the class names once in each row."""
    side = min(1.4 + 0.14 * len(next(iter(results.values())).classes), 12)
    size = side + 1.6 / min(len(results), 4), side + 0.2
    figure, axes = panels("Confusion on held-out images", len(results), size=size)
    for number, (name, result) in enumerate(results.items()):
        charts.confusion(result, axes[number], names=number % 4 == 0)
        right = f"{result.correct.mean():.1%} of {len(result.rows):,}"
        axes[number].set_title(f"{display_name(name)}\n{right}")
    return figure


def summary(runs: Mapping[str, Sequence[Finished]]) -> pd.DataFrame:
    """Return test accuracy, test loss, training seconds and epochs: mean and SD over repeats."""
    rows = [
        (name, run.test.correct.mean(), log_loss(run.test), run.seconds, len(run.history))
        for name, repeats in runs.items()
        for run in repeats
    ]
    columns = ["model", "accuracy", "loss", "seconds", "epochs"]
    by_model = pd.DataFrame(rows, columns=columns).groupby("model", sort=False)
    sizes = [len(repeats[0].test.rows) for repeats in runs.values()]
    table = by_model.mean().join(by_model.std().add_suffix("_sd"))
    return table.assign(repeats=by_model.size(), scored_images=sizes)


def confused_pairs(results: Predictions, pairs: int = 4) -> Figure:
    """Show the pairs of classes that are most confused, with the images nearest to the wrong one.

    Pairs rank by their errors and then by the probability given to the wrong class, so there is
    something to look at even where no image was missed.
    """
    truth = results.rows["label"].to_numpy(str)
    given = pd.DataFrame(results.probabilities, columns=results.classes)
    errors, means = results.confusion(), given.groupby(truth).mean()
    wrong = [(true, other) for true in means.index for other in means if other != true]
    wrong.sort(key=lambda pair: (errors.loc[pair], means.loc[pair]), reverse=True)
    images = results.rows.drop_duplicates("path").set_index("path", drop=False)
    by_image = given.groupby(results.rows["path"].to_numpy()).mean()
    rows = {}
    for true, other in wrong[:pairs]:
        ranked = images.loc[by_image[other].sort_values(ascending=False).index]
        shown = ranked[ranked["label"] == other].head(1), ranked[ranked["label"] == true].head(3)
        count = f"{errors.loc[true, other]} of {errors.loc[true].sum():,} answers"
        name = f"{display_name(true)}\ntaken for\n{display_name(other)}\n{count}"
        rows[name] = thumbnails(pd.concat(shown))
    headings = ["The other class", "Most mistaken", "Second", "Third"]
    return plate("The most confused pairs of classes", rows, headings)
