"""Single operators with random attributes. A step takes a graph and a value, and gives a value."""

import math

import numpy as np
from onnx import helper

from kernels.graph import CALLS, is_float
from onnx_cases import ints
from random_graphs.graph import BOOL, FLOAT, INT64, PREDICATES, TYPES, fixed, is_fixed
from random_graphs.reference import require


def scalar(x, number):
    return np.array(number).astype(x.dtype)


def other(g, shape, dtype, broadcasts=True):
    """An operand for `shape`: an earlier value, a weight or a new input."""

    def fits(y):
        if not broadcasts:
            return y.shape == shape
        pairs = zip(y.shape[::-1], shape[::-1], strict=False)
        return all(m == n or 1 in (m, n) for a, b in pairs for m, n in zip(a, b, strict=True))

    earlier = [y for y in g.values if y.dtype == dtype and fits(y)]
    if earlier and g.chance(0.6):
        return g.pick(*earlier)
    if broadcasts:
        # The last choice is an extent that is 1 in only some calls.
        shape = [
            g.pick(n, n, n, (1,) * CALLS, tuple(g.pick(m, 1) for m in n) if g.dynamic else n)
            for n in shape[g.pick(0, *range(len(shape) + 1)) :]
        ]
    if all(map(is_fixed, shape)) and g.chance(0.6):
        return g.weight([n[0] for n in shape], dtype)
    return g.input(shape, dtype)


def replaced(shape, axis, extent):
    shape = list(shape)
    shape[axis] = extent
    return shape


def cast(g, x, dtype=None):
    dtype = g.pick(*TYPES, FLOAT, FLOAT, FLOAT) if dtype is None else dtype
    return g.Cast(x, to=helper.np_dtype_to_tensor_dtype(dtype))


def unary(g, x):
    smooth = (
        "Cos Elu Erf Exp Gelu HardSwish LeakyRelu Log Reciprocal Sigmoid Sin Softplus Sqrt Tanh"
    )
    others = "Abs Ceil Floor Identity Neg Not Relu Relu Relu Round Sign"
    op = g.pick(*smooth.split(), *others.split())
    require(is_float(x.dtype) or op != "Erf")
    return getattr(g, op)(x)


