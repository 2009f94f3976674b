"""Random ONNX graphs give what NumPy computes. `python -m random_graphs SEED` replays one."""

import numpy as np
import onnx
import pytest

from kernels.targets import CUDA, NATIVE
from random_graphs.check import GRAPHS_PER_MODEL, faults
from random_graphs.generator import generate, model_of
from random_graphs.nodes import CONTROL_FLOW
from random_graphs.reference import OPERATORS

SEEDS = range(300)


@pytest.mark.parametrize("first", SEEDS[::GRAPHS_PER_MODEL])
@pytest.mark.parametrize("target", [NATIVE, CUDA], ids=lambda target: target.name)
def test_graphs_match_numpy(first, target, tmp_path, tmp_path_factory):
    runner = target.build_runner(tmp_path_factory.getbasetemp())
    found = faults([generate(first + i) for i in range(GRAPHS_PER_MODEL)], tmp_path, runner, target)
    assert not found, "\n".join(f"seed {seed}: {fault}" for seed, fault in found.items())


def test_a_wrong_result_is_traced_to_its_seed(tmp_path):
    graphs = [generate(seed) for seed in range(4)]
    wrong = graphs[2].outputs[0]
    wrong.arrays = [np.logical_not(array) for array in wrong.arrays]
    assert list(faults(graphs, tmp_path, NATIVE.build_runner(tmp_path))) == ["2"]


def test_the_graphs_are_valid_and_varied():
    model = model_of([generate(seed) for seed in SEEDS])
    onnx.checker.check_model(model)
    used = {node.op_type for node in model.graph.node}
    assert used >= set(CONTROL_FLOW)
    assert len(used) >= 0.8 * len(OPERATORS)


def test_a_seed_gives_the_same_graph_again():
    first, second = (model_of([generate(seed) for seed in SEEDS[:20]]) for _ in range(2))
    assert first == second
