"""Activations, elementwise functions, reductions, products and the ops that make tensors."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from saving import normal, raw, save, weight


def each(module, names, *arguments, label="", **attributes):
    for name in names.split():
        yield f"{name} {label}", getattr(module, name)(*arguments, **attributes)


def activations(x):
    yield from each(F, "gelu silu mish selu softsign tanhshrink log_sigmoid log_softmax", x)
    yield from each(F, "leaky_relu elu celu softshrink hardshrink thresholded_relu", x, 0.5)
    yield "gelu by tanh", F.gelu(x, approximate=True)
    yield "softplus", F.softplus(x, 2, 1.5)
    yield "hardtanh", F.hardtanh(x, -0.3, 2)
    yield "stanh", paddle.stanh(x, 0.4, 1.5)
    yield "log_softmax far apart", F.log_softmax(x * 40, 1)
    yield "logit", paddle.logit(x, 0.1)
    yield "prelu", F.prelu(x, weight(1))
    yield "prelu NCHW", F.prelu(x, weight(2))
    yield "prelu NHWC", F.prelu(x, weight(4), "NHWC")
    yield "maxout", F.maxout(x, 2, 1)
    yield "maxout last", F.maxout(x, 2, -1)
    yield from each(paddle, "exp sin cos tan atan sinh cosh asinh erf abs sign square", x)
    yield from each(paddle, "floor ceil round trunc", x)
    yield from each(paddle, "log log2 log10 log1p sqrt rsqrt reciprocal acosh", x.abs() + 1)
    yield from each(paddle, "asin acos atanh", x / 16)
    yield "expm1", paddle.expm1(x * 1e-6) * 1e6
    yield "log1p small", paddle.log1p(x * 1e-6) * 1e6
    yield from each(paddle, "isnan isinf isfinite", x.log())
    yield "pow", x**3
    yield "pow fraction", x.abs() ** 1.7
    yield "clip", x.clip(-1, 0.7)
    yield "clip by tensor", x.clip(max=x.mean())
    if IS_PIR:
        yield "round decimals", paddle.round(x, 1)
        yield "rrelu", F.rrelu(x, 0.1, 0.4, training=False)
        yield "swiglu", paddle.incubate.nn.functional.swiglu(x)
        yield "swiglu pair", paddle.incubate.nn.functional.swiglu(x, x + 1)
        yield "thresholded value", F.thresholded_relu(x, 0.5, 3)
    else:
        yield "prelu element", raw("prelu", {"X": x, "Alpha": weight(1, 2, 1, 4)}, mode="element")
        yield "soft_relu", raw("soft_relu", {"X": x}, threshold=1.0)


def pairs(x, i):
    y = weight(4)
    j = paddle.assign(np.array([2, -3, 5, -1], "int64"))
    both = "maximum minimum remainder floor_divide less_than greater_equal equal logical_xor"
    yield from each(paddle, both, x, y)
    yield from each(paddle, both, i, j, label="integers")
    yield from each(paddle, "not_equal less_equal greater_than logical_and logical_or", i, j)
    yield from each(paddle, "bitwise_and bitwise_or bitwise_xor divide", i, j)
    yield from each(paddle, "bitwise_not logical_not abs exp", i)
    yield from each(paddle, "fmax fmin", x.log(), y)
    yield "heaviside", paddle.heaviside(x.round(), y)
    yield "atan2", paddle.atan2(x.round(), (x * x - x).round())
    yield "atan2 integers", paddle.atan2(i[0], j)
    yield "pow", paddle.pow(x.abs(), y)
    yield "pow integers", paddle.pow(i, j.abs())
    yield "nearly equal", paddle.equal(x * 1e-9, x * 0)
    yield "equal_all", paddle.equal_all(i, i + 0)
    yield "equal_all by shape", paddle.equal_all(i, i[:1])
    yield from each(paddle, "isclose allclose", x.log(), x.log() + 0.1, 0.1, 0.05, True)
    yield "where", paddle.where(x > 0, x, x * x)
    yield "add_n", paddle.add_n([x, x, x * x])
    yield "lerp", paddle.lerp(x, y, 0.3)
    yield "scale fractions", paddle.scale(i, 2.5, -1.5)
    if IS_PIR:
        yield "promoted", x + x.astype("float64")
        yield "copysign", paddle.copysign(x, x.sin() - 0.5)
        yield from each(paddle, "bitwise_left_shift bitwise_right_shift", i, j)
        yield "logical shift", paddle.bitwise_right_shift(i, j.abs(), False)


def reductions(x):
    i = (x * 3).astype("int32")
    yield from each(paddle, "sum mean max min prod amax amin logsumexp", x, [0, -1])
    yield from each(paddle, "sum mean max logsumexp", x, label="of all")
    yield from each(paddle, "sum prod", x, 1, keepdim=True, label="kept")
    yield from each(paddle, "sum min cumsum", i, 1, label="integers")
    yield from each(paddle, "all any", x > 0, 1)
    yield "count", (x > 0).sum()
    yield "sum as", x.sum(1, "float64")
    yield "sum of scalar", x.sum().sum()
    for order in (0, 1, 2, 2.5, np.inf, -np.inf):
        yield f"norm {order}", paddle.linalg.norm(x, order, 1)
    yield "frobenius", paddle.linalg.norm(x, "fro", [1, 2], keepdim=True)
    yield "normalize", F.normalize(x)
    yield "dist", paddle.dist(x, weight(4), 3)
    yield "cumsum flat", x.cumsum()
    yield "cumprod", x.cumprod(-1)
    yield "trace", paddle.trace(x, 1, 2, 1)
    rows = x[:, 0]
    yield "matrix by vector", x @ weight(4)
    yield "vector by matrix", paddle.matmul(weight(4), x, True, True)
    yield "vector by vector", rows[0] @ weight(4)
    if IS_PIR:
        yield "matmul integers", paddle.matmul(i, i, transpose_y=True)
    yield "bmm", paddle.bmm(x, x.transpose([0, 2, 1]))
    yield "dot", paddle.dot(rows, rows + 1)
    yield "mv", paddle.mv(rows, weight(4))
    yield "addmm", paddle.addmm(weight(1, 2), rows, weight(4, 2), 0.5, 2.0)
    yield "linear", F.linear(x, weight(4, 2), weight(2))
    yield "einsum", paddle.einsum("bij,kj->kb", x, weight(2, 4))
    yield "bilinear", F.bilinear(rows, x[:, 1, :3], weight(2, 4, 3), weight(1, 2))
    yield "kron", paddle.kron(rows, weight(2, 2))
    if not IS_PIR:
        for kind in ("mean", "squared_l2_norm", "l1_norm"):
            yield f"old {kind}", raw(kind, {"X": x})
        yield "l2 norm", raw("norm", {"X": x}, "Out Norm", axis=1, epsilon=0.1)
        yield "cumsum back", raw("cumsum", {"X": x}, axis=1, exclusive=True, reverse=True)
        yield "mul", raw("mul", {"X": x, "Y": weight(2, 6, 2)}, y_num_col_dims=2)
        layer = {"Input": x, "W": weight(4, 2), "Bias": weight(2)}
        yield "fc", raw("fc", layer, in_num_col_dims=2, activation_type="relu")


def creation(x, i):
    batch = paddle.shape(x)[0]
    for kind in ("bool", "int32", "int64", "float32"):
        yield f"assign {kind}", paddle.assign(np.array([[0, 2.5], [-3, 1]]).astype(kind))
    yield "assign long", paddle.assign(np.arange(150, dtype="float32").reshape(3, 50)) * x[0, 0, 0]
    yield "full_like", paddle.full_like(x, 2.5) * weight(1)
    yield "ones_like", paddle.ones_like(x, "int32")
    yield "full by data", paddle.full([i[0], 2], 1.5)
    yield "empty", paddle.shape(paddle.empty([batch, 2]))
    yield "arange", paddle.arange(batch, dtype="int32")
    yield "arange by data", paddle.arange(i[0], -4, -2, "int64")
    yield "arange fractions", paddle.arange(0.5, 3.2, 0.4, "float32")
    yield "arange tenths", paddle.arange(0, 0.3, 0.1, "float32")
    yield "arange of floats", paddle.arange(batch.astype("float32"), dtype="float32")
    yield "linspace", paddle.linspace(-1, 2, batch.astype("int32"))
    yield "linspace integers", paddle.linspace(-10, 0, 5, "int32")
    yield "eye", paddle.eye(2, 3, "int64")
    yield "eye computed", paddle.eye(paddle.shape(x)[:1])
    yield from each(paddle, "tril triu", x, 1)
    yield from each(paddle, "numel is_empty", x)
    yield "one_hot", F.one_hot(i, 5)
    yield "sequence_mask", F.sequence_mask(i, 3, "float32")
    yield "sequence_mask longest", F.sequence_mask(i)
    if not IS_PIR:
        yield "fill_zeros_like", raw("fill_zeros_like", {"X": x})


def make():
    ties = np.array([-2.5, -0.5, 0, 0.5, 1.5, 2.5, 1, -1], np.float32).reshape(1, 2, 1, 4)
    save(activations, {"x": [None, 2, 1, 4]}, [{"x": np.vstack([ties, normal(2, 2, 1, 4) * 2])}])
    integers = np.array([[-7, 7, 5, 0], [4, -9, -3, 2]])
    save(pairs, {"x": [None, 4], "i": [None, 4]}, [{"x": normal(3, 4), "i": integers}])
    save(reductions, {"x": [None, 3, 4]}, [{"x": normal(2, 3, 4)}])
    runs = [{"x": normal(len(i), 3, 4), "i": np.array(i)} for i in ([2], [4, 0, 1, 3])]
    save(creation, {"x": [None, 3, 4], "i": [None]}, runs)
