"""Random graphs whose values have many users, for what fusion and the memory plan decide."""

from kernels import ops
from kernels.checker import checker_fixture
from kernels.surroundings import RAGGED
from kernels.targets import NATIVE

check = checker_fixture([NATIVE])


def halves_joined(a, b):
    """The end of `a` and the start of `b`, along either axis."""
    axis = a.case.pick(0, 1)
    starts, shape = [0, 0], list(a.shape)
    starts[axis] = a.case.pick(1, 2)
    return ops.strided_slice(ops.concat([a, b], axis), starts, [1, 1], shape)


def as_image(anchor, a):
    return ops.reshape(anchor(ops.reshape(a, [1, *a.shape])), a.shape)


def step(case, a, b):
    """A tensor with the shape and roughly the scale of `a` and `b`."""
    rows, columns = a.shape
    window = ops.Window([3], low=[1], high=[1])

    def filters(depth):
        return case.weight([3, depth, columns], (3 * depth) ** -0.5)

    return case.pick(
        lambda: ops.binary(case.pick("add", "sub", "max"), a, b),
        lambda: ops.binary("add", a, b),
        lambda: ops.binary("mul", a, ops.unary("sigmoid", b)),
        lambda: ops.unary(case.pick("relu", "gelu", "neg"), a),
        lambda: ops.matmul(a, case.weight([columns, columns], columns**-0.5)),
        lambda: ops.matmul(a, case.weight([columns, columns], columns**-0.5)),
        lambda: as_image(lambda x: ops.conv(x, filters(columns), window), a),
        lambda: as_image(lambda x: ops.conv(x, filters(1), window, columns), a),
        lambda: as_image(lambda x: ops.pool("max", x, window), a),
        lambda: ops.binary("sub", a, ops.reduce("mean", b, [case.pick(0, 1)])),
        lambda: ops.layer_norm(a, 0.1),
        lambda: ops.softmax(a),
        lambda: ops.attention(a, ops.transpose(b, [1, 0]), a, 1 / columns),
        lambda: ops.reshape(ops.transpose(a, [1, 0]), [rows, columns]),
        lambda: ops.strided_slice(a, [rows - 1, 0], [-1, 1], a.shape),
        lambda: halves_joined(a, b),
    )()


def test_graphs(check):
    def build(case):
        shape = [case.extent(*RAGGED[1:]), case.pick(*RAGGED[1:])]
        values = [case.input(shape), case.input(shape)]
        for _ in range(12):
            values.append(step(case, case.pick(*values[-2:]), case.pick(*values)))
        # An output may also be an input, another output, or needed by later kernels.
        return [*values[-2:], case.pick(*values), case.pick(*values)]

    check.random(build, 10, None)
