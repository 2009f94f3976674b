"""Convolutions by Winograd's method."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from kernels import ops
from kernels.checker import Checker, checker_fixture
from kernels.graph import Case, Tensor
from kernels.surroundings import finished, operand
from kernels.targets import CPUS
from support import make_model, node

check = checker_fixture(CPUS)

Build = Callable[[Case], Tensor]


def layer(
    sides: Sequence[int],
    channels: Sequence[int] = (32, 33, 40, 64),
    outputs: Sequence[int] = (40, 48, 64, 65, 130),
    taps: Sequence[int] = (3, 3),
    stride: int = 1,
    dilation: int = 1,
    batches: Sequence[int] = (1, 1, 2),
) -> Build:
    """`sides` are the result's. A dynamic case also meets far smaller ones than it is tuned for."""

    def build(case: Case) -> Tensor:
        rank = len(taps)
        low, high = ([case.pick(*range(t), t // 2) * dilation for t in taps] for _ in range(2))
        window = ops.Window(list(taps), [stride] * rank, [dilation] * rank, low, high)
        spatial = []
        for span, before, after in zip(window.spans, low, high, strict=True):
            wanted = [case.pick(*sides), case.pick(*sides), case.pick(1, 2, 3, 9)]
            lengths = [max((n - 1) * stride + span - before - after, 1) for n in wanted]
            spatial.append(case.dimension(lengths) if case.dynamic else lengths[0])
        depth = [*taps, case.pick(*channels)]
        weights = case.weight([*depth, case.pick(*outputs)], math.prod(depth) ** -0.5)
        x = operand(case, [case.extent(*batches), *spatial, depth[-1]])
        return finished(ops.conv(x, weights, window))

    return build


def test_three_by_three(check: Checker) -> None:
    narrow = layer(range(25, 50), channels=(16, 17, 24, 96), outputs=(16, 17, 24))
    deep = layer((14, 28), channels=(128, 300), outputs=(128, 200))
    builds = [*[layer(range(13, 31))] * 3, layer(range(9, 13)), narrow, narrow, deep]
    check.each(builds, "winograd")


def test_other_windows(check: Checker) -> None:
    wide = {"channels": (128, 130), "outputs": (128, 140)}
    builds = [
        layer(range(24, 33), stride=2, **wide),
        layer(range(20, 31), taps=(5, 5)),
        layer(range(20, 31), taps=(5, 5), stride=2, **wide),
        layer(range(20, 31), taps=(1, 5), **wide),
        layer(range(20, 31), taps=(7, 1), **wide),
        layer(range(20, 31), taps=(2, 4), **wide),
        layer(range(20, 41), dilation=2),
        layer(range(30, 41), dilation=3),
        layer(range(200, 300), taps=(3,), **wide),
        layer(range(200, 300), taps=(5,), dilation=4, **wide),
    ]
    check.each(builds, "winograd")


def test_few_tiles_transform_the_filter_as_they_go(check: Checker) -> None:
    def build(case: Case) -> Tensor:
        sides = [case.pick(7, 8), case.pick(7, 8)]
        channels = case.pick(128, 160)
        weights = case.weight([3, 3, channels, case.pick(128, 150)], (9 * channels) ** -0.5)
        x = operand(case, [case.extent(1, 3) if case.dynamic else 1, *sides, channels])
        return finished(ops.conv(x, weights, ops.Window([3, 3], low=[1, 1], high=[1, 1])))

    check.random(build, 2, "winograd.*plain filter")


def test_an_input_that_is_one_number(check: Checker) -> None:
    def build(case: Case) -> Tensor:
        shape = [1, 21, 22, 32]
        x = ops.broadcast(case.scalar(1.5, 4, np.float32), shape)
        weights = case.weight([3, 3, 32, 32], 1 / 17)
        y = ops.conv(x, weights, ops.Window([3, 3], low=[1, 1], high=[1, 1]))
        return ops.binary("add", y, case.input(shape))

    check.random(build, 1, None)


def test_turned_off(check: Checker) -> None:
    check.random(layer(range(5, 31)), 2, "^(?!.*winograd).*contraction", ["--no-winograd"])


def test_the_largest_tile_keeps_a_margin(load: Callable, rng: np.random.Generator) -> None:
    x = np.maximum(rng.standard_normal((1, 64, 60, 60), np.float32), 0)
    w = rng.standard_normal((64, 64, 3, 3), np.float32)
    model = make_model([node("Conv", "x w", "y", pads=[1] * 4)], {"x": [*x.shape]}, "y", {"w": w})
    window = ops.Window([3, 3], low=[1, 1], high=[1, 1])
    exact = window.convolve(x.transpose(0, 2, 3, 1).astype(np.float64), w.transpose(2, 3, 1, 0), 1)
    error = load(model).run({"x": x})["y"].transpose(0, 2, 3, 1) - exact
    assert np.abs(error).max() < 3e-6 * np.abs(exact).max()
