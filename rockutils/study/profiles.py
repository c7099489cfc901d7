"""How much of the study to run."""

from dataclasses import dataclass

FORMATS = "png", "pdf", "svg"  # of figures


@dataclass(frozen=True)
class Profile:
    """One scale of the study.

    Parameters
    ----------
    full
        Whether every network is trained in every fold. If not, FSHNet's backbones stay frozen,
        a lesson trains one network on one split, and the two costliest lessons are shortened.
    views
        Stored augmented views of each image; None for a fresh view in every epoch.
    repeats
        How many times each network and optimizer of the grid is trained.
    meaning
        What a reader of its results should know.
    """

    full: bool
    views: int | None
    repeats: int
    meaning: str


PROFILES = {
    "quick": Profile(
        full=False,
        views=4,
        repeats=1,
        meaning="It scores whole collections with FSHNet's backbones frozen, and shortens three "
        "lessons, which say so.",
    ),
    "standard": Profile(full=True, views=4, repeats=1, meaning="It trains every network once."),
    "paper": Profile(full=True, views=None, repeats=5, meaning="It trains the grid five times."),
}
#: What a profile that is not full shortens: the fusion, and the grid with its images of each class.
SHORT_FUSION = {"size": (128, 128), "epochs": 6, "views": 0}
SHORT_GRID = {"epochs": 5, "views": 1}
SHORT_GRID_IMAGES = 40
