from pathlib import Path

import numpy as np
import pytest

from rockutils.errors import InputError
from rockutils.models.dinov2 import dinov2_tokens
from rockutils.models.weights import load_weights

REFERENCE = np.load(Path(__file__).parent / "data" / "backbone_features.npz")["dinov2s_224x224"]


def pattern(height, width):
    i, j, c = np.indices((height, width, 3))
    values = i * (3 + c) + j * (7 - 2 * c) + (i // 13) * (j // 17) * (29 + 11 * c)
    return (values % 256).astype(np.uint8)[None]


@pytest.fixture(scope="module")
def shallow():
    return dinov2_tokens(load_weights("dinov2s"), (56, 84), [1, 0])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("mixed_bfloat16", 5e-2)])
def test_class_token_matches_timm(dtype, tolerance):
    model = dinov2_tokens(load_weights("dinov2s"), (224, 224), [11], dtype)
    tokens = np.asarray(model(pattern(224, 224)))
    assert tokens.dtype == np.float32
    assert np.linalg.norm(tokens[0, 0, 0] - REFERENCE) < tolerance * np.linalg.norm(REFERENCE)


def test_blocks_come_in_the_order_asked(shallow):
    tokens = np.asarray(shallow(pattern(56, 84)))
    first = dinov2_tokens(load_weights("dinov2s"), (56, 84), [0])(pattern(56, 84))
    assert tokens.shape == (1, 2, 5 + 4 * 6, 384)
    np.testing.assert_allclose(tokens[:, 1:], first, atol=1e-4)


def test_images_in_a_batch_do_not_mix(shallow):
    images = np.concatenate([pattern(56, 84), 255 - pattern(56, 84)])
    np.testing.assert_allclose(shallow(images)[1:], shallow(images[1:]), atol=1e-3)


def test_patches_come_row_by_row(shallow):
    images = np.full((2, 56, 84, 3), 128, np.uint8)
    images[1, 14:28, 56:70] = pattern(14, 14)
    plain, marked = np.asarray(shallow(images))[:, 1, 5:]
    change = np.linalg.norm(marked - plain, axis=1)
    assert np.unravel_index(change.argmax(), (4, 6)) == (1, 4)


@pytest.mark.parametrize(
    ("size", "blocks", "remedy"),
    [
        ((100, 224), [0], "multiples of 14"),
        ((0, 224), [0], "multiples of 14"),
        ((224, 224), [12], "0 to 11"),
        ((224, 224), [], "0 to 11"),
    ],
)
def test_impossible_settings_are_refused(size, blocks, remedy):
    with pytest.raises(InputError, match=remedy):
        dinov2_tokens({}, size, blocks)
