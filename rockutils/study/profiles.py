"""How much of the study to run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """One scale of the study.

    Parameters
    ----------
    thinning
        The most groups of each class and images of each group; None for all images. A thinned
        study scores its networks on one held-out set instead of cross-validating them.
    epochs
        A cap on the papers' epochs; None for no cap.
    views
        Cached augmented views of each image; None for a fresh view in every epoch.
    repeats
        How many times each network and optimizer of the grid is trained.
    """

    thinning: tuple[int, int] | None
    epochs: int | None
    views: int | None
    repeats: int

    @property
    def shortened(self) -> bool:
        """Whether data or epochs are cut, so that scores show the method and prove nothing."""
        return bool(self.thinning or self.epochs)


PROFILES = {
    "quick": Profile(thinning=(6, 2), epochs=2, views=1, repeats=1),
    "standard": Profile(thinning=None, epochs=None, views=4, repeats=1),
    "paper": Profile(thinning=None, epochs=None, views=None, repeats=5),
}
