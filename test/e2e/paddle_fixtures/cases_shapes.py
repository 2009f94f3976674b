"""Ops that rearrange, cut, pad, index and order. `at` holds integers that only run time knows."""

import numpy as np
import paddle
import paddle.nn.functional as F
import saving
from framework import IS_PIR
from paddle.static import setitem
from saving import normal, raw, save, weight


def whole(*values, dtype="int64"):
    return paddle.assign(np.array(values, dtype))


def shapes(x, at):
    """`at` is [2, -1, 0] or [1, 3, -1]."""
    column = x[:, :, :1]
    yield "reshape by data", x.reshape([at[0], at[1], at[2]])
    yield "expand", paddle.expand(column, [2, -1, 3, 2])
    yield "expand by data", paddle.expand(column, [-1, at[1], at[0]])
    yield "expand as", paddle.expand_as(column, x)
    yield "broadcast", paddle.broadcast_tensors([column, weight(4)])[1]
    yield "tile", paddle.tile(x, [2, 1])
    yield "tile by data", paddle.tile(column, [2, at[0], 1, 2])
    yield "meshgrid", paddle.stack(paddle.meshgrid(x[:, 0, 0], x[0, 0]))
    yield "flip", paddle.flip(x, [0, -1])
    yield "roll", paddle.roll(x, [1, -5], [0, -1])
    yield "roll flat", paddle.roll(x, 5)
    yield "roll by data", paddle.roll(x, at[:2], [1, 2])
    yield "unbind", paddle.unbind(x, -2)[2]
    yield "unstack", paddle.unstack(x, 2)[1]
    yield "split by data", paddle.split(x, [at[0], -1], 2)[1]
    yield "squeeze dynamic", x[:1].squeeze(0)
    # A negative axis corrupts Paddle 2's heap.
    yield "repeat", paddle.repeat_interleave(x, 2, -2 if IS_PIR else 1)
    yield "repeat by data", paddle.repeat_interleave(x, at.abs(), 1)
    yield "diag", paddle.diag(x[:, 0, 0], -1, 2.5)
    yield "diag above", paddle.diag(x[0, 0], 2)
    yield "diag of matrix", paddle.diag(x[0], 2)
    yield "diagonal", paddle.diagonal(x, -1, -1, 0)
    if not IS_PIR:
        yield "old reshape", raw("reshape", {"X": x}, shape=[0, -1])
        yield "old transpose", raw("transpose", {"X": x}, axis=[1, 2, 0])
        yield "flatten2", raw("flatten2", {"X": x}, "Out XShape", axis=2)
        yield "old expand", raw("expand", {"X": x}, expand_times=[2, 1, 2])
        yield "reverse", raw("reverse", {"X": x}, axis=[0, 1])


def slices(x, at):
    """`at` is [2, -1, 0] or [1, 3, -1]."""
    a, b, c = at[0], at[1], at[2]
    yield "bounds by data", x[:, c:, a:b]
    yield "index by data", x[c, :, b]
    yield "strided", x[::2, ::-1, -1:0:-2]
    yield "strided with index", x[::-1, -1, 1::2]
    yield "step by data", paddle.strided_slice(x, [2], [a], [c * -4], [b])
    yield "back to -1", paddle.strided_slice(x, [2], [2], [-1], [-1])
    yield "back past the start", paddle.strided_slice(x, [2], [9], [-9], [-1])
    yield "back by data", paddle.strided_slice(x, [2], [3], [c], [-2])
    yield "set", setitem(x * 1, (..., slice(1, 3)), -2.5)
    yield "set array", setitem(x * 1, (-1, slice(None, None, -2)), normal(2, 1))
    yield "set integers", setitem(at * 1, 1, 2**40 + 1)
    yield "set flags", setitem(x > 0, (slice(None), 0), True)
    yield "set at data", setitem(x * 1, (slice(None), a), x[:, 0])
    yield "set range by data", setitem(x * 1, (..., slice(a, b)), weight(3, 1))
    yield "set with new axis", setitem(x * 1, (slice(None), None, 1), x[:, :1])
    yield "crop", paddle.crop(x, [-1, 2, 2], paddle.stack([a * 0, a - 1, a]))
    yield "pad", F.pad(x, [0, 1, 2, 0, 1, 1], value=1.5)
    volume = x.reshape([1, -1, 2, 2, 3])
    for mode in ("constant", "reflect", "replicate", "circular"):
        yield mode, F.pad(volume, [2, 1, 1, 0, 0, 1], mode, 0.5, "NCDHW")
    yield "channels last", F.pad(volume, [1, 0, 0, 1, 2, 1], "replicate", 0.0, "NDHWC")
    amounts = paddle.concat([at.abs(), at.abs()])
    yield "pad by data", F.pad(volume, amounts, "constant", 0.5, "NCDHW")
    if not IS_PIR:
        yield "old crop", raw("crop", {"X": x, "Y": x[:, 1:, 2:]}, offsets=[0, 1, 1])


