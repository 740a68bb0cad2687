import pytest

import shapeinfer
from tests.oracle import check, model, shape


@pytest.mark.parametrize("outputs", ["y = NegativeLogLikelihood", "y, p = SoftmaxCrossEntropy"])
@pytest.mark.parametrize(("reduction", "dims"), [("none", ["n", "d"]), ("mean", []), ("sum", [])])
def test_a_loss_is_one_number_or_one_a_label(outputs, reduction, dims):
    text = f"""g (float[n,c,d] x, int64[n,d] labels, float[4] w) => (y) {{
        {outputs}Loss<reduction="{reduction}">(x, labels, w)
    }}"""
    result = check(model(text), {"n": 2, "c": 4, "d": 3})
    assert (shape(result, "y"), shape(result, "x")) == (dims, ["n", 4, "d"])


def test_the_labels_tell_the_shape_of_the_scores():
    text = "g (float[] x, int64[2,5] labels) => (y) { y = NegativeLogLikelihoodLoss(x, labels) }"
    assert shapeinfer.infer_shapes(model(text))["x"].shape[::2] == (2, 5)
