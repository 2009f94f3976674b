"""Makes the fixtures beside it. Run it once with PaddlePaddle 2.6 and once with 3.

Each program packs many cases, one to an output. Its .npz holds, for each run, the inputs as
`RUN/in/NAME` and what Paddle gave as `RUN/out/CASE`, in the order of the outputs.
"""

from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR, run
from paddle import static

HERE = Path(__file__).parent
FOLDER = HERE / ("pir" if IS_PIR else "program_desc")
rng = np.random.default_rng(0)


def weight(*shape, positive=False):
    values = rng.uniform(0.5 if positive else -1, 1, shape).astype(np.float32)
    assign = paddle.nn.initializer.Assign(values)
    return paddle.create_parameter(shape, "float32", default_initializer=assign)


def raw(kind, inputs, outputs="Out", dtype="float32", **attributes):
    """An op of ProgramDesc in a form that today's Python interface no longer writes."""
    block = static.default_main_program().global_block()
    made = {
        slot: block.create_var(name=paddle.utils.unique_name.generate(kind), dtype=dtype)
        for slot in outputs.split()
    }
    block.append_op(type=kind, inputs=inputs, outputs=made, attrs=attributes)
    return made[outputs.split()[0]]


def windows(x):
    last = x.transpose([0, 2, 3, 1])
    filters, spread = weight(2, 4, 3, 2), weight(4, 1, 3, 2)
    yield "conv", F.conv2d(x, filters, weight(2), stride=[2, 1], padding=[1, 0, 2, 1])
    yield "conv same", F.conv2d(x, filters, stride=2, dilation=2, padding="SAME")
    yield "conv valid", F.conv2d(last, filters, dilation=2, padding="VALID", data_format="NHWC")
    yield "conv groups", F.conv2d(x, weight(2, 2, 1, 1), groups=2, stride=3)
    yield "depthwise", F.conv2d(x, spread, groups=4, stride=3, padding=[1, 2])
    transposed = F.conv2d_transpose
    yield "transposed", transposed(x, spread, stride=2, padding=[2, 1, 0, 1], output_padding=[1, 0])
    yield "transposed groups", transposed(last, spread, groups=2, dilation=2, data_format="NHWC")
    yield "transposed same", transposed(x, spread, stride=2, padding="SAME")
    yield "transposed size", transposed(x[:, :, :2, :2], spread, stride=2, output_size=[6, 4])
    yield "max", F.max_pool2d(x, 3, 2, 1)
    yield "max ceil", F.max_pool2d(last, [3, 2], 2, ceil_mode=True, data_format="NHWC")
    yield "max short", F.max_pool2d(x[:, :, :1], 2, 2)
    yield "mean", F.avg_pool2d(x, 2, 3)
    yield "mean same", F.avg_pool2d(x, 3, 2, "SAME")
    yield "mean ceil", F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)
    yield "mean with padding", F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False)
    yield "mean uneven padding", F.avg_pool2d(x, 3, 2, [0, 2, 2, 1], exclusive=False)
    yield "adaptive", F.adaptive_avg_pool2d(x, [3, 7])
    yield "adaptive even", F.adaptive_avg_pool2d(x[:, :, :4], [2, 1])
    yield "adaptive one", F.adaptive_avg_pool2d(x, 1)
    if not IS_PIR:
        yield (
            "global",
            raw("pool2d", {"X": x}, global_pooling=True, pooling_type="max", ksize=[2, 3]),
        )


