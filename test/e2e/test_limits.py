"""The limits that docs/limits.md states, under caps on memory, stack and time."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ingot
import written_models as w
from caps import compile_files
from onnx_cases import ints
from support import node

NODES, RANK, NESTING, OPERANDS = 250_000, 64, 100, 65_536
VAST = [2**20] * 3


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


def two_thirds(s, result):
    return [
        node("Add", [s, "one"], s + "+"),
        node("Add", [s + "+"] * 2, s + "d"),
        node("Div", [s + "d", "three"], result),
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
    "bytes-onnx-spread": (
        lambda: w.onnx_file(
            [node("ConvTranspose", "x k", "y", strides=[2**30] * 2)],
            (1, 1, 1, 1),
            k=np.ones((1, 1, 1, 1), np.float32),
        ),
        "too large once its strides and dilations spread it out",
    ),
    "sizes-onnx": (
        lambda: w.onnx_file(
            [node("Cast", "x", "s", to=7), node("Split", "x s", ["y", *map(str, range(256))])],
            [257],
        ),
        "more than 256 sizes that are known only at run time",
    ),
    "anchors-mxnet": (
        lambda: w.mxnet_file(
            [w.mxnet_node("_contrib_Proposal", [0] * 3, ratios=[1] * 257, scales=[1] * 256)],
            (1, 4, 1, 1),
        ),
        "more than 65536 anchors",
    ),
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
    "extent-onnx-divisions": (lambda: onnx_shape_chain(two_thirds, 300), "more than 64 divisions"),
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
