import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, mostly, some
from tests.oracle import model, shape


def batch_norm(r):
    opset, outputs = r.choice([(7, 1), (9, 1), (15, 1), (15, 3)])
    x = some(r, r.randint(2, 4), 2, 4)
    spatial = r.randint(0, 1) if opset == 7 else None
    each = x[1:] if spatial == 0 else x[1:2]
    inputs = [x, mostly(r, each), each, each, np.full(each, 0.7, np.float32)]
    attributes = {"spatial": spatial, "training_mode": 1 if outputs == 3 else None, "momentum": 0.8}
    return Case("BatchNormalization", inputs, attributes, opset, outputs)


def instance_norm(r):
    x = some(r, r.randint(3, 5), 2, 4)
    return Case("InstanceNormalization", [x, mostly(r, x[1:2]), x[1:2]], {"epsilon": 0.01})


def group_norm(r):
    groups, opset = r.randint(2, 3), r.choice([18, 21])
    x = [2, groups * r.randint(1, 3), *some(r, r.randint(1, 2), 2, 4)]
    each = [groups if opset == 18 else x[1]]
    attributes = {"num_groups": groups, "epsilon": 0.01}
    return Case("GroupNormalization", [x, mostly(r, each), each], attributes, opset)


def layer_norm(r):
    x = some(r, r.randint(1, 4), 2, 4)
    attributes = {"axis": r.randrange(-len(x), len(x)), "epsilon": 0.01}
    scale = mostly(r, [r.choice([1, n, n]) for n in x[attributes["axis"] :]])
    if r.random() < 0.3:
        return Case("RMSNormalization", [x, scale], attributes, 23)
    return Case("LayerNormalization", [x, scale, maybe(r, x[-1:])], attributes, outputs=3)


def parameterless(r):
    op_type, attributes = r.choice(
        [
            ("LRN", {"size": r.choice([1, 3, 5]), "alpha": 0.5}),
            ("LpNormalization", {"axis": r.randint(-4, 4), "p": r.randint(1, 2)}),
            ("MeanVarianceNormalization", {"axes": maybe(r, [1, 2])}),
        ]
    )
    return Case(op_type, [some(r, 4, 2, 5)], attributes)


@pytest.mark.parametrize("draw", [batch_norm, instance_norm, group_norm, layer_norm, parameterless])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


def test_the_parameters_tell_the_channels():
    text = """g (float[n,c,h] x, float[3] p) => (y) {
        y, mean, variance, saved_mean, saved_variance = BatchNormalization(x, p, p, p, p)
    }"""
    result = shapeinfer.infer_shapes(model(text, 9))
    assert (shape(result, "y"), shape(result, "saved_variance")) == (["n", 3, "h"], [3])


def test_statistics_are_kept_in_the_stash_type():
    text = "g (float16[n,4] x, float16[4] p) => (y, mean) { y, mean = LayerNormalization(x, p) }"
    result = shapeinfer.infer_shapes(model(text))
    feeds = {"x": np.full((1, 4), 60_000, np.float16), "p": np.ones(4, np.float16)}
    outputs = shapeinfer.run(model(text), feeds)
    assert result["y"].dtype == outputs["y"].dtype == np.float16
    assert result["mean"].dtype == outputs["mean"].dtype == np.float32
    assert outputs["mean"].item() == 60_000
