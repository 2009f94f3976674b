"""Compiles many graphs as one model, and finds out which of them are at fault."""

import onnx

from kernels.checker import assert_calls_match
from kernels.graph import CALLS
from kernels.targets import NATIVE
from random_graphs.generator import model_of

GRAPHS_PER_MODEL = 50


def _fault(graphs, directory, runner, target):
    onnx.save(model_of(graphs), directory / "model.onnx")
    calls = [
        [x.arrays[call].astype(x.dtype) for g in graphs for x in g.inputs] for call in range(CALLS)
    ]
    expected = [
        [(y.name, y.arrays[call].astype(y.dtype)) for g in graphs for y in g.outputs]
        for call in range(CALLS)
    ]
    try:
        assert_calls_match(runner, target.compile(directory / "model.onnx"), calls, expected)
    except AssertionError as error:
        return str(error)
    return None


def faults(graphs, directory, runner, target=NATIVE):
    """What went wrong, by seed. The last model and its library stay in `directory`."""
    fault = _fault(graphs, directory, runner, target)
    if not fault:
        return {}
    if len(graphs) == 1:
        return {str(graphs[0].seed): fault}
    # Messages mostly name a value, and with it the graph.
    suspects = [g for g in graphs if f"g{g.seed}_" in fault][: len(graphs) // 2] or graphs[::2]
    others = [g for g in graphs if g not in suspects]
    found = faults(suspects, directory, runner, target) | faults(others, directory, runner, target)
    return found or {" ".join(str(g.seed) for g in graphs): f"only together: {fault}"}
