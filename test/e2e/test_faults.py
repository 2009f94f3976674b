"""Mistakes that a model compiler easily makes, checked by exact or float64 formulas."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, numpy_helper

from onnx_cases import Cases, floats, ints
from support import assert_close, assert_outputs_close, make_model, node

pytestmark = pytest.mark.any_target


class Faults(Cases):
    """`f.expect(f.Relu(x), values)` says what an output holds; nodes are inner ones until then."""

    def __init__(self, rng, load, opset=20, constant=False):
        super().__init__(rng, opset)
        self.load, self.constant, self.expected = load, constant, {}

    def operand(self, array):
        return array if self.constant else self.given(array)

    def expect(self, name, values, dtype=np.float32):
        self.expected[name] = np.asarray(values).astype(dtype)

    def verify(self):
        self.outputs = list(self.expected)
        inputs = self.draw({})
        assert_outputs_close(self.load(self.model()).run(inputs), self.expected)


@pytest.fixture
def f(rng, load):
    return Faults(rng, load)


@pytest.fixture(params=["run time", "folded"])
def either(request, rng, load):
    return Faults(rng, load, constant=request.param == "folded")


def padded(x, amount):
    return np.pad(x.astype(np.float64), [(0, 0), (0, 0), (amount, amount), (amount, amount)])


def convolve(x, w, pad=0):
    windows = sliding_window_view(padded(x, pad), w.shape[2:], (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, w.astype(np.float64))


def statistics(f, channels):
    return [*f.normal(3, channels), np.abs(f.normal(channels)) + np.float32(0.5)]


def batch_norm(x, vectors):
    scale, bias, mean, variance = (v.astype(np.float64)[:, None, None] for v in vectors)
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias


def test_folding_leaves_shared_constants_alone(f):
    images, w, bias = f.normal(2, 1, 3, 6, 7), f.normal(5, 3, 3, 3), f.normal(5)
    shared, own = statistics(f, 5), statistics(f, 5)
    f.initializers |= {"w": w, "bias": bias} | {f"s{i}": v for i, v in enumerate(shared)}
    names = ["s0", "s1", "s2", "s3"]
    for x, operands, vectors in [(0, names, shared), (1, names, shared), (0, own, own)]:
        y = f.BatchNormalization(f.Conv(f.given(images[x]), "w", "bias"), *operands)
        f.expect(y, batch_norm(convolve(images[x], w) + bias[:, None, None], vectors))
    f.verify()


def test_fusion_keeps_inner_values_that_are_outputs(f):
    x, w = f.normal(1, 4, 5, 5), f.normal(6, 4, 1, 1)
    conv = f.Conv(f.given(x), w)
    scaled = f.Mul(conv, floats(1.7))
    gate = f.Sigmoid(scaled)
    exact = convolve(x, w)
    sigmoid = 1 / (1 + np.exp(-1.7 * exact))
    f.expect(f.Relu(conv), np.maximum(exact, 0))
    f.expect(f.Mul(conv, gate), exact * sigmoid)
    f.expect(gate, sigmoid)
    f.expect(scaled, 1.7 * exact)
    f.expect(conv, exact)
    f.verify()


def test_padding_merges_only_where_it_means_the_same(f):
    x, w = -1 - np.abs(f.normal(1, 2, 7, 8)), f.normal(3, 2, 3, 3)
    surround = ints(0, 0, 1, 1, 0, 0, 1, 1)
    pooled = f.MaxPool(f.Pad(f.given(x), surround), kernel_shape=[3, 3])
    f.expect(pooled, sliding_window_view(padded(x, 1), (3, 3), (2, 3)).max((4, 5)))
    cropped = f.Conv(f.Pad(f.given(x), -surround), w, pads=[1, 1, 1, 1])
    f.expect(cropped, convolve(x[:, :, 1:-1, 1:-1], w, pad=1))
    f.verify()


def test_transposes_beside_vectors(either):
    f = either
    vector, stack, square = f.normal(6), f.normal(2, 6, 7), f.normal(6, 6)
    exact = vector.astype(np.float64)
    f.expect(f.MatMul(f.Transpose(f.operand(vector)), f.given(stack)), exact @ stack)
    f.expect(f.MatMul(f.Transpose(f.operand(square)), f.given(vector)), square.T @ exact)
    f.expect(f.MatMul(f.given(vector), f.Transpose(f.operand(square))), exact @ square.T)
    f.verify()


def test_lossy_casts_stay(either):
    f = either
    whole = f.Cast(f.operand(floats(-2.7, -0.99, -0.0, 0.4, 1, 5.5)), to=TensorProto.INT32)
    f.expect(f.Cast(whole, to=TensorProto.BOOL), [1, 0, 0, 0, 1, 1], bool)
    f.expect(f.Cast(whole, to=TensorProto.FLOAT), [-2, 0, 0, 0, 1, 5])
    narrow = f.Cast(f.operand(ints(255, 256, -129)), to=TensorProto.INT8)
    f.expect(f.Cast(narrow, to=TensorProto.INT64), [-1, 0, 127], np.int64)
    f.verify()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bounds_that_cross(f, dtype):
    values = np.linspace(-9, 9, 37).astype(dtype)
    x = f.given(values)
    f.expect(f.Min(f.Max(x, dtype(4)), dtype(-1)), np.full(37, -1), dtype)
    f.expect(f.Max(f.Min(x, dtype(-1)), dtype(4)), np.full(37, 4), dtype)
    f.expect(f.Clip(f.Relu(x), dtype(-3), dtype(2.5)), np.clip(values, 0, 2.5), dtype)
    f.expect(f.Clip(f.Relu(x), dtype(-7), dtype(-2)), np.full(37, -2), dtype)
    f.verify()


@pytest.mark.parametrize(("extent", "size"), [(14, 6), (10, 3), (20, 6), (2, 7), (6, 36)])
def test_nearest_resize_clamps_and_breaks_ties_exactly(either, extent, size):
    f = either
    x = f.given(np.arange(extent, dtype=np.float32))
    # Element i lies at this over 2 * size.
    place = (2 * np.arange(size) + 1) * extent - size
    for mode, shift in [
        ("floor", 0),
        ("round_prefer_ceil", size),
        ("round_prefer_floor", size - 1),
    ]:
        picked = np.clip((place + shift) // (2 * size), 0, extent - 1)
        f.expect(f.Resize(x, None, None, f.operand(ints(size)), nearest_mode=mode), picked)
        f.expect(f.Resize(x, None, f.operand(floats(size / extent)), nearest_mode=mode), picked)
    f.verify()


def test_slices_that_step_backwards(either):
    f = either
    x = f.normal(2, 9)
    least, most = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    for start, end, step in [(7, 1, -2), (-1, least, -1), (most, -4, -3), (2, 6, -1), (4, 4, -1)]:
        y = f.Slice(f.given(x), f.operand(ints(start)), f.operand(ints(end)), ints(1), ints(step))
        f.expect(y, x[:, start:end:step])
    f.verify()


@pytest.mark.parametrize("axis", [None, 0, 2])
def test_rows_of_opset_11_span_all_later_axes(rng, load, axis):
    f = Faults(rng, load, opset=11)
    x = f.normal(2, 3, 4, 5)
    axes = tuple(range(1 if axis is None else axis, 4))
    shares = np.exp(x.astype(np.float64))
    shares /= shares.sum(axes, keepdims=True)
    f.expect(f.Softmax(f.given(x), axis=axis), shares)
    f.expect(f.LogSoftmax(f.given(x), axis=axis), np.log(shares))
    f.expect(f.Hardmax(f.given(x), axis=axis), x == x.max(axes, keepdims=True))
    f.verify()


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_signs_of_integer_division(either, dtype):
    f = either
    a = np.array([-9, -8, -1, 0, 1, 7, 13], dtype)
    for divisor in np.array([4, -4, 3, -1], dtype):
        quotient = np.sign(a * divisor) * (abs(a) // abs(divisor))
        for b in (divisor, f.operand(np.full_like(a, divisor))):
            f.expect(f.Div(f.operand(a), b), quotient, dtype)
            f.expect(f.Mod(f.operand(a), b, fmod=1), a - quotient * divisor, dtype)
            f.expect(f.Mod(f.operand(a), b), [int(i) % int(divisor) for i in a], dtype)
    f.verify()


def test_nan_survives_bounds(either):
    f = either
    a = np.tile(floats(np.nan, 1, -np.inf, np.inf, np.nan, -2, 9), 5)
    b = np.tile(floats(3, np.nan, 0, 0, np.nan, -5, 10), 5)
    f.expect(f.Relu(f.operand(a)), np.maximum(a, 0))
    f.expect(f.Clip(f.operand(a), np.float32(-1), np.float32(6)), np.clip(a, -1, 6))
    f.expect(f.Min(f.operand(a), f.operand(b)), np.minimum(a, b))
    f.expect(f.Max(f.operand(a), f.operand(b)), np.maximum(a, b))
    f.verify()


def test_nan_survives_a_fused_relu_and_stays_in_its_place(f):
    image, w, rows, matrix = f.normal(1, 8, 5, 6), f.normal(20, 8, 1, 1), *f.normal(2, 19, 19)
    image[0, 3, 2, 4] = rows[11, 5] = np.nan
    f.expect(f.Relu(f.Conv(f.given(image), w)), np.maximum(convolve(image, w), 0))
    f.expect(f.Relu(f.Gemm(f.given(rows), matrix)), np.maximum(rows.astype(np.float64) @ matrix, 0))
    f.verify()


def test_variance_is_taken_about_the_mean(f):
    scale, bias = f.normal(2, 64)
    spread = f.rng.integers(-8, 9, (3, 32)) / 4
    spread = np.concatenate([spread, -spread], 1)
    offset = f.LayerNormalization(f.given((spread + 8192).astype(np.float32)), scale, bias)
    f.expect(offset, spread / np.sqrt(spread.var(1, keepdims=True) + 1e-5) * scale + bias)
    level = f.LayerNormalization(f.given(np.tile(floats(0, 3, -4097)[:, None], 64)), scale, bias)
    f.expect(level, np.tile(bias, (3, 1)))
    f.verify()


def test_empty_axes(either):
    f = either
    x, nothing = f.normal(4, 3), f.operand(f.normal(4, 0))
    f.expect(f.Concat(nothing, f.given(x), nothing, f.operand(x), axis=1), np.tile(x, 2))
    for op, identity in [("Max", -np.inf), ("Min", np.inf), ("Sum", 0), ("Prod", 1)]:
        f.expect(getattr(f, f"Reduce{op}")(nothing, ints(1)), np.full((4, 1), identity))
    f.expect(f.Slice(nothing, ints(-1), ints(-(2**63)), ints(1), ints(-1)), np.empty((4, 0)))
    f.verify()


def test_outputs_that_no_node_computes_or_that_repeat(f, load):
    x, stored, inline = f.normal(3, 70)
    nodes = [
        node("Neg", "x", "y"),
        node("Constant", "", "c", value=numpy_helper.from_array(inline)),
    ]
    net = load(make_model(nodes, {"x": x}, "y x c stored y", {"stored": stored}))
    assert [tensor.name for tensor in net.outputs] == ["y", "x", "c", "stored", "y"]
    outputs = net.run({"x": x})
    for name, expected in {"y": -x, "x": x, "c": inline, "stored": stored}.items():
        assert_close(outputs[name], expected, name)
