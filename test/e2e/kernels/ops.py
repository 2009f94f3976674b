"""The dialect's ops: how each is written, and what its description says that it computes."""

import itertools
import math

import numpy as np

from kernels.graph import broadcast_shapes, is_float, listed, sizes

erf = np.vectorize(math.erf, otypes=[np.float64])

UNARY = {
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "not": np.invert,
    "relu": lambda x: np.maximum(x, 0),
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "erf": erf,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "gelu": lambda x: 0.5 * x * (1 + erf(x / math.sqrt(2))),
    "sin": np.sin,
    "cos": np.cos,
    "isnan": np.isnan,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    # NumPy's integers give 0 for a division by zero too, but round downward.
    "div": lambda a, b: a / b if is_float(a.dtype) else (a - np.fmod(a, b)) // b,
    "rem": np.fmod,
    "mod": np.mod,
    # `np.power` takes a shortcut for 0.5, which differs from C's pow at minus infinity.
    "pow": np.float_power,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
COMPARE = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _names(tensors):
    return listed(x.name for x in tensors)


def _elementwise(head, function, operands, dtype=None):
    shape = broadcast_shapes(*(x.shape for x in operands))
    syntax = f"{head} {_names(operands)}"
    return operands[0].case.op(syntax, operands, shape, lambda _, *v: function(*v), dtype)


def unary(kind, x):
    return _elementwise(f"unary {kind}", UNARY[kind], [x], bool if kind == "isnan" else None)


def binary(kind, a, b):
    return _elementwise(f"binary {kind}", BINARY[kind], [a, b])


def compare(kind, a, b):
    return _elementwise(f"compare {kind}", COMPARE[kind], [a, b], bool)


def select(condition, a, b):
    return _elementwise("select", np.where, [condition, a, b], a.dtype)


def cast(x, dtype):
    def convert(value):
        if not is_float(value.dtype) or np.dtype(dtype).kind not in "iu":
            return value.astype(dtype)
        limits = np.iinfo(dtype)
        finite = np.nan_to_num(value).ravel()
        whole = [min(max(int(v), limits.min), limits.max) for v in finite]
        return np.array(whole, dtype).reshape(value.shape)

    return _elementwise("cast", convert, [x], dtype)


def iota(case, length):
    return case.op("iota", [], [length], lambda c: np.arange(*sizes([length], c)), np.int64)


def reshape(x, shape):
    return x.case.op(f"reshape {x.name}", [x], shape, lambda c, v: v.reshape(sizes(shape, c)))


def transpose(x, perm):
    syntax = f"transpose {x.name} [{listed(perm)}]"
    return x.case.op(syntax, [x], [x.shape[axis] for axis in perm], lambda _, v: v.transpose(perm))


def broadcast(x, shape):
    syntax = f"broadcast {x.name}"
    return x.case.op(syntax, [x], shape, lambda c, v: np.broadcast_to(v, sizes(shape, c)))


def strided_slice(x, starts, steps, shape):
    def compute(call, value):
        axes = zip(sizes(starts, call), steps, sizes(shape, call), strict=True)
        return value[np.ix_(*(start + step * np.arange(count) for start, step, count in axes))]

    syntax = f"slice {x.name} from <{listed(starts)}> by [{listed(steps)}]"
    return x.case.op(syntax, [x], shape, compute)


def concat(parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    syntax = f"concat {_names(parts)} along {axis}"
    return parts[0].case.op(syntax, parts, shape, lambda _, *v: np.concatenate(v, axis))


def _padded(value, low, high, fill):
    pads = list(zip(low, high, strict=True))
    grown = np.pad(value, [(max(a, 0), max(b, 0)) for a, b in pads], constant_values=fill)
    return grown[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in pads)]


def pad(x, fill, low, high):
    shape = [extent + a + b for extent, a, b in zip(x.shape, low, high, strict=True)]
    syntax = f"pad {x.name} with {fill.name} low <{listed(low)}> high <{listed(high)}>"
    return x.case.op(syntax, [x, fill], shape, lambda _, v, f: _padded(v, low, high, f))


def gather(x, indices, sources, shape):
    def compute(call, value, *given):
        grid, given = np.indices(sizes(shape, call)), iter(given)
        picks = [grid[source] if source >= 0 else next(given) for source in sources]
        # With `wrap`, a case can hold bad indices in order to test the status.
        flat = np.ravel_multi_index([p.astype(np.int64) for p in picks], value.shape, mode="wrap")
        return np.broadcast_to(value.ravel()[flat], sizes(shape, call))

    syntax = f"gather {x.name}[{_names(indices)}] [{listed(sources)}]"
    return x.case.op(syntax, [x, *indices], shape, compute)


def matmul(a, b):
    shape = [*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]]
    return a.case.op(f"matmul {a.name}, {b.name}", [a, b], shape, lambda _, x, y: x @ y)


