"""Trigonometry, bits, determinants, losses and the spellings of opset 6."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from onnx_cases import Cases
from support import assert_outputs_close


def test_trigonometry(load, rng):
    c = Cases(rng, 22)
    c.each("Tan Atan Sinh Cosh Asinh", c.input(3, 37))
    c.each("Asin Acos Atanh", c.given(np.linspace(-1.25, 1.25, 41, dtype=np.float32)))
    c.Acosh(c.given(np.linspace(0, 50, 101, dtype=np.float32)))
    c.check(load)


def test_bits(load, rng):
    c = Cases(rng, 26)
    for dtype in (np.uint8, np.uint16, np.uint32, np.uint64):
        x = c.given(rng.integers(0, np.iinfo(dtype).max, (2, 1), dtype))
        amounts = c.given(np.arange(np.iinfo(dtype).bits, dtype=dtype))
        for direction in ("LEFT", "RIGHT"):
            c.BitShift(x, amounts, direction=direction)
    c.BitCast(c.input(5, 7), to=TensorProto.UINT32)
    c.BitCast(c.normal(3).astype(np.float16), to=TensorProto.INT16)
    c.BitCast(c.given(np.array([True, False])), to=TensorProto.INT8)
    c.check(load, by_spec=True)


def test_determinant(load, rng):
    c = Cases(rng)
    for size in (1, 2, 3, 9):
        c.Det(c.input("n", 2, size, size))
    c.Det(c.given(np.float32([[0, 0, 2], [0, 3, 0], [5, 0, 0]])))
    c.Det(c.given(np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]])))
    c.check(load, {"n": 1}, {"n": 11})


@pytest.mark.parametrize("positions", [(), (3, 4)])
def test_losses(load, rng, positions):
    c = Cases(rng)
    scores, labels = c.input(6, 5, *positions), rng.integers(0, 5, (6, *positions))
    weights = np.abs(c.normal(5))
    for reduction, ignored in itertools.product(["none", "sum", "mean"], [None, -100]):
        given = c.given(np.where(labels == labels.flat[0], ignored, labels) if ignored else labels)
        options = {"reduction": reduction, "ignore_index": ignored}
        c.NegativeLogLikelihoodLoss(scores, given, **options)
        c.SoftmaxCrossEntropyLoss(scores, given, weights, results=2, **options)
    c.check(load)


def test_batch_norm_in_training(load, rng):
    c = Cases(rng)
    vectors = *c.normal(3, 4), np.abs(c.normal(4))
    for x in (c.input("n", 4), c.input("n", 4, 3, 5)):
        c.BatchNormalization(x, *vectors, training_mode=1, momentum=0.7, epsilon=0.01, results=3)
    c.check(load, {"n": 2}, {"n": 9}, by_spec=True)


def test_opset_6_broadcasts_along_a_named_axis(load, rng):
    c = Cases(rng, 6)
    cube, vector = c.normal(3, 3, 3), c.normal(3)
    x = c.given(cube)
    expected = {
        c.Sub(x, vector, broadcast=1): cube - vector,
        c.Mul(x, vector, broadcast=1, axis=0): cube * vector[:, None, None],
        c.Less(x, vector, broadcast=1, axis=1): cube < vector[:, None],
        c.PRelu(x, vector): np.where(cube < 0, cube * vector[:, None], cube),
        c.Dropout(x, is_test=1): cube,
    }
    assert_outputs_close(load(c.model()).run({x: cube}), expected)
