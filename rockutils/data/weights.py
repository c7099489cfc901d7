"""Pinned ImageNet weights, from the Hugging Face hub or from a folder of the user's."""

import functools
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open
from tqdm import tqdm

from rockutils import store
from rockutils.errors import InputError, UnavailableError
from rockutils.machine import say
from rockutils.store import digests

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # mean and SD of pixels / 255


class Source(NamedTuple):
    """Where a network's ``model.safetensors`` comes from, its checksum, and its licence.

    The licence is the one that the repository states at that revision.
    """

    repository: str
    revision: str
    sha256: str
    licence: str


SOURCES = {
    "vgg16": Source(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        "BSD-3-Clause",
    ),
    "efficientnetv2b0": Source(
        "timm/tf_efficientnetv2_b0.in1k",
        "30b1df5883752d711e047538d9b01db797782818",
        "e134f5fc07f28cff44a0601a13d79d2eff6304fa7ed7d64332984e227c2785b3",
        "Apache-2.0",
    ),
    "resnet50": Source(
        "timm/resnet50.tv_in1k",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        "BSD-3-Clause",
    ),
    "densenet121": Source(
        "timm/densenet121.tv_in1k",
        "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",
        "c894c6d9caa317a8ca1942986dee7a16a86c77734a4d691d2abe05389cfef358",
        "Apache-2.0",
    ),
    "inceptionv3": Source(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        "Apache-2.0",
    ),
    "dinov2s": Source(
        "timm/vit_small_patch14_reg4_dinov2.lvd142m",
        "c04b5193082a8d5b0c4856c7937384a48136c5de",
        "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
        "Apache-2.0",
    ),
}


def _from_hub(name: str, source: Source) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file = source.repository, "model.safetensors"
    cached = try_to_load_from_cache(*file, revision=source.revision)
    if isinstance(cached, str):
        return Path(cached)
    say(f"Downloading the weights of {name}: {source.repository}, licence {source.licence}.")
    try:
        return Path(hf_hub_download(*file, revision=source.revision, tqdm_class=tqdm))
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        raise UnavailableError(
            f"The pretrained weights of {name} are not on disk, and huggingface.co did not "
            f"supply them ({type(error).__name__}). Connect and try again; or run `rockutils "
            "weights --out FOLDER` on a connected machine, copy FOLDER here and set "
            "ROCKUTILS_WEIGHTS to it."
        ) from error


def weights_file(name: str) -> Path:
    """Return the verified file: ``$ROCKUTILS_WEIGHTS/NAME.safetensors``, or else the hub's."""
    if name not in SOURCES:
        raise InputError(f"Unknown backbone {name!r}. Choose from {', '.join(SOURCES)}.")
    source = SOURCES[name]
    folder = os.environ.get("ROCKUTILS_WEIGHTS")
    path = Path(folder).expanduser() / f"{name}.safetensors" if folder else _from_hub(name, source)
    if digests([path]) != [source.sha256]:
        url = f"https://huggingface.co/{source.repository}/resolve/{source.revision}"
        state = "is damaged or is another file" if path.exists() else "is missing"
        raise UnavailableError(f"{path} {state}. Save {url}/model.safetensors under that name.")
    return path


@functools.cache
def load_weights(name: str) -> dict[str, np.ndarray]:
    """Return a network's arrays under timm's names, without the ImageNet classifier."""
    classifier = ("pre_logits.", "head.", "fc.", "classifier.", "AuxLogits.")
    with safe_open(weights_file(name), framework="numpy") as file:
        names = file.keys()
        return {key: file.get_tensor(key) for key in names if not key.startswith(classifier)}


def gather(folder: Path | None = None) -> list[Path]:
    """Fetch and verify every network's weights; also copy them into a folder if given one."""
    paths = [weights_file(name) for name in SOURCES]
    if folder is None:
        return paths
    copies = [folder / f"{name}.safetensors" for name in SOURCES]
    for path, copy in zip(paths, copies, strict=True):
        with store.atomic(copy) as temporary:
            shutil.copyfile(path, temporary)
    return copies
