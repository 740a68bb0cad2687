"""Small transformers, written as PyTorch's exporter writes them."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.oracle import model

WIDTH, HEADS, POSITIONS = 16, 2, 32
_CONSTANTS = """<int64 i0 = {0}, int64 i1 = {1}, int64[1] v0 = {0}, int64[1] v1 = {1},
    int64[1] v2 = {2}, int64[4] split = {0, 0, 2, 8}, int64[3] merge = {0, 0, 16},
    float one = {1}, float two = {2}, float half = {0.5}, float root2 = {1.4142135},
    float root8 = {2.828427}, float tiny = {0.00001}, float low = {-10000}>"""


def _norm(x, y):
    return f"""{y}_mean = ReduceMean<axes = [-1]>({x})
        {y}_off = Sub({x}, {y}_mean)
        {y}_square = Pow({y}_off, two)
        {y}_var = ReduceMean<axes = [-1]>({y}_square)
        {y}_safe = Add({y}_var, tiny)
        {y}_std = Sqrt({y}_safe)
        {y}_unit = Div({y}_off, {y}_std)
        {y}_scaled = Mul({y}_unit, gamma)
        {y} = Add({y}_scaled, beta)"""


def _dense(x, y):
    return f"{y}_product = MatMul({x}, {y}_w)\n{y} = Add({y}_b, {y}_product)"


def _heads(x, y, order):
    return f"""{_dense(x, f"{y}_flat")}
        {y}_split = Reshape({y}_flat, split)
        {y} = Transpose<perm = {order}>({y}_split)"""


def encoder():
    """One layer of BERT."""
    proto = model(
        f"""g (int64[batch, seq] ids, int64[batch, seq] mask) => (float[batch, seq, 16] y)
        {_CONSTANTS} {{
        shape = Shape(ids)
        length = Gather(shape, i1)
        end = Unsqueeze(length, v0)
        places = Slice(all_places, v0, end, v1)
        words = Gather(word_table, ids)
        positions = Gather(place_table, places)
        embedded = Add(words, positions)
        {_norm("embedded", "x")}
        mask3 = Unsqueeze(mask, v1)
        mask4 = Unsqueeze(mask3, v2)
        kept = Cast<to = 1>(mask4)
        dropped = Sub(one, kept)
        bias = Mul(dropped, low)
        {_heads("x", "q", [0, 2, 1, 3])}
        {_heads("x", "k", [0, 2, 3, 1])}
        {_heads("x", "v", [0, 2, 1, 3])}
        scores = MatMul(q, k)
        scaled = Div(scores, root8)
        masked = Add(scaled, bias)
        weights = Softmax<axis = 3>(masked)
        mixed = MatMul(weights, v)
        turned = Transpose<perm = [0, 2, 1, 3]>(mixed)
        merged = Reshape(turned, merge)
        {_dense("merged", "attended")}
        sum1 = Add(attended, x)
        {_norm("sum1", "h")}
        {_dense("h", "up")}
        narrow = Div(up, root2)
        erf = Erf(narrow)
        gate = Add(erf, one)
        gated = Mul(up, gate)
        gelu = Mul(gated, half)
        {_dense("gelu", "down")}
        sum2 = Add(down, h)
        {_norm("sum2", "y")}
    }}""",
        opset=14,
    )
    layers = ("q_flat", "k_flat", "v_flat", "attended", "up", "down")
    shapes = {"word_table": (50, WIDTH), "place_table": (POSITIONS, WIDTH)}
    shapes |= {f"{layer}_w": (WIDTH, WIDTH) for layer in layers}
    shapes |= dict.fromkeys(["gamma", "beta", *(f"{layer}_b" for layer in layers)], (WIDTH,))
    proto.graph.initializer.append(
        numpy_helper.from_array(np.arange(POSITIONS)[None], "all_places")
    )
    return _with_weights(proto, shapes)


def encoder_feeds(batch, seq):
    ids = np.random.default_rng(0).integers(50, size=(batch, seq))
    return {"ids": ids, "mask": np.ones_like(ids)}


def merged_decoder(share_names=True):
    """Two decoders behind an If, one with a cache. The optimiser mixes up names that they share."""

    def branch(keys, prefix):
        text = f"""{prefix}branch () => (float[?, ?, 16] out, float[?, ?, 16] keys) {{
            new = MatMul(x, key_w)
            keys = {keys}
            turned = Transpose<perm = [0, 2, 1]>(keys)
            scores = MatMul(x, turned)
            mixed = MatMul(scores, keys)
            sum = Add(mixed, x)
            {_norm("sum", "out")}
        }}"""
        own = r"\b(?=(out|keys|new|turned|scores|mixed|sum))"
        return text if share_names else re.sub(own, prefix, text)

    proto = model(
        f"""g (float[batch, seq, 16] x, float[batch, past, 16] cache, bool[1] use_cache)
        => (float[?, ?, 16] y, float[?, ?, 16] present) {_CONSTANTS} {{
        y, present = If(use_cache) <then_branch = {branch("Concat<axis = 1>(cache, new)", "a_")},
                                    else_branch = {branch("Identity(new)", "b_")}>
    }}""",
        opset=14,
    )
    return _with_weights(proto, {"key_w": (WIDTH, WIDTH), "gamma": (WIDTH,), "beta": (WIDTH,)})


def _with_weights(proto, shapes):
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weight = (random.standard_normal(shape) / 4).astype(np.float32)
        proto.graph.initializer.append(numpy_helper.from_array(weight, name))
    for number, node in enumerate(proto.graph.node):
        node.name = f"{node.op_type}_{number}"
    return proto


def with_absent_weight():
    proto = model("g (float[n, 40] x) => (y) { t = MatMul(x, w) y = Relu(t) }")
    weight = proto.graph.initializer.add(name="w", dims=[40, 50], data_type=TensorProto.FLOAT)
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="absent.bin")
    return proto


def dims(graph, name):
    """A tensor's stored dims, or None where it has no shape."""
    infos = (info for info in (*graph.input, *graph.value_info, *graph.output) if info.name == name)
    tensor = next(infos, helper.make_empty_tensor_value_info(name)).type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [getattr(dim, dim.WhichOneof("value") or "", None) for dim in tensor.shape.dim]


def run(proto, feeds):
    """The outputs of a model or a file, with all of onnxruntime's optimisations."""
    source = proto.SerializeToString() if isinstance(proto, onnx.ModelProto) else str(proto)
    return onnxruntime.InferenceSession(source).run(None, feeds)
