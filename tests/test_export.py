import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from rockutils import InputError, load_model, make_model, read_image
from rockutils.cli import main
from rockutils.data.outputs import is_export
from rockutils.slides import exporting

STORED = Path(__file__).parent / "data" / "format1"


def test_another_runtime_gets_the_models_answers_from_the_export(tmp_path):
    assert main(["export", str(STORED / "synthetic.model"), "--out", str(tmp_path / "m.onnx")]) == 0
    exported, model = onnx.load(tmp_path / "m.onnx"), load_model(STORED / "synthetic.model")
    assert is_export(tmp_path / "m.onnx")
    facts = {entry.key: entry.value for entry in exported.metadata_props}
    assert json.loads(facts["classes"]) == list(model.classifier.classes_)
    assert list(json.loads(facts["weights_licences"]).values()) == ["Apache-2.0"]
    image = STORED / "synthetic_metamorphic.png"
    (found,) = ReferenceEvaluator(exported).run(None, {"pixels": read_image(image)[None]})
    np.testing.assert_allclose(found, model.predict(image).probabilities, atol=0.02)


def test_a_pyramid_of_tiles_exports(table, tmp_path):
    model = make_model(disturbed=0).fit(table.iloc[::6].assign(height=400, width=500))
    assert model.state_["levels"] == 3
    assert exporting.export(model, 0.5, (400, 500), tmp_path / "m.onnx") < 0.005


def test_fshnet_exports_with_its_tuned_network(table, tmp_path):
    model = make_model("fshnet", backbones=("efficientnetv2b0",), epochs=1, views=0)
    assert exporting.export(model.fit(table.iloc[::3]), 1, (99, 99), tmp_path / "m.onnx") < 0.005
    assert b'{"timm/tf_efficientnetv2_b0.in1k": "Apache-2.0"}' in (tmp_path / "m.onnx").read_bytes()


def test_an_export_that_disagrees_is_not_written(table, tmp_path, monkeypatch):
    model = make_model(disturbed=0).fit(table)
    monkeypatch.setattr(
        type(model), "_probabilities", lambda _, rows: np.full((len(rows), 3), 1 / 3)
    )
    with pytest.raises(InputError, match="differs from the model"):
        exporting.export(model, 1, (144, 192), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="has no export"):
        exporting.export(make_model("majority").fit(table), 1, (99, 99), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
