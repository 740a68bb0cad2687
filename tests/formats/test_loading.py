"""shapeinfer and onnxruntime agree on which files load."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pytest

import shapeinfer
from shapeinfer.formats.onnx import table
from tests.oracle import check, model, run_all, shape

HEAD = "g (float[n] x, bool c, int64 trips) => (float[?] y)"
FUNCTION = '<domain: "own", opset_import: ["" : 18]> F (v) => (w) {{ {} }}'


def branching(nodes, result="a", stored=""):
    return f"""y = If (c) <then_branch = yes () => (float[?] {result}) {stored} {{ {nodes} }},
                          else_branch = no () => (float[?] b) {{ b = Neg (x) }}>"""


def loads(proto):
    try:
        return bool(onnxruntime.InferenceSession(proto.SerializeToString()))
    except Exception:
        return False


def strict(command, tmp_path, proto):
    onnx.save(proto, tmp_path / "m.onnx")
    assert command(tmp_path / "m.onnx")[0] == 0
    status, out, _ = command(tmp_path / "m.onnx", "--strict")
    return status, out


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("{ [p] h = Neg (x) [p] y = Neg (h) }", "'p'"),
        (f"{{ {branching('[p] h = Neg (x) [p] a = Neg (h)')} }}", "'p'"),
        ("{ y = own.F (x) }" + FUNCTION.format("[p] h = Neg (v) [p] w = Neg (h)"), "'p'"),
        ("{ y = own.F (x) }" + FUNCTION.format("w = Neg (v)") * 2, "function F"),
        (f"{{ h = Neg (x) {branching('h = Abs (x) a = Neg (h)')} }}", "'h'"),
        (f"{{ {branching('trips = Abs (x) a = Neg (trips)')} }}", "'trips'"),
        (f"{{ h = Neg (x) {branching(branching('h = Abs (x)', 'h'), 'y')} }}", "'h'"),
        (f"{{ {branching('', 'x')} }}", "'x'"),
        (f"{{ {branching('a = Neg (h) h = Abs (x)')} }}", "'h'"),
        (f"{{ {branching('a = Neg (h)', 'a', '<float[1] h = {1}, float[1] h = {1}>')} }}", "'h'"),
        ("{ y = Gelu (x) }", "Gelu in opset 18, which came with opset 20"),
        ("{ y = Neg <colour = 1> (x) }", "'colour' of Neg"),
        ("{ y = Elu <alpha = 1.0, alpha = 1.0> (x) }", "'alpha' of Elu"),
        ("<float[1] s = {2}> { y = Upsample (x, s) }", "Upsample"),
        (f"{{ [p] h = Neg (x) {branching('[p] a = Neg (h)')} }}", None),
        (f"{{ {branching('h = Abs (x) a = Neg (h)')} h = Neg (y) }}", None),
        (f"{{ {branching('y = Abs (x)', 'y')} }}", None),
        (f"{{ h = Neg (x) {branching('a = Add (x, h)', 'a', '<float[1] h = {1}>')} }}", None),
        ("{ h = Neg (x) y = own.F (h) }" + FUNCTION.format("h = Neg (v) w = Neg (h)"), None),
        ("{ [p] h = Constant <value_float = 1.0> () [p] y = Add (x, h) }", None),
        ("{ y = Neg <__note = 1> (x) }", None),
        ("<float[1] w = {1}, float[1] w = {1}> { y = Add (x, w) }", None),
    ],
)
def test_strict_fails_where_onnxruntime_refuses(command, tmp_path, body, named):
    proto = model(f"{HEAD} {body}", 18, own=1)
    assert loads(proto) == (named is None)
    status, out = strict(command, tmp_path, proto)
    assert status == (named is not None)
    assert named is None or named in out.partition("runtimes refuse the file")[2]


@pytest.mark.parametrize("field", ["ir_version", "opset_import"])
def test_a_model_without_its_versions(command, tmp_path, field):
    proto = model(f"{HEAD} {{ y = Neg (x) }}")
    proto.ClearField(field)
    status, out = strict(command, tmp_path, proto)
    assert not loads(proto) and status == 1 and f"has no {field}" in out


def test_an_initializer_stored_twice_must_be_alike():
    proto = model(f"{HEAD} <float[1] w = {{1}}> {{ y = Add (x, w) }}")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1, "f"), "w"))
    check(proto, {"n": 3})
    proto.graph.initializer[0].float_data[0] = 2
    with pytest.raises(shapeinfer.ShapeInferError, match="'w' is defined twice"):
        shapeinfer.infer_shapes(proto)


@pytest.mark.parametrize("op", ["com.microsoft.Gelu", "ai.onnx.ml.Binarizer"])
def test_a_domain_without_an_import(op):
    result = check(model(f"{HEAD} {{ y = {op} (x) }}"), {"n": 3})
    assert not result.graph.defects and "imports no opset" in result.notes[0]


@pytest.mark.parametrize(
    "node",
    ["Celu (x)", "Mish (x)", "Trilu (x)", "Scale (x, x)", "Scale <factor = 2> (x)", "Crop (x)"],
)
def test_a_plugin_gets_no_rule_by_its_name_alone(node):
    result = shapeinfer.infer_shapes(model(f"g (float[n] x) => (y) {{ y = {node} }}", 11))
    assert result.status == "unresolved" and result["y"].shape is None


def test_a_declared_plugin_may_have_the_name_of_a_later_op(monkeypatch):
    table.load_all()
    monkeypatch.setitem(table.ADAPTERS, ("", "Mish"), dict(table.ADAPTERS["", "Mish"]))
    monkeypatch.setitem(table.BEYOND_THE_SPEC, ("", "Mish"), frozenset("-"))

    @shapeinfer.custom_op("Mish")
    @dataclass(frozen=True)
    class Doubling(shapeinfer.Op):
        times: int

        def rules(self, s, x, y):
            s.equals(y.shape, [x.shape[0] * self.times])

    result = shapeinfer.infer_shapes(model(f"{HEAD} {{ y = Mish <times = 2> (x) }}", 11))
    assert shape(result, "y") == ["2 * n"] and not result.graph.defects


def test_a_call_finds_its_function_by_the_overload():
    proto = model(
        "g (float[n] x) => (y, z) { y = own.F (x) z = own.F (x) }"
        + FUNCTION.format("w = Neg (v)")
        + FUNCTION.format("w = Concat <axis = 0> (v, v)"),
        18,
        own=1,
    )
    for node, function, overload in zip(proto.graph.node, proto.functions, ("", "twice")):
        node.overload = function.overload = overload
    result = check(proto, {"n": 3})
    assert run_all(
        proto,
        {
            "x": np.ones(3, "f"),
        },
    )["z"].shape == (6,)
    assert (shape(result, "y"), shape(result, "z")) == (["n"], ["2 * n"])
    assert not result.graph.defects
