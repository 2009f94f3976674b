"""A startup program and its main program, neither with a file of weights.

The .npz holds what main gives in three calls after startup. Of the random parameters, it holds the
deciles that Paddle draws.
"""

import numpy as np
import paddle
import saving
from framework import IS_PIR
from paddle import static
from paddle.nn import initializer

RANDOM = {
    "uniform": initializer.Uniform(-0.5, 2),
    "normal": initializer.Normal(1, 0.25),
    "normal_again": initializer.Normal(1, 0.25),
    "truncated": initializer.TruncatedNormal(0.5, 1.5),
}


def parameter(name, shape, start):
    return paddle.create_parameter(shape, "float32", attr=paddle.ParamAttr(name, start))


def variable(name, start):
    """It lasts like a parameter, but PIR saves it in another way."""
    if IS_PIR:
        return paddle.pir.core.create_persistable_value(
            "float32", [1], name, initializer=initializer.Constant(start)
        )
    return static.create_global_var([1], start, "float32", persistable=True, name=name)


def write(program, path):
    if IS_PIR:
        paddle.base.core.serialize_pir_program(program, f"{path}.json")
    else:
        saving.strip_call_stacks(program)
        path.with_suffix(".pdmodel").write_bytes(program.desc.serialize_to_string())


def make():
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        x = static.data("x", [-1, 5], "float32")
        weight = parameter("weight", [5, 20], initializer.Assign(saving.normal(5, 20)))
        bias = parameter("bias", [20], initializer.Constant(0.1))
        total = variable("total", 3)
        total = paddle.increment(total, 0.5)
        outputs = {"y": paddle.matmul(x, weight) + bias + total}
        for name, start in RANDOM.items():
            outputs[name] = parameter(f"{name}.w", [400, 500], start) * 2
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    inputs = saving.normal(3, 2, 5)
    runs = [executor.run(main, {"x": given}, [*outputs.values()]) for given in inputs]

    folder = saving.FOLDER / "startup"
    folder.mkdir(exist_ok=True)
    write(startup, folder / "startup")
    # Exporting for inference would drop PIR's in-place write.
    if IS_PIR:
        with static.program_guard(main, startup):
            for column, (name, value) in enumerate(outputs.items()):
                paddle._pir_ops.fetch(value, name, column)
    else:
        main = static.normalize_program(main, [x], [*outputs.values()])
    write(main, folder / "main")
    deciles = [np.quantile(drawn, np.linspace(0.1, 0.9, 9)) for drawn in runs[0][1:]]
    ranges = [(drawn.min(), drawn.max()) for drawn in runs[0][1:]]
    np.savez(
        folder / "expected", x=inputs, y=[run[0] for run in runs], deciles=deciles, ranges=ranges
    )
