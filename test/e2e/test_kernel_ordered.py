"""Cumulation, scatter, sorting, suppression and transposed convolution."""

import math

import numpy as np
import pytest

from kernels import targets
from kernels.checker import checker_fixture
from kernels.graph import BFLOAT16, Case, is_float, listed, size, sizes, write_module
from kernels.surroundings import (
    RAGGED,
    TINY,
    WIDE,
    finished,
    indices_into,
    operand,
    random_window,
    with_special_values,
)

check = checker_fixture()

INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)
COMBINERS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def cumulate(kind, x, axis):
    def compute(_, value):
        return COMBINERS[kind].accumulate(value, axis, value.dtype)

    return x.case.op(f"cumulate {kind} {x.name} along {axis}", [x], x.shape, compute)


def scatter(kind, x, updates, indices, sources):
    def compute(_, value, changes, *given):
        result, grid, given = value.copy(), np.indices(changes.shape), iter(given)
        picks = [grid[source] if source >= 0 else next(given) for source in sources]
        picks = [np.broadcast_to(pick, changes.shape).ravel() for pick in picks]
        for change, *place in zip(changes.ravel(), *picks, strict=True):
            old = result[tuple(place)]
            result[tuple(place)] = change if kind == "replace" else COMBINERS[kind](old, change)
        return result

    names = listed(index.name for index in indices)
    syntax = f"scatter {kind} {updates.name} into {x.name}[{names}] [{listed(sources)}]"
    return x.case.op(syntax, [x, updates, *indices], x.shape, compute)


def argsort(x, count, descending):
    def compute(call, value):
        ranks = np.unique(value, return_inverse=True)[1].reshape(value.shape)
        order = np.argsort(-ranks if descending else ranks, kind="stable")
        return order[..., : size(count, call)]

    syntax = f"argsort {x.name}" + " {descending}" * descending
    return x.case.op(syntax, [x], [*x.shape[:-1], count], compute, np.int64)


def intersection_over_union(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(boxes, eligible, threshold, limit):
    def compute(_, corners, allowed, most_overlap, most_kept):
        keep = np.zeros_like(allowed)
        for row, box in zip(*np.nonzero(allowed), strict=True):
            kept = corners[row][keep[row]]
            keep[row, box] = len(kept) < most_kept and not any(
                intersection_over_union(other, corners[row, box]) > most_overlap for other in kept
            )
        return keep

    operands = [boxes, eligible, threshold, limit]
    syntax = f"suppress {listed(x.name for x in operands)}"
    return boxes.case.op(syntax, operands, eligible.shape, compute, np.bool_)


def conv_transpose(x, weights, window, groups):
    axes = list(zip(x.shape[1:-1], window.strides, window.spans, strict=True))
    whole = [(extent - 1) * stride + span for extent, stride, span in axes]
    ends = list(zip(window.low, window.high, strict=True))

    def compute(call, value, filters):
        result = np.zeros([len(value), *sizes(whole, call), filters.shape[-1]])
        for tap in np.ndindex(*window.taps):
            parts = zip(np.split(value, groups, -1), np.split(filters, groups, -1), strict=True)
            steps = zip(tap, window.dilations, window.strides, value.shape[1:-1], strict=True)
            places = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in steps]
            result[:, *places] += np.concatenate([v @ f[tap] for v, f in parts], -1)
        result = np.pad(result, [(0, 0), *np.maximum(np.negative(ends), 0), (0, 0)])
        return result[:, *(slice(max(low, 0), -high if high > 0 else None) for low, high in ends)]

    spatial = [extent - low - high for extent, (low, high) in zip(whole, ends, strict=True)]
    syntax = f"conv_transpose {x.name}, {weights.name} {{{window}, groups = {groups}}}"
    return x.case.op(syntax, [x, weights], [x.shape[0], *spatial, weights.shape[-1]], compute)


def random_shape(case, last=WIDE):
    return [case.extent(*TINY) for _ in range(case.pick(0, 1, 2))] + [case.extent(*last)]


def test_cumulation(check):
    def along_any_axis(kind, x):
        return cumulate(kind, x, int(x.case.rng.integers(x.rank)))

    def fused(case):
        return finished(along_any_axis(case.pick(*COMBINERS), operand(case, random_shape(case))))

    def not_finite(case):
        x = case.input(random_shape(case), draw=with_special_values(case))
        return along_any_axis(case.pick(*COMBINERS), x)

    def other_type(case):
        x = case.input(random_shape(case), case.pick(*INTEGERS, np.float64))
        return along_any_axis(case.pick(*COMBINERS), x)

    def large_or_empty(case):
        shape = [case.dimension([300, 0, 1]), case.dimension([257, 3, 0])]
        return along_any_axis("add", case.input(shape))

    check.each([fused] * 4 + [other_type] * 4 + [not_finite, large_or_empty] * 2, "cumulate")


