"""Operators that take positions or sizes as data, given ones that are out of range."""

import numpy as np
import pytest

import ingot
import written_models as w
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


@pytest.mark.parametrize(
    ("kind", "slots", "bad"),
    [
        ("gather", {"X": "x", "Index": "i"}, [5, -6]),
        ("lookup_table_v2", {"W": "x", "Ids": "i"}, [5, -1]),
    ],
)
def test_paddle_fails_the_call(load, tmp_path, kind, slots, bad):
    files = w.desc_file(w.desc_op(kind, slots, {"Out": "x"}), X.shape, indices=[3])
    net = load(w.write(files, tmp_path))
    given = {"x": X, "c": np.ones(1, bool)}
    for value in bad + FAR:
        with pytest.raises(ingot.IngotError, match="an index is out of range"):
            net.run(given | {"i": np.int64([4, 0, value])})
    assert_close(net.run(given | {"i": np.int64([4, 0, 2])})["x"], X[[4, 0, 2]])


def test_mxnet_clips_or_wraps_but_for_gather_nd(load, tmp_path):
    nodes = [
        w.mxnet_node("null", name="i", __shape__=(1, 2), __dtype__=6),
        w.mxnet_node("take", [0, 1], "clipped"),
        w.mxnet_node("take", [0, 1], "wrapped", mode="wrap"),
        w.mxnet_node("Embedding", [1, 0], "embedded", input_dim=5, output_dim=19),
        w.mxnet_node("stack", [2, 3, 4]),
        w.mxnet_node("gather_nd", [0, 1], "gathered"),
    ]
    model = w.write(w.mxnet_file(nodes, X.shape), tmp_path)
    flags = ["--shape", "x=5,19"]
    lenient, strict = load(model, *flags, "--fetch", "n_output"), load(model, *flags)
    for value in [5, -6, *FAR]:
        given = {"x": X, "i": np.int64([[3, value]])}
        clipped, wrapped = X[[[3, min(max(value, 0), 4)]], :], X[[[3, value % 5]], :]
        assert_close(lenient.run(given)["n_output"], np.stack([clipped, wrapped, clipped]))
        with pytest.raises(ingot.IngotError, match="an index is out of range"):
            strict.run(given)
    assert_close(strict.run({"x": X, "i": np.int64([[3, 0]])})["gathered_output"], X[[3, 0]])
