"""One test case: its MLIR text, and beside it every tensor's value in each of a few calls."""

import functools
import operator
from dataclasses import dataclass

import ml_dtypes
import numpy as np

CALLS = 3
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@dataclass(frozen=True)
class Dynamic:
    """An extent that differs between calls. Static extents are plain integers."""

    text: str
    sizes: tuple

    def __str__(self):
        return self.text

    def __add__(self, other):
        return self if other == 0 else _combine("({} + {})", operator.add, self, other)

    def __mul__(self, other):
        return self if other == 1 else _combine("{} * {}", operator.mul, self, other)

    def __sub__(self, other):
        return self + -1 * other

    def __floordiv__(self, other):
        return self if other == 1 else _combine("floordiv({}, {})", operator.floordiv, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


def _combine(pattern, function, a, b):
    text = pattern.format(*(f"({x})" if str(x).startswith("-") else x for x in (a, b)))
    return Dynamic(text, tuple(function(size(a, call), size(b, call)) for call in range(CALLS)))


def size(extent, call):
    return extent.sizes[call] if isinstance(extent, Dynamic) else extent


def sizes(shape, call):
    return tuple(size(extent, call) for extent in shape)


def least(extent):
    return min(size(extent, call) for call in range(CALLS))


def is_static(shape):
    return not any(isinstance(extent, Dynamic) for extent in shape)


def broadcast_extents(a, b):
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, Dynamic) and isinstance(b, Dynamic):
        return _combine("broadcast({}, {})", lambda x, y: y if x == 1 else x, a, b)
    return b if isinstance(a, Dynamic) else a


def broadcast_shapes(*shapes):
    return [functools.reduce(broadcast_extents, axis) for axis in zip(*shapes, strict=True)]


def listed(items):
    return ", ".join(map(str, items))


def is_float(dtype):
    return dtype == BFLOAT16 or np.dtype(dtype).kind == "f"


def element_name(dtype):
    if dtype == BFLOAT16:
        return "bf16"
    if dtype.kind == "b":
        return "i1"
    return {"f": "f", "i": "i", "u": "ui"}[dtype.kind] + str(8 * dtype.itemsize)


@dataclass(eq=False)
class Tensor:
    case: "Case"
    name: str
    dtype: np.dtype
    shape: list
    # One array for each call; floats are float64 whatever `dtype` is.
    values: list

    @property
    def rank(self):
        return len(self.shape)

    @property
    def type(self):
        axes = "".join("?x" if isinstance(e, Dynamic) else f"{e}x" for e in self.shape)
        extents = "" if is_static(self.shape) else f", #ingot.extents<{listed(self.shape)}>"
        return f"tensor<{axes}{element_name(self.dtype)}{extents}>"


