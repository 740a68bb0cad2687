import numpy as np

from tests.ops.side_by_side import run_kernels
from tests.oracle import check, model

PROTO = model("""g (float[n,m] x) => (float[] normal) {
    normal = RandomNormal<shape = [50, 40], mean = 3.0, scale = 0.5, seed = -1.5>()
    uniform = RandomUniform<shape = [2000], low = 1.0, high = 2.0, dtype = 11>()
    normal_like = RandomNormalLike<dtype = 11>(x)
    uniform_like = RandomUniformLike(x)
    coins = Bernoulli<dtype = 9>(x)
    picks = Multinomial<sample_size = 900, dtype = 7>(x)
}""")


def test_shapes():
    check(PROTO, {"n": 1, "m": 3}, {"n": 4, "m": 1})


def test_draws_follow_their_distributions_and_repeat():
    feeds = {"x": np.array([[0, 1]] * 3, np.float32)}
    seen, again = run_kernels(PROTO, feeds), run_kernels(PROTO, feeds)
    assert all(np.array_equal(seen[name], again[name]) for name in seen)
    assert np.allclose([seen["normal"].mean(), seen["normal"].std()], [3, 0.5], atol=0.05)
    assert np.allclose([seen["uniform"].min(), seen["uniform"].max()], [1, 2], atol=0.05)
    assert seen["coins"].tolist() == [[False, True]] * 3
    assert abs(seen["picks"].mean() - np.e / (1 + np.e)) < 0.05
