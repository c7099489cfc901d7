"""What a notebook needs around its lesson: data, splits, and labelled outputs."""

import inspect
import json
import logging
import os
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import Code, Image, Markdown, display
from matplotlib.figure import Figure

from rockutils import origins, store
from rockutils.data import public
from rockutils.data.collection import load_collection
from rockutils.data.groups import joined, with_groups
from rockutils.data.splits import Split, holdout, make_folds, splits
from rockutils.data.tables import write_table
from rockutils.errors import InputError, some
from rockutils.models.names import make_model
from rockutils.plots import captions, style
from rockutils.plots.readable import readable
from rockutils.scoring import fitting
from rockutils.scoring.metrics import Predictions
from rockutils.study import profiles, sweeps

type About = pd.DataFrame | list[pd.DataFrame]
RECORDED = ["profile", "data", "parameters"]  # the columns that every saved table ends with


def _listed(about: About) -> list[pd.DataFrame]:
    return about if isinstance(about, list) else [about]


def show_source(function: Any) -> Code:
    """Display the code of a step that the package holds and a notebook teaches."""
    return Code(inspect.getsource(function), language="python")


def plain_markdown(text: str) -> str:
    """Keep a user's names in a finding from becoming tags, links or formulas."""
    return text.replace("<", "&lt;").replace("$", r"\$").replace("[", r"\[")


def usual_runs() -> Path:
    """Return ``runs/``: the checkout's for its own notebooks, else the working folder's."""
    ours = Path.cwd().resolve().is_relative_to(public.home().resolve() / "notebooks")
    return (public.home() if ours else Path.cwd()) / "runs"


