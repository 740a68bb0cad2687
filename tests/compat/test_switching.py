"""Each change that docs/switching.md shows gives a model with formulas."""

import re
import shlex
import subprocess
import sys

import onnx
import onnx_ir as ir
import pytest

from tests.compat.models import encoder
from tests.places import ROOT

CHANGES = re.findall(r"```diff\n(.*?)```", (ROOT / "docs/switching.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("change", CHANGES, ids=range(len(CHANGES)))
def test_one_new_line_is_enough(change, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    onnx.save(encoder(), "model.onnx")
    assert len(re.findall(r"(?m)^\+", change)) == 1
    code = "\n".join(line[1:] for line in change.splitlines() if not line.startswith("-"))
    names = {}
    if code.startswith("python "):
        subprocess.run([sys.executable, *shlex.split(code)[1:]], check=True)
    else:
        exec(code, names)
    model = onnx.load("out.onnx") if "out.onnx" in code else names["model"]
    graph = (ir.to_proto(model) if isinstance(model, ir.Model) else model).graph
    embedded = next(info for info in graph.value_info if info.name == "embedded")
    assert [dim.dim_param for dim in embedded.type.tensor_type.shape.dim[:2]] == ["batch", "seq"]
