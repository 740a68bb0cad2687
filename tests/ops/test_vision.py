import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, mostly, some
from tests.oracle import model, shape


def grid_sample(r):
    rank = r.randint(2, 3)
    points = np.random.default_rng(r.randrange(100)).normal(
        size=mostly(r, [2, *some(r, rank, 1, 3), rank])
    )
    attributes = {
        "mode": r.choice(["linear", "nearest", "cubic" if rank == 2 else "linear"]),
        "padding_mode": r.choice(["zeros", "border", "reflection"]),
        "align_corners": r.randint(0, 1),
    }
    return Case("GridSample", [[2, 2, *some(r, rank, 2, 4)], points.astype(np.float32)], attributes)


def affine_grid(r):
    rank = r.randint(2, 3)
    size = np.array([2, 3, *some(r, rank, 2, 4)])
    return Case("AffineGrid", [mostly(r, [2, rank, rank + 1]), size], {})


def roi_align(r):
    count, height, width = some(r, 3, 1, 3)
    inputs = [[2, 2, 4, 4], mostly(r, [count, 4]), np.array(r.choices([0, 1] * 5 + [2], k=count))]
    attributes = {"output_height": height, "output_width": width, "sampling_ratio": 1}
    return Case("RoiAlign", inputs, attributes, compares_values=False)


def max_roi_pool(r):
    boxes = [[r.randint(0, 1), *some(r, 2, -2, 6), *some(r, 2, 4, 15)] for _ in range(3)]
    attributes = {"pooled_shape": some(r, 2, 1, 4), "spatial_scale": r.choice([0.5, 1.0])}
    return Case("MaxRoiPool", [[2, 2, 7, 9], np.array(boxes, np.float32)], attributes)


@pytest.mark.parametrize("draw", [grid_sample, affine_grid, roi_align, max_roi_pool])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


@pytest.mark.parametrize(("pixel_format", "channels"), [("RGB", 3), ("Grayscale", 1)])
def test_data_decides_the_size_of_a_decoded_image(pixel_format, channels):
    text = f'g (uint8[size] x) => (y) {{ y = ImageDecoder<pixel_format="{pixel_format}">(x) }}'
    result = shapeinfer.infer_shapes(model(text))
    assert (shape(result, "y"), result.status) == (["n0", "n1", channels], "resolved")
