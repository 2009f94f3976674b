"""ONNX's elementwise operators, reductions and products, over their attributes and opsets."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from onnx_cases import Cases, floats, ints


def test_functions(load, rng):
    c = Cases(rng)
    x = c.input(3, 7)
    c.each("Abs Ceil Cos Cosh Erf Exp Floor Neg Reciprocal Round Sign Sin Sinh Tan", x)
    positive = c.given(np.abs(c.normal(9)))
    c.Log(positive)
    c.Sqrt(positive)
    c.Sinh(c.given(floats(1e-6, -1e-4)))
    c.Cosh(c.given(floats(89, -89.2)))
    special = c.given(floats(np.nan, np.inf, -np.inf, 0, 3e38))
    c.IsNaN(special)
    for negative, positive in itertools.product([0, 1], repeat=2):
        c.IsInf(special, detect_negative=negative, detect_positive=positive)
    c.check(load)


def test_activations(load, rng):
    c = Cases(rng)
    x = c.given(c.normal(2, 3, 7) * 3)
    c.each("Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu", x)
    c.each("Shrink Sigmoid Softplus Softsign Tanh ThresholdedRelu", x)
    c.each("Celu Elu LeakyRelu ThresholdedRelu", x, alpha=1.7)
    c.Gelu(x, approximate="tanh")
    c.HardSigmoid(x, alpha=0.4, beta=0.1)
    c.Selu(x, alpha=2.0, gamma=3.0)
    c.Shrink(x, bias=0.3, lambd=1.5)
    c.PRelu(x, c.normal(3, 1))
    c.Clip(x, None, np.float32(0.5))
    c.Clip(x, c.given(np.float32(-1)), np.float32(2))
    c.Softplus(c.given(floats(100, -100)))
    c.Log(c.Softplus(c.given(floats(-10, -30)), inner=True))
    c.check(load)


def test_swish(load, rng):
    c = Cases(rng, opset=24)
    c.Swish(c.input(9))
    c.Swish(c.input(9), alpha=1.7)
    c.check(load, by_spec=True)


def test_pairs_broadcast(load, rng):
    c = Cases(rng)
    a, b = c.input("n", 1, 5), c.input(3, 1)
    c.each("Add Sub Mul Div Less LessOrEqual Greater GreaterOrEqual Equal", a, b)
    c.each("Min Max Sum Mean", a, b, c.normal(5))
    c.each("Min Max Sum Mean", b)
    p, q = c.Less(a, np.float32(0)), c.Less(b, np.float32(0))
    c.each("And Or Xor", p, q)
    c.Where(c.Not(q), a, np.float32(7))
    c.Mod(a, b, fmod=1)
    c.check(load, {"n": 4}, {"n": 1})


def test_powers(load, rng):
    c = Cases(rng)
    x, positive = c.input(7), c.given(np.abs(c.normal(7)) + 0.5)
    for exponent in [0, 1, 2, 3, 4, 7, -1]:
        c.Pow(x, np.float32(exponent))
    c.Pow(x, floats(2).reshape(1, 1))
    c.Pow(positive, np.float32(0.5))
    c.Pow(positive, x)
    c.Pow(x, c.given(ints(3)))
    whole = c.given(ints(-3, 0, 2, 10))
    c.Pow(whole, np.int64(5))
    c.Pow(whole, c.given(ints(3, 0, 10, 2)))
    c.check(load)


def test_first_spellings(load, rng):
    c = Cases(rng, opset=7)
    x = c.input(2, 3, 4)
    c.Clip(x, min=-0.5)
    c.Clip(x, min=-0.5, max=0.25)
    c.Softmax(x)
    c.LogSoftmax(x, axis=0)
    c.Hardmax(x, axis=2)
    c.ReduceSum(x, axes=[0, 2], keepdims=0)
    c.ReduceMean(x)
    c.Gemm(c.input(2, 3), c.normal(3, 4), c.normal(4))
    c.check(load)


@pytest.mark.parametrize("opset", [13, 18])
def test_reductions(load, rng, opset):
    c = Cases(rng, opset)
    x = c.given(np.abs(c.normal(3, 4, 5)) + 0.25)
    plain = ["Max", "Mean", "Min", "Prod", "Sum"]
    for kind in [*plain, "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]:
        reduce = getattr(c, "Reduce" + kind)
        if opset == 18 or kind == "Sum":
            reduce(x, ints(-1, 0), keepdims=0)
            reduce(x, ints(), noop_with_empty_axes=int(kind in ("Sum", "Max", "L1")))
        else:
            reduce(x, axes=[1])
    c.ReduceLogSumExp(c.given(floats(1000, 999, -np.inf)))
    c.ReduceMean(c.given(np.array([-7, 2, 1], np.int32)))
    c.check(load)


def test_rows_on_any_axis(load, rng):
    c = Cases(rng)
    x = c.input(3, "n", 5)
    ties = c.given(rng.integers(0, 3, (4, 9)).astype(np.float32))
    for axis in [0, 1, -1]:
        c.Softmax(x, axis=axis)
        c.LogSoftmax(x, axis=axis)
        c.Hardmax(ties, axis=axis)
        c.ArgMax(x, axis=axis, keepdims=0)
    for last in [0, 1]:
        c.ArgMax(ties, axis=1, select_last_index=last)
        c.ArgMin(ties, select_last_index=last)
    for exclusive, reverse in itertools.product([0, 1], repeat=2):
        c.CumSum(x, np.int64(1), exclusive=exclusive, reverse=reverse)
    c.CumSum(c.given(rng.integers(0, 2, (2, 9)).astype(np.int32)), np.int32(-1))
    c.check(load, {"n": 4}, {"n": 19})


def test_products(load, rng):
    c = Cases(rng)
    for lhs, rhs in [([4], [4]), ([4], [2, 4, 3]), ([2, 3, 4], [4]), ([2, 1, 3, 4], [5, 4, 2])]:
        c.MatMul(c.input(*lhs), c.input(*rhs))
    square = c.input(5, 5)
    c.Gemm(square, c.input(5, 3))
    c.Gemm(square, c.normal(5, 3), c.normal(5, 1), transA=1, alpha=0.5)
    c.Gemm(square, c.normal(17, 5), c.normal(17), transB=1, beta=-2.0)
    c.Gemm(square, square, np.float32(3), transA=1, transB=1, beta=0.0)
    c.check(load)


def test_einsum(load, rng):
    c = Cases(rng)
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", [2, 3, 4, 5], [2, 3, 6, 5]),
        ("bid, hdk -> kbih", [2, 3, 4], [5, 4, 2]),
        ("ji", [2, 3]),
        ("ij->j", [2, 3]),
        ("...ii->...i", [2, 3, 3]),
        ("i,i", [4], [4]),
        ("i,j->ji", [4], [3]),
        ("...ij,...jk", [2, 1, 3, 4], [1, 5, 4, 2]),
        ("ax,ab,bc->c", [2, 6], [2, 3], [3, 4]),
    ]:
        c.Einsum(*(c.input(*shape) for shape in shapes), equation=equation)
    c.check(load, by_spec=True)


def exact_cases(c, operand):
    """Results that are the same to the bit, whether the compiler folds them or the library runs."""
    for dtype in [np.int8, np.uint8, np.int32, np.int64, np.uint64]:
        limits = np.iinfo(dtype)
        a = operand(np.array([limits.max, limits.min, 7, limits.min + 7, limits.max - 1], dtype))
        b = operand(np.array([3, 5, limits.max - 2, 2, 100], dtype))
        c.each("Add Sub Mul Mod Min Max Less BitwiseAnd BitwiseOr BitwiseXor", a, b)
        c.BitwiseNot(a)
        c.Cast(a, to=TensorProto.INT16)
        c.Cast(a, to=TensorProto.FLOAT)
    a, b = operand(ints(7, -7, 7, -7, 0)), operand(ints(2, 2, -2, -2, 5))
    c.Div(a, b)
    c.Mod(a, b)
    c.Mod(a, b, fmod=1)
    c.each("Abs Neg Sign ReduceMax ReduceSum", a)
    x = operand(floats(2.5, -2.5, 3.5, 0.1, -0.7, 0))
    c.each("Round Floor Ceil Relu", x)
    for target in [TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16]:
        c.Cast(x, to=target)
    c.CastLike(x, a)
    # Only float32 arithmetic loses the 1.
    large = operand(floats(2**24))
    c.Sub(c.Add(large, operand(floats(1)), inner=True), large)
    nan = operand(floats(np.nan, 1, 2))
    c.each("Min Max Equal LessOrEqual", nan, operand(floats(0, np.nan, 2)))
    c.Not(c.Cast(nan, to=TensorProto.BOOL))


@pytest.mark.parametrize("folded", [True, False])
def test_exact_arithmetic(load, rng, folded):
    c = Cases(rng)
    exact_cases(c, np.asarray if folded else c.given)
    c.check(load, by_spec=True)
