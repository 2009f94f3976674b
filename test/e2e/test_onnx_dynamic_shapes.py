"""Shapes that inputs decide, and tensors that are stored in unusual ways."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ingot import IngotError
from onnx_text import check, parse
from support import assert_close, refusal

pytestmark = pytest.mark.any_target

MOST, LEAST = 2**63 - 1, -(2**63)


def test_reshape_to_an_input(load, normal):
    model = parse("""g (float[a, b, c] x, int64[3] to, int64[1] first) => (y, partly)
        <int64[2] rest = {-1, 2}> {
      y = Reshape(x, to)
      shape = Concat<axis = 0>(first, rest)
      partly = Reshape(x, shape) }""")
    x = normal(2, 3, 4)
    targets = ([4, 3, 2], [0, -1, 2], [-1, 0, 0], [1, 1, -1])
    calls = [(x, to, [first]) for to, first in zip(targets, (0, 1, 3, 12), strict=True)]
    net = check(load, model, *calls, (normal(2, 0, 4), [0, 0, 7], [5]))
    for wrong in ([5, 5, 1], [-1, -1, 24], [-1, 5, 1], [-2, -3, 4], [2**32, 2**32, 1]):
        with pytest.raises(IngotError, match="'y'"):
            net.run({"x": x, "to": np.array(wrong), "first": np.array([1])})


def test_reshape_that_allows_zero(load, normal):
    model = parse("g (float[a, b] x, int64[2] to) => (y) { y = Reshape<allowzero = 1>(x, to) }")
    check(load, model, (normal(3, 0), [0, 5]), (normal(3, 2), [-1, 3]))


def test_slice_by_inputs(load, normal):
    model = parse("""g (float[2, n] x, int64[1] from, int64[1] to, int64[1] step) => (y, plain)
        <int64[1] axis = {1}> {
      y = Slice(x, from, to, axis, step)
      plain = Slice(x, from, to, axis) }""")
    starts, ends = (-9, -2, 0, 1, 4, MOST), (LEAST, -9, -1, 0, 3, 9)
    bounds = [([a], [b], [step]) for a in starts for b in ends for step in (-3, -1, 1, 2)]
    calls = [(normal(2, n), *bound) for n in (1, 5) for bound in bounds]
    net = check(load, model, *calls, (normal(2, 0), [0], [MOST], [1]))
    one = np.array([1])
    with pytest.raises(IngotError, match="'y'"):
        net.run({"x": normal(2, 3), "from": one, "to": one, "step": one - 1})


def test_sizes_from_inputs(load, normal):
    model = parse("""g (float[n, 1] x, int64[2] s, int64[2] parts, int64 depth)
        => (wide, tiled, filled, a, b, hot) <float[2] values = {-1, 2}, int64[3] ids = {0, -1, 2}> {
      filled = ConstantOfShape<value = int32[1] {7}>(s)
      tiled = Tile(x, s)
      wide = Expand(depth, s)
      a, b = Split(x, parts)
      hot = OneHot(ids, depth, values) }""")
    calls = [(normal(3, 1), [2, 3], [1, 2], 3), (normal(1, 1), [0, 4], [1, 0], 6)]
    net = check(load, model, *calls)
    inputs = dict(zip(("x", "s", "parts", "depth"), map(np.asarray, calls[0]), strict=True))
    with pytest.raises(IngotError, match="negative"):
        net.run(inputs | {"s": np.array([-2, -3])})
    with pytest.raises(IngotError, match="'a'"):
        net.run(inputs | {"parts": np.array([2, 2])})


def test_sizes_whose_product_wraps_around_fail_the_call(load, normal):
    huge = np.array([2**22, 2**21, 2**21])
    filled = load(parse("g (int64[3] s) => (y) { y = ConstantOfShape(s) }"))
    with pytest.raises(IngotError, match="too large"):
        filled.run({"s": huge})
    viewed = load(parse("g (float[n] x, int64[3] s) => (y) { r = Reshape(x, s) y = ReduceMax(r) }"))
    with pytest.raises(IngotError, match="too large"):
        viewed.run({"x": normal(0), "s": huge})


def test_pads_from_an_input(load, normal):
    model = parse("""g (float[n, m] x, int64[4] pads) => (zeros, edge, reflect) {
      zeros = Pad(x, pads)
      edge = Pad<mode = "edge">(x, pads)
      reflect = Pad<mode = "reflect">(x, pads) }""")
    check(load, model, *[(normal(4, 5), p) for p in ([0] * 4, [1, 2, 3, 0], [-1, 2, 1, -2])])


@pytest.mark.parametrize(("name", "dtype"), [("int32", np.int32), ("float", np.float32)])
def test_range_from_inputs(load, name, dtype):
    model = parse(f"g ({name} a, {name} b, {name} c) => (y) {{ y = Range(a, b, c) }}")
    triples = [(0, 5, 1), (1, 8.5, 2.5), (10, 3, -3), (3, 3, 1), (5, 0, 2), (-4, -9, -1.5)]
    net = check(load, model, *[np.array(triple).astype(dtype) for triple in triples])
    with pytest.raises(IngotError, match="'y'"):
        net.run({"a": np.array(0, dtype), "b": np.array(1, dtype), "c": np.array(0, dtype)})


def test_shape_that_passes_through_floats(load, normal):
    model = parse("""g (float[n, m] x) => (y) <float part = {0.6}, int64[2] zeros = {0, 0}> {
      shape = Shape(x)
      real = Cast<to = 1>(shape)
      scaled = Mul(real, part)
      ends = Cast<to = 7>(scaled)
      corner = Slice(x, zeros, ends)
      ones = ConstantOfShape<value = float[1] {1}>(ends)
      y = Add(corner, ones) }""")
    check(load, model, (normal(1, 4),), (normal(5, 10),), (normal(9, 2),))


def test_squeeze_without_axes_keeps_dynamic_extents(load, normal):
    model = parse("g (float[1, rows, 1] x) => (y) { y = Squeeze(x) }")
    net = check(load, model, (normal(1, 3, 1),), (normal(1, 0, 1),))
    with pytest.raises(IngotError, match="rows is kept"):
        net.run({"x": normal(1, 1, 1)})


def test_extents_that_do_not_fit_name_their_dimensions(load, normal):
    model = parse("g (float[rows, inner] x, float[depth, 2] w) => (y) { y = MatMul(x, w) }")
    net = load(model, "--dim", "rows=2:4:8")
    for rows in (1, 9):
        with pytest.raises(IngotError, match="rows"):
            net.run({"x": normal(rows, 3), "w": normal(3, 2)})
    with pytest.raises(IngotError, match=r"inner.*depth"):
        net.run({"x": normal(4, 3), "w": normal(5, 2)})


def test_axes_from_an_input_need_const(load, normal, tmp_path):
    model = parse("""g (float[n, 3] x, int64[k] axes, float[k] z) => (y) <int64 one = {1}> {
      shifted = Sub(axes, one)
      y = Unsqueeze(x, shifted) }""")
    message = refusal(model, tmp_path)
    assert "--const axes " in message
    assert message.count("--const") == 1
    np.save(tmp_path / "axes.npy", np.array([1, 0]))
    net, x = load(model, "--const", f"axes={tmp_path / 'axes.npy'}"), normal(2, 3)
    assert_close(net.run({"x": x, "z": normal(2)})["y"], x[None, :, :, None])
    with pytest.raises(ValueError, match="'z'"):
        net.run({"x": x, "z": normal(3)})


def test_sparse_tensors_are_read_as_dense(load, normal):
    def sparse(name, indices):
        values = numpy_helper.from_array(np.float32([1, 2, 3]), name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [9, 10])

    model = parse("g (float[9, 10] x) => (y) { a = Add(x, w) y = Sub(a, c) }")
    model.graph.sparse_initializer.append(sparse("w", np.array([0, 17, 89])))
    by_axis = sparse("c", np.array([[0, 1], [4, 4], [8, 0]]))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["c"], sparse_value=by_axis))
    x = normal(9, 10)
    expected = x.copy()
    expected.flat[[0, 17, 89, 1, 44, 80]] += [1, 2, 3, -1, -2, -3]
    assert_close(load(model).run({"x": x})["y"], expected)

    model.graph.sparse_initializer[0].CopyFrom(sparse("w", np.array([0, 17, 90])))
    with pytest.raises(AssertionError, match="index 90 lies outside"):
        load(model)


@pytest.mark.parametrize("count", [5, 333])
def test_four_bit_weights_are_cast(load, rng, count):
    text = "g () => (y, z) { y = Cast<to = 6>(signed) z = Cast<to = 6>(unsigned) }"
    model, values = parse(text, opset=21), rng.integers(0, 16, count, np.int32)
    model.graph.initializer.extend(
        [
            helper.make_tensor("signed", TensorProto.INT4, [count], values - 8),
            helper.make_tensor("unsigned", TensorProto.UINT4, [count], values),
        ]
    )
    outputs = load(model).run({})
    assert_close(outputs["y"], values - 8)
    assert_close(outputs["z"], values)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Transpose(w)", "can only be cast or dequantised"),
        ("y = Identity(w)", "output 'y': element type int4"),
    ],
)
def test_four_bit_weights_are_never_taken_for_bytes(load, nodes, cause):
    model = parse(f"g () => (y) {{ {nodes} }}", opset=21)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [2], [1, -2]))
    with pytest.raises(AssertionError, match=cause):
        load(model)
