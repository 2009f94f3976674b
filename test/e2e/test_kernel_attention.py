"""Attention, with the masks that exporters write."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

from kernels import ops
from kernels.checker import checker_fixture
from kernels.graph import CALLS, Case, write_module
from kernels.surroundings import RAGGED, TINY, WIDE, finished, operand, with_special_values

check = checker_fixture()

LOWEST = float(np.finfo(np.float32).min)


def mask_shape(case, scores):
    return [case.pick(extent, extent, 1) for extent in scores[:-1]] + scores[-1:]


def hidden(case, shape):
    """Hides some scores in most rows, and all in some."""
    return case.rng.random(shape) < case.rng.choice([0, 0.3, 0.9, 1], (*shape[:-1], 1))


def no_mask(case, scores):
    return {}


def finite_bias(case, scores):
    return {"bias": operand(case, [case.pick(extent, extent, 1) for extent in scores])}


def additive_mask(low, zero_nan, case, scores):
    bias = case.input(mask_shape(case, scores), draw=lambda s, _: np.where(hidden(case, s), low, 0))
    return {"bias": bias, "zero_nan": zero_nan}


def keep_mask(fill, zero_nan, case, scores):
    keep = case.input(mask_shape(case, scores), bool, lambda s, _: ~hidden(case, s))
    bias = finite_bias(case, scores) if case.chance(0.3) else {}
    return {"keep": keep, "fill": fill, "zero_nan": zero_nan, **bias}


MASKS = [
    no_mask,
    finite_bias,
    partial(additive_mask, -np.inf, True),
    partial(additive_mask, -np.inf, False),
    partial(additive_mask, LOWEST, True),
    partial(keep_mask, -np.inf, True),
    partial(keep_mask, -np.inf, False),
    partial(keep_mask, LOWEST, False),
    partial(keep_mask, -2.0, False),
]


def test_attention(check):
    def build(mask, case):
        batch = [case.extent(*TINY) for _ in range(case.pick(0, 1, 2, 2))]
        shared = [case.pick(extent, extent, 1) for extent in batch]
        rows, keys = case.extent(*RAGGED), case.extent(*WIDE)
        depth, width = (case.pick(case.pick, case.pick, case.extent)(*RAGGED) for _ in range(2))
        query = operand(case, [*batch, rows, depth])
        key, value = operand(case, [*shared, depth, keys]), operand(case, [*shared, keys, width])
        return finished(ops.attention(query, key, value, 0.3, **mask(case, [*batch, rows, keys])))

    check.each([partial(build, mask) for mask in MASKS] + [partial(build, no_mask)], "attention")


def test_attention_at_the_extremes(check):
    def plain(case, rows, keys, dtype=np.float32, scale=0.3):
        shapes = [2, rows, 12], [2, 12, keys], [2, keys, 20]
        return ops.attention(*(case.input(shape, dtype) for shape in shapes), scale)

    builds = [
        lambda case: plain(case, case.extent(257, 530), case.extent(3, 515)),
        lambda case: plain(case, case.dimension([3, 0, 5]), case.dimension([0, 4, 1])),
        lambda case: plain(case, case.extent(*RAGGED), case.extent(*WIDE), np.float64),
        # Without the row's maximum taken off, these scores overflow.
        lambda case: plain(case, case.extent(*RAGGED), case.extent(*WIDE), scale=-12),
    ]
    check.each(builds, "attention")


def test_long_sequences_go_in_blocks(check):
    def operands(case, draws=(None, None, None), depth=12):
        rows, keys = case.extent(5, 33, 70, 130), case.extent(129, 197, 301)
        shapes = [2, rows, depth], [2, depth, keys], [2, keys, 19]
        return [case.input(shape, draw=draw) for shape, draw in zip(shapes, draws, strict=True)]

    def scores_of(query, key):
        return [*query.shape[:-1], key.shape[-1]]

    def masked(mask, case):
        query, key, value = operands(case)
        return ops.attention(query, key, value, 0.3, **mask(case, scores_of(query, key)))

    def window(low, zero_nan, case):
        """Hides whole blocks, before and after the keys that a query sees."""

        def draw(shape, _):
            centre = case.rng.integers(-20, shape[-1] + 20, (*shape[:-1], 1))
            return np.where(abs(np.arange(shape[-1]) - centre) < 9, 0, low)

        query, key, value = operands(case)
        bias = case.input(scores_of(query, key), draw=draw)
        return ops.attention(query, key, value, 0.3, bias=bias, zero_nan=zero_nan)

    def rising(case):
        """Each block has a far larger maximum than the one before."""

        def ramp(shape, _):
            return case.rng.random(shape) + np.arange(shape[-1]) / 16

        return ops.attention(*operands(case, (None, ramp, None)), 0.3)

    def not_finite(zero_nan, case):
        nans = with_special_values(case, [np.nan], share=0.002)
        query, key, value = operands(case, (nans, None, nans))
        draw = with_special_values(case, share=0.003)
        bias = case.input(scores_of(query, key), draw=draw)
        return ops.attention(query, key, value, 0.3, bias=bias, zero_nan=zero_nan)

    builds = [
        *(partial(masked, mask) for mask in MASKS[1::2]),
        *(partial(window, *way) for way in [(-np.inf, True), (-np.inf, False), (LOWEST, False)]),
        rising,
        *(partial(not_finite, zero_nan) for zero_nan in (True, True, False)),
    ]
    check.each(builds, "attention")


def test_attention_in_bf16(check):
    cases = [Case(f"c{i}", check.rng, dynamic=i % 2 == 1) for i in range(4)]
    for case, depth, mask in zip(cases, (64, 6, 34, 20), (*MASKS[:3], MASKS[5]), strict=True):
        rows, keys = case.extent(5, 33, 70), case.extent(1, 7, 129, 197)
        query, value = case.input([2, rows, depth]), case.input([2, keys, case.extent(19, 64)])
        key = ops.transpose(case.input([2, keys, depth]), [0, 2, 1])
        key = case.input(key.shape) if depth == 34 else key
        case.finish(ops.attention(query, key, value, depth**-0.5, **mask(case, [2, rows, keys])))
    write_module(cases, check.directory / "model.mlir")
    library = check.target.compile(check.directory / "model.mlir", "--precision", "bf16")
    if not check.target.runs_here:
        return
    inputs = [x for case in cases for x in case.inputs]
    calls = [[x.values[call].astype(x.dtype) for x in inputs] for call in range(CALLS)]
    results = check.call(library, calls, [(np.float32, 3)] * len(cases))
    for call, outputs in enumerate(results):
        for case, got in zip(cases, outputs, strict=True):
            wanted = case.outputs[0].values[call]
            # Queries, keys, weights and values are each rounded to 8 bits.
            assert_allclose(got, wanted, rtol=0, atol=4 * 2**-8 * np.abs(wanted).max())


def test_few_queries_read_a_cache_in_place(check):
    def build(width, sharing, case):
        rows = case.pick(1, 3, case.dimension([1, 5, 4]), case.dimension([2, 1, 17]))
        room, keys = case.dimension([64, 301, 9]), case.dimension([33, 300, 1])

        def cached():
            used = ops.strided_slice(
                case.input([2, 1, room, width]), [0] * 4, [1] * 4, [2, 1, keys, width]
            )
            shared = ops.broadcast(used, [2, sharing, keys, width])
            return ops.reshape(shared, [2 * sharing, keys, width])

        query, key = operand(case, [2 * sharing, rows, width]), ops.transpose(cached(), [0, 2, 1])
        mask = case.pick(*MASKS)(case, [1, rows, keys])
        return finished(ops.attention(query, key, cached(), width**-0.5, **mask))

    check.each([partial(build, *head) for head in [(64, 1), (80, 3), (7, 2)]], "attention")


def test_attention_between_projections(check):
    def build(case):
        batch, tokens = case.extent(1, 2), case.extent(1, 7, 128, 301)
        heads, width = case.pick(2, 3), case.pick(20, 32, 64)
        features = heads * width
        x = case.input([batch, tokens, features])

        def project(y):
            return ops.matmul(y, case.weight([1, features, features], features**-0.5))

        def split(perm):
            return ops.transpose(ops.reshape(project(x), [batch, tokens, heads, width]), perm)

        mask = case.pick(*MASKS)(case, [batch, 1, tokens, tokens])
        query, key, value = split([0, 2, 1, 3]), split([0, 2, 3, 1]), split([0, 2, 1, 3])
        y = ops.attention(query, key, value, width**-0.5, **mask)
        return project(ops.reshape(ops.transpose(y, [0, 2, 1, 3]), x.shape))

    check.random(build, 3, "attention")
