"""The model file: a zip of plain NumPy arrays, one of which is a JSON description."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rockutils import store
from rockutils.errors import InputError

FORMAT = 2
#: The texture features of format 1, which did not state them.
FIRST_RECIPE: dict[str, Any] = {"blocks": (5, 7, 9, 11), "all_tiles": True}


def write(path: Path, about: dict[str, Any], arrays: store.Arrays) -> None:
    """Write a model file, which replaces any old one only once it is whole and on disk."""
    text = json.dumps({"format": FORMAT} | about, indent=1).encode()
    with store.atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, about=np.frombuffer(text, np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def _from_format_1(about: dict[str, Any], arrays: store.Arrays) -> None:
    """Add what format 2 states. Format 1 knows only those training images that it compares with."""
    parts = ["familiarity"]
    if about["settings"]["kind"] == "Texture":
        about["settings"] |= FIRST_RECIPE
        parts.append("classifier")
    for part in parts:
        arrays |= {f"{part}.{name}": np.array(value) for name, value in FIRST_RECIPE.items()}
    about["scores"]["notes"] = []
    arrays["split.identity"] = arrays["familiarity.identity"]


def read(path: Path) -> tuple[dict[str, Any], store.Arrays]:
    """Read a model file. Nothing in it is ever run."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give one that `rockutils train` wrote.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as entries:
            arrays = dict(entries)
        about = json.loads(arrays.pop("about").tobytes())
        version = about.pop("format")
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
        raise InputError(
            f"{path} is damaged, or is not a rockutils model. Copy it again, or train it again."
        ) from None
    if version == 1:
        _from_format_1(about, arrays)
    elif version != FORMAT:
        raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade rockutils.")
    return about, arrays
