"""Quantising, dequantising and integer products, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_cases import MICROSOFT, Cases, floats
from support import assert_close, compile_model

pytestmark = pytest.mark.any_target


def integers(cases, dtype, *shape):
    limits = np.iinfo(dtype)
    return cases.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(cases, *shape, about=0.02):
    return cases.rng.uniform(about / 2, about * 2, shape).astype(np.float32)


def quantized(cases, dtype, *shape):
    """An input, and its scale and zero point."""
    return cases.given(integers(cases, dtype, *shape)), scales(cases), integers(cases, dtype)


def nibbles(cases, *shape):
    return cases.rng.integers(-8, 8, shape).astype(
        helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    )


def dynamic_bytes(cases, *shape):
    return cases.QuantizeLinear(cases.input(*shape), np.float32(0.02), np.uint8(120), inner=True)


def test_quantize_and_dequantize(load, rng):
    c = Cases(rng, opset=21)
    x = c.input("n", 10, 7)
    layouts = [
        ((), {}),
        ((1,), {}),
        ((10,), {}),
        ((7,), {"axis": -1}),
    ]
    for dtype in (np.uint8, np.int8, np.uint16, np.int16):
        for shape, attributes in layouts:
            scale, zero = scales(c, *shape), integers(c, dtype, *shape)
            c.DequantizeLinear(
                c.QuantizeLinear(x, scale, zero, **attributes), scale, zero, **attributes
            )
    fixed = c.input(4, 10, 7)
    for shape, axis, size in [((4, 5, 7), 1, 2), ((4, 3, 7), 1, 4), ((4, 10, 1), -1, 16)]:
        scale, zero = scales(c, *shape), integers(c, np.int8, *shape)
        blocks = {"axis": axis, "block_size": size}
        c.DequantizeLinear(c.QuantizeLinear(fixed, scale, zero, **blocks), scale, zero, **blocks)
    c.DequantizeLinear(nibbles(c, 33, 7), scales(c, 3, 7), nibbles(c, 3, 7), axis=0, block_size=16)
    c.QuantizeLinear(x, scales(c))
    c.QuantizeLinear(x, scales(c), output_dtype=TensorProto.INT16)
    c.DequantizeLinear(integers(c, np.int32, 90), scales(c, 90), axis=0)
    c.DequantizeLinear(c.given(integers(c, np.int8, 50)), np.float16(0.37))
    c.QuantizeLinear(c.given(c.normal(300).astype(np.float16)), np.float16(0.013), np.int8(3))
    extremes = c.given(floats(0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf))
    c.QuantizeLinear(extremes, np.float32(1), np.int8(1))
    y = c.QuantizeLinear(x, scales(c), np.uint16(9), **MICROSOFT)
    c.DequantizeLinear(y, scales(c, 7), integers(c, np.uint16, 7), axis=2, **MICROSOFT)
    c.check(load, {"n": 1}, {"n": 5})


def test_precision_and_output_type(load, rng):
    c = Cases(rng, opset=23)
    x, steps, scale = c.normal(500) * 50, integers(c, np.int8, 40), np.float32(0.013)
    c.QuantizeLinear(c.given(x), scale, np.int16(0), precision=TensorProto.FLOAT16)
    c.DequantizeLinear(c.given(steps), scale, output_dtype=TensorProto.FLOAT16)
    coarse, halves = load(c.model()).run({"x0": x, "x1": steps}).values()
    assert_close(coarse, np.rint(x.astype(np.float16) / np.float16(scale)).astype(np.int16))
    assert_close(halves, (steps * scale).astype(np.float16))


def test_dynamic_quantization(load, rng):
    c = Cases(rng)
    x = c.input("n", 33)
    for values in (x, c.Abs(x, inner=True), c.given(-scales(c, 9)), c.given(floats(0, 0))):
        c.DynamicQuantizeLinear(values, results=3)
    c.check(load, {"n": 1}, {"n": 40})


def test_integer_products(load, rng):
    c = Cases(rng)
    a = dynamic_bytes(c, "n", 5, 70)
    c.MatMulInteger(a, integers(c, np.uint8, 70, 19))
    c.MatMulInteger(a, integers(c, np.uint8, 70, 33), np.uint8(7), integers(c, np.uint8, 33))
    signed = c.given(integers(c, np.int8, 2, 3, 40))
    c.MatMulInteger(signed, c.given(integers(c, np.int8, 2, 40, 6)), np.int8(-3), np.int8(100))
    # These sums are odd and beyond 2^24, where float32 has only even numbers.
    c.MatMulInteger(c.given(np.full((2, 1001), 255, np.uint8)), np.full((1001, 3), 255, np.uint8))
    result = np.float32(0.2), np.uint8(128)
    for columns in ((), (21,)):
        weights = (
            integers(c, np.uint8, 70, 21),
            scales(c, *columns),
            integers(c, np.uint8, *columns),
        )
        c.QLinearMatMul(a, scales(c), np.uint8(120), *weights, *result)

    x = dynamic_bytes(c, "n", 6, 9, "w")
    for shape, attributes in [
        ((20, 6, 3, 3), {"pads": [1, 2, 0, 1]}),
        ((6, 1, 3, 3), {"group": 6, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ((4, 3, 2, 1), {"group": 2, "dilations": [2, 1]}),
    ]:
        filters = integers(c, np.uint8, *shape)
        c.ConvInteger(x, filters, np.uint8(120), np.uint8(99), **attributes)
        bias = rng.integers(-9999, 9999, shape[0], np.int32)
        weights = filters, scales(c, shape[0]), np.uint8(130)
        c.QLinearConv(x, scales(c), np.uint8(120), *weights, *result, bias, **attributes)
    c.check(load, {"n": 1, "w": 3}, {"n": 3, "w": 18})


def test_zero_points_for_each_row(load, rng):
    """ONNX Runtime lacks these."""
    c = Cases(rng)
    a, b = integers(c, np.uint8, 6, 6), integers(c, np.int8, 6, 6)
    rows, columns = integers(c, np.uint8, 6), integers(c, np.int8, 6)
    name = c.MatMulInteger(c.given(a), b, rows, columns)
    expected = (a.astype(np.int32) - rows[:, None]) @ (b.astype(np.int32) - columns)
    assert_close(load(c.model()).run({"x0": a})[name], expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_layers(load, rng, dtype):
    c = Cases(rng)
    middle = dtype(128 if dtype == np.uint8 else 0)
    result = np.float32(0.031), middle
    probability = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    x = quantized(c, dtype, 2, 5, 6, 7)
    c.QLinearAdd(*x, *quantized(c, dtype, 6, 1), *result, **MICROSOFT)
    c.QLinearMul(*x, *quantized(c, dtype, 7), *result, **MICROSOFT)
    c.QLinearLeakyRelu(*x, *result, alpha=0.2, **MICROSOFT)
    c.QLinearSigmoid(*x, *probability, **MICROSOFT)
    for opset, axis in [(13, -1), (13, 1), (11, 2)]:
        c.QLinearSoftmax(*x, *probability, opset=opset, axis=axis, **MICROSOFT)
    for last in (0, 1):
        c.QLinearGlobalAveragePool(*x, *result, channels_last=last, **MICROSOFT)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        c.QLinearAveragePool(*x, *result, channels_last=last, **window, **MICROSOFT)
    c.QLinearConcat(*result, *x, *quantized(c, dtype, 2, 5, 1, 7), *x, axis=-2, **MICROSOFT)
    c.QLinearWhere(c.given(c.normal(6, 7) > 0), *x, *quantized(c, dtype, 7), *result, **MICROSOFT)
    c.check(load)


def test_products_with_float_results(load, rng):
    c = Cases(rng)
    weights, bias = integers(c, np.uint8, 40, 19), c.normal(19)
    a = dynamic_bytes(c, "n", 40)
    for columns in ((), (19,)):
        scale, zero = scales(c, *columns), integers(c, np.uint8, *columns)
        c.DynamicQuantizeMatMul(c.input(2, "n", 40), weights, scale, zero, bias, **MICROSOFT)
        c.MatMulIntegerToFloat(a, weights, scales(c), scale, np.uint8(9), zero, bias, **MICROSOFT)
        left, addend = (a, scales(c), np.uint8(120)), rng.integers(-999, 999, 19, np.int32)
        c.QGemm(*left, weights, scale, zero, addend, alpha=0.5, **MICROSOFT)
        result = np.float32(0.2), np.uint8(128)
        c.QGemm(*left, weights.T, scale, zero, addend, *result, transB=1, **MICROSOFT)
    c.QGemm(*quantized(c, np.uint8, 40, 3), weights, scales(c), np.uint8(1), transA=1, **MICROSOFT)
    c.check(load, {"n": 1}, {"n": 13})


def add_packed_product(c, x, bits, depth, columns, size, zero_points=None, bias=None):
    blocks = -(-depth // size)
    zero = {
        None: None,
        "packed": integers(c, np.uint8, columns, -(-blocks * bits // 8)),
        "float": c.rng.uniform(0, 2**bits, (columns, blocks)).astype(np.float32),
    }[zero_points]
    weights = integers(c, np.uint8, columns, blocks, size * bits // 8)
    shape = {"K": depth, "N": columns, "bits": bits, "block_size": size}
    c.MatMulNBits(x, weights, scales(c, columns, blocks), zero, None, bias, **shape, **MICROSOFT)


def test_matmul_n_bits(load, rng):
    c = Cases(rng)
    x, ragged = c.input(2, "n", 96), c.input("n", 40)
    for bits in (2, 4, 8):
        add_packed_product(c, x, bits, 96, 20, 32)
        add_packed_product(c, ragged, bits, 40, 7, 16, "packed", c.normal(7))
    add_packed_product(c, x, 4, 96, 33, 16, "float")
    c.check(load, {"n": 1}, {"n": 9})


def add_large_layers(c, form):
    """Returns how many bytes the quantised weights take."""
    x = c.input("n", 512)
    for _ in range(2):
        weights = integers(c, np.int8, 512, 512)
        if form == "four bits":
            add_packed_product(c, x, 4, 512, 1024, 128)
        elif form == "integer":
            c.MatMulInteger(c.DynamicQuantizeLinear(x, results=3, inner=True)[0], weights)
        elif form == "blocks":
            blocks = nibbles(c, 512, 1024), scales(c, 4, 1024)
            c.MatMul(x, c.DequantizeLinear(*blocks, axis=0, block_size=128, inner=True))
        elif form == "trained":
            weights = c.QuantizeLinear(c.normal(512, 512), np.float32(0.02), np.int8(0), inner=True)
            c.MatMul(x, c.DequantizeLinear(weights, np.float32(0.02), inner=True))
        else:
            filters = integers(c, np.int8, 176, 176, 3, 3)
            filters = c.DequantizeLinear(filters, scales(c, 176), axis=0, inner=True)
            c.Conv(c.input(1, 176, 16, 16), filters)
    return 2 * 512 * 512


@pytest.mark.parametrize("form", ["four bits", "integer", "blocks", "trained", "convolution"])
def test_weights_stay_quantized(tmp_path, rng, form):
    c = Cases(rng, opset=21)
    size = add_large_layers(c, form)
    assert size < compile_model(c.model(), tmp_path).stat().st_size < 1.5 * size