def gathers(x, at):
    """`at` is [2, 0, 2] or [1, 2, 0]."""
    pairs = paddle.stack([at, at.flip(0)], 1)
    rows = x.transpose([1, 2, 0])
    spread = (x > 0).astype("int64") * 2
    yield "gather", paddle.gather(x, at, -1 if IS_PIR else 2)
    yield "gather column", paddle.gather(rows, at[:, None])
    yield "gather scalar", paddle.gather(x, at[0], 1)
    yield "gather nd", paddle.gather_nd(rows, pairs)
    yield "index select", paddle.index_select(x, at.astype("int32"), 1)
    yield "index sample", paddle.index_sample(x[0], pairs)
    yield "take along", paddle.take_along_axis(x, spread, -2)
    for how in ("assign", "add", "mul", "mean", "amin", "amax"):
        for own in (True, False)[: 1 if how == "assign" else 2]:
            yield f"put {how} {own}", paddle.put_along_axis(x, spread, -x, 2, how, own, False)
    for overwrite in (True, False):
        yield f"scatter {overwrite}", paddle.scatter(rows, at, rows * 2, overwrite)
    yield "scatter nd", paddle.scatter_nd_add(rows, pairs, rows[:, 0])
    yield "index add", paddle.index_add(x, at, 1, x)
    yield "index put", paddle.index_put(rows, (at, at[:, None]), rows[0, 0], True)
    yield "subscripts", x[:, at, at]
    yield "mask", x[x > 0]
    yield "mask of rows", x[x[:, :, 0] > 0]
    yield "set by mask", setitem(x * 1, x > 0, 7.0)
    yield "set rows by mask", setitem(x * 1, x[:, :, 0] > 0, weight(4))
    yield "set by subscript", setitem(x * 1, (slice(None), at), 7.0)
    yield "masked fill", paddle.masked_fill(x, x[0, 0] > 0, -1.0)
    ids = (rows * 100).astype("int64").transpose([1, 2, 0])
    yield "gather tree", F.gather_tree(ids, spread.transpose([2, 0, 1]))


def ordering(x, at):
    """`at` is [2, 0, 2] or [1, 2, 0]."""
    coarse = x.astype("int32")
    yield "argmax of ties", paddle.argmax(coarse, -1)
    yield "argmin", paddle.argmin(x, 0, keepdim=True, dtype="int32")
    yield "argmax flat", paddle.argmax(x)
    yield "argmax flat kept", paddle.argmax(x, keepdim=True)
    yield from zip(("top", "top places"), paddle.topk(x, 2), strict=True)
    yield "least by data", paddle.topk(x, at[:1].astype("int32"), 1, largest=False)[1]
    yield "argsort", paddle.argsort(x, 0, descending=True)
    yield "sort", paddle.sort(x + weight(4))
    yield "nonzero", paddle.nonzero(coarse)
    yield "search", paddle.searchsorted(whole(-1, 0, 0, 1, dtype="int32"), coarse, right=True)
    odd = whole(0, 1, -1, 0, dtype="float32") / whole(1, 0, 0, 0, dtype="float32")
    yield "search rows", paddle.searchsorted(paddle.sort(x), x + odd, out_int32=True)
    parts = ("unique", "first", "inverse", "counts")
    yield from zip(parts, paddle.unique(coarse, True, True, True), strict=True)
    yield "unique rows", paddle.unique(paddle.stack([at, at], 1), axis=0)
    if not IS_PIR:
        yield "old top", raw("top_k", {"X": x}, "Out Indices", k=3)


