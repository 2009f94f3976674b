"""Random work before and after an anchor, of the kinds that fuse into its kernel."""

import math

import numpy as np

from kernels import ops
from kernels.graph import is_static, size

TINY = (1, 2, 3, 5)
# Around the multiples of the tiles' heights and of every vector length, and some primes.
RAGGED = (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49)
WIDE = (*RAGGED, 63, 64, 65, 97, 128, 130)


def exact_input(case, shape, dtype=np.float32, draw=None):
    """An input whose extents are provably those of `shape`."""
    x = case.input(shape, dtype, draw)
    return x if x.shape == list(shape) else ops.reshape(x, shape)


def indices_into(case, extent, shape):
    def draw(lengths, call):
        return case.rng.integers(-size(extent, call), size(extent, call), lengths)

    return exact_input(case, shape, case.pick(np.int32, np.int64), draw)


def permutation(case, rank):
    return [int(axis) for axis in case.rng.permutation(rank)]


def operand(case, shape, dtype=np.float32):
    """A tensor of normal values that is an input, or a view or function of one."""
    rank = len(shape)
    match case.pick("plain", "plain", "plain", "transposed", "sliced", "computed"):
        case "transposed":
            perm = permutation(case, rank)
            x = case.input([shape[perm.index(axis)] for axis in range(rank)], dtype)
            return ops.transpose(x, perm)
        case "sliced":
            starts = [case.pick(0, 0, 1, 3) for _ in shape]
            whole = [extent + start for extent, start in zip(shape, starts, strict=True)]
            return ops.strided_slice(case.input(whole, dtype), starts, [1] * rank, shape)
        case "computed":
            # Padding must stay zero although this turns zero into something else.
            return ops.binary("sub", case.input(shape, dtype), case.scalar(0.25, rank, dtype))
    return case.input(shape, dtype)


def per_channel(y):
    shape = [1] * (y.rank - 1) + y.shape[-1:]
    if is_static(shape):
        return y.case.weight(shape, dtype=y.dtype)
    return exact_input(y.case, shape, y.dtype)


def epilogue(y):
    case = y.case
    if case.chance(0.6):
        y = ops.binary("add", y, per_channel(y))
    if case.chance(0.15):
        y = ops.binary("mul", y, exact_input(case, [*y.shape[:-1], 1], y.dtype))
    if case.chance(0.3):
        y = ops.binary("add", exact_input(case, y.shape, y.dtype), y)
    elif case.chance(0.15):
        y = ops.binary("sub", y, case.input(y.shape, y.dtype))
    match case.pick(None, None, "relu", "clip", "gelu", "gelu", "swish"):
        case None:
            return y
        case "clip":
            low, high = (case.scalar(bound, y.rank, y.dtype) for bound in (-1, 6))
            return ops.binary("min", ops.binary("max", y, low), high)
        case "swish":
            return ops.binary("mul", y, ops.unary("sigmoid", y))
        case kind:
            return ops.unary(kind, y)


def rearranged(y):
    case = y.case
    match case.pick(None, None, None, "flatten", "transpose", "heads", "concat"):
        case "flatten":
            return ops.reshape(y, [y.shape[0], math.prod(y.shape[1:])])
        case "transpose":
            return ops.transpose(y, permutation(case, y.rank))
        case "heads" if is_static(y.shape[-1:]) and y.rank > 1:
            heads = case.pick(*(n for n in (1, 2, 3, 4) if y.shape[-1] % n == 0))
            split = ops.reshape(y, [*y.shape[:-1], heads, y.shape[-1] // heads])
            return ops.transpose(split, [*range(y.rank - 2), y.rank - 1, y.rank - 2, y.rank])
        case "concat":
            axis = int(case.rng.integers(y.rank))
            shape = [case.pick(*TINY) if i == axis else e for i, e in enumerate(y.shape)]
            other = exact_input(case, shape, y.dtype)
            return ops.concat(case.pick([y, other], [other, y]), axis)
    return y


def finished(y):
    return rearranged(epilogue(y))


def random_window(case, rank, taps=(1, 2, 3, 3, 3, 5)):
    """Every position of it sees at least one element that is not padding, unless dilated."""
    taps = [case.pick(*taps) for _ in range(rank)]
    strides = [case.pick(1, 1, 2, 3) for _ in taps]
    dilations = [case.pick(1, 1, 1, 2) for _ in taps]
    low, high = ([case.pick(*range(tap)) for tap in taps] for _ in range(2))
    return ops.Window(taps, strides, dilations, low, high)


def image_shape(case, window, channels):
    """Often no larger than `window` needs."""
    margins = {1: RAGGED, 2: RAGGED[:15], 3: RAGGED[:5]}[len(window.taps)]
    axes = zip(window.spans, window.low, window.high, strict=True)
    smallest = [max(span - low - high, 1) for span, low, high in axes]
    spatial = [case.extent(*(n - 1 + margin for margin in margins)) for n in smallest]
    return [case.extent(1, 1, 2, 3), *spatial, channels]


def with_special_values(case, special=(np.nan, np.inf, -np.inf), share=0.02):
    """A `draw` for `Case.input`."""

    def draw(shape, _):
        odd = case.rng.choice(special, shape)
        return np.where(case.rng.random(shape) < share, odd, case.rng.standard_normal(shape))

    return draw
