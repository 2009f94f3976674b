"""A graph under construction, which is evaluated node by node for a few calls.

Steps need not know what is valid: one whose node fails in any call is taken back. So is one that
is ill conditioned, which a second evaluation with rounding errors added to every result reveals.
"""

import functools
import itertools
import math

import numpy as np
import onnx
from onnx import helper

from kernels.graph import BFLOAT16, CALLS, is_float
from kernels.surroundings import RAGGED, WIDE
from random_graphs.nodes import MAX_ELEMENTS, Body, Node, Value, magnitude, widened
from random_graphs.reference import DISCONTINUOUS, EXACT, require

OPSET = 22
BOOL, INT64, FLOAT = map(np.dtype, (bool, np.int64, np.float32))
HALVES = (np.dtype(np.float16), BFLOAT16)
INTEGERS = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]
TYPES = (BOOL, *HALVES, FLOAT, np.dtype(np.float64), *INTEGERS)
PREDICATES = ("Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual")


def is_fixed(extent):
    return len(set(extent)) == 1


def fixed(extent):
    require(is_fixed(extent))
    return extent[0]


@functools.cache
def _accepts(op, position, dtype):
    formals = onnx.defs.get_schema(op, OPSET).inputs
    name = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype)).lower()
    return f"tensor({name})" in formals[min(position, len(formals) - 1)].types


def _result_types(op, inputs, attributes):
    if op in PREDICATES:
        return [BOOL]
    match op:
        case "ArgMax" | "ArgMin" | "NonZero" | "Shape" | "Size":
            return [INT64]
        case "Cast":
            return [helper.tensor_dtype_to_np_dtype(attributes["to"])]
        case "ConstantOfShape":
            return [FLOAT]
        case "If":
            return [y.dtype for y in attributes["then_branch"].outputs]
        case "Loop" | "Scan":
            return [y.dtype for y in attributes["body"].outputs[op == "Loop" :]]
        case "Split":
            return [inputs[0].dtype] * len(inputs[1].arrays[0])
        case "TopK":
            return [inputs[0].dtype, INT64]
    return [inputs[op == "Where"].dtype]


