"""Elementwise ops, products and constants."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from saving import normal, raw, save, weight


def arithmetic(x):
    row = weight(4, positive=True)
    wide = x * 5
    yield from {"add": x + row, "sub": row - x, "mul": x * x[:, :1], "div": x / row}.items()
    for activation in (F.relu, F.relu6, F.sigmoid, F.tanh, F.swish, F.hardswish):
        yield activation.__name__, activation(wide)
    yield "hardsigmoid", F.hardsigmoid(wide, 0.3, 0.4)
    yield "scale", paddle.scale(x, 2.5, 1.5)
    yield "scale bias first", paddle.scale(x, weight(1), 1.5, bias_after_scale=False)
    yield "scale integers", paddle.scale(paddle.shape(x), 3, -1)
    yield "cast", wide.astype("int32")
    yield "softmax", F.softmax(x, 1)
    yield "matmul", paddle.matmul(x, weight(5, 4), transpose_y=True)
    yield "matmul batched", paddle.matmul(x, x, transpose_x=True)
    for mode in ("upscale_in_train", "downscale_in_infer"):
        yield mode, F.dropout(x, 0.3, training=False, mode=mode)
    for layout, count in (("NCL", 3), ("NLC", 4)):
        statistics = [weight(count, positive=True) for _ in range(4)]
        for name in ("", " again"):
            y = F.batch_norm(x, *statistics, epsilon=9e-4, data_format=layout)
            yield f"batch norm {layout}{name}", y
    yield "layer norm", F.layer_norm(x, [3, 4], weight(12), weight(12), 9e-4)
    yield "layer norm plain", F.layer_norm(x, [4])
    batch = paddle.shape(x)[0]
    yield "full", paddle.full([batch, 2], -2.5)
    yield "full integers", paddle.full([2], 123456789, "int64")
    yield "full infinite", paddle.full([2], -np.inf)
    yield "assign", paddle.assign(x)
    yield "reshape", x.reshape([0, -1, 2])
    yield "reshape computed", x.reshape([2, batch, 6])
    yield "flatten", x.flatten(0, -2)
    yield "transpose", x.transpose([2, 0, 1])
    yield "unsqueeze", x.unsqueeze([0, -1])
    yield "squeeze", x[:, :1].squeeze([1, 2])
    yield "squeeze all", weight(1, 2, 1).squeeze()
    yield "slice", paddle.slice(x, [0, 2], [-2, 1], [2**31 - 1, -1])
    yield "slice computed", paddle.slice(x, [2], [0], [batch])
    yield "index", x[:, -1]
    yield "scalar", x[0, 1, 2]
    yield "concat", paddle.concat([x, wide[:, :, :1]], -1)
    yield "stack", paddle.stack([x, wide], -2)
    yield "split", paddle.split(x, 2, -1)[1]
    yield "split sections", paddle.split(x, [1, -1, 1], 2)[1]
    if not IS_PIR:
        yield "add at axis", raw("elementwise_add", {"X": x, "Y": weight(3)}, axis=1)
        yield "sub at axis", raw("elementwise_sub", {"X": weight(3), "Y": x}, axis=1)
        yield "old matmul", raw("matmul", {"X": x, "Y": x}, alpha=0.5, transpose_Y=True)
        like = {"shape": [2, -1], "output_dim_idx": 1, "value": 1.5}
        yield "like batch", raw("fill_constant_batch_size_like", {"Input": x}, **like)


def make():
    save(arithmetic, {"x": [None, 3, 4]}, [{"x": normal(n, 3, 4)} for n in (1, 3)])
