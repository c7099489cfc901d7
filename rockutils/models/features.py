"""Frozen features of a table's images, as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rockutils import store
from rockutils.data.images import Size
from rockutils.data.pixels import Images, as_rows, identities, load_pixels
from rockutils.errors import InputError
from rockutils.models.names import BACKBONES


@dataclass(repr=False, eq=False)
class Features(TransformerMixin, BaseEstimator):
    """Turn a table, or a list of images, into features. Each image's are computed only once.

    Parameters
    ----------
    name
        A backbone, for its last feature map averaged over space, as ImageNet left it. Or
        ``texture``, for our default model's features, whose scale ``fit`` takes from the images.
    size
        The height and width to which a backbone's images are squeezed.
    """

    name: str
    size: Size = (224, 224)

    def fit(self, table: Images, y: Any = None) -> Self:
        """Learn the images' scale, if the features need it. Labels are never used."""
        if self.name not in ("texture", *BACKBONES):
            raise InputError(f"name is {self.name!r}. Choose texture, {', '.join(BACKBONES)}.")
        if self.name == "texture":
            from rockutils.texture.features import Recipe

            self.recipe_ = Recipe.fit(as_rows(table))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self.name != "texture" or hasattr(self, "recipe_")

    def transform(self, table: Images) -> np.ndarray:
        """Return ``float32`` features, (images, features)."""
        check_is_fitted(self)
        rows = as_rows(table)
        if self.name == "texture":  # Each kind waits only for its own runtime.
            from rockutils.texture.features import texture_features

            return texture_features(rows, self.recipe_)
        from rockutils.models.backbones import extract_features
        from rockutils.models.runtime import fast_dtype

        def compute(positions: list[int]) -> np.ndarray:
            pixels = load_pixels(rows.iloc[positions], self.size)
            return extract_features(pixels, self.name, fast_dtype())

        settings = self.name, self.size, fast_dtype()
        return store.Rows("features", settings, identities(rows), compute).stacked()