class Case:
    def __init__(self, name, rng, dynamic):
        self.name, self.rng, self.dynamic = name, rng, dynamic
        self.dimensions, self.inputs, self.weights, self.lines, self.outputs = [], [], [], [], []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def extent(self, *choices):
        """One of `choices`; in a dynamic case, usually a dimension that takes several of them."""
        if self.dynamic and self.chance(0.8):
            return self.dimension([self.pick(*choices) for _ in range(CALLS)])
        return self.pick(*choices)

    def dimension(self, lengths):
        self.dimensions.append(Dynamic(f"{self.name}_d{len(self.dimensions)}", tuple(lengths)))
        return self.dimensions[-1]

    def input(self, shape, dtype=np.float32, draw=None):
        """`draw(shape, call)` gives the values, by default normal ones or any of the type."""
        draw = draw or (lambda lengths, _: self._random(lengths, np.dtype(dtype)))
        # An input's extents are numbers or whole dimensions, so others get a name of their own.
        shape = [
            e if is_static([e]) or e in self.dimensions else self.dimension(e.sizes) for e in shape
        ]
        values = [np.asarray(draw(sizes(shape, c), c)).astype(dtype) for c in range(CALLS)]
        self.inputs.append(self._tensor(f"in{len(self.inputs)}", dtype, shape, values))
        return self.inputs[-1]

    def weight(self, shape, scale=1.0, dtype=np.float32):
        value = self._random(shape, np.dtype(dtype))
        value = (value * scale if is_float(dtype) else value).astype(dtype)
        symbol = f"@{self.name}_w{len(self.weights)}"
        tensor = self._define(dtype, shape, [value] * CALLS)
        self.weights.append((symbol, tensor))
        self.lines.append(f"{tensor.name} = ingot.parameter {symbol} : {tensor.type}")
        return tensor

    def scalar(self, value, rank=0, dtype=np.float32):
        tensor = self._define(dtype, [1] * rank, [np.full([1] * rank, value, dtype)] * CALLS)
        literal = f"0x{tensor.values[0].astype(dtype).tobytes().hex()}"
        self.lines.append(f'{tensor.name} = ingot.constant dense<"{literal}"> : {tensor.type}')
        return tensor

    def op(self, syntax, operands, shape, compute, dtype=None):
        """Adds `ingot.<syntax>`, whose value is `compute(call, *operands' values)`."""
        with np.errstate(all="ignore"):
            values = [compute(c, *(x.values[c] for x in operands)) for c in range(CALLS)]
        result = self._define(operands[0].dtype if dtype is None else dtype, shape, values)
        signature = f"({listed(x.type for x in operands)}) -> {result.type}"
        self.lines.append(f'{result.name} = ingot.{syntax} : {signature} loc("{self.name}")')
        return result

    def finish(self, outputs):
        self.outputs = outputs if isinstance(outputs, list) else [outputs]
        # Only an input can give a dimension its value.
        for dimension in self.dimensions:
            if not any(dimension in x.shape for x in self.inputs):
                self.input([dimension])

    def _define(self, dtype, shape, values):
        return self._tensor(str(len(self.lines)), dtype, shape, values)

    def _tensor(self, label, dtype, shape, values):
        values = [np.asarray(v).astype(np.float64 if is_float(dtype) else dtype) for v in values]
        assert [v.shape for v in values] == [sizes(shape, call) for call in range(CALLS)]
        return Tensor(self, f"%{self.name}_{label}", np.dtype(dtype), list(shape), values)

    def _random(self, shape, dtype):
        if is_float(dtype):
            return self.rng.standard_normal(shape)
        if dtype.kind == "b":
            return self.rng.random(shape) < 0.5
        limits = np.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def write_module(cases, path):
    """Writes one function that computes all of `cases`, and beside it their weights."""
    weights, lines = bytearray(), []
    file = path.with_suffix(".weights")
    for symbol, tensor in (weight for case in cases for weight in case.weights):
        data = tensor.values[0].astype(tensor.dtype).tobytes()
        place = f'<"{file}", {len(weights)}, {len(data)}>'
        lines.append(f"ingot.global frozen {symbol} = {place} : {tensor.type}")
        weights += data
    file.write_bytes(weights)

    inputs = [x for case in cases for x in case.inputs]
    outputs = [y for case in cases for y in case.outputs]
    arguments = listed(f'{x.name}: {x.type} {{ingot.name = "{x.name[1:]}"}}' for x in inputs)
    results = listed(f'{y.type} {{ingot.name = "y{i}"}}' for i, y in enumerate(outputs))
    # Schedules are tuned for the first call's extents, and must hold for the others too.
    ranges = listed(
        f"{d} = array<i64: 0, {d.sizes[0]}, {2**31 - 1}>" for case in cases for d in case.dimensions
    )
    lines.append(f"func.func @main({arguments})\n    -> ({results})")
    lines.append(f"    attributes {{ingot.ranges = {{{ranges}}}}} {{")
    lines += [f"  {line}" for case in cases for line in case.lines]
    lines.append(f"  return {listed(y.name for y in outputs)} : {listed(y.type for y in outputs)}")
    path.write_text("\n".join([*lines, "}\n"]))
