"""Compare what two runs computed."""

import numpy as np


def assert_same(ours, theirs, tolerance=1e-5, name=""):
    """Arrays, or lists or dicts of them. Integers are equal, unless `tolerance` is 1 or more."""
    if isinstance(theirs, list | dict):
        assert len(ours) == len(theirs), name
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], tolerance, f"{name}[{key!r}]")
    elif theirs is None or isinstance(theirs, float):
        assert ours is theirs or np.isclose(ours, theirs), name
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        if theirs.dtype.hasobject or (theirs.dtype.kind in "iub" and tolerance < 1):
            np.testing.assert_array_equal(ours, theirs, name)
        else:
            wide = (np.asarray(array).astype(complex) for array in (ours, theirs))
            np.testing.assert_allclose(*wide, 1e-4, tolerance, err_msg=name)