class Graph:
    """`graph.Relu(x)` adds a node. An operand is a `Value`, an array for a weight, or None."""

    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        # Only large tensors have several tasks for the threads.
        self.dynamic, self.large = self.chance(0.5), self.chance(0.1)
        self.nodes, self.outputs, self.weights = [], [], []
        # Each input with its declared shape, and each dimension's name by its sizes.
        self.inputs, self.dimensions = {}, {}
        # What later steps may use, and the steps that are taken most.
        self.values, self.favourites = [], []
        self._names = (f"g{seed}_{number}" for number in itertools.count())
        self._depth = 0
        self._scopes = [{} for _ in range(2 * CALLS)]

    def pick(self, *choices):
        return choices[int(self.rng.random() * len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def axis(self, rank):
        """Counted from either end."""
        return self.pick(*range(-rank, rank))

    def size(self):
        if self.large and self.chance(0.7):
            return self.pick(*WIDE)
        return self.pick(*RAGGED) if self.chance(0.3) else self.pick(1, 2, 2, 3, 3, 4, 4, 5, 6, 8)

    def extent(self):
        sizes = tuple(0 if self.chance(0.015) else self.size() for _ in range(CALLS))
        return sizes if self.dynamic and self.chance(0.5) else sizes[:1] * CALLS

    def random(self, shape, dtype, scale=1.0):
        if not is_float(dtype):
            low, high = {"b": (0, 2), "u": (0, 12), "i": (-9, 10)}[dtype.kind]
            return self.rng.integers(low, high, shape).astype(dtype)
        return np.asarray(self.rng.standard_normal(shape) * scale, FLOAT).astype(dtype)

    def input(self, shape, dtype=FLOAT):
        """An extent in `shape` is a size, or one for each call."""
        shapes = [[n if np.isscalar(n) else n[call] for n in shape] for call in range(CALLS)]
        require(max(map(math.prod, shapes)) <= MAX_ELEMENTS)
        return self.given([self.random(sizes, dtype) for sizes in shapes])

    def given(self, arrays):
        """An input that holds one of `arrays` in each call."""
        x = self._define(arrays)
        self.inputs[x] = [n[0] if is_fixed(n) else self._dimension(n) for n in x.shape]
        return x

    def _dimension(self, sizes):
        # Under a new name, the compiler cannot know that the extents are equal.
        if sizes not in self.dimensions or self.chance(0.2):
            self.dimensions[sizes] = next(self._names)
        return self.dimensions[sizes]

    def constant(self, array):
        self.weights.append(self._define([array] * CALLS))
        return self.weights[-1]

    def weight(self, shape, dtype, scale=1.0):
        """Often one that is in use already, and sometimes one that the graph has to compute."""
        same = [w for w in self.weights if (w.dtype, w.arrays[0].shape) == (dtype, tuple(shape))]
        if same and is_float(dtype) and self.chance(0.4):
            return self.pick(*same)
        if len(shape) > 1 and self.chance(0.1):
            reverse = list(range(len(shape)))[::-1]
            return self.Transpose(self.weight(shape[::-1], dtype, scale), perm=reverse)
        stored = self.constant(self.random(shape, dtype, scale))
        return self.Abs(stored) if self.chance(0.1) else stored

    def _define(self, arrays):
        x = Value(next(self._names), arrays[0].dtype)
        x.arrays = tuple(widened(np.asarray(array)) for array in arrays)
        for scope, array in zip(self._scopes, x.arrays * 2, strict=True):
            scope[x.name] = array
        return x

    def __getattr__(self, op):
        return functools.partial(self._add, op)

    def _add(self, op, *operands, **attributes):
        inputs = [self.constant(x) if isinstance(x, np.ndarray) else x for x in operands]
        require(all(_accepts(op, i, x.dtype) for i, x in enumerate(inputs) if x))
        from_exact = all(x.exact for x in inputs if x)
        require(from_exact or op not in DISCONTINUOUS)
        outputs = []
        for dtype in _result_types(op, inputs, attributes):
            # One rounding in a half type exceeds the tolerance, unless both sides round alike.
            rounds_once = dtype in HALVES and op in ("Add", "Sub")
            exact = from_exact and (op in EXACT or op in DISCONTINUOUS or rounds_once)
            require(exact or dtype not in HALVES)
            require(exact or is_float(dtype) or op != "Cast")
            outputs.append(Value(next(self._names), dtype, exact or not is_float(dtype)))
        node = Node(op, inputs, outputs, attributes)
        for number, scope in enumerate(self._scopes):
            node.evaluate(scope, self.rng if number >= CALLS else None)
        self.nodes.append(node)
        for y in outputs:
            y.arrays = tuple(scope[y.name] for scope in self._scopes[:CALLS])
            if self._is_well_conditioned(y):
                self.values.append(y)
        return outputs[0] if len(outputs) == 1 else outputs

    def _is_well_conditioned(self, y):
        if y.rank > 6:
            return False
        if not is_float(y.dtype):
            return all(np.all(np.abs(array) < 2**15) for array in y.arrays)
        for array, scope in zip(y.arrays, self._scopes[CALLS:], strict=True):
            largest = magnitude(array)
            error = np.abs(scope[y.name] - array).max(initial=0)
            if not (largest < 1e3 and error <= 1e-5 * largest + 1e-7):
                return False
        return True

    def attempt(self, step, *arguments):
        """The result of `step(graph, *arguments)`, or None if it had to be taken back."""
        nodes, values, weights = len(self.nodes), len(self.values), len(self.weights)
        try:
            result = step(self, *arguments)
            require(result in self.values)
        except (ValueError, IndexError):
            del self.nodes[nodes:], self.values[values:], self.weights[weights:]
            return None
        return result

    def body(self, arguments, build):
        """A subgraph whose results are `build(*parameters)`, tried out on `arguments`."""
        require(self._depth == 0 or (self._depth == 1 and self.chance(0.3)))
        outer = self.nodes, self.values, self._depth
        parameters = [self._define([a.astype(x.dtype) for a in x.arrays]) for x in arguments]
        for parameter in parameters:
            parameter.exact = not is_float(parameter.dtype)
        self.nodes, self.values = [], [*self.values, *parameters]
        self._depth += 1
        try:
            results = [self.Identity(y) for y in build(*parameters)]
            return Body(parameters, self.nodes, results)
        finally:
            self.nodes, self.values, self._depth = outer