def resizing(x):
    x = x + weight(1)  # Paddle Inference cannot load a program without weights.
    yield "nearest", F.interpolate(x, scale_factor=[2, 1.5])
    yield "nearest size", F.interpolate(x.transpose([0, 2, 3, 1]), [4, 8], data_format="NHWC")
    yield "nearest like", F.interpolate(x[:, :, :2, :2], paddle.shape(x)[2:])
    yield "edges", F.interpolate(x, scale_factor=1.5, mode="bilinear")
    yield "origin", F.interpolate(x, [3, 8], mode="bilinear", align_mode=1)
    yield "corners", F.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=True)
    yield "single", F.interpolate(x, [1, 3], mode="bilinear")
    if not IS_PIR:
        size = {"out_h": 4, "out_w": 6, "interp_method": "nearest"}
        yield "nearest corners", raw("nearest_interp_v2", {"X": x}, align_corners=True, **size)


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


# Paddle 3 cannot load a program with two recurrent layers that it saved in static mode.
def lstm(x):
    y, (state, memory) = paddle.nn.LSTM(4, 3, 2, "bidirect")(x)
    yield from {"lstm": y, "lstm state": state, "lstm memory": memory}.items()


def gru(x, lengths):
    y, state = paddle.nn.GRU(4, 2, 1, "bidirect")(x, sequence_length=lengths)
    yield from {"gru": y, "gru state": state}.items()


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def strip_call_stacks(program):
    """They would take most of the file, and name folders of the machine that made it."""
    for op in [] if IS_PIR else program.global_block().ops:
        op._remove_attr("op_callstack")


def save(cases, shapes, runs):
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        inputs = [static.data(name, shape, runs[0][name].dtype) for name, shape in shapes.items()]
        outputs = dict(cases(*inputs))
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    prefix = FOLDER / cases.__name__
    static.save_inference_model(str(prefix), inputs, [*outputs.values()], executor, program=main)
    model = prefix.with_suffix(".json" if IS_PIR else ".pdmodel")
    if not IS_PIR:
        saved = static.deserialize_program(model.read_bytes())
        strip_call_stacks(saved)
        model.write_bytes(saved.desc.serialize_to_string())
    arrays = {}
    for number, given in enumerate(runs):
        arrays |= {f"{number}/in/{name}": x for name, x in given.items()}
        results = zip(outputs, run(model, given).values(), strict=True)
        arrays |= {f"{number}/out/{case}": y for case, y in results}
    np.savez_compressed(prefix, **arrays)


def save_training():
    """A program with its gradients and optimiser, as `__model__` and a file for each parameter."""
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        x = static.data("x", [None, 2, 4, 4])
        y = static.nn.batch_norm(static.nn.conv2d(x, 4, 3, bias_attr=False))
        y = F.dropout(y, 0.25, mode="downscale_in_infer")
        test = main.clone(for_test=True)
        paddle.optimizer.SGD(0.1).minimize(paddle.mean(paddle.sin(y)))
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    given = {"x": normal(3, 2, 4, 4)}
    executor.run(main, given)
    [expected] = executor.run(test, given, [y])
    folder = FOLDER / "training"
    static.io.save_vars(executor, str(folder), main, predicate=lambda v: v.persistable)
    static.io.prepend_feed_ops(main, ["x"])
    strip_call_stacks(main)
    (folder / "__model__").write_bytes(main.desc.serialize_to_string())
    np.savez_compressed(folder, **given, **{y.name: expected})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    paddle.enable_static()
    paddle.seed(0)
    images = [{"x": normal(1, 4, 7, 6)}, {"x": normal(2, 4, 6, 5)}]
    save(windows, {"x": [None, 4, None, None]}, images)
    save(resizing, {"x": [None, 2, None, None]}, [{"x": x["x"][:, :2].copy()} for x in images])
    save(arithmetic, {"x": [None, 3, 4]}, [{"x": normal(n, 3, 4)} for n in (1, 3)])
    sequences = [{"x": normal(len(n), max(n), 4), "lengths": np.int32(n)} for n in ([1], [5, 2, 3])]
    save(lstm, {"x": [None, None, 4]}, [{"x": given["x"]} for given in sequences])
    save(gru, {"x": [None, None, 4], "lengths": [None]}, sequences)
    if not IS_PIR:
        save_training()