def test_scatter(check):
    def elements(case, dtype=np.float32, kinds=("replace", *COMBINERS)):
        draw = with_special_values(case) if is_float(dtype) else None
        x = case.input(random_shape(case, RAGGED), dtype, draw)
        axis = int(case.rng.integers(x.rank))
        shape = [case.extent(0, 1, 7, 20) if i == axis else e for i, e in enumerate(x.shape)]
        sources = [-1 if i == axis else i for i in range(x.rank)]
        indices = [indices_into(case, x.shape[axis], shape)]
        return scatter(case.pick(*kinds), x, case.input(shape, dtype, draw), indices, sources)

    def rows(case):
        x = operand(case, [case.extent(*TINY), case.extent(*TINY), case.extent(*WIDE)])
        count = case.extent(1, 4, 9)
        indices = [indices_into(case, extent, [count, 1]) for extent in x.shape[:2]]
        updates = operand(case, [count, x.shape[2]])
        return finished(scatter(case.pick("replace", "add"), x, updates, indices, [-1, -1, 1]))

    def large(case):
        x = case.input([case.extent(3, 4), 8, 200, 64])
        shape = [x.shape[0], 8, 2, 64]
        indices = [indices_into(case, 200, [x.shape[0], 1, 2, 1])]
        return scatter("replace", x, case.input(shape), indices, [0, 1, -1, 3])

    def other_type(case):
        return elements(case, case.pick(*INTEGERS, np.float64, np.bool_))

    def half(case):
        return elements(case, case.pick(np.float16, BFLOAT16), ("replace", "max"))

    check.each([elements, rows, other_type] * 4 + [half, large], "scatter")


def test_scattering_out_of_range_is_a_status(check, tmp_path):
    check.target.require_running()
    case = Case("c", check.rng, dynamic=False)
    x, updates = case.input([5, 19]), case.input([2, 19])
    case.finish(scatter("replace", x, updates, [indices_into(case, 5, [2, 1])], [-1, 1]))
    write_module([case], tmp_path / "model.mlir")
    library = check.target.compile(tmp_path / "model.mlir")
    given = [tensor.values[0].astype(tensor.dtype) for tensor in case.inputs]
    limits = np.iinfo(given[2].dtype)
    for index in (5, -6, limits.max, limits.min):
        given[2][1] = index
        with pytest.raises(targets.RunError, match=r"status 4: .*index"):
            check.call(library, [given], [(np.float32, 2)])


def test_sorting(check):
    def sort(x):
        length = x.shape[-1]
        return argsort(x, x.case.pick(length, length, (length + 2) // 3), x.case.chance(0.5))

    def ties_and_nans(case):
        odd = with_special_values(case, (np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1), 0.5)
        dtype = case.pick(np.float32, np.float64, np.float16, BFLOAT16)
        return sort(case.input(random_shape(case), dtype, odd))

    def integers(case):
        return sort(case.input(random_shape(case), case.pick(*INTEGERS, np.bool_)))

    def large_or_empty(case):
        return sort(case.input([case.dimension([40, 0, 2]), case.dimension([1000, 3, 0])]))

    check.each([ties_and_nans, integers] * 5 + [large_or_empty], "sort")


def test_suppression(check):
    def build(case):
        def on_a_grid(shape, _):
            """Areas are exact, so a ratio can equal the threshold. Some boxes are flat."""
            least = case.rng.integers(0, 6, [*shape[:-1], 2])
            return np.concatenate([least, least + case.rng.integers(0, 5, least.shape)], -1)

        shape = [case.extent(*TINY), case.pick(case.extent(*WIDE), case.dimension([40, 0, 1]))]
        boxes, eligible = case.input([*shape, 4], draw=on_a_grid), case.input(shape, np.bool_)
        limit = case.scalar(case.pick(0, 3, 1000, 1000), dtype=np.int64)
        return suppress(boxes, eligible, case.scalar(case.pick(0, 0.25, 0.5)), limit)

    check.random(build, 6, "suppress")


def test_transposed_convolution(check):
    def build(case):
        window = random_window(case, case.pick(1, 2, 2, 3), taps=(1, 2, 3, 4))
        window.low = [case.pick(-1, low // 2, low // 2) for low in window.low]
        window.high = [case.pick(-2, high // 2, high // 2) for high in window.high]
        groups, channels = case.pick(1, 1, 2, 3), case.pick(2, 5, 16, 19)
        lengths = RAGGED[: {1: 24, 2: 9, 3: 3}[len(window.taps)]]
        spatial = [case.extent(*lengths) for _ in window.taps]
        x = operand(case, [case.extent(1, 2), *spatial, groups * channels])
        shape = [*window.taps, channels, groups * case.pick(1, 3, 16, 17)]
        weights = case.weight(shape, math.prod(shape[:-1]) ** -0.5)
        return finished(conv_transpose(x, weights, window, groups))

    check.random(build, 10, "contraction|winograd")
