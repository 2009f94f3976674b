"""The limits that docs/limits.md states, and long graphs, under caps on memory, stack and time."""

import ctypes
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ingot
import written_models as w
from bench.graphs import GRAPHS
from support import INGOT, assert_close, assert_outputs_close, compile_model, node, reference

NODES, RANK, NESTING, OPERANDS = 250_000, 64, 100, 65_536
VAST = [2**20] * 3


def capped(*arguments, status, seconds=20):
    """The command line with 2 GiB of memory, 1 MiB of stack, and files of 400 MiB."""
    caps = [f"--data={2 << 30}", f"--stack={1 << 20}", f"--fsize={400 << 20}", f"--cpu={seconds}"]
    command = ["prlimit", *caps, "--core=0", INGOT, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr[-2000:]
    return result


def compile_files(files, folder, *flags, status=0):
    model, library = w.write(files, folder), folder / "libm.so"
    return capped("compile", model, "-o", library, "-j2", *flags, status=status).stderr


def ints(*values):
    return np.array(values, np.int64)


def onnx_many_nodes():
    one = w.field(1, node("Neg", "x", "y").SerializeToString())
    return {"m.onnx": w.onnx_file([])["m.onnx"] + w.field(7, one * (NODES + 1))}


def onnx_doubling_attribute():
    """Each function hands on a graph that holds the graph it was given twice."""
    sides = node("If", "c", "y")
    for name in ("then_branch", "else_branch"):
        sides.attribute.add(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    functions, body = [], node("Neg", "x", "y")
    for level in range(24):
        functions.append(
            helper.make_function("own", f"f{level}", ["x", "c"], "y", [body], w.OPSETS)
        )
        body = node(f"f{level}", "x c", "y", domain="own", g=w.onnx_graph([sides]))
    first = node("f23", "x c", "y", domain="own", g=w.onnx_graph([node("Neg", "x", "y")]))
    return w.onnx_file([first], functions=functions)


def onnx_splits():
    """Each branch gives a scalar or a vector, and all that follows is built for both."""
    nodes, y = [], "x"
    for i in range(30):
        sides = {
            side: w.onnx_graph([node("ReduceSum", [y], "r", keepdims=keeps)], "r")
            for side, keeps in [("then_branch", 0), ("else_branch", 1)]
        }
        nodes += [
            node("ReduceMax", [y], [f"m{i}"], keepdims=0),
            node("Cast", f"m{i}", f"c{i}", to=onnx.TensorProto.BOOL),
            node("If", f"c{i}", f"s{i}", **sides),
            node("Add", f"s{i} x", y := f"y{i}"),
        ]
    return w.onnx_file([*nodes, node("Neg", [y], "y")])


def onnx_shape_chain(step, rounds, shape=("a", "b")):
    """`step` makes nodes from the name of a shape and that of the next."""
    nodes = [node("Shape", "x", "s0")]
    for i in range(rounds):
        nodes += step(f"s{i}", f"s{i + 1}")
    nodes.append(node("Cast", f"s{rounds}", "y", to=onnx.TensorProto.FLOAT))
    return w.onnx_file(nodes, shape, one=ints(1), three=ints(3), swap=ints(1, 0))


def squaring(s, result):
    return [node("Add", [s, "one"], s + "+"), node("Mul", [s + "+"] * 2, result)]


def doubling(s, result):
    return [
        node("Gather", [s, "swap"], s + "t"),
        node("Mul", [s, "three"], s + "m"),
        node("Sub", [s + "m", s + "t"], s + "d"),
        node("Div", [s + "d", "three"], s + "q"),
        node("Max", [s + "q", s + "t"], result),
    ]


def onnx_sparse(count, elements):
    def empty(name):
        values = numpy_helper.from_array(np.zeros(0, np.float32), name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(ints()), [elements, 1])

    names = [f"w{i}" for i in range(count)]
    return w.onnx_file([node("Sum", ["x", *names], "y")], **{name: empty(name) for name in names})


def desc_on_x(kind, *attributes, operands="x"):
    return w.desc_file(w.desc_op(kind, {"X": operands}, {"Out": "x"}, *attributes))


def desc_squaring(rounds):
    """The shape of `x`, plus 1 and squared in each round."""
    step = w.desc_op("scale", {"X": "x"}, {"Out": "x"}, w.desc_attribute("bias", 3, 1))
    step += w.desc_op("elementwise_mul", {"X": "x", "Y": "x"}, {"Out": "x"})
    return w.desc_file(w.desc_op("shape64", {"Input": "x"}, {"Out": "x"}) + step * rounds, [-1, -1])


def pir_squaring(rounds):
    ops = [w.pir_op("1.shape64", [1], 3, element="i64")]
    for i in range(3, 3 + 2 * rounds, 2):
        ops += [w.pir_op("1.scale", [i], i + 1, bias=1), w.pir_op("1.square", [i + 1], i + 2)]
    return w.pir_file(ops, 3 + 2 * rounds, [-1, -1])


def mxnet_squaring(rounds):
    nodes = [w.mxnet_node("shape_array", [0])]
    for i in range(1, 2 * rounds, 2):
        nodes += [w.mxnet_node("_plus_scalar", [i], scalar=1), w.mxnet_node("square", [i + 1])]
    return w.mxnet_file(nodes, [0, 0])


def pir_on_x(tag, values, shape=(2,)):
    listed = w.pir_op("1.full_int_array", [], 3, [len(values)], "i64", value=values, dtype="int64")
    listed = listed.replace('"#": "", "D": [', '"#": "1.a_intarray", "D": [')
    return w.pir_file([listed, w.pir_op(tag, [1, 3], 4)], 4, shape)


def mlir_broadcast(extents):
    tensor = f"tensor<{'x'.join(map(str, extents))}xf32>"
    return w.mlir_file(
        f"%y = ingot.unary relu %x : (!t) -> !t\n%z = ingot.broadcast %y : (!t) -> {tensor}"
    )


def mlir_aliases(count, form):
    lines = [f"#a{i + 1} = {form.replace('#', f'#a{i}')}" for i in range(count)]
    body = f"%y = ingot.unary relu %x {{note = #a{count}}} : (!t) -> !t"
    return w.mlir_file(body, before="\n".join(["#a0 = [0]", *lines]))


TOO_MANY_NODES = f"more than {NODES} nodes"
TOO_MANY_OPERATIONS = "more than 1000000 operations"
# Each is spelled in more than ten operations.
SOFTPLUSES = 100_000
TOO_MANY_AXES = f"a tensor has {RANK + 1} axes, and the limit is {RANK}"
TOO_LARGE = "too large: the limit for a tensor is 256 TiB"
TOO_DEEP = f"nested more than {NESTING} deep"
TOO_WIDE = f"operands or results, and the limit is {OPERANDS}"
DEEP_JSON = "the JSON is nested too deeply: the limit is 1000 levels"
DEEP_MLIR = "the MLIR text is nested more than 200 deep"
GROWTH = "the limit is 32 times what the file stores for them, and 256 MiB more"
FORMULA = "an extent has more than 2000 symbols"
PRODUCT = "a product of extents has more than 262144 symbols"
HIGH = [1] * (RANK + 1)

REFUSALS = {
    "nodes-onnx": (onnx_many_nodes, TOO_MANY_NODES),
    "nodes-onnx-calls": (lambda: w.onnx_calls(40, 2, "Identity"), TOO_MANY_NODES),
    "nodes-onnx-attribute": (onnx_doubling_attribute, TOO_MANY_NODES),
    "nodes-onnx-splits": (onnx_splits, "too many branches differ in rank, the limit being 500"),
    "nodes-desc": (lambda: w.desc_file(w.DESC_RELU * NODES), TOO_MANY_NODES),
    "nodes-desc-loops": (lambda: w.desc_loops(40), TOO_MANY_NODES),
    "nodes-pir": (lambda: w.pir_file(["{}"] * NODES, 1), TOO_MANY_NODES),
    "nodes-mxnet": (lambda: w.mxnet_file(["{}"] * NODES), TOO_MANY_NODES),
    "operations-onnx": (
        lambda: w.onnx_file(
            [node("Softplus", [f"y{i}" if i else "x"], [f"y{i + 1}"]) for i in range(SOFTPLUSES)]
            + [node("Neg", f"y{SOFTPLUSES}", "y")]
        ),
        TOO_MANY_OPERATIONS,
    ),
    "operations-desc": (
        lambda: w.desc_file(w.desc_op("softplus", {"X": "x"}, {"Out": "x"}) * SOFTPLUSES),
        TOO_MANY_OPERATIONS,
    ),
    "operations-mxnet": (
        lambda: w.mxnet_file(
            [w.mxnet_node("Activation", [i], act_type="softrelu") for i in range(SOFTPLUSES)]
        ),
        TOO_MANY_OPERATIONS,
    ),
    "operations-mlir": (
        lambda: w.mlir_file("%y = ingot.unary relu %x : (!t) -> !t\n" + "return\n" * 1_000_000),
        TOO_MANY_OPERATIONS,
    ),
    "operands-onnx": (
        lambda: w.onnx_file([node("Concat", ["x"] * (OPERANDS + 1), "y", axis=0)]),
        TOO_WIDE,
    ),
    "operands-desc": (
        lambda: desc_on_x("concat", w.desc_attribute("axis", 3, 0), operands="x " * (OPERANDS + 1)),
        TOO_WIDE,
    ),
    "operands-pir": (
        lambda: w.pir_file([w.pir_op("0.combine", [i, i], i + 1) for i in range(2, 42)], 1),
        TOO_WIDE,
    ),
    "operands-mxnet": (
        lambda: w.mxnet_file([w.mxnet_node("Concat", [0] * (OPERANDS + 1), dim=0)]),
        TOO_WIDE,
    ),
    "operands-mlir": (
        lambda: w.mlir_file(
            f"%y = ingot.concat {', '.join(['%x'] * (OPERANDS + 1))} along 0"
            f" : ({', '.join(['!t'] * (OPERANDS + 1))}) -> !t"
        ),
        TOO_WIDE,
    ),
    "rank-onnx-input": (lambda: w.onnx_file([node("Neg", "x", "y")], HIGH), TOO_MANY_AXES),
    "rank-onnx": (
        lambda: w.onnx_file([node("Expand", "x s", "y")], s=ints(*HIGH)),
        TOO_MANY_AXES,
    ),
    "rank-desc": (
        lambda: desc_on_x("reshape2", w.desc_attribute("shape", 6, *HIGH[1:], 2)),
        TOO_MANY_AXES,
    ),
    "rank-pir": (lambda: pir_on_x("1.unsqueeze", [0], HIGH[1:]), TOO_MANY_AXES),
    "rank-mxnet": (
        lambda: w.mxnet_file([w.mxnet_node("expand_dims", [i], axis=0) for i in range(RANK)]),
        TOO_MANY_AXES,
    ),
    "rank-mlir": (lambda: mlir_broadcast(HIGH), TOO_MANY_AXES),
    "bytes-onnx": (lambda: w.onnx_file([node("Expand", "x s", "y")], s=ints(*VAST, 2)), TOO_LARGE),
    "bytes-desc": (
        lambda: desc_on_x("expand_v2", w.desc_attribute("shape", 6, *VAST, 2)),
        TOO_LARGE,
    ),
    "bytes-pir": (lambda: pir_on_x("1.expand", [*VAST, 2]), TOO_LARGE),
    "bytes-mxnet": (lambda: w.mxnet_file([w.mxnet_node("tile", [0], reps=VAST)]), TOO_LARGE),
    "bytes-mlir": (lambda: mlir_broadcast(VAST), TOO_LARGE),
    "nesting-onnx": (lambda: w.onnx_branches(31), "nested too deeply: the limit is 30 levels"),
    "nesting-onnx-calls": (lambda: w.onnx_calls(NESTING + 1, 1), TOO_DEEP),
    "nesting-desc": (lambda: w.desc_branches(20_000), TOO_DEEP),
    "nesting-pir": (lambda: w.pir_branches(NESTING + 1), TOO_DEEP),
    "nesting-mxnet": (lambda: w.mxnet_branches(NESTING + 1), TOO_DEEP),
    "nesting-mlir": (lambda: w.mlir_branches(NESTING + 1), TOO_DEEP),
    "json-pir": (lambda: w.pir_file(["[" * 100_000], 1), DEEP_JSON),
    "json-mxnet": (lambda: w.mxnet_file(["[" * 100_000]), DEEP_JSON),
    "text-mlir-regions": (lambda: w.mlir_branches(20_000), DEEP_MLIR),
    "text-mlir-extent": (
        lambda: w.mlir_file("", f"tensor<?xf32, #ingot.extents<{'(' * 100_000}n>>"),
        DEEP_MLIR,
    ),
    "text-mlir-aliases": (lambda: mlir_aliases(20_000, "[#]"), DEEP_MLIR),
    "text-mlir-doubling": (lambda: mlir_aliases(60, "[#, #]"), "with its aliases written out"),
    "growth-onnx": (lambda: onnx_sparse(1, 2**30), GROWTH),
    "growth-onnx-in-all": (lambda: onnx_sparse(100, 2**25 + 1), GROWTH),
    "growth-mxnet": (lambda: w.mxnet_sparse(2**29), GROWTH),
    "growth-mlir": (
        lambda: w.mlir_file(
            "%k = ingot.constant dense<1.0> : !t\n%y = ingot.concat %k along 0 : (!t) -> !t",
            f"tensor<{2**32}xf32>",
        ),
        GROWTH,
    ),
    "extent-onnx-squaring": (lambda: onnx_shape_chain(squaring, 40), "symbols, which is the limit"),
    "extent-onnx-doubling": (lambda: onnx_shape_chain(doubling, 60), FORMULA),
    "extent-desc": (lambda: desc_squaring(40), "symbols, which is the limit"),
    "extent-pir": (lambda: pir_squaring(40), "symbols, which is the limit"),
    "extent-mxnet": (lambda: mxnet_squaring(40), "symbols, which is the limit"),
    "extent-mlir": (
        lambda: w.mlir_file(
            "", f"tensor<?xf32, #ingot.extents<{' * '.join(f'(n{i} + 1)' for i in range(40))}>>"
        ),
        PRODUCT,
    ),
}


@pytest.mark.parametrize(
    "case",
    [pytest.param(x, marks=[pytest.mark.full] * x.startswith("operations")) for x in REFUSALS],
)
def test_model_beyond_a_limit_is_refused(tmp_path, case):
    make, message = REFUSALS[case]
    assert message in compile_files(make(), tmp_path, status=1)


@pytest.mark.parametrize(
    ("make", "depth", "sign"),
    [
        (w.onnx_branches, 30, -1),
        (lambda depth: w.onnx_calls(depth, 1), NESTING, -1),
        (w.desc_branches, NESTING, 1),
        (w.pir_branches, NESTING, 1),
        (w.mxnet_branches, NESTING, 1),
        (w.mlir_branches, NESTING, 1),
    ],
)
def test_deepest_nesting_compiles(tmp_path, make, depth, sign):
    compile_files(make(depth), tmp_path)
    net = ingot.load(tmp_path / "libm.so")
    given = {x.name: np.ones(x.shape, x.dtype) for x in net.inputs}
    [y] = net.run(given).values()
    assert (y == sign).all()


def vast_range():
    nodes = [node("Range", "start end step", "r"), node("ReduceMax", "r", "k")]
    return nodes, {"start": np.float32(0), "end": np.float32(2**30), "step": np.float32(1)}


def vast_tile():
    nodes = [
        node("Tile", "v times", "t"),
        node("CumSum", "t axis", "r"),
        node("ReduceMax", "r", "k"),
    ]
    return nodes, {"v": np.ones(100, np.float32), "times": ints(2**30), "axis": np.int64(0)}


def vast_product():
    nodes = [node("ConstantOfShape", "s", "z"), node("Add", "z v", "m"), node("MatMul", "m m", "p")]
    side = 2**15
    return [*nodes, node("ReduceMax", "p", "k")], {"s": ints(side, side), "v": np.ones(side, "f")}


def doubled_weight():
    nodes = []
    for i in range(30):
        nodes += [node("Neg", f"k{i}", f"n{i}"), node("Concat", f"k{i} n{i}", f"k{i + 1}", axis=0)]
    return [*nodes, node("Identity", "k30", "k")], {"k0": np.ones((100, 1), np.float32)}


@pytest.mark.parametrize("make", [vast_range, vast_tile, vast_product, doubled_weight])
def test_vast_constant_is_left_to_run_time(tmp_path, make):
    nodes, stored = make()
    files = w.onnx_file([*nodes, node("Add", "x k", "y")], **stored)
    compile_files(files, tmp_path)
    if make is vast_range:
        compile_files(files, tmp_path, "--emit", "optimized")
        assert "ingot.reduce" in (tmp_path / "libm.so").read_text()


def test_vast_paddle_constant_is_left_to_run_time(tmp_path):
    """Paddle stores nothing sparse, so its constants can grow only by being computed."""
    fill = [w.desc_attribute("shape", 6, 2**30), w.desc_attribute("dtype", 3, 5)]
    ops = w.desc_op("fill_constant", {}, {"Out": "k"}, *fill, w.desc_attribute("value", 3, 1))
    for kind in ("cumsum", "reduce_max"):
        ops += w.desc_op(kind, {"X": "k"}, {"Out": "k"})
    files = w.desc_file(ops + w.desc_op("elementwise_add", {"X": "x", "Y": "k"}, {"Out": "x"}))
    compile_files(files, tmp_path)
    compile_files(files, tmp_path, "--emit", "optimized")
    assert "ingot.cumulate" in (tmp_path / "libm.so").read_text()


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
