"""Small programs written by hand in each format, to be made as long or as deep as a test wants.

Each has an input `x`. Those that branch also have a boolean input `c`.
"""

import json
import struct

import onnx
from onnx import helper

from support import node, value_info


def write(files, folder):
    """Returns the path of the first, which holds the graph."""
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files))


def onnx_graph(nodes, output="y", inputs=()):
    return helper.make_graph(nodes, "g", inputs, [helper.make_empty_tensor_value_info(output)])


def onnx_file(nodes, shape=(2,), functions=(), **stored):
    graph = onnx_graph(nodes, inputs=[value_info("x", list(shape)), value_info("c", (bool, []))])
    for name, value in stored.items():
        if isinstance(value, onnx.SparseTensorProto):
            graph.sparse_initializer.append(value)
        else:
            graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    model = helper.make_model(graph, opset_imports=OPSETS, functions=functions, ir_version=10)
    return {"m.onnx": model.SerializeToString()}


OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid("own", 1)]


def onnx_calls(depth, calls, leaf="Neg"):
    """Each function calls the one before it `calls` times."""
    functions, op = [], {"op": leaf}
    for level in range(depth):
        body = [node(inputs=f"v{i}", outputs=f"v{i + 1}", **op) for i in range(calls)]
        name = f"f{level}"
        functions.append(helper.make_function("own", name, ["v0"], [f"v{calls}"], body, OPSETS))
        op = {"op": name, "domain": "own"}
    return onnx_file([node(inputs="x", outputs="y", **op)], functions=functions)


def field(number, *parts):
    """A field of protobuf: a number, or else the bytes or text of `parts` joined."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    if len(parts) == 1 and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0] % 2**64)
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(content)) + content


def onnx_branches(depth):
    """Written as bytes, since protobuf's own writer has a limit too."""
    plain = field(6, onnx_graph([node("Abs", "x", "y")]).SerializeToString())
    output = field(12, field(1, "y"))
    inner = field(1, node("Neg", "x", "y").SerializeToString())
    for _ in range(depth):
        sides = field(5, field(1, "then_branch"), field(20, 5), field(6, inner, output))
        sides += field(5, field(1, "else_branch"), field(20, 5), plain)
        inner = field(1, node("If", "c", "y").SerializeToString(), sides)
    return {"m.onnx": onnx_file([])["m.onnx"] + field(7, inner)}


def desc_op(kind, inputs, outputs, *attributes):
    slots = [
        field(number, field(1, slot), *(field(2, name) for name in names.split()))
        for number, given in [(1, inputs), (2, outputs)]
        for slot, names in given.items()
    ]
    return field(4, *slots, field(3, kind), *attributes)


def desc_attribute(name, number, *values):
    return field(4, field(1, name), *(field(number, value) for value in values))


def desc_file(ops, shape=(2,), blocks=(), indices=None):
    """With the shape `indices`, there is an int64 input `i` too."""
    head = b""
    inputs = [("x", 5, shape), ("c", 0, [1])] + ([("i", 3, indices)] if indices else [])
    for column, (name, element, dims) in enumerate(inputs):
        tensor = field(1, field(1, element), *(field(2, dim) for dim in dims))
        head += field(3, field(1, name), field(2, field(1, 7), field(3, tensor)))
        head += desc_op("feed", {}, {"Out": name}, desc_attribute("col", 3, column))
    fetch = desc_op("fetch", {"X": "x"}, {}, desc_attribute("col", 3, 0))
    bodies = enumerate([head + ops + fetch, *blocks])
    return {"m.pdmodel": b"".join(field(1, field(1, i), field(2, 0), body) for i, body in bodies)}


DESC_RELU = desc_op("relu", {"X": "x"}, {"Out": "x"})


def desc_branches(depth):
    def branch(block):
        flag = desc_attribute("is_scalar_condition", 10, 1)
        body = desc_attribute("sub_block", 12, block)
        return desc_op("conditional_block", {"Cond": "c"}, {}, flag, body)

    return desc_file(branch(1), blocks=[*map(branch, range(2, depth + 1)), DESC_RELU])


def desc_loops(depth):
    """Each loop has a variable of its own, which takes another pass over its body to find."""

    def loop(block):
        start = desc_op("relu", {"X": "x"}, {"Out": f"v{block}"})
        own = desc_op("while", {"Condition": "c"}, {}, desc_attribute("sub_block", 12, block))
        return start + own

    def use(block):
        return desc_op("elementwise_add", {"X": "x", "Y": f"v{block}"}, {"Out": "x"})

    return desc_file(loop(1), blocks=[*(use(i) + loop(i + 1) for i in range(1, depth)), DESC_RELU])


