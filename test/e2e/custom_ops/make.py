"""`make.py paddle|mxnet` saves two moving averages in a row, with decays of 0.5 and 0.75.

Run it with PaddlePaddle 2.6, with 3, and with MXNet. Paddle needs a C++ compiler.
"""

import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent

# Only what saving needs: the slots, the attribute and the shape.
PADDLE_OP = """
#include "paddle/extension.h"
std::vector<paddle::Tensor> Run(const paddle::Tensor &x, float decay) { return {x}; }
PD_BUILD_OP(moving_average).Inputs({"X"}).Outputs({"Out"}).Attrs({"decay: float"})
    .SetKernelFn(PD_KERNEL(Run));
"""


def without_call_stacks(content):
    from paddle.base.proto.framework_pb2 import ProgramDesc

    program = ProgramDesc.FromString(content)
    for op in program.blocks[0].ops:
        for attribute in op.attrs:
            if attribute.name == "op_callstack":
                attribute.strings[:] = ["removed"]
    return program.SerializeToString()


def save_paddle():
    import paddle
    from paddle.utils.cpp_extension import load

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "op.cc"
        source.write_text(PADDLE_OP)
        ops = load("ops", [str(source)], extra_cxx_cflags=["-O0"], build_directory=folder)
        paddle.enable_static()
        x = paddle.static.data("x", [-1, 3], "float32")
        y = ops.moving_average(ops.moving_average(x, 0.5), 0.75)
        paddle.static.save_inference_model(f"{folder}/paddle", [x], [y], paddle.static.Executor())
        for saved in Path(folder).glob("paddle.json"):
            (HERE / saved.name).write_bytes(saved.read_bytes())
        for saved in Path(folder).glob("paddle.pdmodel"):
            (HERE / saved.name).write_bytes(without_call_stacks(saved.read_bytes()))


def save_mxnet():
    import mxnet as mx

    @mx.operator.register("moving_average")
    class MovingAverage(mx.operator.CustomOpProp):
        def __init__(self, decay):
            super().__init__()

    y = mx.sym.var("x", shape=(0, 3))
    for decay in (0.5, 0.75):
        y = mx.sym.Custom(y, decay=decay, op_type="moving_average")
    y.save(str(HERE / "mxnet-symbol.json"))


if __name__ == "__main__":
    {"paddle": save_paddle, "mxnet": save_mxnet}[sys.argv[1]]()
