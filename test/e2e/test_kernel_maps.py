"""Kernels without an anchor: elementwise arithmetic and indexing, on every element type."""

import math
from functools import partial

import numpy as np
import pytest

from kernels import ops
from kernels.checker import checker_fixture
from kernels.graph import BFLOAT16, Case, is_float, least, write_module
from kernels.surroundings import (
    RAGGED,
    TINY,
    WIDE,
    exact_input,
    finished,
    indices_into,
    permutation,
)
from kernels.targets import CUDA, INSTRUCTION_SETS, RunError

check = checker_fixture()
check_running = checker_fixture([*INSTRUCTION_SETS, CUDA])

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
HALVES = [np.float16, BFLOAT16]
TYPES = [bool, *INTEGERS, *HALVES, np.float32, np.float64]


def any_shape(case):
    rank = case.pick(1, 2, 2, 3, 4)
    return [case.extent(*{1: WIDE, 2: RAGGED}.get(rank, RAGGED[:9])) for _ in range(rank)]


def awkward(case, shape, dtype):
    """An input with many of the values that an op might get wrong."""
    if dtype is bool:
        return case.input(shape, bool)
    if is_float(dtype):
        odd = np.array([0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, np.nan, np.inf, -np.inf])
        plain = partial(case.rng.uniform, -4, 4)
    else:
        limits = np.iinfo(dtype)
        odd = np.array([0, 1, 2, 7, limits.max, limits.min, *[-1, -7] * (limits.min < 0)], dtype)
        plain = partial(case.rng.integers, limits.min, limits.max, dtype=dtype)

    def draw(lengths, _):
        special = case.rng.choice(odd, lengths)
        return np.where(case.rng.random(lengths) < 0.5, special, plain(lengths))

    return case.input(shape, dtype, draw)


def arithmetic(dtype, case):
    """Every op that takes `dtype`, joined so that the case is few kernels."""
    shape = [1, case.extent(130, 203, 257)]
    a, b = awkward(case, shape, dtype), awkward(case, shape, dtype)
    unary, binary = ["not"], ["and", "or", "xor"]
    if dtype is not bool:
        unary = [
            "abs",
            "neg",
            "sign",
            "relu",
            *(["floor", "ceil", "round"] if is_float(dtype) else unary),
        ]
        binary = [
            "add",
            "sub",
            "mul",
            "div",
            "rem",
            "mod",
            "min",
            "max",
            *binary * (not is_float(dtype)),
        ]
    tests = [ops.compare(kind, a, b) for kind in ops.COMPARE]
    results = [ops.unary(kind, a) for kind in unary] + [ops.binary(kind, a, b) for kind in binary]
    return [*results, *tests, ops.select(case.input(shape, bool), a, b)]


def test_arithmetic_on_floats(check):
    check.each([partial(arithmetic, dtype) for dtype in [*HALVES, np.float32, np.float64]], None)


def test_arithmetic_on_integers(check):
    check.each([partial(arithmetic, dtype) for dtype in [bool, *INTEGERS]], None)


def test_functions_of_floats(check):
    def build(dtype, case):
        x = awkward(case, [case.extent(130, 203)], dtype)
        kinds = ["sqrt", "exp", "log", "erf", "tanh", "sigmoid", "gelu", "sin", "cos", "isnan"]
        power = ops.binary("pow", x, case.scalar(case.pick(2, 3, 0.5, -1, 1.7), 1, dtype))
        return [*(ops.unary(kind, x) for kind in kinds), power]

    check.each([partial(build, np.float32), partial(build, np.float64)], None)


def test_casts(check):
    def build(source, case):
        shape = [case.extent(67, 130)]
        x = awkward(case, shape, source)
        if source in (np.float32, np.float64):
            # Powers of two reach past every integer type, and scale without rounding.
            scales = case.input(shape, source, lambda s, _: 2.0 ** case.rng.integers(0, 66, s))
            x = ops.binary("mul", x, scales)
        others = [dtype for dtype in TYPES if dtype is not source]
        return [ops.cast(x, others[i]) for i in case.rng.permutation(len(others))[:3]]

    check.each([partial(build, source) for source in TYPES], None)


