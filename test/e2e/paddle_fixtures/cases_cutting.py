"""A network to cut with --fetch and --feed. Its .npz holds its weights and its inner values."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import static
from saving import FOLDER, normal, strip_saved_call_stacks, weight


def make():
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        x, side = static.data("x", [None, 3, None, None]), static.data("side", [None, 100])
        v = {"w": weight(8, 3, 3, 3), "table": weight(100)}
        v |= {name: weight(8, positive=True) for name in ("mean", "variance", "scale", "bias")}
        v["conv"] = F.conv2d(x, v["w"], stride=2)
        v["norm"] = F.batch_norm(v["conv"], v["mean"], v["variance"], v["scale"], v["bias"])
        v["relu"] = F.relu(v["norm"])
        v["y"] = F.dropout(v["relu"], 0.5, training=False)
        v["z"] = F.softmax(side + v["table"])
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    given = {"x": normal(2, 3, 7, 5), "side": normal(2, 100)}
    results = executor.run(main, given, [*v.values()])
    prefix = FOLDER / "cutting" / "net"
    static.save_inference_model(str(prefix), [x, side], [v["y"], v["z"]], executor, program=main)
    if not IS_PIR:
        strip_saved_call_stacks(prefix.with_suffix(".pdmodel"))
    np.savez_compressed(prefix, **given, **dict(zip(v, results, strict=True)))
