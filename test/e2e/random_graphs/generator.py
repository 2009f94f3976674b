"""Grows a graph from a seed, with subgraphs, and writes any number of graphs as one model."""

import warnings

import numpy as np
from onnx import helper, numpy_helper

from kernels.graph import CALLS
from onnx_cases import ints
from random_graphs import steps
from random_graphs.graph import FLOAT, OPSET, TYPES, Graph
from random_graphs.nodes import MAX_ELEMENTS, needed
from random_graphs.patterns import PATTERNS
from random_graphs.reference import require
from support import value_info


def _any_step(g):
    return g.pick(
        *g.pick(*[steps.ELEMENTWISE, steps.MOVES, steps.ANCHORS] * 3, PATTERNS, PATTERNS, OTHERS)
    )


def _grow(g, x, count):
    """Takes up to `count` steps, mostly each from the last one's result, and lists the results."""
    results = []
    for _ in range(3 * count):
        if len(results) == count:
            break
        step = g.pick(*g.favourites) if g.favourites and g.chance(0.9) else _any_step(g)
        for _ in range(3):
            if y := g.attempt(step, x if g.chance(0.75) else g.pick(*g.values)):
                # A tensor of a few elements shows little, so it is seldom taken further.
                x = y if max(array.size for array in y.arrays) > 3 or g.chance(0.3) else x
                results.append(y)
                break
    return results


def _successor(g, x):
    """A value of the type and rank of `x`, which is `x` itself if no step gives one."""
    results = [x, *_grow(g, x, g.pick(0, 1, 1, 2))]
    return [y for y in results if (y.dtype, y.rank) == (x.dtype, x.rank)][-1]


def _condition(g, x):
    if x.rank and g.chance(0.4):
        return g.Greater(g.Squeeze(steps.measured(g, x, g.axis(x.rank)), ints(0)), np.array(3))
    return g.given([np.array(g.chance(0.6)) for _ in range(CALLS)])


def branch(g, x):
    sources = [x, g.pick(*g.values)][: g.pick(1, 2)]
    first, second = (g.body([], lambda: [_successor(g, y) for y in sources]) for _ in range(2))
    results = g.If(_condition(g, x), then_branch=first, else_branch=second)
    return results[0] if isinstance(results, list) else results


def loop(g, x):
    state = [x, steps.other(g, x.shape, x.dtype, broadcasts=False)][: g.pick(1, 2)]
    limits = [np.array(g.pick(0, 1, 2, 3, 4)) for _ in range(CALLS)]
    limit = g.given(limits) if g.chance(0.5) else g.constant(limits[0])
    condition = _condition(g, x) if g.chance(0.3) else g.constant(np.array(True))

    def build(number, going, *carried):
        # In reverse, each value is carried in the other's place.
        following = [_successor(g, y) for y in carried][:: g.pick(1, -1)]
        if g.chance(0.3):
            following[0] = g.Add(following[0], steps.cast(g, number, x.dtype))
        going = g.Less(number, np.array(2)) if g.chance(0.3) else going
        return [going, *following, *(_grow(g, carried[0], 1) if g.chance(0.4) else [])]

    results = g.Loop(limit, condition, *state, body=g.body([limit, condition, *state], build))
    return g.pick(*results) if isinstance(results, list) else results


def scan(g, x):
    axis = g.axis(x.rank)
    require(max(x.shape[axis]) <= 8)
    first = g.Gather(x, np.array(0), axis=axis)
    state = steps.other(g, first.shape, x.dtype, broadcasts=False)

    def build(carried, element):
        following = _successor(g, g.Add(carried, element))
        return [following, g.pick(following, carried, element)]

    order = {"scan_input_axes": [axis], "scan_input_directions": [g.pick(0, 1)]}
    return g.pick(*g.Scan(state, x, body=g.body([state, first], build), num_scan_inputs=1, **order))


OTHERS = (branch, branch, loop, loop, scan, steps.from_shape, steps.from_shape, steps.fresh)


def generate(seed):
    g = Graph(seed)
    # Rewrites need certain operators side by side, which is likelier among few.
    g.favourites = [_any_step(g) for _ in range(g.pick(0, 0, 2, 3, 4, 5))]
    dtype = FLOAT if g.chance(0.7) else g.pick(*TYPES)
    shape = [g.extent() for _ in range(g.pick(0, 1, *[2, 3, 4] * 5, 4, 4, 5))]
    while shape and np.prod(shape, 0).max() > (30_000 if g.large else 3000):
        shape = [g.extent() for _ in shape[g.pick(0, 0, 1) :]]
    if len(shape) > 2 and g.chance(0.7):
        # Weights need a fixed number of channels.
        pinned = steps.replaced(shape, 1, shape[1][:1] * CALLS)
        shape = pinned if np.prod(pinned, 0).max() <= MAX_ELEMENTS else shape
    g.values.append(g.input(shape, dtype))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        results = _grow(g, g.values[0], g.pick(3, 3, 4, 5)) or g.values[:1]
    read = {x for node in g.nodes for x in node.inputs}
    g.outputs = [y for y in dict.fromkeys(results) if y not in read or y is results[-1]]
    # An output may also be an input, a weight, another output, or needed by later nodes.
    g.outputs += [g.pick(*g.values) for _ in range(g.pick(0, 0, 0, 1, 2))]
    g.nodes, read = needed(g.nodes, g.outputs)
    g.inputs = {x: declared for x, declared in g.inputs.items() if x in read or x is g.values[0]}
    g.weights = [w for w in g.weights if w in read]
    return g


def model_of(graphs):
    graph = helper.make_graph(
        [node.proto() for g in graphs for node in g.nodes],
        "random",
        [value_info(x.name, (x.dtype, shape)) for g in graphs for x, shape in g.inputs.items()],
        [value_info(y.name, (y.dtype, [None] * y.rank)) for g in graphs for y in g.outputs],
        [
            numpy_helper.from_array(w.arrays[0].astype(w.dtype), w.name)
            for g in graphs
            for w in g.weights
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
