"""Real models, where a corpus lies beside the checkout."""

import json
import subprocess
import sys

import pytest

import shapeinfer
from tests.oracle import shape
from tests.places import CORPUS, needs_corpus

pytestmark = needs_corpus


@pytest.mark.parametrize(
    ("folder", "floors"),
    [
        ("onnx", "--resolved 99 --whole 46 --caught 95"),
        ("cases", "--resolved 94"),
        ("tf", "--resolved 99"),
    ],
)
def test_the_score(folder, floors):
    scorer = [sys.executable, CORPUS.parent / "score.py", CORPUS / folder, *floors.split()]
    done = subprocess.run(scorer, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("path", sorted(CORPUS.glob("onnx/*.onnx")), ids=lambda path: path.stem)
def test_requirements_are_short(path):
    conditions = [entry.condition for entry in shapeinfer.infer_shapes(path).requires]
    assert len(conditions) <= 8
    assert len(" and ".join(conditions)) <= 600


@pytest.mark.parametrize(
    "path", sorted(CORPUS.glob("invalid/*.onnxtxt")), ids=lambda path: path.stem
)
def test_an_invalid_model_gets_the_blame_right(command, path):
    status, out, err = command(path, "--strict", "--json")
    report = json.loads(out or "{}")
    told = err + json.dumps([report.get("conflicts"), report.get("stale")])
    assert status in (1, 2)
    assert any(
        name in told for name in json.loads(path.with_suffix(".expect.json").read_text())["blame"]
    )


def test_minilm_keeps_no_min():
    result = shapeinfer.infer_shapes(CORPUS / "onnx/minilm-hub.onnx")
    assert shape(result, "last_hidden_state") == ["batch_size", "sequence_length", 384]
    assert "min(" not in json.dumps(result.to_dict()["tensors"])
    assert [entry.condition for entry in result.requires] == ["sequence_length <= 512"]


def test_resnets_dims_are_single_divisions():
    tensors = shapeinfer.infer_shapes(CORPUS / "onnx/resnet-legacy.onnx").tensors
    dims = {str(dim) for fact in tensors.values() for dim in fact.shape}
    assert "(height + 31) // 32" in dims
    assert max(dim.count("//") for dim in dims) == 1