def shuffles(x):
    for layout in ("NCHW", "NHWC"):
        yield f"pixel shuffle {layout}", F.pixel_shuffle(x, 2, layout)
        yield f"pixel unshuffle {layout}", F.pixel_unshuffle(x, 2, layout)
        yield f"channel shuffle {layout}", F.channel_shuffle(x, 2, layout)
        yield f"temporal shift {layout}", F.temporal_shift(x, 2, 0.3, data_format=layout)
    yield "unfold", F.unfold(x + weight(1), [2, 3], [1, 3], [1, 0, 0, 2], [2, 1])
    if not IS_PIR:
        yield "shuffle channel", raw("shuffle_channel", {"X": x}, group=4)


OLD_FORMS = {}


def was(y, kind, inputs, **attributes):
    """Notes the op of Paddle 1 that gave what today's ops give as `y`."""
    y = paddle.assign(y)
    OLD_FORMS[y.name] = kind, {slot: x.name for slot, x in inputs.items()}, attributes
    return y


def retired(x):
    """Ops that Paddle 2.6 cannot run any more."""
    part = x[:, :2, :1] + weight(1)
    only = {"X": x}
    yield "squeeze", was(part.squeeze(2), "squeeze", {"X": part}, axes=[2])
    yield "unsqueeze", was(x.unsqueeze([0, -1]), "unsqueeze", only, axes=[0, -1])
    yield "flatten", was(x.reshape([-1, 8]), "flatten", only, axis=2)
    yield "expand as", was(part.tile([1, 2, 2, 1]), "expand_as", {"X": part, "target_tensor": x})
    padded = F.pad(part, [0, 0, 0, 2, 0, 1, 0, 0], value=2.0)
    yield "pad like", was(padded, "pad_constant_like", {"X": x, "Y": part}, pad_value=2.0)
    for mode, layout in (("constant", "NCHW"), ("reflect", "NCHW"), ("edge", "NHWC")):
        padded = F.pad(x, [2, 1, 1, 0], mode.replace("edge", "replicate"), 2.0, layout)
        how = {"mode": mode, "data_format": layout, "pad_value": 2.0}
        yield f"pad2d {mode}", was(padded, "pad2d", only, paddings=[1, 0, 2, 1], **how)
    reorganised = F.pixel_shuffle(x, 2).reshape([-1, 16, 1, 2])
    yield "space to depth", was(reorganised, "space_to_depth", only, blocksize=2)
    ids = (x[:, :, 0, :1] > 0).astype("int64") * 2
    yield "one hot", was(F.one_hot(ids.squeeze(-1), 3), "one_hot", {"X": ids}, depth=3)
    for case, y in (("rows", x.sin()), ("one row", x[:1] + 1)):
        cosines = F.cosine_similarity(x.flatten(1), y.flatten(1)).unsqueeze(1)
        yield f"cos_sim {case}", was(cosines, "cos_sim", {"X": x, "Y": y})
    values = [1.5, -2.0, 0.0, 4.0]
    for dtype, code in (("float32", 5), ("int64", 3)):
        table = paddle.assign(np.array(values, dtype).reshape(2, 2))
        yield f"fill {dtype}", was(table, "fill", {}, value=values, shape=[2, 2], dtype=code)


def restore_old_forms(model):
    program = paddle.static.deserialize_program(model.read_bytes())
    for op in (op.desc for op in program.global_block().ops):
        if op.type() == "assign" and op.output("Out")[0] in OLD_FORMS:
            kind, inputs, attributes = OLD_FORMS[op.output("Out")[0]]
            op.set_type(kind)
            op.remove_input("X")
            for slot, name in inputs.items():
                op.set_input(slot, [name])
            for name, value in attributes.items():
                op._set_attr(name, value)
    model.write_bytes(program.desc.serialize_to_string())


def make():
    def runs(dtype, *lists):
        sized = zip((2, 3), lists, strict=True)
        return [{"x": normal(n, 3, 4), "at": np.array(at, dtype)} for n, at in sized]

    declared = {"x": [None, 3, 4], "at": [3]}
    for cases in (shapes, slices):
        save(cases, declared, runs("int32", [2, -1, 0], [1, 3, -1]))
    for cases in (gathers, ordering):
        save(cases, declared, runs("int64", [2, 0, 2], [1, 2, 0]))
    images = [saving.rng.permutation(n * 128).reshape(n, 8, 2, 8) for n in (2, 4)]
    save(shuffles, {"x": [None, 8, 2, 8]}, [{"x": x.astype(np.float32)} for x in images])
    if not IS_PIR:
        save(retired, {"x": [None, 4, 2, 4]}, [{"x": normal(2, 4, 2, 4)}])
        restore_old_forms(saving.FOLDER / "retired.pdmodel")
