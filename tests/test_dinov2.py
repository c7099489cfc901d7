import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rockutils.errors import InputError
from rockutils.machine import cpu_dtype
from rockutils.texture.dinov2 import add_tokens
from rockutils.texture.engine import Engine
from rockutils.texture.graph import Graph

REFERENCE = np.load(Path(__file__).parent / "data" / "backbone_features.npz")["dinov2s_224x224"]


def pattern(height, width):
    i, j, c = np.indices((height, width, 3))
    values = i * (3 + c) + j * (7 - 2 * c) + (i // 13) * (j // 17) * (29 + 11 * c)
    return (values % 256).astype(np.uint8)[None]


def tokens(images, blocks, dtype="float32"):
    def build():
        graph = Graph(images.shape)
        output = add_tokens(graph, "pixels", images.shape[1:3], blocks)
        return graph.finish(tokens=(output, "abcd")).SerializeToString()

    return Engine([images.shape, blocks], build, dtype)([images])[0]


@pytest.mark.parametrize("dtype", dict.fromkeys(["float32", cpu_dtype()]))
def test_class_token_matches_timm(dtype):
    found, tolerance = tokens(pattern(224, 224), [11], dtype), 1e-3 if dtype == "float32" else 5e-2
    assert found.dtype == np.float32
    assert np.linalg.norm(found[0, 0, 0] - REFERENCE) < tolerance * np.linalg.norm(REFERENCE)


def test_blocks_come_in_the_order_asked():
    both, first = tokens(pattern(56, 84), [1, 0]), tokens(pattern(56, 84), [0])
    assert both.shape == (1, 2, 5 + 4 * 6, 384)
    np.testing.assert_allclose(both[:, 1:], first, atol=1e-4)


def test_images_in_a_batch_do_not_mix():
    images = np.concatenate([pattern(56, 84), 255 - pattern(56, 84)])
    np.testing.assert_allclose(tokens(images, [1, 0])[1:], tokens(images[1:], [1, 0]), atol=1e-3)


def test_patches_come_row_by_row():
    images = np.full((2, 56, 84, 3), 128, np.uint8)
    images[1, 14:28, 56:70] = pattern(14, 14)
    plain, marked = tokens(images, [1, 0])[:, 1, 5:]
    change = np.linalg.norm(marked - plain, axis=1)
    assert np.unravel_index(change.argmax(), (4, 6)) == (1, 4)


def test_the_default_model_loads_neither_tensorflow_nor_telemetry(sections):
    code = (
        "import sys, rockutils\n"
        "table = rockutils.load_collection(sys.argv[1]).iloc[::9]\n"
        "with rockutils.store.scratch():\n"
        "    rockutils.make_model(disturbed=0).fit(table)\n"
        "assert 'openvino' in sys.modules\n"
        "assert not [name for name in sys.modules if 'openvino_telemetry' in name]\n"
        "assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code, sections], check=False).returncode == 0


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
        add_tokens(Graph((1, *size, 3)), "pixels", size, blocks)