def test_short_vectors_narrow_to_bytes(check):
    def build(case):
        return [ops.cast(case.input([length], np.int64), np.int8) for length in range(2, 8)]

    check.each([build], None)


def test_broadcasting(check):
    def static_ones(case):
        shape = any_shape(case)
        a, b, c = (case.input([case.pick(e, e, 1) for e in shape]) for _ in range(3))
        return finished(ops.binary("sub", ops.binary("mul", a, b), c))

    def ones_at_run_time(case):
        lengths = [
            [case.pick(0, *RAGGED[:15]) for _ in range(3)] for _ in range(case.pick(1, 2, 3))
        ]

        def some_ones():
            return case.input(
                [case.dimension([case.pick(n, n, 1) for n in axis]) for axis in lengths]
            )

        return ops.binary("sub", ops.unary("gelu", some_ones()), some_ones())

    def expanded(case):
        columns = case.dimension([1, 19, 1])
        return ops.broadcast(case.input([1, columns], case.pick(*TYPES)), [case.pick(*TINY), 19])

    def scalars(case):
        return ops.binary("div", case.input([]), case.input([]))

    def causal_mask(case):
        tokens = case.extent(*RAGGED)
        scores, steps = case.input([tokens, tokens]), ops.iota(case, tokens)
        keep = ops.compare("le", ops.reshape(steps, [1, tokens]), ops.reshape(steps, [tokens, 1]))
        return ops.select(keep, scores, case.scalar(-np.inf, 2))

    def large(case):
        shape = [case.extent(130, 257), case.extent(515, 1000)]
        return finished(ops.binary("add", case.input(shape), case.input([shape[0], 1])))

    builds = [static_ones, ones_at_run_time] * 4 + [expanded, scalars, causal_mask, large]
    check.each(builds, None)


def transposed(case, x):
    return ops.transpose(x, permutation(case, x.rank))


def regrouped(case, x):
    """The same elements under the axes in another order, with two of them merged."""
    shape = [x.shape[axis] for axis in permutation(case, x.rank)]
    return ops.reshape(x, case.pick(shape, [math.prod(shape[:2]), *shape[2:]]))


