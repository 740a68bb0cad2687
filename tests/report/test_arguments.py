"""Arguments of the API in the forms that come to hand."""

import numpy as np
import pytest

import shapeinfer
from tests.oracle import model, shape

NEG = model("g (float[n, m] x) => (y) { y = Neg (x) }")


@pytest.mark.parametrize("dims", [(2, np.int32(3)), np.array([2, 3]), "2x3"])
def test_dims_in_any_ordered_form(dims):
    assert shape(shapeinfer.infer_shapes(NEG, inputs={"x": dims}), "y") == [2, 3]


@pytest.mark.parametrize("dims", [np.array(2), 2, {2, 3}, b"23", None])
def test_dims_that_are_no_list(dims):
    with pytest.raises(shapeinfer.ShapeInferError, match="must be a list"):
        shapeinfer.infer_shapes(NEG, inputs={"x": dims})


def test_an_empty_path():
    with pytest.raises(shapeinfer.ShapeInferError, match="path is empty"):
        shapeinfer.infer_shapes("")