def binary(g, x):
    operands = [x, other(g, x.shape, x.dtype)][:: g.pick(1, -1)]
    if x.dtype == BOOL:
        return getattr(g, g.pick("And", "Or", "Xor", "Equal"))(*operands)
    bitwise = () if is_float(x.dtype) else ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mod")
    op = g.pick("Add", "Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "Sum", *bitwise)
    if op == "Mod":
        return g.Mod(*operands, fmod=g.pick(0, 1))
    if op in ("Max", "Min", "Sum") and g.chance(0.3):
        operands.append(other(g, x.shape, x.dtype))
    return getattr(g, op)(*operands)


def with_scalar(g, x):
    """Often a neutral element, perhaps with axes that raise the rank."""
    number = scalar(x, g.pick(0, 1, 1, 2, 3, -1, 0.5)).reshape([1] * g.pick(0, 0, 1, x.rank + 1))
    match g.pick("Add", "Sub", "Mul", "Div", "Max", "Pow", "Clip"):
        case "Clip":
            return g.Clip(x, scalar(x, g.pick(0, 1)), g.pick(None, scalar(x, 2)))
        case "Pow":
            require(is_float(x.dtype))
            return g.Pow(x, number)
        case op:
            return getattr(g, op)(*[x, number][:: g.pick(1, 1, -1)])


def compare(g, x):
    op = g.pick(*(op for op in PREDICATES if op != "IsNaN"))
    return getattr(g, op)(x, other(g, x.shape, x.dtype))


def where(g, x):
    condition = compare(g, x) if x.exact and g.chance(0.5) else other(g, x.shape, BOOL)
    return g.Where(condition, *[x, other(g, x.shape, x.dtype)][:: g.pick(1, -1)])


def axes_of(g, rank):
    require(rank > 0)
    chosen = g.rng.permutation(rank)[: g.pick(1, *range(1, rank + 1))]
    return ints(*(axis - g.pick(0, rank) for axis in chosen))


def reduce(g, x):
    op = g.pick(
        "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean" if is_float(x.dtype) else "ReduceSum"
    )
    return getattr(g, op)(x, axes_of(g, x.rank), keepdims=g.pick(0, 1, 1))


def along_axis(g, x):
    axis, flags = g.axis(x.rank), [g.pick(0, 1), g.pick(0, 1)]
    match g.pick("Softmax", "Softmax", "LogSoftmax", "ArgMax", "ArgMin", "CumSum", "TopK"):
        case "CumSum":
            return g.CumSum(x, np.array(axis), exclusive=flags[0], reverse=flags[1])
        case "TopK":
            count = integers(g, [g.pick(1, 2, min(x.shape[axis]))])
            return g.pick(*g.TopK(x, count, axis=axis, largest=flags[0]))
        case "ArgMax" | "ArgMin" as op:
            return getattr(g, op)(x, axis=axis, keepdims=flags[0], select_last_index=flags[1])
        case op:
            return getattr(g, op)(x, axis=axis)


def integers(g, numbers):
    """A vector for a shape or bounds, of constants and one-element values.

    In a dynamic graph it may be an input, so that the shapes after it depend on data.
    """
    if g.dynamic and g.chance(0.12):
        columns = [[n] * CALLS if np.isscalar(n) else np.concatenate(n.arrays) for n in numbers]
        return g.given([ints(*(column[call] for column in columns)) for call in range(CALLS)])
    if all(map(np.isscalar, numbers)):
        return ints(*numbers)
    return g.Concat(*(ints(n) if np.isscalar(n) else n for n in numbers), axis=0)


def extent(g, x, axis):
    """A number, or the nodes that read it from the shape."""
    axis = range(x.rank)[axis]
    if is_fixed(x.shape[axis]) and g.chance(0.8):
        return x.shape[axis][0]
    return measured(g, x, axis)


def measured(g, x, axis):
    axis = range(x.rank)[axis]
    if g.chance(0.5):
        return g.Shape(x, start=axis, end=axis + 1)
    return g.Gather(g.Shape(x), ints(axis), axis=0)


def size_formula(g, x, axis):
    size = measured(g, x, axis)
    for _ in range(g.pick(1, 1, 2, 3)):
        y = g.pick(*g.values)
        term = measured(g, y, g.axis(y.rank)) if y.rank and g.chance(0.3) else ints(g.pick(1, 2, 3))
        match g.pick("Add", "Sub", "Mul", "Div", "Div", "Min", "Max", "Mod", "Where"):
            case "Mod":
                size = g.Mod(size, term, fmod=g.pick(0, 1))
            case "Where":
                size = g.Where(getattr(g, g.pick("Equal", "Less"))(size, term), ints(2), size)
            case op:
                size = getattr(g, op)(size, term)
    return size


def from_shape(g, x):
    size = size_formula(g, x, g.axis(x.rank))
    match g.pick("range", "fill", "number", "number", "size"):
        case "range":
            bounds = [np.array(g.pick(0, 1)), g.Squeeze(size, ints(0))]
            step = g.pick(1, 1, 2, -1, -2)
            return g.Range(*bounds[:: np.sign(step)], np.array(step))
        case "fill":
            return g.ConstantOfShape(integers(g, [size, g.size()]))
        case "size":
            size = g.Size(x)
    return g.Mul(x, cast(g, size, x.dtype))


def transpose(g, x):
    require(x.rank > 1)
    return g.Transpose(x, perm=g.rng.permutation(x.rank).tolist())


def reshape(g, x):
    axis = g.pick(*range(x.rank + 1))
    match g.pick("flatten", "unsqueeze", "squeeze", "merge", "divide", "divide", "exchange"):
        case "flatten":
            return g.Flatten(x, axis=axis)
        case "unsqueeze":
            return g.Unsqueeze(x, ints(g.axis(x.rank + 1)))
        case "squeeze":
            return g.Squeeze(x, ints(x.shape.index((1,) * CALLS)))
        case "merge":
            return g.Reshape(x, ints(*[0] * axis, -1))
        case "divide":
            target = [extent(g, x, i) for i in range(x.rank)]
            common = math.gcd(*x.shape[axis])
            factor = g.pick(*[n for n in range(2, 9) if common % n == 0] or [1])
            target[axis : axis + 1] = [factor, -1][:: g.pick(1, -1)]
            require(all(array.size for array in x.arrays))
        case _:
            target = [extent(g, x, i) for i in g.rng.permutation(x.rank)]
    return g.Reshape(x, integers(g, target), allowzero=int(-1 not in target))


def sliced(g, x):
    axes = axes_of(g, x.rank)[:2]
    starts, ends, steps = [], [], []
    for axis in axes:
        step = g.pick(1, 1, 1, 1, 2, 3, -1, -1, -2)
        low, high = g.pick(0, 0, 1, 2, -2, -3, -(2**63)), g.pick(-1, 2, 3, 5, 2**63 - 1, 2**63 - 1)
        bounds = [low, high]
        if g.chance(0.2):
            bounds[g.pick(0, 1)] = size_formula(g, x, axis)
        starts.append(bounds[step < 0])
        ends.append(bounds[step > 0])
        steps.append(step)
    return g.Slice(x, integers(g, starts), integers(g, ends), axes, ints(*steps))


def concat(g, x):
    axis = g.axis(x.rank)
    shapes = [g.pick(x.shape, replaced(x.shape, axis, g.extent())) for _ in range(g.pick(1, 1, 2))]
    parts = [other(g, shape, x.dtype, broadcasts=False) for shape in shapes]
    parts.insert(g.pick(0, 1), x)
    return g.Concat(*parts, axis=axis)


def split(g, x):
    axis = g.axis(x.rank)
    first = g.pick(1, min(x.shape[axis]) // 2)
    whole = extent(g, x, axis)
    rest = whole - first if np.isscalar(whole) else g.Sub(whole, ints(first))
    return g.pick(*g.Split(x, integers(g, [first, rest][:: g.pick(1, -1)]), axis=axis))


def pad(g, x):
    require(x.rank > 0)
    pads = [g.pick(0, 0, 0, 0, 1, 1, 2, -1) for _ in range(2 * x.rank)]
    mode = g.pick("constant", "constant", "constant", "edge", "reflect", "wrap")
    # ONNX does not say whether the other modes see the elements that a negative pad removes.
    pads = integers(g, pads if mode == "constant" else np.abs(pads))
    return g.Pad(x, pads, scalar(x, g.pick(0, 0, 1)), mode=mode)


def repeat(g, x):
    if x.rank and g.chance(0.4):
        return g.Tile(x, integers(g, [g.pick(1, 1, 2, 3) for _ in x.shape]))
    if g.chance(0.4):
        return g.Expand(x, g.Shape(other(g, x.shape, x.dtype)))
    target = [
        g.pick(1, 3) if set(n) == {1} else g.pick(1, extent(g, x, i)) for i, n in enumerate(x.shape)
    ]
    return g.Expand(x, integers(g, [*g.pick([], [1], [2]), *target]))


def _indices(g, shape, bounds):
    """Indices from either end. `bounds` has an extent for each coordinate along the last axis."""
    limits = np.array(bounds).T
    shapes = [[n[call] for n in shape] for call in range(CALLS)]
    if all(map(is_fixed, shape)) and g.chance(0.5):
        return g.constant(np.asarray(g.rng.integers(-limits.min(0), limits.min(0), shapes[0])))
    return g.given([g.rng.integers(-n, n, sizes) for n, sizes in zip(limits, shapes, strict=True)])


def indexed(g, x):
    axis = g.axis(x.rank)
    reduction = g.pick("none", "none", "add", "max") if x.dtype != BOOL else "none"
    match g.pick("Gather", "Gather", "elements", "tuples", "Trilu", "NonZero"):
        case "Gather":
            shape = [g.extent() for _ in range(g.pick(0, 1, 1, 2))]
            return g.Gather(x, _indices(g, shape, [x.shape[axis]]), axis=axis)
        case "Trilu":
            require(x.rank > 1)
            return g.Trilu(x, np.array(g.pick(-1, 0, 1)), upper=g.pick(0, 1))
        case "NonZero":
            found = g.NonZero(compare(g, x))
            return g.GatherND(x, g.Transpose(found, perm=[1, 0]))
        case "elements":
            shape = replaced(x.shape, axis, g.pick((1,) * CALLS, g.extent()))
            indices = _indices(g, shape, [x.shape[axis]])
            if g.chance(0.5):
                return g.GatherElements(x, indices, axis=axis)
            updates = other(g, shape, x.dtype, broadcasts=False)
            return g.ScatterElements(x, indices, updates, axis=axis, reduction=reduction)
    count, depth = g.extent(), g.pick(*range(1, x.rank + 1))
    indices = _indices(g, [count, (depth,) * CALLS], x.shape[:depth])
    if g.chance(0.5):
        return g.GatherND(x, indices)
    updates = other(g, [count, *x.shape[depth:]], x.dtype, broadcasts=False)
    return g.ScatterND(x, indices, updates, reduction=reduction)


def matmul(g, x):
    require(x.rank > 0 and x.dtype.itemsize >= 4)
    depth = x.shape[-1]
    match g.pick("weight", "weight", "weight", "left", "value", "vector", "self"):
        case "weight":
            width = g.pick(g.size(), fixed(depth))
            return g.MatMul(x, g.weight([depth[0], width], x.dtype, (depth[0] + 1) ** -0.5))
        case "left":
            return g.MatMul(g.weight([g.size(), fixed(x.shape[-2])], x.dtype, 0.5), x)
        case "vector":
            return g.MatMul(x, other(g, [depth], x.dtype, broadcasts=False))
        case "self":
            return g.MatMul(*[x, swapped(g, x)][:: g.pick(1, -1)])
    batch = [g.pick(n, n, (1,) * CALLS) for n in x.shape[g.pick(0, 0, 1) : -2]]
    return g.MatMul(x, other(g, [*batch, depth, g.extent()], x.dtype, broadcasts=False))


def swapped(g, x):
    require(x.rank > 1)
    return g.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def gemm(g, x):
    require(x.rank == 2 and is_float(x.dtype))
    flips = {"transA": g.pick(0, 0, 1), "transB": g.pick(0, 1)}
    depth, width = fixed(x.shape[1 - flips["transA"]]), g.size()
    matrix = g.weight([width, depth] if flips["transB"] else [depth, width], x.dtype, 0.5)
    bias = other(g, [x.shape[flips["transA"]], (width,) * CALLS], x.dtype)
    return g.Gemm(x, matrix, bias, alpha=g.pick(1.0, 0.5), beta=g.pick(1.0, 2.0, 0.0), **flips)


def _geometry(g, x):
    require(3 <= x.rank <= 5 and is_float(x.dtype))
    count = x.rank - 2
    if g.chance(0.5):
        taps, ones = g.pick(1, 3), [1] * count
        return {
            "kernel_shape": [taps] * count,
            "strides": ones,
            "dilations": ones,
            "pads": [taps // 2] * 2 * count,
        }
    taps = [g.pick(1, 2, 3) for _ in range(count)]
    return {
        "kernel_shape": taps,
        "strides": [g.pick(1, 1, 2, 3) for _ in taps],
        "dilations": [g.pick(1, 1, 1, 2) for _ in taps],
        "pads": [g.pick(*range(n)) for n in taps * 2],
    }


def conv(g, x):
    geometry, channels = _geometry(g, x), fixed(x.shape[1])
    require(channels > 0)
    group = g.pick(1, 1, 1, channels, math.gcd(channels, 2))
    width, taps = g.pick(channels, group * g.size()), geometry["kernel_shape"]
    require(width <= 64)
    transposed = g.chance(0.2)
    shape = [channels, width // group] if transposed else [width, channels // group]
    filters = g.weight([*shape, *taps], x.dtype, (math.prod(taps) * channels / group) ** -0.5)
    bias = [g.weight([width], x.dtype)] if g.chance(0.5) else []
    return (g.ConvTranspose if transposed else g.Conv)(x, filters, *bias, group=group, **geometry)


def pool(g, x):
    geometry = _geometry(g, x)
    match g.pick("max", "max", "average", "global", "enlarge"):
        case "max":
            return g.MaxPool(x, **geometry)
        case "average":
            return g.AveragePool(x, count_include_pad=g.pick(0, 1), **geometry)
        case "global":
            return g.GlobalAveragePool(x)
    scales = np.array([1, 1, *(g.pick(1, 2, 2, 3) for _ in x.shape[2:])], FLOAT)
    return g.Resize(
        x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


def batch_norm(g, x):
    scale, bias, mean, variance = (g.weight([fixed(x.shape[1])], x.dtype) for _ in range(4))
    if g.chance(0.1):
        mean = g.input(mean.shape, x.dtype)
    return g.BatchNormalization(x, scale, bias, mean, g.Abs(variance), epsilon=0.25)


def normalise(g, x):
    if x.rank > 2 and g.chance(0.3):
        scale, bias = (g.weight([fixed(x.shape[1])], x.dtype) for _ in range(2))
        return g.InstanceNormalization(x, scale, bias, epsilon=0.25)
    axis = g.pick(-1, -1, -2)
    require(x.rank >= -axis)
    terms = [other(g, x.shape[axis:], x.dtype, broadcasts=False) for _ in range(g.pick(1, 2))]
    return g.LayerNormalization(x, *terms, axis=axis, epsilon=0.25)


def fresh(g, _):
    """A new start, so that some subgraphs depend on weights alone."""
    dtype = g.pick(FLOAT, FLOAT, INT64, g.pick(*TYPES))
    return unary(g, g.weight([g.size() for _ in range(g.pick(0, 1, 2, 2, 3))], dtype))


ELEMENTWISE = (unary, unary, binary, binary, binary, binary, with_scalar, cast, compare, where)
MOVES = (transpose, transpose, reshape, reshape, sliced, concat, split, pad, repeat, indexed)
ANCHORS = (reduce, along_axis, matmul, matmul, gemm, *[conv] * 4, pool, pool, batch_norm, normalise)
