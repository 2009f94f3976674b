"""ONNX graphs of any length, one for each way in which a graph can be long."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from support import Shape, value_info


class Graph:
    def __init__(self, nodes: int, shape: Shape = (4, 16)) -> None:
        self.wanted = nodes
        self.nodes: list[onnx.NodeProto] = []
        self.inputs = [value_info("x", list(shape))]
        self.initializers: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def is_short(self) -> bool:
        return len(self.nodes) < self.wanted

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def stored(self, value: ArrayLike) -> str:
        name = f"w{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.stored(self.random.uniform(-0.02, 0.02, shape).astype(np.float32))

    def model(self, *outputs: str) -> onnx.ModelProto:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "long", self.inputs, results, self.initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def elementwise(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes), "x"
    while g.is_short():
        y = g.add("Abs", g.add("Sub", y, "x"))
    return g.model(y)


def views(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes, (4, 15)), "x"
    shapes = [g.stored([6, 10]), g.stored([4, 15])]
    while g.is_short():
        for shape in shapes:
            y = g.add("Reshape", g.add("Transpose", y), shape)
    return g.model(y)


def parameters_only(nodes: int) -> onnx.ModelProto:
    g = Graph(nodes, (8, 16))
    y = first = g.weight(8, 16)
    while g.is_short():
        y = g.add("Abs", g.add("Sub", y, first))
    return g.model(g.add("Add", "x", y))


def shape_arithmetic(nodes: int) -> onnx.ModelProto:
    g = Graph(nodes, ("rows", 16))
    shape, step = g.add("Shape", "x"), g.stored([3, 5])
    while g.is_short():
        shape = g.add("Sub", g.add("Add", shape, step), step)
    return g.model(g.add("Reshape", g.add("Relu", "x"), shape))


def residual(nodes: int, shape: Shape, width: Callable[[int], int]) -> onnx.ModelProto:
    g, y = Graph(nodes, shape), "x"
    while g.is_short():
        inner = width(len(g.nodes) // 4)
        hidden = g.add("Relu", g.add("MatMul", y, g.weight(16, inner)))
        y = g.add("Add", y, g.add("MatMul", hidden, g.weight(inner, 16)))
    return g.model(y)


def equal_blocks(nodes: int) -> onnx.ModelProto:
    return residual(nodes, (4, 16), lambda _: 32)


def dynamic_blocks(nodes: int) -> onnx.ModelProto:
    return residual(nodes, ("rows", 16), lambda _: 32)


def convolutions(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes, (1, 16, 8, 8)), "x"
    while g.is_short():
        hidden = g.add("Conv", y, g.weight(16, 16, 3, 3), pads=[1] * 4)
        variance = g.stored(g.random.uniform(1, 2, 16).astype(np.float32))
        hidden = g.add("BatchNormalization", hidden, *(g.weight(16) for _ in range(3)), variance)
        y = g.add("Relu", g.add("Add", hidden, y))
    return g.model(y)


def distinct_blocks(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes), "x"
    while g.is_short():
        scaled = g.add("Mul", y, g.stored(np.float32(g.random.uniform(0.5, 1))))
        y = g.add("Sub", g.add("Softmax", g.add("Relu", scaled)), y)
    return g.model(y)


def many_users(nodes: int) -> onnx.ModelProto:
    g = Graph(nodes)
    parts = [g.add("MatMul", "x", g.weight(16, 16)) for _ in range(nodes - 1)]
    return g.model(g.add("Concat", *parts, axis=0))


def many_inputs(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes), "x"
    while g.is_short():
        g.inputs.append(value_info(f"x{len(g.inputs)}", [4, 16]))
        y = g.add("Max", y, g.inputs[-1].name)
    return g.model(y)


def many_outputs(nodes: int) -> onnx.ModelProto:
    g, outputs = Graph(nodes), ["x"]
    while g.is_short():
        outputs.append(g.add("Softmax", outputs[-1]))
    return g.model(*outputs[1:])


def branches(nodes: int) -> onnx.ModelProto:
    g, y = Graph(nodes), "x"
    condition = g.add("Greater", g.add("ReduceSum", "x", keepdims=0), g.stored(np.float32(0)))

    def side(op: str) -> onnx.GraphProto:
        name = f"{op}{len(g.nodes)}"
        output = helper.make_empty_tensor_value_info(name)
        return helper.make_graph([helper.make_node(op, [y], [name])], name, [], [output])

    for _ in range(nodes // 3):
        y = g.add("If", condition, then_branch=side("Neg"), else_branch=side("Abs"))
    return g.model(y)


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "elementwise": elementwise,
    "views": views,
    "parameters_only": parameters_only,
    "shape_arithmetic": shape_arithmetic,
    "equal_blocks": equal_blocks,
    "dynamic_blocks": dynamic_blocks,
    "convolutions": convolutions,
    "distinct_blocks": distinct_blocks,
    "many_users": many_users,
    "many_inputs": many_inputs,
    "many_outputs": many_outputs,
    "branches": branches,
}


def save_heavy(path: Path, weight_bytes: int) -> None:
    """Dense layers of 30 MB each, with their weights in a file beside `path`."""
    width = 2736
    g, y = Graph(0, (4, width)), "x"
    weight = g.random.uniform(-0.02, 0.02, (width, width)).astype(np.float32)
    data = path.with_suffix(".data")
    with data.open("wb") as file:
        for number in range(round(weight_bytes / weight.nbytes)):
            tensor = onnx.TensorProto(name=f"w{number}", dims=weight.shape)
            tensor.data_type, tensor.data_location = tensor.FLOAT, tensor.EXTERNAL
            place = {"location": data.name, "offset": file.tell(), "length": weight.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            g.initializers.append(tensor)
            weight[0, 0] = number / 100
            weight.tofile(file)
            y = g.add("Relu", g.add("MatMul", y, tensor.name))
    onnx.save(g.model(y), path)
