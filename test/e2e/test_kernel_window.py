"""Depthwise convolution and pooling."""

import math

import numpy as np

from kernels import ops
from kernels.checker import checker_fixture
from kernels.surroundings import (
    WIDE,
    finished,
    image_shape,
    operand,
    random_window,
    with_special_values,
)

check = checker_fixture()


def depthwise(case, shape, window, multiplier=1):
    channels = shape[-1]
    weights = case.weight([*window.taps, 1, channels * multiplier], math.prod(window.taps) ** -0.5)
    return finished(ops.conv(operand(case, shape), weights, window, channels))


def test_depthwise_convolution(check):
    def build(case):
        window = random_window(case, case.pick(1, 2, 2, 2, 3))
        shape = image_shape(case, window, case.pick(*WIDE[1:]))
        return depthwise(case, shape, window, case.pick(1, 1, 1, 1, 2, 3))

    def large(case):
        window = ops.Window([3, 3], [case.pick(1, 2)] * 2, low=[1, 1], high=[1, 1])
        return depthwise(case, [1, case.extent(28, 57), case.extent(7, 56), 96], window)

    def long_or_mostly_padding(case):
        window = case.pick(
            ops.Window([31], low=[15], high=[15]), ops.Window([2], low=[11], high=[4])
        )
        return depthwise(case, [1, case.extent(1, 9, 70), 19], window)

    check.each([build] * 10 + [large, long_or_mostly_padding] * 2, "depthwise")


def test_pooling(check):
    def setting(case):
        window = random_window(case, case.pick(1, 2, 2, 2, 3))
        # A dilated window could see padding alone.
        if max(window.low + window.high) > 0:
            window = ops.Window(window.taps, window.strides, None, window.low, window.high)
        return window, image_shape(case, window, case.extent(*WIDE))

    def plain(case):
        window, shape = setting(case)
        return finished(ops.pool(case.pick("max", "sum"), operand(case, shape), window))

    def average_without_padding(case):
        window, shape = setting(case)
        ones = ops.broadcast(case.scalar(1, len(shape)), [1, *shape[1:-1], 1])
        total, count = (ops.pool("sum", x, window) for x in (case.input(shape), ones))
        return ops.binary("div", total, count)

    def not_finite(case):
        window, shape = setting(case)
        return ops.pool("max", case.input(shape, draw=with_special_values(case)), window)

    def other_type(case):
        window, shape = setting(case)
        dtype = case.pick(np.int8, np.uint8, np.float16, np.float64)
        return ops.pool("max", case.input(shape, dtype), window)

    def large(case):
        x = case.input([1, case.extent(56, 61), case.extent(56, 61), 64])
        return ops.pool("max", x, ops.Window([3, 3], [2, 2], low=[1, 1], high=[1, 1]))

    builds = [plain] * 6 + [average_without_padding, not_finite, other_type] * 2 + [large]
    check.each(builds, "pool")
