"""The smallest forms of random graphs that are hard on the compiler."""

import numpy as np

from onnx_cases import Cases, ints


def test_a_product_of_extents_that_are_padded_by_data(load, rng):
    cases = Cases(rng)
    pads = cases.given(ints(1, 0, -1, 2, 0, 1, 2, 1, 0, -1, 0, 0))
    padded = cases.Pad(cases.input(2, 3, 4, 2, 3, "n"), pads, np.float32(0.5), inner=True)
    cases.Softmax(padded)
    cases.check(load, {"n": 1}, {"n": 5})