def sliced(case, x):
    starts, steps, shape = [], [], []
    for extent in x.shape:
        skipped, step = case.pick(0, 0, 1, 3) % least(extent), case.pick(1, 1, 1, 2, 3, -1, -2)
        starts.append(skipped if step > 0 else extent - (1 + skipped))
        steps.append(step)
        shape.append((extent - (skipped + 1)) // abs(step) + 1)
    return ops.strided_slice(x, starts, steps, shape)


def padded(case, x):
    low, high = (
        [case.pick(0, 0, 1, 2, 9 if x.rank < 3 else 1, -(least(e) > 2)) for e in x.shape]
        for _ in range(2)
    )
    return ops.pad(x, case.input([], x.dtype), low, high)


def joined(case, x):
    axis = int(case.rng.integers(x.rank))

    def part():
        shape = [case.extent(0, *RAGGED[:9]) if i == axis else e for i, e in enumerate(x.shape)]
        return exact_input(case, shape, x.dtype)

    return ops.concat(case.pick(lambda: [part(), x], lambda: [x, part(), x])(), axis)


def gathered(case, x):
    """Whole slices along an axis, as ONNX's Gather takes them, or single elements."""
    axis = int(case.rng.integers(x.rank))
    shape = [case.extent(*RAGGED[:15]) if i == axis else e for i, e in enumerate(x.shape)]
    along = case.pick(shape, [e if i == axis else 1 for i, e in enumerate(shape)])
    sources = [-1 if i == axis else i for i in range(x.rank)]
    return ops.gather(x, [indices_into(case, x.shape[axis], along)], sources, shape)


MOVES = [transposed, regrouped, sliced, padded, joined, gathered]


def test_indexing(check):
    def build(move, dtype, case):
        return move(case, case.input(any_shape(case), dtype or case.pick(*TYPES)))

    def large_transpose(case):
        x = case.input([case.extent(3, 64), case.extent(56, 61), case.extent(56, 67)])
        return ops.transpose(x, case.pick([1, 2, 0], [2, 0, 1]))

    def embedding(case):
        shape = [case.extent(1, 2), case.extent(7, 128), 100]
        tokens = indices_into(case, 301, [*shape[:2], 1])
        return finished(ops.gather(case.weight([301, 100]), [tokens], [-1, 2], shape))

    builds = [partial(build, move, dtype) for move in MOVES for dtype in (np.float32, None)]
    check.each([*builds, large_transpose, embedding], None)


def test_large_transposes_shuffle_vectors(check):
    def channels_last(case):
        channels = case.pick(2, 3, 3, 4)
        x = case.input([case.extent(1, 2), channels, case.extent(37, 50), case.extent(61, 66)])
        low, high = ([0, case.pick(0, 1), case.pick(0, 1, 3), 0] for _ in range(2))
        return ops.pad(ops.transpose(x, [0, 2, 3, 1]), case.scalar(0.5), low, high)

    def square(case):
        shape = [case.extent(33, 48, 50), case.extent(4, 5), case.extent(35, 64, 71)]
        x = case.input(shape, case.pick(np.float32, np.int32))
        y = ops.transpose(x, case.pick([2, 1, 0], [1, 2, 0]))
        return ops.binary("add", y, exact_input(case, [1, 1, y.shape[2]], y.dtype))

    check.each([channels_last, square] * 3, "map")


def test_short_rows_are_joined_in_one_pass(check):
    def build(case):
        outer = [case.extent(2, 3), case.extent(*RAGGED)]
        dtype = case.pick(np.float32, np.float32, np.int8, np.int64)
        parts = [exact_input(case, [*outer, case.pick(*RAGGED)], dtype) for _ in range(3)]
        return ops.concat([parts[0], ops.unary("neg", parts[1]), parts[2]], 2)

    check.random(build, 4, "concat")


def test_chains_of_indexing(check):
    def build(case):
        x = case.input([case.extent(*RAGGED[:11]) for _ in range(case.pick(1, 2, 3))])
        for _ in range(case.pick(2, 3, 4)):
            x = case.pick(*MOVES)(case, x)
            if case.chance(0.3):
                x = ops.binary("sub", case.scalar(1, x.rank), x)
        return x

    check.random(build, 14, None)


@pytest.mark.parametrize("whole_rows", [True, False], ids=["rows", "elements"])
def test_an_index_out_of_range_is_a_status(check_running, tmp_path, whole_rows):
    case = Case("c", check_running.rng, dynamic=False)
    table = case.input([5, 19])
    indices = case.input([21, 1 if whole_rows else 19], np.int64)
    case.finish([ops.gather(table, [indices], [-1, 1], [21, 19])])
    write_module([case], tmp_path / "model.mlir")
    library = check_running.target.compile(tmp_path / "model.mlir")
    data = table.values[0].astype(np.float32)

    def last_element_with(index):
        chosen = np.zeros(indices.shape, np.int64)
        chosen[-1, -1] = index
        return check_running.call(library, [[data, chosen]], [(np.float32, 2)])[0][0][-1, -1]

    assert last_element_with(4) == data[4, -1]
    assert last_element_with(-5) == data[0, -1]
    for index in (5, -6, 2**32, np.iinfo(np.int64).max, np.iinfo(np.int64).min):
        with pytest.raises(RunError, match=r"status 4: .*index"):
            last_element_with(index)
