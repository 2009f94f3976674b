"""Attention, with the masks that exporters write."""

from functools import partial

import numpy as np

from kernels import ops
from kernels.checker import checker_fixture
from kernels.surroundings import RAGGED, TINY, WIDE, finished, operand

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
