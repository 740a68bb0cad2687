import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import shapeinfer
from shapeinfer.formats.onnx import coverage
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.formats.onnx.table import ADAPTERS, load_all
from tests.oracle import model, shape
from tests.places import ROOT

PAGE = ROOT / "docs" / "operators.md"
DTYPES = [name for name in onnx.TensorProto.DataType.keys() if name != "UNDEFINED"]  # noqa: SIM118
ATTRIBUTES = {
    "INT": 1,
    "INTS": [1],
    "FLOAT": 1.0,
    "FLOATS": [1.0],
    "STRING": "a",
    "STRINGS": ["a"],
    "TENSOR": numpy_helper.from_array(np.ones(1)),
    "GRAPH": helper.make_graph([], "body", [], []),
}


def test_every_version_of_every_schema_has_a_rule():
    assert coverage.without_rules() == []


def test_a_schema_without_a_rule_is_found(monkeypatch):
    load_all()
    monkeypatch.setitem(ADAPTERS, ("", "DFT"), {20: ADAPTERS["", "DFT"][20]})
    assert ("", "DFT", 17) in coverage.without_rules()


def test_the_page_lists_the_op_table():
    page = PAGE.read_text("utf-8")
    hint = "run: python -m shapeinfer.formats.onnx.coverage docs/operators.md"
    assert page == coverage.renewed(page), hint


def least_model(schema):
    """One node with just the inputs, outputs and attributes that its schema asks for."""
    inputs = [f"in{index}" for index in range(schema.min_input)]
    outputs = [f"out{index}" for index in range(max(schema.min_output, 1))]
    required = {
        name: ATTRIBUTES[a.type.name] for name, a in schema.attributes.items() if a.required
    }
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain, **required)
    ports = [list(map(helper.make_empty_tensor_value_info, names)) for names in (inputs, outputs)]
    opsets = {"": 21, schema.domain: schema.since_version}
    imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
    return helper.make_model(helper.make_graph([node], "g", *ports), opset_imports=imports)


def test_adapters_suit_every_version():
    """None asks for an attribute, or for a count of tensors, that only another version has."""
    misfits = []
    for schema in onnx.defs.get_all_schemas_with_history():
        try:
            (node,) = read_model(least_model(schema)).nodes
            # An input beyond the schema's stands for an attribute, which may be left out here.
            inputs = [name or at >= schema.max_input for at, name in enumerate(node.inputs)]
            problem = node.op.arity.complaint(inputs, len(node.outputs))
        except shapeinfer.ShapeInferError as error:
            _, _, lacking = str(error).partition("lacks the attribute ")
            problem = lacking and lacking.strip("'") not in schema.attributes and str(error)
        if problem:
            misfits.append((schema.name, schema.since_version, problem))
    assert misfits == []


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_passes_through(name):
    code = onnx.TensorProto.DataType.Value(name)
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(code))
    proto = model("g (float[n,2] x) => (y) { }", onnx.defs.onnx_opset_version())
    # Few ops take the 6-bit floats, and Cast takes no complex numbers.
    op, to = ("Identity", {}) if "COMPLEX" in name else ("Cast", {"to": code})
    proto.graph.node.extend(helper.make_node(op, [a], [b], **to) for a, b in ("xy", "wz"))
    proto.graph.input[0].type.tensor_type.elem_type = code
    stored = np.full((3, 1), "a" if name == "STRING" else 1, dtype)
    proto.graph.initializer.append(numpy_helper.from_array(stored, "w"))
    result = shapeinfer.infer_shapes(proto)
    assert not result.conflicts
    assert result["y"].dtype == result["z"].dtype == dtype
    assert result.to_dict()["tensors"]["y"]["dtype"] == dtype.name.replace("object", "string")
    assert (shape(result, "y"), shape(result, "z")) == (["n", 2], [3, 1])


def sparse(name, values, indices, dims):
    stored = numpy_helper.from_array(np.asarray(values), name)
    return helper.make_sparse_tensor(stored, numpy_helper.from_array(np.array(indices)), dims)


def test_sparse_initializers_give_shapes_and_values():
    proto = model("g (float[n,k] x) => (y) { y = MatMul(x, w)  z = Reshape(x, target) }")
    proto.graph.sparse_initializer.extend(
        [
            sparse("w", np.ones(1, np.float32), [[5, 7]], [6, 10**12]),
            sparse("target", [2, 3], [1, 2], [3]),
        ]
    )
    result = shapeinfer.infer_shapes(proto)
    assert (shape(result, "y"), shape(result, "z")) == (["n", 10**12], ["n", 2, 3])


def test_all_versions_of_an_op_stand_in_one_family():
    """The command stops importing families at the first that has the op."""
    script = """
import copy, importlib
from shapeinfer.formats.onnx.table import ADAPTERS, families
for family in families():
    before = copy.deepcopy(ADAPTERS)
    importlib.import_module(family)
    print(*(op for op in before if before[op] != ADAPTERS[op]), end="")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
