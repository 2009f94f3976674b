"""Subgraphs that the compiler rewrites as a whole, and near misses that it must leave alone."""

import numpy as np

from kernels.graph import is_float
from onnx_cases import ints
from random_graphs import steps
from random_graphs.graph import BOOL, fixed
from random_graphs.reference import require
from random_graphs.steps import other, scalar


def _or_miss(g, right, *wrong):
    return g.pick(*wrong) if g.chance(0.12) else right


def _either_order(g, op, a, b):
    return op(a, b) if g.chance(0.5) else op(b, a)


def _scaled(g, x, factor):
    if g.chance(0.5):
        return g.Div(x, scalar(x, 1 / factor))
    return _either_order(g, g.Mul, x, scalar(x, factor))


def _itself_or_miss(g, x):
    return _or_miss(g, x, None) or other(g, x.shape, x.dtype)


def gelu(g, x):
    require(is_float(x.dtype))
    erf = g.Erf(_scaled(g, _itself_or_miss(g, x), _or_miss(g, 0.5**0.5, 0.7, -(0.5**0.5))))
    factors = [x, _either_order(g, g.Add, erf, scalar(x, _or_miss(g, 1, 2, -1)))]
    half, place = _or_miss(g, 0.5, 0.51, 1), g.pick(0, 1, None)
    if place is not None:
        factors[place] = _scaled(g, factors[place], half)
    product = _either_order(g, g.Mul, *factors)
    return _scaled(g, product, half) if place is None else product


def layer_norm(g, x):
    require(is_float(x.dtype))
    axes = g.pick(ints(-1), steps.axes_of(g, x.rank))

    def mean(y):
        return g.ReduceMean(y, _or_miss(g, axes, ints(0)), keepdims=_or_miss(g, 1, 1, 0))

    centred = g.Sub(x, mean(_itself_or_miss(g, x)))
    deviation = _or_miss(g, centred, x)
    squares = (
        g.Mul(deviation, deviation)
        if g.chance(0.5)
        else g.Pow(deviation, scalar(x, _or_miss(g, 2, 4)))
    )
    epsilon = scalar(x, g.pick(0.25, 1e-5)).reshape([1] * _or_miss(g, 0, x.rank + 1))
    variance = _either_order(g, g.Add, mean(squares), epsilon)
    match g.pick("root", "root", "reciprocal", "power"):
        case "root":
            return g.Div(centred, g.Sqrt(variance))
        case "reciprocal":
            return _either_order(g, g.Mul, centred, g.Reciprocal(g.Sqrt(variance)))
    return g.Mul(centred, g.Pow(variance, scalar(x, _or_miss(g, -0.5, 0.5))))


def attention(g, query):
    require(is_float(query.dtype) and query.rank > 1)
    *batch, rows, depth = query.shape
    length = g.pick(rows, g.extent())

    def keys_or_values(width):
        heads = [_or_miss(g, n, (1,) * len(n)) for n in batch]
        return other(g, [*heads, length, width], query.dtype, broadcasts=False)

    scores = g.MatMul(query, steps.swapped(g, keys_or_values(depth)))
    if g.chance(0.8):
        scores = _scaled(g, scores, g.pick(0.25, 0.5, -0.5))
    for _ in range(g.pick(0, 0, 1, 1, 2)):
        scores = _either_order(g, g.Add, scores, other(g, scores.shape, query.dtype))
    fill = g.pick(None, None, -np.inf, -1e9, 0.5)
    if fill is not None:
        choices = [scores, scalar(query, fill)][:: g.pick(1, -1)]
        scores = g.Where(other(g, scores.shape, BOOL), *choices)
    weights = _or_miss(g, g.Softmax, g.LogSoftmax)(scores, axis=_or_miss(g, -1, -2))
    if fill == -np.inf:
        weights = g.Where(g.IsNaN(weights), scalar(query, _or_miss(g, 0, 1)), weights)
    return g.MatMul(weights, keys_or_values(g.pick(depth, g.extent())))


def sibling_products(g, x):
    require(is_float(x.dtype))
    width, biased = g.size(), g.pick(0, 0.7, 1)
    products = []
    for _ in range(g.pick(2, 3)):
        product = g.MatMul(x, g.weight([fixed(x.shape[-1]), width], x.dtype, 0.4))
        if g.chance(biased):
            product = _either_order(g, g.Add, product, g.weight([_or_miss(g, width, 1)], x.dtype))
        products.append(product)
    return g.Concat(*products, axis=g.axis(x.rank)) if g.chance(0.3) else g.Mul(*products[-2:])


def normalised_product(g, x):
    y = g.pick(steps.conv, steps.conv, steps.gemm, steps.matmul)(g, x)
    for _ in range(g.pick(0, 0, 1, 2)):
        y = steps.transpose(g, y) if g.chance(0.5) else g.Add(y, other(g, y.shape, y.dtype))
    return steps.batch_norm(g, y)


def padded_window(g, x):
    return g.pick(steps.conv, steps.pool)(g, steps.pad(g, x))


def between_windows(g, x):
    """The ops in the middle are taken to the channels-last layout."""
    y = g.pick(steps.conv, steps.pool)(g, x)
    for _ in range(g.pick(1, 2)):
        y = g.pick(*steps.ELEMENTWISE, *steps.MOVES, steps.reduce, steps.along_axis)(g, y)
    return g.pick(steps.conv, steps.pool)(g, y)


def tangle(g, x):
    """Values of one shape with many users, which compete for the same buffers."""
    choices = (steps.binary, steps.binary, steps.matmul, steps.conv, *steps.MOVES, *steps.ANCHORS)
    values = [x]
    for _ in range(12):
        y = g.attempt(g.pick(*choices), g.pick(*values[-2:]))
        if y and (y.shape, y.dtype) == (x.shape, x.dtype):
            values.append(g.pick(g.Add, g.Sub, g.Max)(y, g.pick(*values)))
    return values[-1]


PATTERNS = (
    tangle,
    gelu,
    layer_norm,
    attention,
    sibling_products,
    normalised_product,
    padded_window,
    between_windows,
)
