"""Operators that take positions or sizes as data, given ones that are out of range."""

import numpy as np
import pytest

from kernels import targets
from support import assert_close, compile_model, make_model, node, reference

X = np.arange(5 * 19, dtype=np.float32).reshape(5, 19)
CUBE = X.reshape(1, 1, 5, 19)
FAR = [2**31 - 1, -(2**31), 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]


def ints(*shape):
    return np.ones(shape, np.int64)


def case(op, inputs, bad, before=(), outputs="y", **attributes):
    """The last element of the input `i` takes each of `bad`, and of `FAR`."""
    names = attributes.pop("names", list(inputs))
    return [*before, node(op, names, outputs, **attributes)], inputs, bad


SEQUENCE = [node("SplitToSequence", "x", "rows", keepdims=0)]
CASES = {
    "Gather rows": case("Gather", {"x": X, "i": ints(21)}, [5, -6]),
    "Gather columns": case("Gather", {"x": X, "i": ints(21)}, [19, -20], axis=1),
    "Gather one": case("Gather", {"x": X, "i": ints()}, [5, -6]),
    "Gather into a product": case(
        "MatMul", {"x": X, "i": ints(21), "w": X.T}, [5, -6], [node("Gather", "x i", "g")],
        names="g w",
    ),
    "Gather into a softmax": case(
        "Softmax", {"x": X, "i": ints(21)}, [5, -6], [node("Gather", "x i", "g")], names="g"
    ),
    "GatherElements": case("GatherElements", {"x": X, "i": ints(3, 19)}, [5, -6]),
    "GatherND": case("GatherND", {"x": X, "i": ints(7, 2)}, [19, -20]),
    "ScatterElements": case("ScatterElements", {"x": X, "i": ints(1, 19), "u": X[:1]}, [5, -6]),
    "ScatterND": case("ScatterND", {"x": X, "i": ints(1, 2), "u": X[0, :1]}, [19, -20]),
    "ScatterND adding": case(
        "ScatterND", {"x": X, "i": ints(2, 1), "u": X[:2]}, [5, -6], reduction="add"
    ),
    "MaxUnpool": case(
        "MaxUnpool", {"x": CUBE[..., :1, :1], "i": ints(1, 1, 1, 1)}, [4], kernel_shape=[2, 2]
    ),
    "ReverseSequence": case("ReverseSequence", {"x": X, "i": ints(19)}, [6, -1]),
    "SequenceAt": case("SequenceAt", {"x": X, "i": ints()}, [5, -6], SEQUENCE, names="rows i"),
    "TopK": case("TopK", {"x": X, "i": ints(1)}, [20, -1], outputs="y where"),
    "NegativeLogLikelihoodLoss": case("NegativeLogLikelihoodLoss", {"x": X, "i": ints(5)}, [19]),
    "SoftmaxCrossEntropyLoss": case("SoftmaxCrossEntropyLoss", {"x": X, "i": ints(5)}, [19]),
    "RoiAlign": case(
        "RoiAlign",
        {"x": X[:4].reshape(2, 1, 2, 19), "boxes": np.float32([[0, 0, 3, 1]]), "i": ints(1)},
        [2, -3],
        sampling_ratio=1,
    ),
    "RotaryEmbedding": case(
        "RotaryEmbedding",
        {"x": CUBE[..., :4], "cos": X[:, :2], "sin": X[:, 2:4], "i": ints(1, 5)},
        [5, -6],
    ),
    "Reshape": case("Reshape", {"x": X, "i": np.int64([19, 5])}, [6, -2]),
    "Expand": case("Expand", {"x": X, "i": np.int64([5, 19])}, [20, -2]),
    "Split": case("Split", {"x": X, "i": np.int64([2, 3])}, [4, -1], outputs="y rest"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_out_of_range_is_a_status(tmp_path, tmp_path_factory, name):
    nodes, inputs, bad = CASES[name]
    model = make_model(nodes, inputs, "y", opset=23 if name == "RotaryEmbedding" else 20)
    library = compile_model(model, tmp_path)
    runner = targets.NATIVE.build_runner(tmp_path_factory.getbasetemp())
    expected = reference(model, inputs)["y"]

    def call(given):
        return targets.call(runner, library, [list(given.values())], [(np.float32, expected.ndim)])

    assert_close(call(inputs)[0][0], expected)
    for value in bad + FAR:
        changed = inputs["i"].copy()
        changed.flat[-1] = value
        with pytest.raises(targets.RunError, match=r"status [24]: "):
            call(inputs | {"i": changed})