class Study:
    """A notebook's settings.

    Parameters
    ----------
    profile
        ``quick``, ``standard`` or ``paper``.
    out
        Where figures and tables go; by default ``runs/PROFILE``. Those of a run with changed
        parameters go into a folder of their own below it, under ``sweeps/``.
    figure_format
        ``pdf`` or ``svg`` also saves each figure in that format, without its caption.
    notebook
        The number of one of our notebooks, whose usual parameters are known.
    """

    def __init__(
        self,
        profile: str = "quick",
        out: str = "",
        seed: int = 0,
        figure_format: str = "png",
        notebook: str = "",
    ):
        shell = get_ipython()
        values, defaults = sweeps.parameters(shell.user_ns if shell else {}, notebook)
        if profile not in profiles.PROFILES:
            raise InputError(f"profile is {profile!r}. Choose from {', '.join(profiles.PROFILES)}.")
        if figure_format not in profiles.FORMATS:
            raise InputError(f"figure_format is {figure_format!r}. Choose png, pdf or svg.")
        self.name, self.seed, self.figure_format = profile, seed, figure_format
        self.profile = profiles.PROFILES[profile]
        self.full = self.profile.full
        self.shortened = ""  # A notebook says here what it cut, and its outputs repeat that.
        self.parameters = values | {"profile": profile, "seed": seed}
        self.parameters.pop("out", None)
        root = Path(out).expanduser().absolute() if out else usual_runs() / profile
        if root.resolve() == (public.home() / "figures").resolve():
            raise InputError("Only `rockutils run --out figures` may replace figures/.")
        self.out = sweeps.folder_for(root, self.parameters, {"seed": 0} | defaults)
        origins.used.clear()
        logging.basicConfig(format="  %(message)s")
        fitting.log.setLevel(os.environ.get("ROCKUTILS_LOG", "WARNING"))
        plt.rcParams.update(style.settings())

    def load(self, data: str, split_by: str = "") -> pd.DataFrame:
        """Load a whole collection and group it."""
        table = with_groups(load_collection(data), split_by or None)
        if sets := joined(table):
            print(f"Joined, since they share a field: {some(' + '.join(ids) for ids in sets)}.")
        return table

    def load_for_grid(self, data: str, split_by: str = "") -> pd.DataFrame:
        """Load a collection for the grid of networks, or a sample if the profile is not full."""
        if self.full:
            return self.load(data, split_by)
        self.shortened = "a few epochs on a sample of the images"
        shuffled = load_collection(data).sample(frac=1, random_state=self.seed)
        sample = shuffled.groupby("label").head(profiles.SHORT_GRID_IMAGES).sort_index()
        return with_groups(sample.reset_index(drop=True), split_by or None)

    def model(self, name: str, **settings: Any) -> Any:
        """Make a named model as this profile trains it, with this study's seed."""
        model = make_model(name)
        if getattr(model, "epochs", 0):
            model.set_params(views=self.profile.views, seed=self.seed)
        if not self.full and name == "fusion":
            model.set_params(**profiles.SHORT_FUSION)
        if not self.full and getattr(model, "head", "") == "flatten":
            model.set_params(**profiles.SHORT_GRID)
        return model.set_params(**settings)

    def holdout(self, table: pd.DataFrame) -> Split:
        """Return the study's 70/10/20 split of a table."""
        return holdout(table, self.seed)

    def splits(self, table: pd.DataFrame, repeats: int = 1) -> list[Split]:
        """Return the outer folds."""
        return splits(table, make_folds(table, repeats, self.seed))

    def trial(self, model: Any, table: pd.DataFrame) -> fitting.Run:
        """Fit on the 70/10/20 split, for curves and for the accuracy on each of its parts."""
        return fitting.run(model, self.holdout(table), Split._fields)

    def cross_validate(self, model: Any, table: pd.DataFrame, repeats: int = 1) -> Predictions:
        """Predict every image with a model that is fitted afresh on the other folds."""
        return fitting.predict_splits(model, self.splits(table, repeats))

    def assess(self, model: Any, table: pd.DataFrame) -> Predictions:
        """Cross-validate a network; or, if the profile is not full, take its `trial`'s test."""
        return self.cross_validate(model, table) if self.full else self.trial(model, table).test

    def _file(self, name: str, about: About) -> Path:
        if isinstance(about, list):
            return Path(name)
        split_by = about.attrs["split_by"]
        suffix = "" if split_by in ("specimen", "field") else f"_by_{split_by}"
        return about.attrs["name"] / Path(name).with_stem(Path(name).stem + suffix)

    def path(self, name: str, about: About, plate: bool = False) -> Path:
        """Return where an output goes. Real plates have a folder of their own, outside git."""
        real = plate and not _listed(about)[0].attrs["synthetic"]
        return (self.out / "plates" if real else self.out) / self._file(name, about)

    def _profile_note(self) -> str:
        return f"{self.name} profile" + (f", shortened: {self.shortened}" if self.shortened else "")

    def _recorded(self) -> str:
        return json.dumps(self.parameters, default=str, ensure_ascii=False)

    def figure(
        self, figure: Figure, name: str, about: About, plate: bool = False, split: bool = True
    ) -> None:
        """Caption a figure with the data behind it, save it and show it.

        ``plate`` marks a figure that shows a collection's pixels; ``split=False`` one that does
        not depend on a split, or names its splits itself. A diagram is ``about`` an empty list.
        """
        tables = _listed(about)
        path = self.path(f"{name}.png", about, plate)
        style.settle(figure, synthetic=any(table.attrs["synthetic"] for table in tables))
        if self.figure_format != "png":
            entry = "Subject" if self.figure_format == "pdf" else "Description"
            with store.atomic(path.with_suffix(f".{self.figure_format}")) as temporary:
                figure.savefig(temporary, metadata={entry: self._recorded()})
        if tables:
            style.stamp(figure, f"{captions.joint_caption(tables, split)}; {self._profile_note()}")
        with store.atomic(path) as temporary:
            figure.savefig(temporary, metadata={"Description": self._recorded()})
        described = {"alt": figure.get_suptitle()}
        display(Image(filename=path, width=round(figure.bbox.width), metadata=described))
        plt.close(figure)

    def table(
        self, table: pd.DataFrame, name: str, about: About, split: bool = True
    ) -> pd.DataFrame:
        """Save a table with its collection, split, size and parameters; return it for reading."""
        described = captions.joint_caption(_listed(about), split)
        source = dict(
            zip(RECORDED, [self._profile_note(), described, self._recorded()], strict=True)
        )
        named = table.index.names != [None]
        saved = table.reset_index(drop=not named).assign(**source)
        write_table(saved, self.path(f"{name}.csv", about))
        return readable(table)

    def has(self, name: str, about: About) -> bool:
        """Say whether a notebook of this run has saved a table."""
        return self.path(f"{name}.csv", about).exists()

    def read(self, name: str, about: About) -> pd.DataFrame:
        """Read a table that another notebook of this run saved."""
        path = self.path(f"{name}.csv", about)
        if not self.has(name, about):
            raise InputError(f"{path} is missing. Run the earlier notebooks with these settings.")
        return pd.read_csv(path).drop(columns=RECORDED, errors="ignore")

    def show_standard(self, name: str, about: About, columns: str = "") -> None:
        """Where this run does less, show the committed table, or its ``columns`` by a pattern."""
        path = public.home() / "figures" / self._file(f"{name}.csv", about)
        public_data = all(table.attrs.get("original") is not None for table in _listed(about))
        if not self.full and public_data and path.exists():
            table = pd.read_csv(path)
            print(f"Committed, from the {table['profile'].iloc[0]}. {table['data'].iloc[0]}")
            table = table.drop(columns=RECORDED, errors="ignore")
            names = table.columns[: 2 if "against" in table else 1]
            display(readable(table.set_index(list(names)).filter(regex=columns or ".")))

    def conclude(self, text: str) -> None:
        """Show a finding that the notebook worded from its results, and hand it to the runner."""
        safe = plain_markdown(text)
        if self.shortened:
            safe += f"\n\n*This lesson was shortened: {self.shortened}. Do not quote its numbers.*"
        used = sorted(origins.used.items())
        names = "date", "commit", "device", "fits"
        trained = [dict(zip(names, (*origin, fits), strict=True)) for origin, fits in used]
        display(Markdown(safe), metadata={"rockutils": {"finding": text, "trained": trained}})
