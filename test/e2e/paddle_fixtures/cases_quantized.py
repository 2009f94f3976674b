"""The ops that PaddleSlim leaves in a program."""

import numpy as np
import paddle
from framework import IS_PIR
from paddle import _C_ops
from saving import normal, raw_outputs, save, weight

MOVING = "Out OutScale OutState OutAccum"


def op(kind, inputs, outputs, **attributes):
    """Inputs and attributes come in PIR's order, and an input that is None is left out."""
    if IS_PIR:
        results = getattr(_C_ops, kind)(*inputs.values(), *attributes.values())
        return results if isinstance(results, (list, tuple)) else [results]
    inputs = {slot: x for slot, x in inputs.items() if x is not None}
    attributes = {name: x for name, x in attributes.items() if name not in ("qmin", "qmax")}
    return raw_outputs(kind, inputs, outputs, **attributes)


def quantized(x):
    scale, scales = paddle.full([1], 1.75), weight(3, positive=True)
    stored = {"X": x, "InScale": scale, "InAccum": None, "InState": None}
    for bits, rounding in ((4, 0), (4, 1), (8, 1)):
        levels, case = {"bit_length": bits, "round_type": rounding}, f"{bits} {rounding}"
        testing = {"bit_length": bits, "is_test": True, "round_type": rounding}
        for kind in ("quantize", "quantize_dequantize"):
            y, found = op(f"fake_{kind}_abs_max", {"X": x}, "Out OutScale", **levels)
            yield from {f"{kind} {case}": y, f"{kind} scale {case}": found}.items()
        kind = "fake_quantize_dequantize_moving_average_abs_max"
        yield f"moving both {case}", op(kind, stored, MOVING, moving_rate=0.9, **testing)[0]
    kind = "fake_quantize_moving_average_abs_max"
    yield "moving", op(kind, stored, MOVING, moving_rate=0.9, **testing)[0]
    kind, given = "fake_quantize_range_abs_max", {"X": x, "InScale": scale, "Iter": None}
    yield "range", op(kind, given, "Out OutScale OutScales", window_size=9, **testing)[0]
    for axis in (0, 1):
        kind = "fake_channel_wise_quantize_dequantize_abs_max"
        y, found = op(kind, {"X": x}, "Out OutScale", **levels, quant_axis=axis)
        yield from {f"channels both {axis}": y, f"channel scales {axis}": found}.items()

    yield "back", op("fake_dequantize_max_abs", {"X": x, "Scale": scale}, "Out", max_range=7.0)[0]
    kind, axes = "fake_channel_wise_dequantize_max_abs", {"quant_axis": 1, "x_num_col_dims": 1}
    for given, bits in (([scales], [6]), ([scales, scale], [8, 4])):
        [y] = op(kind, {"X": x, "Scales": given}, "Out", quant_bits=bits, **axes)
        yield f"channels back {bits}", y

    for axis, each, observes in ((-1, scale, False), (1, scales, False), (-1, scale, True)):
        given = {"Scale": each, "ZeroPoint": each * 0, "InAccum": scale, "InState": scale}
        how = {"quant_axis": axis, "bit_length": 4, "qmin": -8, "qmax": 7, "round_type": 0}
        how |= {"is_test": True, "only_observer": observes}
        y = x
        # For dequantize_linear, Paddle 3.3 runs the kernel of quantize_linear.
        for kind in ["quantize_linear", "dequantize_linear"][: 1 if IS_PIR and not observes else 2]:
            y = op(kind, {"X": y} | given, "Y", **how)[0]
            yield f"{kind} {axis} {observes}", y
    if not IS_PIR:
        given = {"X": (x * 9).astype("int8"), "Scale": scales, "ZeroPoint": scales * 0}
        yield "bytes", op("dequantize_linear", given, "Y", quant_axis=1)[0]
        yield "observer", op("moving_average_abs_max_scale", {"X": x}, MOVING, is_test=True)[0]


def make():
    halves = np.arange(-18, 18, dtype=np.float32).reshape(2, 3, 6) / 8
    save(quantized, {"x": [None, 3, None]}, [{"x": normal(1, 3, 4)}, {"x": halves}])
