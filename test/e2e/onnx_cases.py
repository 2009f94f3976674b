"""Gathers many independent operator cases into one model, so that they compile together."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from support import assert_outputs_close, make_model, node, reference

MICROSOFT = {"domain": "com.microsoft"}


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


class Cases:
    """`cases.Relu(x)` adds a node whose result is compared; `inner=True` keeps it from the outputs.

    An operand is a value's name, None where it is left out, or an array for an initializer.
    """

    def __init__(self, rng, opset=20):
        self.rng, self.opset = rng, opset
        self.nodes, self.outputs = [], []
        self.types, self.makers, self.initializers = {}, {}, {}

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def input(self, *shape):
        """A random float input. A word in its shape gets its size from `check`."""
        name = f"x{len(self.types)}"
        self.types[name] = list(shape)
        self.makers[name] = lambda dims: self.normal(*(dims.get(size, size) for size in shape))
        return name

    def given(self, array):
        """An input that holds `array`, which the compiler therefore cannot see."""
        name = f"x{len(self.types)}"
        self.types[name] = np.asarray(array)
        self.makers[name] = lambda dims: np.asarray(array)
        return name

    def made(self, dtype, shape, make):
        """An input that `make` computes from the dimensions."""
        name = f"x{len(self.types)}"
        self.types[name] = (dtype, shape)
        self.makers[name] = lambda dims: np.asarray(make(dims), dtype)
        return name

    def draw(self, dims):
        """A value for each input."""
        return {name: make(dims) for name, make in self.makers.items()}

    def __getattr__(self, op):
        def add(*operands, inner=False, results=1, **attributes):
            label = f"{op}{len(self.nodes)}" + "".join(f" {k}={v}" for k, v in attributes.items())
            names = [f"{label} #{number}" for number in range(results)]
            self.nodes.append(node(op, [self._name(x) for x in operands], names, **attributes))
            if not inner:
                self.outputs += names
            return names[0] if results == 1 else names

        return add

    def each(self, ops, *operands, **attributes):
        for op in ops.split():
            getattr(self, op)(*operands, **attributes)

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"w{len(self.initializers)}"
        self.initializers[name] = operand
        return name

    def model(self):
        return make_model(self.nodes, self.types, self.outputs, self.initializers, self.opset)

    def check(self, load, *sizes, by_spec=False):
        """Compares with ONNX Runtime, or with ONNX's own evaluator, at each of `sizes`."""
        model = self.model()
        net = load(model)
        for dims in sizes or [{}]:
            inputs = self.draw(dims)
            if by_spec:
                values = map(np.asarray, ReferenceEvaluator(model).run(None, inputs))
                expected = dict(zip(self.outputs, values, strict=True))
            else:
                expected = reference(model, inputs)
            assert_outputs_close(net.run(inputs), expected)
