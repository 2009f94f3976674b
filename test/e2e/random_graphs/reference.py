"""What ONNX's operators compute, in NumPy. Each raises ValueError or IndexError on invalid use."""

import functools
import itertools
import math

import numpy as np
from onnx import helper

from kernels import ops
from kernels.graph import is_float


def require(condition):
    if not condition:
        raise ValueError("the operands do not suit the operator")


def _divide(a, b):
    require(np.all(b != 0))
    return ops.BINARY["div"](a, b)


def _mod(a, b, fmod):
    require(np.all(b != 0))
    return np.fmod(a, b) if fmod else np.mod(a, b)


def _cast(x, to):
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if is_float(x.dtype) and dtype.kind in "iu":
        require(np.all((x >= np.iinfo(dtype).min) & (x <= np.iinfo(dtype).max)))
    return x.astype(np.float64 if is_float(dtype) else dtype)


def _reshape(x, shape, allowzero=0):
    return x.reshape([x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)])


def _slice(x, starts, ends, axes, steps):
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        # Going backward from before the first element, ONNX starts at it and Python takes nothing.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


def _split(x, lengths, axis):
    require(lengths.sum() == x.shape[axis] and lengths.min() >= 0)
    return np.split(x, np.cumsum(lengths)[:-1], axis)


def _pad(x, pads, fill=0, mode="constant"):
    for axis, (low, high) in enumerate(pads.reshape(2, -1).T):
        start, stop = max(-low, 0), x.shape[axis] - max(-high, 0)
        require(start <= stop)
        x = x.take(np.arange(start, stop), axis)
        require(mode == "constant" or max(low, high, 0) < x.shape[axis])
    options = {"constant_values": fill} if mode == "constant" else {}
    return np.pad(x, np.maximum(pads, 0).reshape(2, -1).T, mode, **options)


def _gather(x, indices, axis):
    require(np.all((indices >= -x.shape[axis]) & (indices < x.shape[axis])))
    return np.take(x, indices, axis)


def _element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def _scatter(x, places, updates, reduction):
    result = x.copy()
    require(x[places].shape == updates.shape)
    if reduction == "none":
        numbers = np.arange(x.size).reshape(x.shape)[places]
        require(np.unique(numbers).size == numbers.size)
        result[places] = updates
    else:
        ops.BINARY[reduction].at(result, places, updates)
    return result


def _cumulative_sum(x, axis, exclusive, reverse):
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, x.dtype) - x * exclusive
    return np.flip(sums, axis) if reverse else sums


def _top(x, k, axis, largest):
    require(0 <= k[0] <= x.shape[axis])
    keys = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-keys if largest else keys, axis, kind="stable").take(np.arange(k[0]), axis)
    return [np.take_along_axis(x, order, axis), order]


def _reduction(function):
    return lambda x, axes, keepdims=1: function(x, tuple(axes), keepdims=bool(keepdims))


def _arg(function):
    def compute(x, axis, keepdims, select_last_index):
        x = np.flip(x, axis) if select_last_index else x
        found = function(x, axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - found if select_last_index else found

    return compute


def _log_softmax(x, axis):
    return np.moveaxis(ops.log_softmax(np.moveaxis(x, axis, -1)), -1, axis)


def _standardised(x, axes, epsilon):
    require(all(x.shape[axis] for axis in axes))
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def _per_channel(x, vector):
    require(vector.shape == x.shape[1:2])
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _batch_norm(x, *statistics, epsilon):
    scale, bias, mean, variance = (_per_channel(x, vector) for vector in statistics)
    return (x - mean) / np.sqrt(variance + epsilon) * scale + bias


def _instance_norm(x, scale, bias, epsilon):
    standard = _standardised(x, tuple(range(2, x.ndim)), epsilon)
    return standard * _per_channel(x, scale) + _per_channel(x, bias)


def _layer_norm(x, scale, bias=0, *, axis, epsilon):
    require(scale.shape == x.shape[axis:])
    return _standardised(x, tuple(range(axis, 0)), epsilon) * scale + bias


def _gemm(a, b, c=0, *, alpha, beta, transA, transB):
    product = (a.T if transA else a) @ (b.T if transB else b)
    return alpha * product + beta * np.broadcast_to(c, product.shape)


def _window(x, kernel_shape, strides, dilations, pads):
    window = ops.Window(kernel_shape, strides, dilations, pads[: x.ndim - 2], pads[x.ndim - 2 :])
    last = np.moveaxis(x, 1, -1)
    require(min(*window.positions(last.shape), *last.shape[1:]) > 0)
    return last, window


def _conv(x, filters, bias=0, *, group, **geometry):
    last, window = _window(x, **geometry)
    filters = np.moveaxis(filters, (0, 1), (-1, -2))
    return np.moveaxis(window.convolve(last, filters, group) + bias, -1, 1)


def _conv_transpose(x, filters, bias=0, *, group, kernel_shape, strides, dilations, pads):
    require(min(x.shape[1:]) > 0)
    axes = list(zip(x.shape[2:], kernel_shape, strides, dilations, strict=True))
    spatial = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in axes]
    whole = np.zeros([len(x), *spatial, filters.shape[1] * group])
    parts = list(zip(np.split(x, group, 1), np.split(filters, group), strict=True))
    for tap in itertools.product(*map(range, kernel_shape)):
        places = zip(tap, axes, strict=True)
        index = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, (n, _, s, d) in places]
        whole[:, *index] += np.concatenate(
            [np.moveaxis(v, 1, -1) @ f[..., *tap] for v, f in parts], -1
        )
    low, high = np.reshape(pads, (2, -1))
    require(min(spatial - low - high) > 0)
    return np.moveaxis(whole[:, *map(slice, low, spatial - high)] + bias, -1, 1)