class Window:
    def __init__(self, taps, strides=None, dilations=None, low=None, high=None):
        self.taps = taps
        self.strides = strides or [1] * len(taps)
        self.dilations = dilations or [1] * len(taps)
        self.low = low or [0] * len(taps)
        self.high = high or [0] * len(taps)
        self.spans = [(t - 1) * d + 1 for t, d in zip(taps, self.dilations, strict=True)]

    def __str__(self):
        return (
            f"strides = array<i64: {listed(self.strides)}>, "
            f"dilations = array<i64: {listed(self.dilations)}>, "
            f"low = #ingot.extents<{listed(self.low)}>, high = #ingot.extents<{listed(self.high)}>"
        )

    def positions(self, shape):
        axes = zip(shape[1:-1], self.low, self.high, self.spans, self.strides, strict=True)
        return [(n + (low + high - span)) // stride + 1 for n, low, high, span, stride in axes]

    def views(self, value, fill):
        """Each tap, with what it sees from all positions."""
        padded = _padded(value, [0, *self.low, 0], [0, *self.high, 0], fill)
        counts = self.positions(value.shape)
        for tap in itertools.product(*map(range, self.taps)):
            axes = zip(tap, self.dilations, self.strides, counts, strict=True)
            yield tap, padded[:, *(slice(t * d, t * d + s * n, s) for t, d, s, n in axes)]

    def convolve(self, value, filters, groups):
        parts = zip(np.split(value, groups, -1), np.split(filters, groups, -1), strict=True)
        sums = [sum(seen @ f[tap] for tap, seen in self.views(v, 0)) for v, f in parts]
        return np.concatenate(sums, -1)


def conv(x, weights, window, groups=1):
    def compute(_, value, filters):
        return window.convolve(value, filters, groups)

    shape = [x.shape[0], *window.positions(x.shape), weights.shape[-1]]
    syntax = f"conv {x.name}, {weights.name} {{{window}, groups = {groups}}}"
    return x.case.op(syntax, [x, weights], shape, compute)


def _identity(kind, dtype):
    if kind not in ("min", "max"):
        return int(kind == "product")
    if is_float(dtype):
        return np.inf if kind == "min" else -np.inf
    if dtype.kind == "b":
        return kind == "min"
    return np.iinfo(dtype).max if kind == "min" else np.iinfo(dtype).min


REDUCE = {
    "sum": np.add,
    "mean": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def pool(kind, x, window):
    def compute(_, value):
        seen = [view for _, view in window.views(value, _identity(kind, x.dtype))]
        return REDUCE[kind].reduce(seen)

    shape = [x.shape[0], *window.positions(x.shape), x.shape[-1]]
    syntax = f"pool {kind} {x.name} {{taps = array<i64: {listed(window.taps)}>, {window}}}"
    return x.case.op(syntax, [x], shape, compute)


def reduce(kind, x, axes):
    def compute(_, value):
        initial = _identity(kind, x.dtype)
        total = REDUCE[kind].reduce(value, tuple(axes), keepdims=True, initial=initial)
        return total / math.prod(value.shape[axis] for axis in axes) if kind == "mean" else total

    shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    return x.case.op(f"reduce {kind} {x.name} [{listed(axes)}]", [x], shape, compute)


def log_softmax(value):
    shifted = value - value.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(x, log=False):
    def compute(_, value):
        return log_softmax(value) if log else np.exp(log_softmax(value))

    return x.case.op(f"softmax {x.name}{' {log}' * log}", [x], x.shape, compute)


def _f64(value):
    return f"0x{np.float64(value).view(np.uint64):016X} : f64"


def layer_norm(x, epsilon):
    def compute(_, value):
        centred = value - value.sum(-1, keepdims=True) / value.shape[-1]
        return centred / np.sqrt((centred**2).sum(-1, keepdims=True) / value.shape[-1] + epsilon)

    return x.case.op(f"layer_norm {x.name} {{epsilon = {_f64(epsilon)}}}", [x], x.shape, compute)


def attention(query, key, value, scale, bias=None, keep=None, fill=0.0, zero_nan=False):
    def compute(_, q, k, v, *modifiers):
        scores = q @ k * scale + (modifiers[0] if bias else 0)
        weights = np.exp(log_softmax(np.where(modifiers[-1], scores, fill) if keep else scores))
        return (np.nan_to_num(weights) if zero_nan else weights) @ v

    operands = [x for x in (query, key, value, bias, keep) if x]
    syntax = f"attention {_names(operands[:3])}"
    syntax += "".join(f" {word} {x.name}" for word, x in (("bias", bias), ("keep", keep)) if x)
    syntax += f" {{scale = {_f64(scale)}, fill = {_f64(fill)}{', zero_nan' * zero_nan}}}"
    batch = broadcast_shapes(*(x.shape[:-2] for x in operands[:3]))
    return query.case.op(syntax, operands, [*batch, query.shape[-2], value.shape[-1]], compute)
