"""Save an evaluation for a paper: its held-out answers, its tables and its confusion matrix."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from rockutils import store
from rockutils.data import outputs
from rockutils.data.tables import seen_from, write_table
from rockutils.plots import style
from rockutils.plots.training import confusion_figure
from rockutils.scoring.metrics import Predictions

TABLES = "predictions", "scores", "classes", "comparisons", "disputed", "confusion"
LAST = "scored_on"  # Each table ends with the collection, its size and the split.


def files_in(folder: str | Path) -> list[outputs.Output]:
    """Return what an evaluation saves in a folder."""
    folder = Path(folder).expanduser()
    tables = [(folder / f"{name}.csv", outputs.table_ending_in(LAST)) for name in TABLES]
    return tables + [(folder / f"confusion.{kind}", outputs.is_figure) for kind in ("png", "pdf")]


def _answers(results: Mapping[str, Predictions], path: Path) -> pd.DataFrame:
    parts = []
    for name, result in results.items():
        rows = result.rows[["path", "specimen", "group", "repeat", "fold", "label"]]
        rows = rows.assign(model=name, predicted=result.predicted, confidence=result.confidence)
        shares = pd.DataFrame(result.probabilities, columns=result.classes).add_prefix("p_")
        parts.append(rows.reset_index(drop=True).join(shares))
    answers = pd.concat(parts, ignore_index=True)
    return answers.assign(path=seen_from(path, answers["path"]))


def write_up(
    results: Mapping[str, Predictions], tables: Mapping[str, pd.DataFrame], about: str, folder: Path
) -> None:
    """Save the named tables, all the models' answers, and the first model's confusion matrix."""
    (name, subject), *_ = results.items()
    every = {title: table.reset_index() for title, table in tables.items()}
    every["predictions"] = _answers(results, folder / "predictions.csv")
    confusion = subject.confusion().rename_axis(index="true class", columns=None)
    every["confusion"] = confusion.reset_index()
    for title in TABLES:
        write_table(every[title].assign(**{LAST: about}), folder / f"{title}.csv")
    with plt.rc_context(style.settings()):
        figure = confusion_figure(subject, name, about)
        for kind, entry in (("png", "Software"), ("pdf", "Creator")):
            with store.atomic(folder / f"confusion.{kind}") as temporary:
                figure.savefig(temporary, dpi=300, metadata={entry: outputs.FIGURE_MARK})
        plt.close(figure)