def _max_pool(x, **geometry):
    last, window = _window(x, **geometry)
    largest = np.max([seen for _, seen in window.views(last, -np.inf)], 0)
    require(np.isfinite(largest).all())
    return np.moveaxis(largest, -1, 1)


def _average_pool(x, count_include_pad, **geometry):
    last, window = _window(x, **geometry)
    counts = sum(seen for _, seen in window.views(np.ones_like(last), count_include_pad))
    return np.moveaxis(sum(seen for _, seen in window.views(last, 0)) / counts, -1, 1)


def _enlarge(x, _, scales, **__):
    require(x.size > 0)
    for axis, scale in enumerate(scales):
        x = x.repeat(int(scale), axis)
    return x


def _variadic(function):
    return lambda *operands: functools.reduce(function, operands)


# These bring no error of their own.
EXACT = {
    **{op: ops.UNARY[op.lower()] for op in ("Abs", "Neg", "Relu", "Not")},
    **dict.fromkeys(("And", "BitwiseAnd"), np.bitwise_and),
    **dict.fromkeys(("Or", "BitwiseOr"), np.bitwise_or),
    **dict.fromkeys(("Xor", "BitwiseXor"), np.bitwise_xor),
    "Cast": _cast,
    "Clip": np.clip,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ConstantOfShape": lambda shape: np.zeros(shape),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Gather": _gather,
    "GatherElements": lambda x, indices, axis: x[_element_places(indices, axis)],
    "GatherND": lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
    "Identity": lambda x: x,
    "IsNaN": np.isnan,
    "Max": _variadic(np.maximum),
    "MaxPool": _max_pool,
    "Min": _variadic(np.minimum),
    "Pad": _pad,
    "Range": np.arange,
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "Reshape": _reshape,
    "Resize": _enlarge,
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Size": lambda x: x.size,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda x, axes: np.squeeze(x, tuple(axes)),
    "Tile": np.tile,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Trilu": lambda x, k, upper: (np.triu if upper else np.tril)(x, k),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Where": np.where,
}
# The least error in an operand can change the results of these by any amount.
DISCONTINUOUS = {
    **{op: ops.UNARY[op.lower()] for op in ("Ceil", "Floor", "Round", "Sign")},
    "ArgMax": _arg(np.argmax),
    "ArgMin": _arg(np.argmin),
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Mod": _mod,
    "NonZero": lambda x: np.array(np.nonzero(x)),
    "TopK": _top,
}
# These round in proportion to their result.
ROUNDED = {
    **{op: ops.UNARY[op.lower()] for op in ("Cos", "Exp", "Log", "Sin", "Sqrt", "Tanh")},
    **{op: ops.BINARY[op.lower()] for op in ("Add", "Sub", "Mul", "Pow")},
    "Div": _divide,
    "Erf": ops.erf,
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "Reciprocal": np.reciprocal,
    "Sigmoid": ops.UNARY["sigmoid"],
}
# Terms may cancel inside these, so they round in proportion to their operands too.
SUMMED = {
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "CumSum": _cumulative_sum,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Gelu": ops.UNARY["gelu"],
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _log_softmax,
    "MatMul": np.matmul,
    "ReduceMean": _reduction(np.mean),
    "ReduceSum": _reduction(np.sum),
    "ScatterElements": lambda x, indices, updates, axis, reduction: _scatter(
        x, _element_places(indices, axis), updates, reduction
    ),
    "ScatterND": lambda x, indices, updates, reduction: _scatter(
        x, tuple(np.moveaxis(indices, -1, 0)), updates, reduction
    ),
    "Softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Sum": _variadic(np.add),
}
OPERATORS = EXACT | DISCONTINUOUS | ROUNDED | SUMMED
