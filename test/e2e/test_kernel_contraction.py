"""Matrix products and direct convolutions."""

import math
from functools import partial

import numpy as np
import pytest

import ingot
from kernels import ops
from kernels.checker import checker_fixture
from kernels.graph import BFLOAT16, CALLS
from kernels.surroundings import (
    RAGGED,
    TINY,
    WIDE,
    epilogue,
    finished,
    image_shape,
    operand,
    random_window,
)
from support import assert_close, compile_model, make_model, node

check = checker_fixture()

DIRECT = "^(?!.*winograd).*contraction"


def dense(case, rows, depth, columns):
    x = operand(case, [*rows, depth])
    weights = case.weight([1] * (len(rows) - 1) + [depth, columns], max(depth, 1) ** -0.5)
    return finished(ops.matmul(x, weights))


def convolution(case, shape, outputs, window, groups=1):
    depth = [*window.taps, shape[-1] // groups]
    weights = case.weight([*depth, outputs], math.prod(depth) ** -0.5)
    return finished(ops.conv(operand(case, shape), weights, window, groups))


def test_matmul_by_weights(check):
    def build(case):
        batch = [case.extent(*TINY) for _ in range(case.pick(0, 0, 1, 2))]
        return dense(case, [*batch, case.extent(*WIDE)], case.pick(*WIDE), case.pick(*WIDE))

    check.random(build, 16, "contraction")


def test_matmul_of_two_inputs(check):
    def build(case):
        batch = [case.extent(*TINY) for _ in range(case.pick(0, 1, 2))]
        left, right = ([case.pick(e, e, 1) for e in batch] for _ in range(2))
        rows, depth, columns = (case.extent(*RAGGED) for _ in range(3))
        a, b = operand(case, [*left, rows, depth]), operand(case, [*right, depth, columns])
        return finished(ops.matmul(a, b))

    check.random(build, 12, "contraction")


def test_matmul_at_the_extremes(check):
    def sized(rows, depth, columns):
        return lambda case: dense(case, [case.extent(*rows)], depth, columns)

    def batched_weights(case):
        return finished(
            ops.matmul(operand(case, [3, case.extent(7, 13), 9]), case.weight([3, 9, 20]))
        )

    def batch_of_one_at_run_time(case):
        left, right = case.dimension([1, 3, 2]), case.dimension([4, 1, 2])
        return ops.matmul(case.input([left, 5, 7]), case.input([right, 7, 18]))

    def empty_at_run_time(case):
        rows, depth, columns = (
            case.dimension(np.roll([0, 5, 17], i).tolist()) for i in range(CALLS)
        )
        return epilogue(ops.matmul(case.input([rows, depth]), case.input([depth, columns])))

    def other_type(dtype):
        def build(case):
            rows, depth, columns = case.extent(*RAGGED), case.pick(*RAGGED), case.pick(*RAGGED)
            right = case.pick(case.input, case.weight)([depth, columns], dtype=dtype)
            return ops.matmul(case.input([rows, depth], dtype), right)

        return build

    def more_columns_than_tuned_for(case):
        columns = case.dimension([case.pick(3, 7, 20, 33), case.pick(47, 49), 131])
        rows = case.pick(1, 2, 13)
        return epilogue(ops.matmul(case.input([rows, 9]), case.input([9, columns])))

    def halves(dtype, case):
        # These sums are exact in float32, and far from it in 16 bits.
        a, b = (
            case.input(shape, dtype, lambda s, _: case.rng.integers(8, size=s))
            for shape in ([case.extent(*RAGGED), 700], [700, case.pick(*RAGGED)])
        )
        return ops.matmul(a, b)

    builds = [
        sized((1,), 1, 1),
        sized((1,), 515, 1000),
        sized((1, 2, 301), 70, 1),
        sized((5, 13, 37), 1025, 33),
        sized((7, 20, 128), 3079, 100),
        sized((1, 130, 259), 384, 401),
        sized((3, 997, 2003), 24, 24),
        batched_weights,
        batch_of_one_at_run_time,
        empty_at_run_time,
        *[more_columns_than_tuned_for] * 2,
        *(partial(halves, dtype) for dtype in (np.float16, BFLOAT16)),
        *map(other_type, (np.float64, np.int32, np.int64)),
    ]
    check.each(builds, "contraction")


def test_one_row_at_run_time(check):
    def step(depth, columns, dtype=np.float32):
        def build(case):
            rows = [case.dimension([1, 1, 2]), case.dimension([1, case.pick(0, 2, 7), 1])]
            if dtype == np.float32:
                return dense(case, rows, depth, columns)
            x = case.input([*rows, depth], dtype)
            return ops.matmul(x, case.weight([1, depth, columns], dtype=dtype))

        return build

    def dynamic_weights(case):
        depth, columns = case.dimension([301, 5, 1]), case.dimension([1031, 70, 17])
        x = case.input([case.dimension([1, 1, 3]), depth])
        return epilogue(ops.matmul(x, case.input([depth, columns])))

    builds = [step(515, 1001), step(9, 65), step(33, 70, np.float64), dynamic_weights]
    check.each(builds, "contraction")


def test_convolution(check):
    def build(case):
        window = random_window(case, case.pick(1, 2, 2, 2, 3))
        groups = case.pick(1, 1, 1, 2, 3)
        channels, outputs = (groups * case.pick(*RAGGED[1:]) for _ in range(2))
        return convolution(case, image_shape(case, window, channels), outputs, window, groups)

    check.random(build, 16, DIRECT, ["--no-winograd"])


def test_convolution_as_networks_use_it(check):
    def layer(sides, channels, outputs, taps, stride, pad):
        def build(case):
            window = ops.Window([taps] * 2, [stride] * 2, low=[pad] * 2, high=[pad] * 2)
            shape = [case.extent(1, 2), case.extent(*sides), case.extent(*sides), channels]
            return convolution(case, shape, outputs, window)

        return build

    def filter_at_run_time(case):
        window = random_window(case, 2)
        x = case.input(image_shape(case, window, 5))
        return ops.conv(x, case.input([*window.taps, 5, 19]), window)

    builds = [
        layer((37, 64), 3, 64, taps=7, stride=2, pad=3),
        layer((33, 56), 3, 32, taps=3, stride=2, pad=1),
        layer((16, 48), 3, 40, taps=16, stride=16, pad=0),
        layer((14, 29), 24, 144, taps=1, stride=1, pad=0),
        layer((7, 14), 256, 300, taps=1, stride=2, pad=0),
        layer((3, 6), 8, 17, taps=1, stride=1, pad=2),
        layer((13, 14), 128, 130, taps=3, stride=2, pad=1),
        layer((1, 7), 160, 96, taps=3, stride=1, pad=1),
        filter_at_run_time,
    ]
    check.each(builds, DIRECT, ["--no-winograd"])


def test_long_sums_lose_little_to_rounding(load, rng):
    x, w = rng.random((7, 16387), np.float32), rng.random((16387, 40), np.float32)
    for depth in (len(w), "depth"):
        model = make_model([node("MatMul", "x w", "y")], {"x": [7, depth], "w": [depth, 40]}, "y")
        y = load(model).run({"x": x, "w": w})["y"]
        # One chain of additions is off by about 5e-6.
        np.testing.assert_allclose(y, x.astype(np.float64) @ w, rtol=1.5e-6)


def test_a_tied_embedding_is_stored_once(tmp_path, normal):
    table = normal(5003, 70)
    nodes = [
        node("Gather", "table ids", "x"),
        node("Transpose", "table", "head"),
        node("MatMul", "x head", "y"),
    ]
    model = make_model(nodes, {"ids": (np.int64, [1, "n"])}, "x y", {"table": table})
    library = compile_model(model, tmp_path)
    assert library.stat().st_size < 1.5 * table.nbytes

    net = ingot.load(library)
    ids = np.array([[0, 17, 5002, -1, -5003, 4000]])
    outputs = net.run({"ids": ids})
    np.testing.assert_array_equal(outputs["x"], table[ids])
    assert_close(outputs["y"], (table[ids].astype(np.float64) @ table.T).astype(np.float32))
    # The first of these lies in the last panel's padding.
    for outside in (5003, -5004):
        with pytest.raises(ingot.IngotError, match="index"):
            net.run({"ids": np.array([[outside]])})
