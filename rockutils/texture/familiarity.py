"""Tell whether an image is like the training images, and which of them it is most like."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import euclidean_distances

from rockutils.data.groups import grouped
from rockutils.data.images import identities
from rockutils.data.splits import folds_in_turn
from rockutils.texture.features import column_spread, texture_features, working_scale
from rockutils.texture.tiles import COLUMNS

MOST_REFERENCES = 3000
#: Distance in all columns notices another microscope; in the last block's, another subject.
VIEWS = COLUMNS.ravel(), COLUMNS[:, -1].ravel()


def _distances(features: np.ndarray, references: np.ndarray, view: np.ndarray) -> np.ndarray:
    references = references.astype(np.float32)
    mean, spread = references.mean(axis=0), column_spread(references)
    return euclidean_distances(*(((x - mean) / spread)[:, view] for x in (features, references)))


def _nearest(features: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the distance to the nearest reference in each view, (images, views)."""
    blocks = np.array_split(features, -(-len(features) // 4096))
    return np.block([[_distances(b, references, v).min(1)[:, None] for v in VIEWS] for b in blocks])


@dataclass(repr=False, eq=False)
class Familiarity(BaseEstimator):
    """Flags images that lie farther from the training images than a new specimen usually does.

    Parameters
    ----------
    false_alarms
        The share of held-out training images that are called unfamiliar.
    levels
        As in `Texture`, whose features it shares.
    """

    false_alarms: float = 0.06
    levels: int = 3

    def fit(self, table: pd.DataFrame) -> Self:
        """Remember up to 3,000 images, and how far each held-out group lies from the others."""
        table = grouped(table).sort_values(["label", "group"], kind="stable")
        scale = working_scale(table, self.levels)
        table = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_REFERENCES).round())]
        features = texture_features(table, scale)
        texts = {
            name: table[name].fillna("").to_numpy(str) for name in ("name", "label", "specimen")
        }
        folds = folds_in_turn(texts["label"], groups := table["group"].to_numpy(), 10)
        distances = np.vstack([_nearest(features[held], features[~held]) for held in folds])
        usual = np.quantile(distances, 0.9, axis=0) + 1e-6
        limit = np.quantile((distances / usual).max(axis=1), 1 - self.false_alarms)
        self.state_ = scale | texts | {"references": features, "limits": usual * limit}
        self.state_ |= {"group": groups, "identity": np.array(identities(table))}
        return self

    def strangeness(self, table: pd.DataFrame) -> np.ndarray:
        """Return how far each image is from the training images; above 1 is unfamiliar."""
        distances = _nearest(texture_features(table, self.state_), self.state_["references"])
        return (distances / self.state_["limits"]).max(axis=1)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Say whether each image is unfamiliar."""
        return self.strangeness(table) > 1

    def similar(self, table: pd.DataFrame, count: int = 3) -> list[list[dict[str, str]]]:
        """List each image's nearest training images: one to a group, and none from its own."""
        columns = ["name", "label", "identity", "specimen", "group"]
        known = pd.DataFrame({name: self.state_[name] for name in columns})
        features = texture_features(table, self.state_)
        distances = _distances(features, self.state_["references"], VIEWS[0])
        found, ids = [], known["specimen"].str.split("/").str[-1]  # without a class folder
        for row, identity, specimen in zip(
            distances, identities(table), table["specimen"], strict=True
        ):
            own = (known["identity"] == identity) | (ids == str(specimen).split("/")[-1])
            ranked = known.iloc[np.argsort(row)]
            others = ranked[~ranked["group"].isin(known["group"][own])].drop_duplicates("group")
            found.append(others.head(count)[columns[:3]].to_dict("records"))
        return found
