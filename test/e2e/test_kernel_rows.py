"""Reductions, softmax and layer norm."""

from functools import partial

import numpy as np

from kernels import ops
from kernels.checker import checker_fixture
from kernels.surroundings import (
    RAGGED,
    TINY,
    WIDE,
    finished,
    operand,
    per_channel,
    with_special_values,
)

check = checker_fixture()


def rows(case, lengths=(*WIDE, 384, 1001)):
    leading = [case.extent(*TINY) for _ in range(case.pick(0, 1))]
    return [*leading, *[case.extent(*RAGGED)] * case.pick(0, 1, 1, 1), case.extent(*lengths)]


def shape_and_axes(case):
    rank = case.pick(1, 2, 2, 3, 3, 4)
    shape = [case.extent(*(WIDE if rank < 3 else RAGGED[:15])) for _ in range(rank)]
    count = int(case.rng.integers(rank)) + 1
    return shape, sorted(int(axis) for axis in case.rng.permutation(rank)[:count])


def test_reduce(check):
    def build(kind, case):
        shape, axes = shape_and_axes(case)
        if kind != "product":
            return finished(ops.reduce(kind, operand(case, shape), axes))
        near_one = case.input(shape, draw=lambda s, _: 1 + case.rng.standard_normal(s) / 50)
        return finished(ops.reduce(kind, near_one, axes))

    check.each([partial(build, kind) for kind in ops.REDUCE] * 3, "reduce")


def test_reduce_at_the_extremes(check):
    def other_type(dtype, kinds):
        def build(case):
            shape, axes = shape_and_axes(case)
            return ops.reduce(case.pick(*kinds), case.input(shape, dtype), axes)

        return build

    def not_finite(case):
        shape, axis = [case.extent(*RAGGED), case.extent(*RAGGED)], case.pick(0, 1)
        x = case.input(shape, draw=with_special_values(case))
        return [ops.reduce(kind, x, [axis]) for kind in ("min", "max", "sum")]

    def empty_at_run_time(case):
        x = case.input([case.dimension([3, 0, 0]), case.dimension([0, 19, 0])])
        return [ops.reduce(kind, x, [case.pick(0, 1)]) for kind in ("sum", "product", "min", "max")]

    def long(shape, axes):
        def build(case):
            x = case.input([case.extent(n) for n in shape], draw=lambda s, _: case.rng.random(s))
            return ops.reduce("mean", x, axes)

        return build

    builds = [
        *(other_type(t, ("sum", "product", "min", "max")) for t in (np.int32, np.int64)),
        *(other_type(t, ("min", "max")) for t in (np.int8, np.uint8, bool, np.float16)),
        other_type(np.float64, ("sum", "mean", "max")),
        not_finite,
        empty_at_run_time,
        long([300_007], [0]),
        long([2, 7, 7, 1283], [1, 2]),
        long([515, 301], [1]),
        long([2051, 19], [0]),
    ]
    check.each(builds, "reduce")


def test_softmax(check):
    def plain(case):
        return finished(ops.softmax(operand(case, rows(case)), case.chance(0.3)))

    def far_from_zero(case):
        offset = case.pick(-1e4, 1e4)
        x = case.input(rows(case), draw=lambda s, _: offset + 30 * case.rng.standard_normal(s))
        return ops.softmax(x, case.chance(0.5))

    def masked(case):
        draw = with_special_values(case, [-np.inf], share=0.5)
        return ops.softmax(case.input([case.extent(40), case.extent(2, 3, 9)], draw=draw))

    def not_finite(case):
        return ops.softmax(case.input([30, case.extent(*RAGGED)], draw=with_special_values(case)))

    def doubles(case):
        return ops.softmax(case.input(rows(case), np.float64))

    def large(case):
        return ops.softmax(case.input([case.dimension([130, 0, 257]), case.extent(500, 1001)]))

    check.each([plain] * 6 + [far_from_zero] * 2 + [masked, not_finite, doubles, large], "softmax")


def test_layer_norm(check):
    def plain(case):
        y = ops.layer_norm(operand(case, rows(case, WIDE[2:])), case.pick(1e-5, 0.1))
        return finished(ops.binary("mul", y, per_channel(y)))

    def after_a_residual(case):
        shape = [case.extent(1, 130, 257), case.pick(384, 770)]
        total = ops.binary("add", case.input(shape), case.input(shape))
        return [ops.layer_norm(total, 1e-12), total][: case.pick(1, 2)]

    def large_mean(case):
        # The mean of squares less the squared mean would be a thousandth off.
        x = case.input(rows(case, (33, 384)), draw=lambda s, _: 200 + case.rng.standard_normal(s))
        return ops.layer_norm(x, 1e-5)

    def single_column(case):
        return ops.layer_norm(case.input([case.extent(*RAGGED), case.extent(1)]), 1e-5)

    def doubles(case):
        return ops.layer_norm(case.input(rows(case), np.float64), 1e-5)

    builds = [plain] * 6 + [after_a_residual, large_mean] * 2 + [single_column, doubles]
    check.each(builds, "layer norm")
