"""Tell whether an image is like the training images, and which of them it is most like."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from rockutils.data.pixels import identities
from rockutils.data.splits import folds_in_turn
from rockutils.store import Arrays
from rockutils.texture.features import Recipe, column_spread, texture_features

MOST_REFERENCES = 3000
FALSE_ALARMS = 0.06  # the share of held-out training images that are called unfamiliar


def _distances(features: np.ndarray, references: np.ndarray, columns: np.ndarray) -> np.ndarray:
    references = references.astype(np.float32)
    mean, spread = references.mean(axis=0), column_spread(references)
    ours, theirs = (features - mean) / spread, (references - mean) / spread
    return euclidean_distances(ours[:, columns.ravel()], theirs[:, columns.ravel()])


def _nearest(features: np.ndarray, references: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return two distances to the nearest reference, (images, 2).

    That in all columns notices another microscope; that in the last block's, another subject.
    """
    views = recipe.columns, recipe.columns[:, -1]
    return np.column_stack([_distances(features, references, view).min(axis=1) for view in views])


@dataclass(repr=False, eq=False)
class Familiarity:
    """Flags images that lie farther from the training images than a new specimen usually does."""

    state_: Arrays

    @classmethod
    def learn(cls, table: pd.DataFrame, recipe: Recipe) -> Self:
        """Remember up to 3,000 images, and how far each held-out group lies from the others."""
        table = table.sort_values(["label", "group"], kind="stable")
        table = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_REFERENCES).round())]
        features = texture_features(table, recipe)
        state = {n: table[n].fillna("").to_numpy(str) for n in ("name", "label", "specimen")}
        state |= {"group": table["group"].to_numpy(), "identity": np.array(identities(table))}
        folds = folds_in_turn(state["label"], state["group"], 10)
        distances = np.vstack([_nearest(features[held], features[~held], recipe) for held in folds])
        usual = np.quantile(distances, 0.9, axis=0) + 1e-6
        limit = np.quantile((distances / usual).max(axis=1), 1 - FALSE_ALARMS)
        return cls(state | recipe.arrays() | {"references": features, "limits": usual * limit})

    @property
    def recipe(self) -> Recipe:
        """How its features are made."""
        return Recipe.of(self.state_)

    def far(self, features: np.ndarray) -> np.ndarray:
        """Say whether each image is unfamiliar, from its features."""
        distances = _nearest(features, self.state_["references"], self.recipe)
        return (distances / self.state_["limits"]).max(axis=1) > 1

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Say whether each image is unfamiliar."""
        return self.far(texture_features(table, self.recipe))

    def similar(self, table: pd.DataFrame, count: int = 3) -> list[list[dict[str, str]]]:
        """List each image's nearest training images: one to a group, and none from its own."""
        columns = ["name", "label", "identity", "specimen", "group"]
        known = pd.DataFrame({name: self.state_[name] for name in columns})
        features = texture_features(table, self.recipe)
        distances = _distances(features, self.state_["references"], self.recipe.columns)
        ids = known["specimen"].str.split("/").str[-1]  # without a class folder
        found = []
        for row, identity, specimen in zip(
            distances, identities(table), table["specimen"], strict=True
        ):
            own = (known["identity"] == identity) | (ids == str(specimen).split("/")[-1])
            ranked = known.iloc[np.argsort(row)]
            others = ranked[~ranked["group"].isin(known["group"][own])].drop_duplicates("group")
            found.append(others.head(count)[columns[:3]].to_dict("records"))
        return found
