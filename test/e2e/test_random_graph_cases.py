"""The smallest forms of random graphs that are hard on the compiler."""

import numpy as np

from onnx_cases import Cases, ints


def test_a_product_of_extents_that_are_padded_by_data(load, rng):
    cases = Cases(rng)
    pads = cases.given(ints(1, 0, -1, 2, 0, 1, 2, 1, 0, -1, 0, 0))
    padded = cases.Pad(cases.input(2, 3, 4, 2, 3, "n"), pads, np.float32(0.5), inner=True)
    cases.Softmax(padded)
    cases.check(load, {"n": 1}, {"n": 5})


def test_windows_after_wrapping_pads_that_data_gives(load, rng):
    cases = Cases(rng)
    pads = cases.given(ints(0, 0, 1, 0, 1, 0, 0, 1))
    x = cases.Pad(cases.input(2, 8, "n", 8), pads, mode="wrap", inner=True)
    x = cases.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], inner=True)
    x = cases.Pad(x, ints(0, 0, 0, 2, 0, 0, 1, 1), mode="wrap", inner=True)
    cases.Conv(x, cases.normal(4, 8, 3, 1), strides=[3, 2])
    cases.check(load, {"n": 2}, {"n": 12})
