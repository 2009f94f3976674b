"""Saves a program of many cases, one to an output, in the format of this version of Paddle.

Its .npz holds, for each run, the inputs as `RUN/in/NAME` and what Paddle gave as `RUN/out/CASE`, in
the order of the outputs.
"""

import os
from pathlib import Path

import numpy as np
import paddle
from framework import IS_PIR, load, run
from paddle import static

HERE = Path(__file__).parent
FOLDER = Path(os.environ.get("FIXTURES", HERE)) / ("pir" if IS_PIR else "program_desc")
rng = np.random.default_rng(0)


def weight(*shape, positive=False):
    values = rng.uniform(0.5 if positive else -1, 1, shape).astype(np.float32)
    assign = paddle.nn.initializer.Assign(values)
    return paddle.create_parameter(shape, "float32", default_initializer=assign)


def raw_outputs(kind, inputs, outputs="Out", dtype="float32", **attributes):
    """An op of ProgramDesc in a form that today's Python interface no longer writes."""
    block = static.default_main_program().global_block()
    made = {
        slot: block.create_var(name=paddle.utils.unique_name.generate(kind), dtype=dtype)
        for slot in outputs.split()
    }
    block.append_op(type=kind, inputs=inputs, outputs=made, attrs=attributes)
    return list(made.values())


def raw(*arguments, **attributes):
    """The first output of such an op."""
    return raw_outputs(*arguments, **attributes)[0]


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def strip_call_stacks(program):
    """They would take most of the file, and name folders of the machine that made it."""
    for block in [] if IS_PIR else program.blocks:
        for op in block.ops:
            op._remove_attr("op_callstack")


def strip_saved_call_stacks(model):
    saved = static.deserialize_program(model.read_bytes())
    strip_call_stacks(saved)
    model.write_bytes(saved.desc.serialize_to_string())


def save(cases, shapes, runs, keeps_state=False):
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        inputs = [static.data(name, shape, runs[0][name].dtype) for name, shape in shapes.items()]
        outputs = dict(cases(*inputs))
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    prefix = FOLDER / cases.__name__
    static.save_inference_model(str(prefix), inputs, [*outputs.values()], executor, program=main)
    record(prefix, outputs, runs, keeps_state)


def save_layer(name, layer, shapes, runs, cases, results=None):
    """Saves a layer through paddle.jit, which turns Python's control flow into Paddle's."""
    specs = [static.InputSpec([*shape], runs[0][x].dtype.name, x) for x, shape in shapes.items()]
    paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), str(FOLDER / name))
    (FOLDER / f"{name}.pdiparams.info").unlink(missing_ok=True)
    paddle.enable_static()
    record(FOLDER / name, cases, runs, results=results)


def record(prefix, outputs, runs, keeps_state=False, results=None):
    """`results`, a list for each run, stands in for a program that Paddle Inference cannot run."""
    model = prefix.with_suffix(".json" if IS_PIR else ".pdmodel")
    if not IS_PIR:
        strip_saved_call_stacks(model)
    arrays, predictor = {}, load(model) if keeps_state else None
    for number, given in enumerate(runs):
        arrays |= {f"{number}/in/{name}": x for name, x in given.items()}
        values = results[number] if results else run(model, given, predictor).values()
        arrays |= {f"{number}/out/{case}": y for case, y in zip(outputs, values, strict=True)}
    np.savez_compressed(prefix, **arrays)
