"""The words that say which collection, split and size a result comes from."""

import pandas as pd

from rockutils.data.public import class_name

NAMES = {
    "vgg16": "VGG16",
    "efficientnetv2b0": "EfficientNetV2B0",
    "resnet50": "ResNet50",
    "densenet121": "DenseNet121",
    "inceptionv3": "InceptionV3",
    "vgg16+inceptionv3": "VGG16+InceptionV3",
    "fusion": "VGG16+EfficientNetV2B0",
    "fshnet": "FSHNet",
    "fshnet-printed": "FSHNet, printed Relief",
    "fshnet-frozen": "FSHNet, frozen",
    "fshnet-frozen-printed": "FSHNet, frozen, printed Relief",
    "planted": "Planted map",
    "efficientnetv2b0-frozen": "EfficientNetV2B0, frozen",
    "colour": "Six colour numbers",
    "majority": "Majority class",
    "texture": "Texture model (ours)",
    "adam": "Adam",
    "rmsprop": "RMSprop",
    "sgd": "SGD",
    "adadelta": "Adadelta",
}


def display_name(name: object) -> str:
    """Return a model's or a public class's name as figures write it; keep any other text.

    >>> display_name("vgg16-adam"), display_name(("vgg16", "AMdst")), display_name("K-feldspar")
    ('VGG16, Adam', 'VGG16, Argillaceous mudstone', 'K-feldspar')
    """
    if isinstance(name, tuple):
        return ", ".join(display_name(part) for part in name)
    text = str(name)
    if text not in NAMES and all(part in NAMES for part in text.split("-")):
        return display_name(tuple(text.split("-")))
    return NAMES.get(text) or class_name(text)


def collection_name(table: pd.DataFrame) -> str:
    """Name a table's collection, with any warning that its pixels need."""
    name = table.attrs.get("name", "table")
    if table.attrs.get("synthetic"):
        return f"{name} (drawn by a program, not real rock)"
    return f"{name} (not the pinned files)" if table.attrs.get("original") is False else name


def split_name(split_by: str) -> str:
    """Say what a score under this split is."""
    notes = {"image": " (the papers' protocol)", "field": " (an upper bound)"}
    return f"split by {split_by.replace('_', ' ')}{notes.get(split_by, '')}"


def caption(table: pd.DataFrame, split: bool = True) -> str:
    """Describe a table in one line: collection, size and split."""
    unit = table.attrs.get("split_by", "image") if split else "image"
    groups = f" in {table['group'].nunique():,} groups" if unit != "image" else ""
    text = f"{collection_name(table)}: {len(table):,} images{groups}"
    return f"{text}, {split_name(unit)}" if split and "split_by" in table.attrs else text


def joint_caption(tables: list[pd.DataFrame], split: bool = True) -> str:
    """Describe several tables, naming each kind of split only once."""
    by_split: dict[str, list[str]] = {}
    for table in tables:
        size, comma, kind = caption(table, split).partition(", split by ")
        by_split.setdefault(comma + kind, []).append(size)
    return "; ".join(" and ".join(sizes) + kind for kind, sizes in by_split.items())
