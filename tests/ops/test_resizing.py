import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, mostly, some
from tests.oracle import check, model, run_all, shape

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def floats(*values):
    return np.array(values, np.float32)


def sampling(r):
    mode = r.choice(["nearest", "linear", "cubic"])
    return {
        "mode": mode,
        "coordinate_transformation_mode": r.choice(COORDINATES),
        "nearest_mode": r.choice(ROUNDINGS),
        "exclude_outside": r.randint(0, 1) if mode == "cubic" else None,
        "antialias": r.randint(0, 1) if mode != "nearest" else None,
    }


def by_scales(r):
    scales = [r.choice([0.5, 0.75, 1.5, 2, 4]) for _ in range(2)]
    axes = maybe(r, r.choice([[2, 3], [-1, -2]]))
    inputs = [[1, 2, *some(r, 2, 2, 9)], None, floats(*scales) if axes else floats(1, 1, *scales)]
    attributes = sampling(r) | {"axes": axes}
    # At an inexact coordinate, a rounding error decides which of two neighbours is the nearest.
    is_exact = attributes["mode"] != "nearest" or not {0.75, 1.5} & set(scales)
    return Case("Resize", inputs, attributes, compares_values=is_exact)


def by_sizes(r):
    x = [1, 2, *r.choices([2, 4, 8], k=2)]
    sizes = np.array([1, 2, *r.choices([0, 1, 2, 2, 4, 4, 16, 16], k=2)])
    return Case("Resize", [x, None, maybe(r, floats()), sizes], sampling(r))


def cropped(r):
    roi = floats(0, 0, r.uniform(-0.3, 0.4), r.uniform(0, 0.4), 1, 1, 0.9, r.uniform(0.6, 1.3))
    attributes = {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 7.0,
    }
    inputs = [[1, 1, *some(r, 2, 4, 6)], roi, floats(1, 1, 2, 0.5)]
    return Case("Resize", inputs, attributes | {"mode": "linear"})


def older(r):
    x, scales = [1, 2, *some(r, 2, 2, 6)], [1.0, 1.0, r.choice([1.5, 2.0]), 3.0]
    mode = {"mode": r.choice(["nearest", "linear"])}
    return r.choice(
        [
            Case("Upsample", [x], mode | {"scales": scales}, 7),
            Case("Upsample", [x, floats(*scales)], mode, 9),
            Case("Resize", [x, floats(1, 1, 0.75, 2)], mode, 10),
            Case("Resize", [x, floats(), floats(*scales)], mode, 11),
        ]
    )


def block_shuffle(r):
    block, (c, h, w) = r.randint(1, 3), some(r, 3, 1, 3)
    if r.random() < 0.5:
        return Case("SpaceToDepth", [mostly(r, [2, c, h * block, w * block])], {"blocksize": block})
    attributes = {"blocksize": block, "mode": r.choice(["DCR", "CRD"])}
    return Case("DepthToSpace", [mostly(r, [2, c * block**2, h, w])], attributes)


@pytest.mark.parametrize("draw", [by_scales, by_sizes, cropped, older, block_shuffle])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
@pytest.mark.parametrize("axes", ["0, 1", "0, -1"])
def test_a_kept_aspect_ratio_stays_within_its_bounds(policy, axes):
    text = f"""g (float[h,w] x) => (y) <int64[2] sizes = {{1, 5}}> {{
        y = Resize<keep_aspect_ratio_policy="{policy}", axes=[{axes}]>(x, "", "", sizes)
    }}"""
    symbolic = shapeinfer.infer_shapes(model(text)).to_dict()
    for sizes in ({"h": 4, "w": 6}, {"h": 82, "w": 205}, {"h": 7, "w": 30}):
        static = shapeinfer.infer_shapes(model(text), sizes=sizes).to_dict()
        seen = run_all(model(text), {"x": np.ones(list(sizes.values()), np.float32)})["y"]
        for report in (static, symbolic):
            for dim, size in zip(report["tensors"]["y"]["shape"], seen.shape):
                bounds = report["symbols"].get(dim, {"min": dim, "max": dim})
                low, high = (eval(str(bounds[end]), dict(sizes)) for end in ("min", "max"))
                assert low <= size <= high


def scaled(scale, size="n"):
    text = f'g (float[{size}] x) => (y) <float[1] s = {{{scale}}}> {{ y = Resize(x, "", s) }}'
    return model(text)


@pytest.mark.parametrize(
    ("scale", "formula"), [(2.0, "2 * n"), (0.5, "n // 2"), (0.6, "3 * n // 5"), (1 / 3, "n // 3")]
)
def test_a_scale_on_which_runtimes_agree_gives_a_formula(scale, formula):
    result = check(scaled(scale), *({"n": n} for n in (1, 15, 299_999, 300_000)))
    assert shape(result, "y") == [formula]
    assert any(entry["source"] == "arithmetic" for entry in result.to_dict()["assumptions"])


@pytest.mark.parametrize(
    ("size", "bounds"), [(10, (6, 7)), ("n", ("(7 * n - 1) // 10", "7 * n // 10"))]
)
def test_a_scale_that_was_rounded_down_gives_bounds(size, bounds):
    report = shapeinfer.infer_shapes(scaled(0.7, size)).to_dict()
    symbol = report["symbols"][report["tensors"]["y"]["shape"][0]]
    assert (symbol["min"], symbol["max"]) == bounds


def test_scales_that_only_a_run_can_tell_give_data_symbols():
    text = """g (float[h,w] x, float[2] s) => (y, z) {
        y = Resize(x, "", s)
        z = Resize<mode="linear">(x, "", s)
    }"""
    result = check(model(text), {"h": 3, "w": 4}, feeds={"s": floats(2, 0.5)})
    assert result.status == "resolved"
    assert shape(result, "y") == shape(result, "z") == ["n0", "n1"]


def test_sizes_follow_another_tensor():
    text = """g (float[h,w] x, float[a,b] like) => (y) {
        sizes = Shape(like)
        y = Resize(x, "", "", sizes)
    }"""
    assert shape(check(model(text), {"h": 2, "w": 3, "a": 5, "b": 4}), "y") == ["a", "b"]


def test_a_scale_runs_backwards():
    result = shapeinfer.infer_shapes(scaled(2.0), outputs={"y": [14]})
    assert shape(result, "x") == [7]


@pytest.mark.parametrize("scale", [0.0, -2.0])
def test_a_scale_must_be_positive(scale):
    assert shapeinfer.infer_shapes(scaled(scale)).conflicts