def pir_op(tag, operands, result=None, shape=(2,), element="f32", blocks=(), **attributes):
    """As text, since Python's own writer of JSON recurses."""
    kind = {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, list(shape)]}
    op = {
        "#": tag,
        "A": [{"N": name, "AT": {"#": "", "D": value}} for name, value in attributes.items()],
        "I": [{"%": number} for number in operands],
        "O": [{"%": result, "TT": kind}] if result else [],
    }
    regions = ",".join('{"blocks":[{"ops":[' + block + "]}]}" for block in blocks)
    return json.dumps(op)[:-1] + ',"regions":[' + regions + "]}"


def pir_file(ops, result, shape=(2,)):
    """`x` is value 1, and `c` is 2."""
    inputs = [
        pir_op("1.data", [], 1, shape, name="x"),
        pir_op("1.data", [], 2, [], "bool", name="c"),
    ]
    block = ",".join([*inputs, *ops, pir_op("1.fetch", [result], name="y", col=0)])
    head = '{"base_code":{"magic":"pir","version":1},"program":'
    return {"m.json": head + '{"regions":[{"blocks":[{"ops":[' + block + "]}]}]}}"}


def pir_branches(depth):
    op = pir_op("1.relu", [1], 3)
    for result in range(4, depth + 4):
        sides = [f"{op},{pir_op('2.yield', [result - 1])}", pir_op("2.yield", [1])]
        op = pir_op("1.if", [2], result, blocks=sides)
    return pir_file([op], depth + 3)


def mxnet_node(op, inputs=(), name="n", subgraphs=(), **attributes):
    texts = {key: str(value) for key, value in attributes.items()}
    own = json.dumps({"op": op, "name": name, "inputs": [[i, 0] for i in inputs], "attrs": texts})
    return own[:-1] + ',"subgraphs":[' + ",".join(subgraphs) + "]}"


def mxnet_graph(nodes, shape=(2,)):
    """`x` is node 0, and the last is the result."""
    listed = ",".join([mxnet_node("null", name="x", __shape__=tuple(shape)), *nodes])
    return '{"nodes":[' + listed + f'],"heads":[[{len(nodes)},0]]}}'


def mxnet_file(nodes, shape=(2,)):
    return {"m-symbol.json": mxnet_graph(nodes, shape)}


def mxnet_branches(depth):
    op, plain = mxnet_node("relu", [0]), mxnet_graph([])
    places = {f"{side}_input_locs": [0] for side in ("cond", "then", "else")}
    for _ in range(depth):
        sides = [plain, mxnet_graph([op]), plain]
        op = mxnet_node("_cond", [0], subgraphs=sides, num_outputs=1, **places)
    return mxnet_file([op], [1])


def mxnet_sparse(rows):
    """`x` plus a weight of `rows` rows, of which none is stored."""

    def shape(*extents):
        return struct.pack(f"<i{len(extents)}q", len(extents), *extents)

    tensor = struct.pack("<II", 0xF993FAC9, 1) + shape(0, 2) + shape(rows, 2)
    tensor += struct.pack("<4i", 1, 0, 0, 6) + shape(0)
    weights = struct.pack("<3Q", 0x112, 0, 1) + tensor + struct.pack("<2Q", 1, 1) + b"w"
    nodes = [mxnet_node("null", name="w"), mxnet_node("broadcast_add", [0, 1])]
    return mxnet_file(nodes) | {"m-0000.params": weights}


def mlir_file(body, tensor="tensor<2xf32>", before=""):
    """The body sets `%y`. `!t` is the type of that and of `%x`."""
    head = f"!t = {tensor}\n{before}\nfunc.func @main(%x: !t, %c: tensor<i1>) -> !t"
    return {"m.mlir": f"{head} {{\n{body}\nreturn %y : !t\n}}\n"}


def mlir_branches(depth):
    opening = "%y = ingot.if %c : (tensor<i1>) -> !t {\n"
    closing = "ingot.yield %y : !t } else { ingot.yield %x : !t }\n"
    return mlir_file(opening * depth + "%y = ingot.unary relu %x : (!t) -> !t\n" + closing * depth)
