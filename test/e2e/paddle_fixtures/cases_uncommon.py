"""Ops that today's Python interface seldom saves, or only on a GPU."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import _C_ops as ops
from saving import FOLDER, normal, raw, save, weight


def in_pir(x, rows):
    i = (x * 9).astype("int64")
    yield "pow", ops.pow(x, 3)
    yield "rint", ops.rint((x * 4).round() / 2)
    yield "trunc_divide", ops.trunc_divide(x * 5, weight(4))
    yield "trunc_divide integers", ops.trunc_divide(i, paddle.full([1], -2, "int64"))
    yield "linear_v2", ops.linear_v2(x, weight(4, 2), weight(2), False)
    yield "linear_v2 transposed", ops.linear_v2(rows, weight(2, 4), weight(2), True)
    yield "baddbmm", ops.baddbmm(x[:, :, :3], x, x.transpose([0, 2, 1]), 0.5, 2.0)
    yield "empty_like", paddle.shape(ops.empty_like(x, paddle.int32, paddle.CPUPlace()))
    like = [5, -1], paddle.float32, 2.5, 0, 1, paddle.CPUPlace()
    yield "full_batch_size_like", ops.full_batch_size_like(x, *like)
    yield "norm", ops.norm(x, 1, 0.1, False)[0]
    for kind in ("mean_all", "l1_norm", "squared_l2_norm"):
        yield kind, getattr(ops, kind)(x)
    yield "reverse", ops.reverse(x, [0, -1])
    yield "shuffle_channel", ops.shuffle_channel(x.reshape([-1, 6, 2, 1]), 2)
    yield "shape", ops.shape(x)
    yield "memcpy", ops.memcpy(x, 0)
    yield "fill", ops.fill(x, 2.5)
    yield "fill in place", ops.fill_(i + 1, -3)
    yield "nansum", ops.nansum(x.log(), [0, 2], paddle.float32, False)
    for kind in ("var", "std"):
        yield kind, getattr(ops, kind)(x, [0, -1], True, True, 1.0)
        yield f"{kind} of all", getattr(ops, kind)(x, [], False, False, 0.0)
        yield f"{kind} corrected", getattr(ops, kind)(x, [2], False, True, 1.5)


def in_program_desc(x):
    yield "pow", raw("pow", {"X": x}, factor=3.0)
    yield "fill_any", raw("fill_any", {"X": x}, value=2.5)


def uncommon(x):
    rows = x[:, 0]
    yield "cross", paddle.cross(x, x * x)
    yield "cross last", paddle.cross(x[:, :, 1:], x[:, :, :3], -1)
    yield "label_smooth", F.label_smooth(x, epsilon=0.2)
    yield "label_smooth by prior", F.label_smooth(rows, weight(1, 4), 0.3)
    yield "multi_dot", paddle.linalg.multi_dot([rows, weight(4, 2), weight(2, 5)])
    yield "multi_dot to vector", paddle.linalg.multi_dot([rows, weight(4, 2), weight(2)])
    yield "multi_dot of vectors", paddle.linalg.multi_dot([weight(4), weight(4, 2), weight(2)])
    statistics = weight(3), weight(3, positive=True), weight(3), weight(3)
    yield "sync_batch_norm", F.batch_norm(x, *statistics)
    for most in (0.5, 100.0):
        yield f"clip_by_norm {most}", paddle.nn.clip.clip_by_norm(x, most)
    for kind in ("bool", "int32", "int64", "float32"):
        yield f"assign long {kind}", paddle.assign((np.arange(70) % 3 * -2.5).astype(kind))
    yield from in_pir(x, rows) if IS_PIR else in_program_desc(x)


def synchronize_batch_norm():
    """Only a GPU runs sync_batch_norm, which in inference is batch_norm."""
    if IS_PIR:
        model = FOLDER / "uncommon.json"
        model.write_text(model.read_text().replace('"1.batch_norm_"', '"1.sync_batch_norm_"'))
        return
    model = FOLDER / "uncommon.pdmodel"
    program = paddle.static.deserialize_program(model.read_bytes())
    [norm] = [op for op in program.global_block().ops if op.type == "batch_norm"]
    norm.desc.set_type("sync_batch_norm")
    model.write_bytes(program.desc.serialize_to_string())


def make():
    save(uncommon, {"x": [None, 3, 4]}, [{"x": normal(n, 3, 4)} for n in (1, 2)])
    synchronize_batch_norm()
