"""What a notebook needs around its lesson: data at the profile's scale, and labelled outputs."""

import inspect
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import Code, Image, Markdown, display
from matplotlib.figure import Figure

from rockutils import store
from rockutils.classifier import Classifier
from rockutils.data import public
from rockutils.data.collection import NAMES, load_collection
from rockutils.data.groups import thin, with_groups
from rockutils.data.splits import Split, holdout, make_folds
from rockutils.data.tables import write_table
from rockutils.errors import InputError
from rockutils.models.names import make_model
from rockutils.plots import captions, style
from rockutils.scoring import fitting as runs
from rockutils.scoring.metrics import Predictions, in_percent
from rockutils.study.parameters import check_injected
from rockutils.study.profiles import PROFILES

About: TypeAlias = pd.DataFrame | list[pd.DataFrame]


def _listed(about: About) -> list[pd.DataFrame]:
    return about if isinstance(about, list) else [about]


def show_source(function: Any) -> Code:
    """Display the code of a step that the package holds and a notebook teaches."""
    return Code(inspect.getsource(function), language="python")


class Study:
    """A notebook's settings.

    Parameters
    ----------
    profile
        ``quick``, ``standard`` or ``paper``.
    out
        Where figures and tables go; by default ``runs/PROFILE``.
    """

    def __init__(self, profile: str = "quick", out: str = "", seed: int = 0):
        if shell := get_ipython():
            check_injected(shell.user_ns.get("In", []))
        if profile not in PROFILES:
            raise InputError(f"profile is {profile!r}. Choose from {', '.join(PROFILES)}.")
        self.name, self.profile, self.seed = profile, PROFILES[profile], seed
        self._cut_short = False  # until a thinned table is loaded
        self.out = self.resolve(out or f"runs/{profile}")
        if self.out.resolve() == (public.home() / "figures").resolve():
            raise InputError("Only `rockutils run --out figures` may replace figures/.")
        logging.basicConfig(format="  %(message)s")
        runs.log.setLevel(os.environ.get("ROCKUTILS_LOG", "WARNING"))
        plt.rcParams.update(style.settings())

    @staticmethod
    def resolve(path: str) -> Path:
        """Start a relative path at the checkout, so that JupyterLab and papermill agree."""
        return public.home() / Path(path).expanduser()

    def load(self, data: str, split_by: str = "", whole: bool = False) -> pd.DataFrame:
        """Load and group a collection, thinned as the profile says unless ``whole``."""
        table = load_collection(data if data in NAMES else self.resolve(data))
        if self.profile.thinning and not whole:
            table, self._cut_short = thin(table, *self.profile.thinning, self.seed), True
        return with_groups(table, split_by or None)

    def model(self, name: str, **settings: Any) -> Classifier:
        """Make a model with this profile's epochs and views and this study's seed."""
        model = make_model(name)
        if epochs := getattr(model, "epochs", 0):
            epochs = min(epochs, self.profile.epochs or epochs)
            model.set_params(epochs=epochs, views=self.profile.views, seed=self.seed)
        if name == "texture" and self.profile.shortened:
            model.set_params(levels=2, disturbed=16)
        return model.set_params(**settings)

    def holdout(self, table: pd.DataFrame) -> Split:
        """Return the study's 70/10/20 split of a table."""
        return holdout(table, self.seed)

    def trial(self, model: Classifier, table: pd.DataFrame) -> runs.Run:
        """Fit on the 70/10/20 split, for curves and for the accuracy on each of its parts."""
        return runs.run(model, self.holdout(table), Split._fields)

    def splits(self, table: pd.DataFrame) -> list[Split]:
        """Return the outer folds; or in a thinned study, to save time, only the 70/10/20 split."""
        if self.profile.thinning:
            return [self.holdout(table)]
        return runs.splits(table, make_folds(table, seed=self.seed))

    def assess(self, model: Classifier, table: pd.DataFrame) -> Predictions:
        """Pool a model's test predictions over `splits`, fitting it afresh for each."""
        if self.profile.thinning:
            return self.trial(model, table).test
        return self.cross_validate(model, table)

    def cross_validate(
        self, model: Classifier, table: pd.DataFrame, repeats: int = 1
    ) -> Predictions:
        """Predict every image from the folds that do not hold it, whatever the profile."""
        return runs.cross_validate(model, table, make_folds(table, repeats, self.seed))

    def grid(self, names: Sequence[str], table: pd.DataFrame) -> dict[str, list[runs.Run]]:
        """Train pairs of the grid as often as the profile says, with successive seeds."""
        split, repeats = self.holdout(table), range(self.profile.repeats)
        models = [  # Grad-CAM needs only the first Adam networks' weights, which are large.
            self.model(name, seed=self.seed + n, keep=n == 0 and "adam" in name)
            for name in names
            for n in repeats
        ]
        finished = iter(runs.run_all([(model, split) for model in models]))
        return {name: [next(finished) for _ in repeats] for name in names}

    def repeats(self, name: str, table: pd.DataFrame) -> list[runs.Run]:
        """Do what `grid` does for one pair."""
        return self.grid([name], table)[name]

    def path(self, name: str, about: About, plate: bool = False) -> Path:
        """Return where an output goes. Real plates have a folder of their own, outside git."""
        first = _listed(about)[0]
        folder = self.out / "plates" if plate and not first.attrs["synthetic"] else self.out
        if isinstance(about, list):
            return folder / name
        split_by = about.attrs["split_by"]
        suffix = "" if split_by in ("specimen", "field") else f"_by_{split_by}"
        return folder / about.attrs["name"] / Path(name).with_stem(Path(name).stem + suffix)

    def _profile_note(self) -> str:
        return f"{self.name} profile" + (", cut short: not a result" * self._cut_short)

    def figure(
        self, figure: Figure, name: str, about: About, plate: bool = False, split: bool = True
    ) -> None:
        """Caption a figure with the data behind it, save it and show it.

        ``plate`` marks a figure that shows a collection's pixels; ``split=False`` one that does
        not depend on a split, or names its splits itself.
        """
        tables = _listed(about)
        lines = [*(captions.caption(table, split) for table in tables), self._profile_note()]
        style.stamp(figure, lines, synthetic=any(table.attrs["synthetic"] for table in tables))
        with store.atomic(path := self.path(f"{name}.png", about, plate)) as temporary:
            figure.savefig(temporary)
        display(Image(filename=path, width=round(figure.bbox.width), alt=figure.get_suptitle()))
        plt.close(figure)

    def table(
        self, table: pd.DataFrame, name: str, about: About, split: bool = True
    ) -> pd.DataFrame:
        """Save a table with its collection, split and size, and return it for reading."""
        described = (captions.caption(each, split) for each in _listed(about))
        source = {"profile": self._profile_note(), "data": "; ".join(described)}
        named = table.index.names != [None]
        write_table(
            table.reset_index(drop=not named).assign(**source), self.path(f"{name}.csv", about)
        )
        shown = in_percent(table)
        return shown.rename(index=captions.display_name) if named else shown

    def has(self, name: str, about: About) -> bool:
        """Say whether a notebook of this run has saved a table."""
        return self.path(f"{name}.csv", about).exists()

    def read(self, name: str, about: About) -> pd.DataFrame:
        """Read a table that another notebook of this run saved."""
        path = self.path(f"{name}.csv", about)
        if not self.has(name, about):
            raise InputError(f"{path} is missing. Run the earlier notebooks with these settings.")
        return pd.read_csv(path).drop(columns=["profile", "data"], errors="ignore")

    def conclude(self, text: str) -> None:
        """Show a finding that the notebook worded from its results."""
        warning = "\n\n*This run was cut short. It shows the method; do not quote its numbers.*"
        safe = text.replace("<", "&lt;").replace("$", r"\$").replace("[", r"\[")
        display(Markdown(safe + warning * self._cut_short))
