"""Programs that were saved for training."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import static
from saving import FOLDER, normal, strip_call_stacks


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


def make():
    if not IS_PIR:
        save_training()
