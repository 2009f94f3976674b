"""Graphs that are long or wide, but within the limits."""

import ctypes
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper

import ingot
import written_models as w
from bench.graphs import GRAPHS
from caps import capped, compile_files
from onnx_cases import ints
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    inspect,
    make_model,
    node,
    reference,
)


def saved_backwards(kind, nodes, folder):
    model = GRAPHS[kind](nodes)
    backwards = onnx.ModelProto()
    backwards.CopyFrom(model)
    backwards.graph.node.reverse()
    onnx.save(backwards, folder / "long.onnx")
    return model, folder / "long.onnx"


def inputs_for(model):
    random = np.random.default_rng(0)
    shapes = {x.name: x.type.tensor_type.shape.dim for x in model.graph.input}
    return {
        name: random.standard_normal([dim.dim_value or 3 for dim in dims], np.float32)
        for name, dims in shapes.items()
    }


# Long enough for the host code to be cut into pieces, or for fusion to stop.
@pytest.mark.parametrize(
    ("kind", "nodes"),
    [("views", 60), ("dynamic_blocks", 800), ("many_inputs", 1200), ("branches", 900)],
)
def test_long_graph_gives_the_same_answer(tmp_path, kind, nodes):
    model, path = saved_backwards(kind, nodes, tmp_path)
    capped("compile", path, "-o", tmp_path / "libm.so", "-j2", status=0)
    given = inputs_for(model)
    assert_outputs_close(ingot.load(tmp_path / "libm.so").run(given), reference(model, given))


def test_failure_in_a_late_piece_of_host_code_is_reported(tmp_path):
    nodes = [node("Gather", f"v{i} index", f"v{i + 1}") for i in range(300)]
    graph = w.onnx_graph([*nodes, node("Gather", "v300 last", "y")])
    for name, element in [("v0", 1), ("index", 7), ("last", 7)]:
        graph.input.append(helper.make_tensor_value_info(name, element, [3]))
    net = ingot.load(compile_model(helper.make_model(graph, opset_imports=w.OPSETS), tmp_path))
    given = {"v0": np.float32([4, 5, 6]), "index": ints(1, 0, 2), "last": ints(2, 0, 1)}
    assert_close(net.run(given)["y"], np.float32([6, 4, 5]))
    with pytest.raises(ingot.IngotError, match="node 'y': an index is out of range"):
        net.run(given | {"last": ints(0, 3, 0)})


def test_c_function_takes_a_long_list_of_tensors(tmp_path):
    model = GRAPHS["many_inputs"](100)
    library, net = ctypes.CDLL(str(compile_model(model, tmp_path))), ctypes.c_void_p()
    # Each input has the largest value at a place of its own, but for the first few.
    given = [np.float32(np.arange(64) == number % 64) * number for number in range(101)]
    y = np.empty(64, np.float32)
    assert library.model_create(None, ctypes.byref(net)) == 0
    assert library.model_run(net, *(ctypes.c_void_p(x.ctypes.data) for x in [*given, y])) == 0
    library.model_destroy(net)
    assert_close(y, np.max(given, axis=0))


@pytest.mark.full
def test_products_merge_past_a_long_chain_of_weights(tmp_path):
    chain = [node("Sub", f"k k{i}", f"k{i + 1}") for i in range(20_000)]
    nodes = [node("MatMul", "x k", "a"), *chain, node("MatMul", "x k20000", "b")]
    stored = dict.fromkeys(["k", "k0"], np.ones((16, 16), np.float32))
    files = w.onnx_file([*nodes, node("Add", "a b", "y")], (1, 16), **stored)
    (tmp_path / "m.onnx").write_bytes(files["m.onnx"])
    assert "merged" in capped("inspect", tmp_path / "m.onnx", status=0).stdout


@pytest.mark.full
@pytest.mark.parametrize("kind", GRAPHS)
def test_graph_of_20000_nodes_needs_no_deep_stack(tmp_path, kind):
    _, path = saved_backwards(kind, 20_000, tmp_path)
    capped("inspect", path, status=0, seconds=300)
    for target in ("cpu", "cuda"):
        flags = ["-o", tmp_path / "libm.so", "-j2", "--target", target]
        capped("compile", path, *flags, status=0, seconds=300)


def test_reshapes_between_padded_extents(tmp_path):
    """Fused into one kernel, each would multiply the length of the others' formulas."""
    nodes = [node("Pad", "x pads", "v0"), node("Shape", "v0", "shape")]
    for i in range(4):
        nodes += [node("Transpose", f"v{i}", f"t{i}"), node("Reshape", f"t{i} shape", f"v{i + 1}")]
    nodes.append(node("Neg", "v4", "y"))
    compile_files(w.onnx_file(nodes, "abcde", pads=np.ones(10, np.int64)), tmp_path)
    x = np.random.default_rng(0).standard_normal((1, 2, 3, 4, 5), np.float32)
    y = np.pad(x, 1)
    for _ in range(4):
        y = y.T.reshape(y.shape)
    assert_close(ingot.load(tmp_path / "libm.so").run({"x": x, "c": np.True_})["y"], -y)


def softmaxes(kind, count):
    if kind == "desc":
        return w.desc_file(w.desc_op("softmax", {"X": "x"}, {"Out": "x"}) * count)
    if kind == "pir":
        ops = [
            w.pir_op("1.softmax", [i if i > 2 else 1], i + 1, axis=-1) for i in range(2, count + 2)
        ]
        return w.pir_file(ops, count + 2)
    if kind == "mxnet":
        return w.mxnet_file([w.mxnet_node("softmax", [i]) for i in range(count)])
    names = ["x", *(f"v{i}" for i in range(count - 1)), "y"]
    return w.mlir_file(
        "\n".join(f"%{b} = ingot.softmax %{a} : (!t) -> !t" for a, b in pairwise(names))
    )


@pytest.mark.full
@pytest.mark.parametrize("kind", ["desc", "pir", "mxnet", "mlir"])
def test_chain_of_20000_nodes_in_the_other_formats(tmp_path, kind):
    model, library = w.write(softmaxes(kind, 20_000), tmp_path), tmp_path / "libm.so"
    capped("compile", model, "-o", library, "-j2", status=0, seconds=300)
    net = ingot.load(library)
    given = {
        x.name: np.arange(np.prod(x.shape, dtype=int)).reshape(x.shape).astype(x.dtype)
        for x in net.inputs
    }
    [y] = net.run(given).values()
    # Each softmax of two numbers halves the distance between them, or more.
    assert_close(y, np.float32([0.5, 0.5]))


@pytest.mark.any_target
@pytest.mark.parametrize("rows", [3, "rows"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("op", ["LayerNormalization", "Mul", "ScatterElements"])
def test_equal_parts_of_a_concat_share_kernels(tmp_path, normal, op, axis, rows):
    """Parts of 15 elements start at every alignment."""
    operands = "x places" if op == "ScatterElements" else "x"
    stored = {f"k{i}": normal(1, 5) for i in range(40)}
    nodes = [node(op, f"{operands} {name}", f"part_{name}") for name in stored]
    nodes.append(node("Concat", [f"part_{name}" for name in stored], "y", axis=axis))
    if op == "ScatterElements":
        stored["places"] = np.int64([[0, 2, 1, 0, 2]])
    model, given = make_model(nodes, {"x": [rows, 5]}, "y", stored), {"x": normal(3, 5)}
    net = ingot.load(compile_model(model, tmp_path))
    assert_outputs_close(net.run(given), reference(model, given))
    assert inspect(tmp_path / "libmodel.so")["kernels"] < 10
