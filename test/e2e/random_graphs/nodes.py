"""Nodes and subgraphs: how they are evaluated, and how they are written as ONNX."""

from collections import ChainMap
from dataclasses import dataclass

import numpy as np
from onnx import helper

from kernels.graph import is_float
from random_graphs.reference import OPERATORS, SUMMED, require
from support import value_info

# A few ulps of float32.
NOISE = 4e-7
MAX_ELEMENTS = 50_000


def magnitude(array):
    return np.abs(array).max(initial=0, where=np.isfinite(array))


def widened(array):
    return array.astype(np.float64) if is_float(array.dtype) else array


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    # Whether every correct implementation gets the same bits.
    exact: bool = True
    # One for each call, with floats in float64.
    arrays: tuple = ()

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """For each axis, its size in each call."""
        return list(zip(*(array.shape for array in self.arrays), strict=True))


@dataclass
class Body:
    inputs: list
    nodes: list
    outputs: list

    def evaluate(self, arguments, outer, noise):
        scope = ChainMap({x.name: a for x, a in zip(self.inputs, arguments, strict=True)}, outer)
        for node in self.nodes:
            node.evaluate(scope, noise)
        return [scope[y.name] for y in self.outputs]

    def proto(self):
        inputs, outputs = (
            [value_info(x.name, (x.dtype, [None] * x.rank)) for x in values]
            for values in (self.inputs, self.outputs)
        )
        return helper.make_graph([node.proto() for node in self.nodes], "body", inputs, outputs)


def _if(run, condition, then_branch, else_branch):
    return run(then_branch if condition.item() else else_branch)


def _loop(run, limit, condition, *state, body):
    rows = []
    while len(rows) < limit and condition:
        condition, *results = run(body, np.array(len(rows)), condition, *state)
        state = results[: len(state)]
        rows.append(results[len(state) :])
    # Without a round, nothing says what shape a stacked result has.
    require(rows or len(body.outputs) == 1 + len(state))
    return [*state, *map(np.stack, zip(*rows, strict=True))]


def _scan(run, state, sequence, body, scan_input_axes, scan_input_directions, **_):
    elements = np.moveaxis(sequence, scan_input_axes[0], 0)
    rows = []
    for element in elements[::-1] if scan_input_directions[0] else elements:
        following, row = run(body, state, np.asarray(element))
        require(following.shape == state.shape)
        state = following
        rows.append(row)
    return [state, np.stack(rows)]


CONTROL_FLOW = {"If": _if, "Loop": _loop, "Scan": _scan}


@dataclass
class Node:
    op: str
    inputs: list
    outputs: list
    attributes: dict

    def evaluate(self, scope, noise):
        """Adds the results to `scope`. `noise` is None, or a generator of rounding errors."""
        operands = [x and scope[x.name] for x in self.inputs]
        if self.op in CONTROL_FLOW:
            results = CONTROL_FLOW[self.op](
                lambda body, *arguments: body.evaluate(arguments, scope, noise),
                *operands,
                **self.attributes,
            )
        else:
            results = OPERATORS[self.op](*operands, **self.attributes)
        results = results if isinstance(results, list) else [results]
        for y, result in zip(self.outputs, map(np.asarray, results), strict=True):
            require(result.size <= MAX_ELEMENTS)
            if y.exact:
                result = widened(result.astype(y.dtype))
            elif noise:
                result = np.asarray(result + self._error(result, operands, noise))
            scope[y.name] = result

    def _error(self, result, operands, noise):
        scale = np.where(np.isfinite(result), np.abs(result), 0)
        if self.op in SUMMED and self.op != "Softmax":
            scale = max(magnitude(result), magnitude(operands[0]))
        spread = noise.uniform(-0.5, 0.5, result.shape)
        return NOISE * scale * (spread + np.sign(spread))

    def proto(self):
        attributes = {
            k: v.proto() if isinstance(v, Body) else v for k, v in self.attributes.items()
        }
        inputs, outputs = ([x.name if x else "" for x in xs] for xs in (self.inputs, self.outputs))
        return helper.make_node(self.op, inputs, outputs, outputs[0], **attributes)


def needed(nodes, outputs):
    """The nodes that `outputs` depend on, and the values that those read."""
    kept, read = [], set(outputs)
    for node in reversed(nodes):
        if read.intersection(node.outputs):
            kept.insert(0, node)
            read.update(node.inputs)
            for body in node.attributes.values():
                if isinstance(body, Body):
                    read |= needed(body.nodes, [y for n in body.nodes for y in n.outputs])[1]
    return kept, read
