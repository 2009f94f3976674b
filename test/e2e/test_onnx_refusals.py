"""What the ONNX importer cannot do, or what a model gets wrong, is named and never ignored."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import inspect, node, refusal, value_info

INPUTS = {"x": [1, 2, 4, 4], "open": ["n"], "sizes": (np.int64, [2]), "flag": (np.bool_, [])}
STORED = {
    "w": np.ones((2, 2, 1, 1), np.float32),
    "pair": np.ones(2, np.float32),
    "zero": np.int64([0]),
    "five": np.int64([5]),
    "both": np.int64([-1, -1]),
    "scales": np.float32([1, 1, 2, 2]),
}


def model_of(nodes, opset=20):
    """Without ONNX's own inference, which would reject some of these first."""
    inputs = [value_info(name, declared) for name, declared in INPUTS.items()]
    stored = [numpy_helper.from_array(array, name) for name, array in STORED.items()]
    graph = helper.make_graph(
        nodes, "g", inputs, [helper.make_empty_tensor_value_info("y")], stored
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def named_refusal(model, folder):
    """The message, which must name the file."""
    message = refusal(model, folder)
    assert "model.onnx" in message
    return message


FAULTY_NODES = [
    (node("Relu", "x", "y", slope=1.0), "attribute 'slope' is not supported"),
    (node("Relu", "x w", "y"), "input 1 ('w') is not supported"),
    (node("Add", "x", "y"), "input 1 is missing"),
    (node("Add", "x sizes", "y"), "float32 and int64"),
    (node("Add", "x pair", "y"), "does not broadcast"),
    (node("Add", "x ghost", "y"), "'ghost' is not an input"),
    (node("Softmax", "x", "y", axis=4), "no axis 4"),
    (node("Softmax", "x", "y", axis=1.0), "attribute 'axis' is of"),
    (node("Concat", "x x", "y"), "attribute 'axis' is missing"),
    (node("Cast", "x", "y", to=TensorProto.STRING), "string"),
    (node("Unsqueeze", "x sizes", "y"), "--const sizes"),
    (node("Reshape", "x both", "y"), "more than one"),
    (node("Reshape", "x five", "y"), "32 and 5"),
    (node("SequenceAt", "x zero", "y"), "expected a sequence"),
    (node("Slice", "x zero five zero zero", "y"), "step on axis 0 is 0"),
    (node("Gather", "x five", "y"), "out of range"),
    (node("Conv", "x w", "y", group=2), "channels"),
    (node("Conv", "x w", "y", strides=[0, 1]), "'strides' holds 0"),
    (node("Conv", "x w", "y", kernel_shape=[3, 3]), "'kernel_shape' differs"),
    (node("Relu", "x", "values y"), "output 1 ('y') is not supported"),
    (node("Resize", ["x", "", "scales"], "y", mode="area"), "'area'"),
    (node("Pad", "open both", "y", mode="mirror"), "'mirror'"),
    (node("Dropout", ["x", "", "flag"], "y"), "training_mode"),
    (node("Det", "open", "y"), "needs at least 2"),
    (node("DFT", ["x", "", "five"], "y"), "no axis 5"),
    (node("GridSample", "x x", "y"), "axis 3 of the grid"),
    (node("RoiAlign", "x w zero", "y"), "the shape of the regions"),
    (node("BatchNormalization", "x pair pair pair pair", "n a b y c"), "no value in inference"),
    (node("Einsum", "pair", "y", equation="i->j"), "no input has"),
    (node("Relu", "y", "y"), "cycle"),
    (node("Relu", "w", "x"), "already defined"),
]


@pytest.mark.parametrize(("faulty", "cause"), FAULTY_NODES, ids=[c for _, c in FAULTY_NODES])
def test_faulty_node(tmp_path, faulty, cause):
    faulty.name = "culprit"
    message = named_refusal(model_of([faulty]), tmp_path)
    assert f"node 'culprit' ({faulty.op_type}" in message
    assert cause in message


def test_all_unsupported_ops_are_listed_at_once(tmp_path):
    result = [helper.make_empty_tensor_value_info("chosen")]
    branch = helper.make_graph([node("StringSplit", "captured", "chosen")], "branch", [], result)
    model = model_of(
        [
            node("ImageDecoder", "x", "captured"),
            node("If", "flag", "chosen", then_branch=branch, else_branch=branch),
            helper.make_node("Relu", ["chosen"], ["y"], domain="com.example"),
            node("StringConcat", "x x", "unused"),
        ]
    )
    unsupported = {"ImageDecoder", "StringSplit", "com.example.Relu"}
    lines = named_refusal(model, tmp_path).splitlines()[1:]
    assert {line.split(":")[0].strip() for line in lines} == unsupported
    report = inspect(tmp_path / "model.onnx")
    assert {op["name"] for op in report["operators"] if not op["supported"]} == unsupported


@pytest.mark.parametrize(("opset", "cause"), [(19, "from opset 20"), (99, "opset 99")])
def test_opset_out_of_reach(tmp_path, opset, cause):
    assert cause in named_refusal(model_of([node("Gelu", "x", "y")], opset), tmp_path)


def test_tensor_with_too_little_data(tmp_path):
    model = model_of([node("Relu", "w", "y")])
    model.graph.initializer[0].dims[0] = 200
    message = named_refusal(model, tmp_path)
    assert "tensor 'w': float32 [200, 2, 1, 1] takes 1600 bytes, but 16" in message


def test_inputs_that_cannot_be_typed(tmp_path):
    model = model_of([node("Relu", "x", "y")])
    declared = model.graph.input[0].type.tensor_type
    declared.ClearField("shape")
    assert "--shape x=" in named_refusal(model, tmp_path)
    declared.elem_type = TensorProto.COMPLEX64
    assert "input 'x': element type 14 (complex64)" in named_refusal(model, tmp_path)
