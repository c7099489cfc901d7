"""Label slides in JupyterLab, one at a time, beside a map of the whole collection."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from rockutils import store
from rockutils.data import outputs
from rockutils.data.collection import Source
from rockutils.data.spelling import plain
from rockutils.errors import InputError
from rockutils.plots.pages import render
from rockutils.plots.pictures import large_views
from rockutils.plots.style import PALETTE
from rockutils.slides.suggesting import VIEWS, Suggestions, files_at, sheet_for, suggest
from rockutils.teaching.panel import Panel


def places(features: np.ndarray) -> np.ndarray:
    """Place slides by t-SNE, from 0 to 100 on both axes."""
    if len(np.unique(features[:, :8], axis=0)) < 4:  # too few for neighbours to mean anything
        return np.linspace([10, 50], [90, 50], len(features))
    pca = PCA(min(50, len(features)), random_state=0)
    tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0)

    def compute() -> store.Arrays:
        return {"points": tsne.fit_transform(pca.fit_transform(features))}

    digest = hashlib.sha256(features.tobytes()).hexdigest()
    points = store.cached("places", [digest, repr(pca), repr(tsne)], compute)["points"]
    return 100 * (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9)


class Labeller(Panel):
    """The widget. Its ``suggestions`` are always the latest, and so is its ``sheet``."""

    def __init__(self, suggestions: Suggestions, sheet: Path):
        super().__init__()
        self.suggestions, self.sheet = suggestions, sheet
        self._places = places(suggestions.chooser.features).astype(float).round(1)
        self._classes = sorted(
            suggestions.files["label"].dropna().unique()
        )  # They keep their keys.
        self._history: list[tuple[int, pd.Series]] = []  # each slide with its earlier labels
        self._unsaved: set[int] = set()  # rows
        self._go_on()
        self._save()

    def _go_on(self) -> None:
        if not self.suggestions.queue:  # Only skipped slides can be left.
            self.suggestions = replace(self.suggestions, skipped=())
        self._show(next(iter(self.suggestions.queue), None))

    def _similar(self, slide: int) -> list[tuple]:
        found, slides = [], self.suggestions.slides
        for other in self.suggestions.chooser.similar(slide, 4):
            ((picture, _),) = large_views(self.suggestions.views(other).head(1), 240)
            found.append((other, picture, slides["name"][other], slides["label"][other]))
        return found

    def _show(self, slide: int | None, first: int = 0) -> None:
        slides, facts, views, similar = self.suggestions.slides, None, [], []
        best = slides["label"].fillna(slides["suggested"])
        if slide is not None:
            facts = slides.loc[slide].to_dict()
            views = large_views(self.suggestions.views(slide)[first : first + VIEWS])
            if facts["spot_check"] and pd.isna(facts["label"]):  # Nothing may hint at its class.
                best = pd.Series(None, slides.index)
            else:
                similar = self._similar(slide)
        self.html = render(
            "labeller",
            summary=self.suggestions.summary,
            sheet=self.sheet.name,
            number=slide,
            slide=facts,
            views=views,
            first=first,
            similar=similar,
            classes=self._classes,
            colours=PALETTE,
            points=list(
                zip(*self._places.T, slides["name"], best, slides["label"].notna(), strict=True)
            ),
            radius=1.8 if len(slides) < 500 else 0.7,
            can_undo=bool(self._history),
            can_check=slides["suggested"].notna().any() and not slides["spot_check"].any(),
        )

    def _save(self) -> None:
        try:
            self.suggestions.save_sheet(self.sheet, self._unsaved)
        except (InputError, OSError) as error:
            self.message = f"NOT SAVED. {error} Your next step saves all that is new."
            return
        self._unsaved.clear()
        self.message = ""

    def _relabel(self, labels: pd.Series) -> None:
        self.suggestions = self.suggestions.labelled(labels)
        self._unsaved.update(labels.index)

    def on_label(self, slide: str | int, text: str, **_: Any) -> None:
        """Give all the views of a slide a class, which may be new, and go on."""
        if not text.strip():
            return
        label = next((name for name in self._classes if plain(name) == plain(text)), text.strip())
        if label not in self._classes:
            self._classes.append(label)
        earlier = self.suggestions.views(int(slide))["label"]
        self._history.append((int(slide), earlier))
        self._relabel(pd.Series(label, earlier.index))
        self._go_on()
        self._save()

    def on_undo(self, **_: Any) -> None:
        """Take back the last label, and the class too if no other slide has it."""
        if self._history:
            slide, earlier = self._history.pop()
            self._relabel(earlier)
            used = set(self.suggestions.files["label"])
            self._classes = [name for name in self._classes if name in used]
            self._classes += sorted(set(earlier.dropna()) - set(self._classes))
            self._show(slide)
            self._save()

    def on_skip(self, slide: str | int, **_: Any) -> None:
        """Leave this slide until the others are done."""
        skipped = [*self.suggestions.skipped, int(slide)]
        self.suggestions = replace(self.suggestions, skipped=skipped)
        self._go_on()
        if self._unsaved:
            self._save()

    def on_show(self, slide: str | int, **_: Any) -> None:
        """Show any slide, to look at it or to change its label."""
        self._show(int(slide))

    def on_more(self, slide: str | int, first: str | int, **_: Any) -> None:
        """Show this slide's next views."""
        after = int(first) + VIEWS
        self._show(int(slide), after if after < len(self.suggestions.views(int(slide))) else 0)

    def on_spot_check(self, **_: Any) -> None:
        """Go on with slides that are drawn at random."""
        self.suggestions = self.suggestions.with_spot_check()
        self._go_on()
        self._save()


def labeller(
    source: Source | pd.DataFrame,
    sheet: str | Path | None = None,
    specimen_pattern: str | None = None,
    layout: str | None = None,
) -> Labeller:
    """Return a widget that asks for the labels that `suggest` would, and saves each at once.

    ``sheet`` is by default the source, if that is a labelling sheet, and else ``labels.csv``.
    If it exists, the labelling goes on from there.
    """
    output, _ = files_at(sheet or sheet_for(source, "labels.csv"))
    outputs.check([output])
    path = output[0].absolute()
    return Labeller(suggest(source, 1, specimen_pattern, layout, path), path)
