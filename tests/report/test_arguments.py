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


ODD = model('g (float["batch size", "p2o.Dim.0"] x) => (y) { y = Neg (x) }')


def test_a_condition_may_spell_a_label_as_the_file_does():
    result = shapeinfer.infer_shapes(ODD, assume=["batch size == 2", "p2o.Dim.0 == 3"])
    assert shape(result, "y") == [2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": {"batch size": 2, "batch_size": 3}}, "two sizes"),
        ({"sizes": {"batch size": 2}, "assume": "batch_size > 3"}, "contradicts batch_size == 2"),
        ({"assume": "batch_size == 0"}, "allow_empty"),
    ],
)
def test_options_that_contradict_each_other(options, message):
    with pytest.raises(shapeinfer.ShapeInferError, match=message):
        shapeinfer.infer_shapes(ODD, **options)
