"""Programs that were saved for training, in each of the usual ways, beside their export."""

import os
import shutil

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import static
from saving import FOLDER, normal, strip_call_stacks, strip_saved_call_stacks

# The test of sizes asks for weights that are too large to keep.
WIDTH = int(os.environ.get("TRAINING_WIDTH", 4))


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = paddle.nn.Conv2D(2, WIDTH, 3)
        self.norm = paddle.nn.BatchNorm2D(WIDTH)
        self.fc = paddle.nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        y = F.relu(self.norm(self.conv(x)))
        y = F.dropout(y, 0.25, training=self.training, mode="downscale_in_infer")
        return F.dropout(self.fc(y.flatten(1)), 0.5, training=self.training)


def name_in_file(program, value):
    """PIR has no names, but this op gives one."""
    if not IS_PIR:
        return value.name
    with static.program_guard(program):
        paddle._C_ops.set_persistable_value(value, "logits")
    return "logits"


def save_static(folder, given):
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        x, label = static.data("x", [None, 2, 4, 4]), static.data("label", [None, 1], "int64")
        y = Net()(x)
        name = name_in_file(main, y)
        # PIR's clone has no test mode; its export is what takes the inference meaning.
        test = None if IS_PIR else main.clone(for_test=True)
        paddle.optimizer.Adam(0.1).minimize(F.cross_entropy(y, label))
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    for _ in range(3):
        executor.run(main, given | {"label": np.array([[0], [1], [3]])})
    strip_call_stacks(main)
    static.save(main, str(folder / "checkpoint"))
    (folder / "checkpoint.pdopt").unlink()
    if not IS_PIR:
        static.io.save_vars(executor, str(folder / "files"), main, predicate=is_for_inference)
        static.io.prepend_feed_ops(main, ["x", "label"])
        strip_call_stacks(main)
        (folder / "files" / "__model__").write_bytes(main.desc.serialize_to_string())
    static.save_inference_model(str(folder / "export"), [x], [y], executor, program=test or main)
    if IS_PIR:
        test, _, [y] = static.load_inference_model(str(folder / "export"), executor)
    return {name: executor.run(test, given, [y])[0]}


def is_for_inference(variable):
    """The optimizer's own files would only add to the count."""
    return variable.persistable and variable.name.endswith(("w_0", "b_0", "w_1", "w_2"))


def save_in_train_mode(folder, given):
    net, x = Net(), paddle.to_tensor(given["x"])
    net(x)
    paddle.jit.save(net, str(folder / "layer"), [static.InputSpec([None, 2, 4, 4], name="x")])
    (folder / "layer.pdiparams.info").unlink(missing_ok=True)
    net.eval()
    return {"layer": net(x).numpy()}


def make():
    folder = FOLDER / "training"
    shutil.rmtree(folder, ignore_errors=True)
    given = {"x": normal(3, 2, 4, 4)}
    expected = save_static(folder, given)
    paddle.disable_static()
    expected |= save_in_train_mode(folder, given)
    paddle.enable_static()
    for model in [] if IS_PIR else folder.glob("*.pdmodel"):
        strip_saved_call_stacks(model)
    np.savez_compressed(folder, **given, **expected)
