"""The blocks of mobile networks: depthwise layers that share a kernel with products, and gates."""

import math

from kernels import ops
from kernels.checker import checker_fixture
from kernels.graph import Case, Tensor
from kernels.surroundings import epilogue, finished, random_window
from kernels.targets import CPUS

check = checker_fixture(CPUS)


def dense(x: Tensor, columns: int, window: ops.Window | None = None) -> Tensor:
    window = window or ops.Window([1, 1])
    depth = math.prod(window.taps) * x.shape[-1]
    weights = x.case.weight([*window.taps, x.shape[-1], columns], depth**-0.5)
    return ops.conv(x, weights, window)


def activated(y: Tensor) -> Tensor:
    """Never zero where its operand is, so that padding before it would show."""
    case = y.case
    y = ops.binary("add", y, case.weight([1, 1, 1, y.shape[-1]]))
    if case.chance(0.5):
        return ops.binary("mul", y, ops.unary("sigmoid", y))
    return ops.binary("min", y, case.scalar(1, y.rank))


def slide(x: Tensor, window: ops.Window) -> Tensor:
    case, channels = x.case, x.shape[-1]
    if window.dilations == [1, 1] and case.chance(0.25):
        return ops.pool(case.pick("max", "sum"), x, window)
    weights = case.weight([*window.taps, 1, channels], math.prod(window.taps) ** -0.5)
    return ops.conv(x, weights, window, channels)


def tall_image(case: Case, window: ops.Window, channels: int) -> Tensor:
    """Where it is dynamic, it also takes sizes far below those that it is tuned for."""
    rows, columns = window.spans
    # A chain by rows needs eight rows of result, and few that two bands share.
    tall = max(12 * (rows - window.strides[0]) + 6, rows + 7 * window.strides[0], 18)
    small = case.dynamic
    height = case.dimension([tall, rows + 2, rows + 5]) if small else tall + case.pick(0, 1, 5)
    width = case.dimension([53, columns + 2, 13]) if small else case.pick(50, 53, 61)
    return case.input([case.extent(1, 1, 2), height, width, channels])


def test_blocks_by_rows(check) -> None:
    def whole(case: Case) -> Tensor:
        window = random_window(case, 2)
        x = tall_image(case, window, case.pick(3, 8, 17))
        wide = activated(dense(x, case.pick(8, 24, 37, 80)))
        return finished(dense(activated(slide(wide, window)), case.pick(4, 16, 24, 50)))

    def residual(case: Case) -> Tensor:
        window = ops.Window([3, 3], low=[1, 1], high=[1, 1])
        x = ops.unary("tanh", tall_image(case, window, 24))
        return ops.binary("add", x, dense(activated(slide(activated(dense(x, 72)), window)), 24))

    check.each([whole] * 4 + [residual], "contraction .*, .* to .*, contraction .*, by rows")


def test_half_blocks_by_rows(check) -> None:
    def stem(case: Case) -> Tensor:
        window = ops.Window([3, 3], [2, 2], low=[1, 1], high=[1, 1])
        x = tall_image(case, window, 3)
        wide = dense(x, case.pick(16, 40), ops.Window([3, 3], low=[1, 0], high=[1, 2]))
        return finished(slide(activated(wide), window))

    def separable(case: Case) -> Tensor:
        window = random_window(case, 2)
        x = ops.unary("tanh", tall_image(case, window, case.pick(5, 32, 43)))
        return finished(dense(epilogue(slide(x, window)), case.pick(7, 32, 70)))

    check.each([stem, separable] * 2, "by rows")


def test_blocks_by_channels(check) -> None:
    def build(case: Case) -> Tensor:
        window = random_window(case, 2, taps=(3, 3, 5))
        height = window.spans[0] + case.pick(0, 1, 2)
        width = case.extent(*(window.spans[1] + margin for margin in (0, 2, 6, 15)))
        x = case.input([case.extent(1, 2), height, width, case.pick(9, 24)])
        return finished(slide(activated(dense(x, case.pick(64, 72, 96, 131))), window))

    check.random(build, 6, "by channels")


def test_deep_blocks_by_channels(check) -> None:
    """Deep enough for the product to be paired, on a processor that gains from that."""

    def build(case: Case) -> Tensor:
        window = ops.Window([3, 3], [case.pick(1, 2)] * 2, low=[1, 1], high=[1, 1])
        x = case.input([case.extent(1, 3), case.pick(5, 7), case.pick(7, 9), case.pick(160, 173)])
        return finished(slide(activated(dense(x, case.pick(256, 277))), window))

    check.random(build, 2, "by channels")


def gate_of(x: Tensor) -> Tensor:
    return ops.unary("sigmoid", dense(ops.reduce("mean", x, [1, 2]), x.shape[-1]))


def test_a_gate_scales_the_weights(check) -> None:
    def build(case: Case) -> Tensor:
        shape = [case.extent(1, 2, 3), case.extent(9, 14), case.extent(11, 23), case.pick(24, 75)]
        x = ops.unary("tanh", case.input(shape))
        factors = case.pick([x, gate_of(x)], [gate_of(x), x])
        return finished(dense(ops.binary("mul", *factors), case.pick(7, 24, 40)))

    check.random(build, 4, r"map \S*x(24|75)x16;")


def test_a_product_is_averaged_before_it_widens(check) -> None:
    def build(case: Case) -> Tensor:
        x = case.input([case.extent(1, 2), case.extent(9, 14), case.extent(11, 23), 13])
        y = dense(ops.unary("tanh", x), case.pick(24, 50))
        return ops.binary("add", y, ops.binary("mul", y, gate_of(y)))

    check.random(build, 2, r"reduce mean \S*x13 to")


def test_a_large_image_is_reduced_by_rows_first(check) -> None:
    def build(case: Case) -> Tensor:
        shape = [case.extent(1, 2), case.extent(47, 50), case.extent(45, 61), case.pick(67, 152)]
        return finished(ops.reduce(case.pick("mean", "max"), case.input(shape), [1, 2]))

    check.random(build, 2, "reduce .*; reduce ")
