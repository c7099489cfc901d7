from pathlib import Path

import numpy as np
import pytest

from rockutils.data import weights
from rockutils.errors import InputError, UnavailableError
from rockutils.machine import precision
from rockutils.models.architectures import STAGES
from rockutils.models.backbones import backbone, extract_features

REFERENCE = np.load(Path(__file__).parent / "data" / "backbone_features.npz")


def pattern(height, width):
    i, j, c = np.indices((height, width, 3))
    values = i * (3 + c) + j * (7 - 2 * c) + (i // 13) * (j // 17) * (29 + 11 * c)
    return (values % 256).astype(np.uint8)[None]


def error(ours, name, size):
    theirs = REFERENCE[f"{name}_{size[0]}x{size[1]}"].ravel()
    return np.linalg.norm(np.ravel(ours) - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize("size", [(224, 224), (162, 216)])
@pytest.mark.parametrize("name", STAGES)
def test_features_match_timm(name, size):
    assert error(extract_features(pattern(*size), backbone=name), name, size) < 1e-3


@pytest.mark.parametrize("name", STAGES)
def test_thawed_blocks_change_nothing_until_they_are_trained(name):
    with precision("float32"):
        whole = backbone(name, (162, 216), thawed=2)
    assert error(np.mean(whole(pattern(162, 216)), axis=(1, 2)), name, (162, 216)) < 1e-3
    assert whole.trainable_weights


def test_as_many_blocks_learn_as_are_thawed():
    counts = [len(backbone("vgg16", None, thawed).trainable_weights) for thawed in (0, 1, 2)]
    assert counts == [0, 6, 12]
    with pytest.raises(InputError, match="from 0 to 5 blocks"):
        backbone("vgg16", thawed=6)


@pytest.mark.parametrize("images", [pattern(224, 224) / 255, pattern(224, 224)[0], pattern(20, 99)])
def test_wrong_pixels_are_refused(images):
    with pytest.raises(InputError, match="uint8 RGB"):
        extract_features(images, backbone="vgg16")


def test_weights_come_from_a_chosen_folder_and_are_verified(tmp_path, monkeypatch):
    original = weights.weights_file("efficientnetv2b0").read_bytes()
    monkeypatch.setenv("ROCKUTILS_WEIGHTS", str(tmp_path))
    copy = tmp_path / "efficientnetv2b0.safetensors"
    with pytest.raises(UnavailableError, match=r"is missing. Save https://huggingface"):
        weights.weights_file("efficientnetv2b0")
    copy.write_bytes(original[:-1])
    with pytest.raises(UnavailableError, match="damaged"):
        weights.weights_file("efficientnetv2b0")
    copy.write_bytes(original)
    assert weights.weights_file("efficientnetv2b0") == copy
