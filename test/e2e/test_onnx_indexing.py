"""ONNX's operators that move elements, and the shape arithmetic that steers them."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import ingot
from onnx_cases import Cases, floats, ints

LAST = np.iinfo(np.int64).max


def movement_cases(c, operand):
    x = operand(c.normal(2, 3, 4))
    c.Transpose(x)
    c.Transpose(x, perm=[1, 2, 0])
    c.Reshape(x, ints(0, -1, 2))
    for axis in [0, -1, 3]:
        c.Flatten(x, axis=axis)
    wide = c.Unsqueeze(x, ints(-1, 0, 2))
    c.Squeeze(wide)
    c.Squeeze(wide, ints(-1))
    c.Concat(x, operand(c.normal(2, 0, 4)), operand(c.normal(2, 2, 4)), axis=-2)
    c.Split(x, ints(1, 0, 3), axis=2, results=3)
    c.Split(x, axis=1, num_outputs=2, results=2)
    c.Expand(operand(c.normal(3, 1)), ints(2, 1, 4))
    c.Expand(x, ints(1))
    c.Tile(operand(c.normal(2, 3)), ints(2, 3))
    c.Slice(x, ints(-1, 1), ints(-LAST, LAST), ints(2, 1), ints(-2, 1))
    c.Pad(x, ints(0, 1, -1, 0, -1, 2), np.float32(5))
    for indices in [np.int64(-1), ints(1), ints(2, -3, 0, 0).reshape(2, 2), ints()]:
        c.Gather(x, operand(indices), axis=1)
    c.GatherElements(x, operand(c.rng.integers(-4, 4, (2, 2, 5)).astype(np.int32)), axis=-1)
    c.GatherND(x, operand(ints(1, 2, 0, -1).reshape(2, 1, 2)))
    c.GatherND(x, operand(ints(2, 0).reshape(2, 1)), batch_dims=1)
    c.Trilu(x, operand(np.int64(-1)))
    c.Trilu(x, upper=0)
    c.Identity(x)


@pytest.mark.parametrize("folded", [True, False])
def test_movement(load, rng, folded):
    c = Cases(rng)
    movement_cases(c, np.asarray if folded else c.given)
    c.check(load)


def test_lists_as_attributes(load, rng):
    c = Cases(rng, opset=9)
    x = c.input(2, 6, 4)
    c.Squeeze(c.Unsqueeze(x, axes=[3, 1]), axes=[1])
    c.Slice(x, starts=[1, -3], ends=[1000, -1])
    c.Slice(x, starts=[1], ends=[3], axes=[2])
    c.Split(x, axis=1, results=3)
    c.Split(x, axis=1, split=[5, 1], results=2)
    c.Pad(x, pads=[0, 1, 2, 1, 0, 0], value=1.5)
    c.Pad(x, pads=[0, 1, 2, 0, 3, 0], mode="reflect")
    c.check(load)


def test_blocks(load, rng):
    c = Cases(rng)
    x = c.input(2, 8, "h", 6)
    c.DepthToSpace(x, blocksize=2)
    c.DepthToSpace(x, blocksize=2, mode="CRD")
    c.SpaceToDepth(x, blocksize=2)
    c.check(load, {"h": 2}, {"h": 6})


def test_slices_of_a_dynamic_axis(load, rng):
    c = Cases(rng)
    x = c.input("n")
    bounds = [0, 2, -1, -4, LAST, -LAST - 1]
    for start, end, step in itertools.product(bounds, bounds, [1, 3, -2]):
        # ONNX Runtime takes this end for "all the way", against the specification.
        if not (end == LAST and step < 0):
            c.Shape(c.Slice(x, ints(start), ints(end), None, ints(step), inner=True))
    for start, end, step in [(-4, LAST, 1), (2, -1, 3), (-1, -LAST, -1), (LAST, 0, -2)]:
        c.Slice(x, ints(start), ints(end), None, ints(step))
    c.Slice(x, ints(0), c.Sub(c.Shape(x, inner=True), ints(3), inner=True))
    c.check(load, *({"n": n} for n in [0, 1, 2, 3, 5, 12]))


def test_pad_modes(load, rng):
    c = Cases(rng)
    x = c.input(2, "n", 4)
    for mode in ["constant", "reflect", "edge", "wrap"]:
        c.Pad(x, ints(2, 1, 3, 0), None, ints(-1, 1), mode=mode)
    c.Pad(x, ints(0, -1, 0, 0, 1, -2), mode="edge")
    c.Pad(x, ints(0, 0, 1, 0, 1, 0), c.given(np.float32(9)))
    c.check(load, {"n": 3}, {"n": 7})


def test_generators(load, rng):
    c = Cases(rng)
    x = c.input("n", 4)
    length = c.Gather(c.Shape(x), np.int64(0))
    c.Shape(x, start=-1)
    c.Shape(x, start=5, end=-7)
    c.Size(x)
    c.ConstantOfShape(c.Shape(x))
    c.ConstantOfShape(ints(9, 11), value=numpy_helper.from_array(np.array([7], np.int32)))
    c.Range(np.int64(2), length, np.int64(3))
    c.Range(length, np.int64(-1), np.int64(-2))
    c.Range(np.float32(0), c.Cast(length, to=TensorProto.FLOAT), np.float32(1))
    c.Range(np.float32(0.5), np.float32(2), np.float32(0.4))
    c.Range(np.int32(10), np.int32(300), np.int32(3))
    c.EyeLike(x, k=1, dtype=TensorProto.INT64)
    c.OneHot(c.given(ints(0, -1, 2, 9).reshape(2, 2)), np.int64(4), floats(2, 5), axis=1)
    c.Constant(value_int=3)
    c.Constant(value_float=0.5)
    c.Constant(value_ints=[1, 2])
    c.Neg(c.Constant(value_floats=[float(i) for i in range(70)], inner=True))
    c.check(load, {"n": 1}, {"n": 9})


def test_shape_arithmetic_stays_symbolic(load, rng):
    """ConstantOfShape needs each result at compile time, so none can be left to a kernel."""
    c = Cases(rng)
    a, b = c.Shape(c.input("a")), c.Shape(c.input("b"))
    signed = c.Sub(a, ints(5))
    narrow = c.Cast(c.Mul(a, b), to=TensorProto.INT32)
    for value in [
        c.Div(signed, ints(2)),
        c.Div(signed, ints(-3)),
        c.Div(signed, b),
        c.Mod(signed, ints(-3)),
        c.Mod(signed, b),
        c.Mod(signed, ints(3), fmod=1),
        c.Abs(signed),
        c.Sign(signed),
        c.Min(a, b),
        c.Pow(a, np.int64(2)),
        c.ReduceProd(c.Concat(a, b, ints(2), axis=0)),
        c.Cast(narrow, to=TensorProto.INT64),
        c.Where(c.Equal(a, ints(-1)), ints(1), b),
        c.Where(c.Equal(a, b), ints(7), signed),
        c.Where(c.Xor(c.Less(a, b), c.Not(c.GreaterOrEqual(a, ints(4)))), a, b),
    ]:
        c.Shape(c.ConstantOfShape(c.Add(value, ints(9), inner=True), inner=True))
    c.check(load, *({"a": a, "b": b} for a in [0, 2, 4, 5, 12] for b in [1, 4]))


def test_shape_read_from_a_table(load, rng):
    c = Cases(rng)
    shape = c.Gather(np.arange(100), ints(6, 4), inner=True)
    c.Reshape(c.input(24), shape)
    c.Split(c.input(70), np.ones(70, np.int64), results=70, inner=True)
    c.outputs.append(c.nodes[-1].output[68])
    c.check(load)


def test_extents_that_cannot_work_fail_the_call(load, rng):
    c = Cases(rng)
    c.Reshape(c.input("n"), ints(-1, 3))
    c.Squeeze(c.input("m"), ints(0))
    c.Gather(c.input("k"), np.int64(2))
    net = load(c.model())
    for sizes, cause in [((7, 1, 3), "counts"), ((6, 2, 3), "removed"), ((6, 1, 2), "range")]:
        with pytest.raises(ingot.IngotError, match=cause):
            net.run({f"x{i}": c.normal(size) for i, size in enumerate(sizes)})
