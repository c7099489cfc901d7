"""What is known of the public collections: sources, checksums, class names and file names."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rockutils.store import digests

CATALOGUE = Path(__file__).with_name("catalogue")


class Source(NamedTuple):
    """A folder of a GitHub repository at one commit."""

    repository: str
    commit: str
    folder: str


SOURCES = {
    "nanjing": Source(
        "TongZhang-zt/rock_identification", "19ee68577620175d47dd5d55208e3f36c8da254c", "datasets"
    ),
    "sycamore": Source(
        "ieferreira/DigitalPetrography",
        "d9da44bfd20af1b09f182ea30b1711c89df8860e",
        "MudstoneClassification",
    ),
    "alteration": Source(
        "emreunsal33/wsss-hydrothermal-alteration",
        "f2657a72aeba221fe28a7a8d80791b35417ab072",
        "data/images",
    ),
}
NANJING_NAME = r"(?:^|/)(?P<type>[火变沉]\d+)[^\d/]+(?P<section>\d)-(?P<frame>\d)\.\w+$"
SYCAMORE_NAME = r"(?:^|/)sample_(?P<specimen>[^_/]+)_(?P<magnification>2\.5X|10X)_PP_[^/]+$"


def home() -> Path:
    """Return the checkout that the package runs from, or else the working folder."""
    checkout = Path(__file__).parents[2]
    return checkout if (checkout / "run_all.sh").exists() else Path.cwd()


def data_folder() -> Path:
    """Return where the public collections live: ``$ROCKUTILS_DATA``, or else ``data/``."""
    return Path(os.environ.get("ROCKUTILS_DATA") or home() / "data").expanduser().absolute()


def manifest(name: str) -> pd.DataFrame:
    """Return each file's ``name`` here, its ``source`` in the repository, and its ``sha256``."""
    listed = pd.read_csv(CATALOGUE / f"{name}_files.csv", dtype=str)
    return listed.assign(source=SOURCES[name].folder + "/" + listed.get("source", listed["name"]))


def listing(name: str) -> pd.DataFrame:
    """Return each file's ``name``, ``label`` and ``specimen``, without downloading any."""
    names = manifest(name)["name"]
    table = pd.DataFrame({"name": names, "label": names.str.split("/").str[0], "specimen": None})
    table = table.assign(**facts_in_names(names))
    table.attrs = {"name": name, "synthetic": False, "original": True}
    return table


def is_original(name: str, table: pd.DataFrame) -> bool:
    """Say whether a table holds exactly the pinned files, each under its own name."""
    listed = manifest(name)
    found = zip(table["name"], (digest[:32] for digest in digests(table["path"])), strict=True)
    return dict(found) == dict(zip(listed["name"], listed["sha256"], strict=True))


def sealed() -> list[str]:
    """Return the Sycamore specimens that were kept from the texture model's development."""
    return list(pd.read_csv(CATALOGUE / "sycamore_sealed.csv", dtype=str)["specimen"])


@functools.cache
def classes() -> pd.DataFrame:
    """Return each class's English name and description. The translations are ours."""
    return pd.read_csv(CATALOGUE / "classes.csv", keep_default_na=False).set_index("key")


def class_name(label: str) -> str:
    """Return the English name of a public collection's class; any other label is kept.

    >>> class_name("AMdst"), class_name("my rock")
    ('Argillaceous mudstone', 'my rock')
    """
    return classes()["name"].get(label, label)


def facts_in_names(names: pd.Series) -> pd.DataFrame:
    """Return the columns that Nanjing's or Sycamore's file names hold; none for other names."""
    sycamore, nanjing = names.str.extract(SYCAMORE_NAME), names.str.extract(NANJING_NAME)
    if sycamore["specimen"].notna().mean() > 0.5:
        return sycamore.assign(light="PPL")
    if not nanjing["type"].notna().mean() > 0.5:
        return pd.DataFrame(index=names.index)
    frame = nanjing["frame"].astype(float)
    rock_group = nanjing["type"].str[0].map(class_name, na_action="ignore")
    rock_type = nanjing["type"].map(class_name, na_action="ignore")
    return pd.DataFrame(
        {
            "label": rock_group if rock_group.nunique() > 1 else rock_type,
            "specimen": nanjing["type"] + "-" + nanjing["section"],
            "light": frame.map({1: "PPL", 9: "gypsum"} | dict.fromkeys(range(2, 9), "XPL")),
            "angle": (15 * (frame - 2)).where(frame.between(2, 8)),
            "rock_type": rock_type,
        }
    )
