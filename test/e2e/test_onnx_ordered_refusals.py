"""Faulty recurrent layers, scatters, selections and transposed convolutions."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from support import node, refusal, value_info

INPUTS = {"x": [2, 2, 4], "at": (np.int64, [2, 2, 3]), "lengths": (np.int32, [3])}
STORED = {
    "w": np.ones((1, 3, 4), np.float32),
    "r": np.ones((1, 3, 3), np.float32),
    "b": np.ones((1, 5), np.float32),
    "filter": np.ones((2, 1, 3), np.float32),
    "five": np.int64([5]),
    "one": np.int64([1]),
}

FAULTY_NODES = [
    (node("RNN", "x w r", "y", direction="bidirectional"), "the directions of input 1"),
    (node("RNN", "x w r", "y", hidden_size=4), "'hidden_size' must be equal, but are 3 and 4"),
    (node("RNN", "x w r b", "y"), "the length of B"),
    (node("RNN", ["x", "w", "r", "", "lengths"], "y"), "extent 0 of the sequence lengths"),
    (node("RNN", "x w r", "y", activations=["Gelu"]), "the activation 'Gelu' is not supported"),
    (node("RNN", "x w r", "y", activations=["ScaledTanh"]), "'activation_alpha' has too few"),
    (node("RNN", "x w r", "y", clip=0.0), "'clip' is 0.00, but must be positive"),
    (node("GRU", "x w r", "y"), "extent 0 of the recurrent weights"),
    (node("LSTM", "x w r", "y", activations=["Tanh"]), "'activations' has 1 values, but needs 3"),
    (node("TopK", "x five", "y"), "5 must be at most 4"),
    (node("NonMaxSuppression", "x x", "y"), "the numbers of boxes and of scores"),
    (node("NonMaxSuppression", "x at", "y"), "input 1 is int64, but must be float32"),
    (node("ScatterElements", "x at x", "y", axis=2), "extent 2 of the updates"),
    (node("ScatterND", "five at five", "y"), "the last extent of the indices is 3"),
    (node("ReverseSequence", "x lengths", "y"), "the numbers of lengths and of sequences"),
    (node("ReverseSequence", "x lengths", "y", time_axis=1), "must be 0 and 1 in either order"),
    (node("ConvTranspose", "x filter", "y", group=3), "2 input channels cannot form 3 groups"),
    (node("ConvTranspose", "x filter", "y", pads=[4, 4]), "more is cropped than there is"),
    (node("MaxUnpool", "x at", "y", kernel_shape=[2]), "the extents of the indices"),
    (node("Col2Im", "x five one", "y"), "the blocks given and those that cover the image"),
]


@pytest.mark.parametrize(("faulty", "words"), FAULTY_NODES, ids=[w for _, w in FAULTY_NODES])
def test_the_fault_is_named(tmp_path, faulty, words):
    inputs = [value_info(name, declared) for name, declared in INPUTS.items()]
    stored = [numpy_helper.from_array(array, name) for name, array in STORED.items()]
    outputs = [helper.make_empty_tensor_value_info("y")]
    graph = helper.make_graph([faulty], "g", inputs, outputs, stored)
    assert words in refusal(helper.make_model(graph), tmp_path)
