"""Operators whose results, and often whose extents, depend on the order of values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ingot
from onnx_cases import Cases, floats, ints

SIZES = [{"N": 3, "L": 37}, {"N": 1, "L": 4}, {"N": 9, "L": 130}]


def few_values(c, *shape):
    """A float input with many ties and zeros."""
    name = c.input(*shape)
    draw = c.makers[name]
    c.makers[name] = lambda dims: np.round(draw(dims)) + np.float32(0)
    return name


def test_top_k(load, rng):
    c = Cases(rng)
    x = few_values(c, "N", "L", 5)
    c.TopK(x, ints(4), results=2, axis=1)
    c.TopK(x, ints(1), results=2, axis=0, largest=0)
    c.TopK(x, ints(5), results=2, largest=0)
    c.TopK(x, c.Shape(x, start=1, end=2, inner=True), results=2, axis=-2)
    c.TopK(x, c.given(ints(3)), results=2)
    c.TopK(x, c.given(ints(0)), results=2)
    c.TopK(c.given(rng.integers(-(2**62), 2**62, 50)), ints(7), results=2)
    c.check(load, *SIZES)

    c = Cases(rng, opset=9)
    c.TopK(few_values(c, 3, 8), k=3, results=2)
    c.check(load)


def test_asking_top_k_for_too_many_is_a_status(load, rng):
    c = Cases(rng)
    c.TopK(c.input(5), c.given(ints(1)), results=2)
    net = load(c.model())
    for count, words in [(6, "more elements are asked for"), (-1, "-1")]:
        with pytest.raises(ingot.IngotError, match=words):
            net.run({"x0": c.normal(5), "x1": ints(count)})


def test_non_zero_and_compress(load, rng):
    c = Cases(rng)
    x = few_values(c, "N", "L", 3)
    found = c.NonZero(x)
    c.GatherND(x, c.Transpose(found, inner=True))
    c.NonZero(c.given(floats(0, -0.0, np.nan, np.inf, 1e-40)))
    c.NonZero(c.given(np.zeros((2, 3), np.int64)))
    c.NonZero(np.array([[True, False], [True, True]]))
    keep = c.Cast(few_values(c, "L"), to=9, inner=True)
    c.Compress(x, keep, axis=1)
    c.Compress(x, keep)
    c.Compress(x, c.given(np.array([False, True])), axis=-1)
    c.Compress(x, c.given(np.zeros(3, bool)), axis=2)
    c.check(load, *SIZES)


def test_nothing_is_found_in_an_empty_tensor(load, rng):
    c = Cases(rng)
    for x in (c.input("N", 3), c.input(0, 3)):
        c.NonZero(x)
        c.Unique(x, results=4)
        c.Unique(x, results=4, axis=0)
    c.check(load, {"N": 0}, by_spec=True)


def test_non_zero_of_a_scalar_has_no_coordinates(load, rng):
    c = Cases(rng)
    found = c.NonZero(c.input())
    net = load(c.model())
    assert [net.run({"x0": np.float32(x)})[found].shape for x in (2, 0)] == [(0, 1), (0, 0)]


@pytest.mark.parametrize("in_order", [0, 1])
def test_unique(load, rng, in_order):
    c = Cases(rng)
    x = few_values(c, "L", 2)
    c.Unique(x, results=4, sorted=in_order)
    c.Unique(x, results=4, sorted=in_order, axis=0)
    c.Unique(few_values(c, "N", "L", 1), results=4, sorted=in_order, axis=-2)
    c.Unique(c.given(rng.integers(-3, 3, (4, 5)).astype(np.int8)), sorted=in_order)
    c.check(load, *SIZES)


def test_unique_takes_all_nans_for_one_value(load, rng):
    c = Cases(rng)
    c.Unique(c.given(floats(np.nan, 1, -np.nan, np.inf, 0, -0.0, 1)), results=4)
    c.check(load, by_spec=True)


def test_non_max_suppression(load, rng):
    c = Cases(rng)
    corners, scores = c.input("N", "L", 4), c.input("N", 3, "L")
    c.NonMaxSuppression(corners, scores, ints(1000), floats(0.2))
    c.NonMaxSuppression(corners, scores, c.given(ints(3)), c.given(floats(0.1)), floats(0.5))
    c.NonMaxSuppression(
        corners, few_values(c, "N", 2, "L"), ints(2**63 - 1), floats(0.3), floats(0)
    )
    c.NonMaxSuppression(corners, scores, ints(5), floats(0.5), c.given(floats(100)))
    c.NonMaxSuppression(corners, scores, ints(5))
    c.NonMaxSuppression(corners, scores)
    centred = c.Abs(corners, inner=True)
    c.NonMaxSuppression(centred, scores, ints(20), floats(0.25), floats(-1), center_point_box=1)
    c.check(load, *SIZES, {"N": 2, "L": 0}, {"N": 0, "L": 5})


def test_running_products(load, rng):
    c = Cases(rng, opset=26)
    x = c.given(c.normal(3, 6, 19))
    counts = c.given(rng.integers(-3, 4, (5, 7)))
    for exclusive, reverse in np.ndindex(2, 2):
        c.CumProd(x, np.int64(1), exclusive=exclusive, reverse=reverse)
        c.CumProd(counts, np.int64(-1), exclusive=exclusive, reverse=reverse)
    c.check(load, by_spec=True)


def test_an_exclusive_sum_leaves_out_its_own_infinity(load, rng):
    c = Cases(rng)
    sums = c.CumSum(c.input("L"), np.int64(0), exclusive=1, reverse=1)
    net = load(c.model())
    assert_array_equal(net.run({"x0": floats(1, np.inf, 2, 3)})[sums], [np.inf, 5, 3, 0])
    assert net.run({"x0": floats()})[sums].shape == (0,)
