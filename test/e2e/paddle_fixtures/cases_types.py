"""Each element type as an input, a parameter and an output, and arithmetic on complex numbers."""

from unittest import mock

import numpy as np
import paddle
from framework import IS_PIR
from saving import normal, save_layer

# Paddle gives NumPy its bfloat16 as uint16.
REAL = ["bool", "uint8", "int8", "int16", "int32", "int64"]
REAL += ["float16", "uint16", "float32", "float64"]


def numbers(dtype, *shape):
    if dtype == "uint16":
        return (normal(*shape).view(np.uint32) >> 16).astype(dtype)
    if dtype.startswith("complex"):
        return (normal(*shape) + 1j * normal(*shape)).astype(dtype)
    return (normal(*shape) > 0 if dtype == "bool" else np.abs(normal(*shape)) * 30).astype(dtype)


class Stored(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.stored = [paddle.to_tensor(numbers(dtype, 70, 2)) for dtype in REAL]
        for dtype, tensor in zip(REAL, self.stored, strict=True):
            self.register_buffer(f"w_{dtype}", tensor)

    def forward(self, b, u8, i8, i16, i32, i64, f16, bf16, f32, f64):
        results = []
        for i, x in enumerate([b, u8, i8, i16, i32, i64, f16, bf16, f32, f64]):
            results.append(
                paddle.maximum(x.cast("float64"), self.stored[i].cast("float64")).cast(x.dtype)
            )
        return results


class Complex(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("w", paddle.to_tensor(numbers("complex64", 3)))

    def cases(self, z, wide, x):
        joined = paddle.complex(x, x[:1] * 2)
        cases = {
            "add": z + self.w,
            "sub": z - joined,
            "mul": z * self.w,
            "div": z / self.w,
            "div_wide": wide / (wide + 2),
            "scale": paddle.scale(z, 2.5, 1.5),
            "bias_first": paddle.scale(z, 2.5, 1.5, bias_after_scale=False),
            "add_real": z + x,
            "real_over": paddle.divide(x, z),
            "times_real": z * x,
            "times_constant": z * paddle.full([3], 2, "complex64"),
            "real": paddle.real(z),
            "imag": paddle.imag(wide),
            "abs": paddle.abs(z),
            "abs_huge": paddle.abs(paddle.scale(z, 1e30)),
            "abs_zero": paddle.abs(z - z),
            "conj": paddle.conj(z),
            "as_real": paddle.as_real(z),
            "as_complex": paddle.as_complex(x[:, :2] * 2),
            "widened": z.astype("complex128") * wide,
            "from_real": x.astype("complex64"),
            "to_real": z.astype("float64"),
            "reshape": z.reshape([3, -1]),
        }
        if IS_PIR:  # Paddle 2 overflows on the first, and cannot save the second.
            cases["div_huge"] = paddle.scale(z, 1e30) / paddle.scale(joined, 1e30)
            cases["branch"] = paddle.static.nn.cond(x.sum() > 0, lambda: z * z, lambda: z + z)
        return cases

    def forward(self, z, wide, x):
        return list(self.cases(z, wide, x).values())


def save_eager(name, layer, shapes, runs, cases):
    """Paddle Inference takes few of these types, so the layer itself gives the results."""
    results = [[y.numpy() for y in layer(*map(paddle.to_tensor, run.values()))] for run in runs]
    save_layer(name, layer, shapes, runs, cases, results)


def make():
    paddle.disable_static()
    runs = [{dtype: numbers(dtype, 1, 2) for dtype in REAL}]
    # The kernel of `cast` takes int8, but Paddle 2's check in Python does not.
    with mock.patch("paddle.tensor.manipulation.check_variable_and_dtype"):
        save_eager("types", Stored(), dict.fromkeys(REAL, (None, 2)), runs, REAL)
    paddle.disable_static()
    types = {"z": "complex64", "wide": "complex128", "x": "float32"}
    runs = [{x: numbers(dtype, rows, 3) for x, dtype in types.items()} for rows in (1, 4)]
    runs[1]["x"] *= -np.sign(runs[0]["x"].sum() * runs[1]["x"].sum())
    layer = Complex()
    names = list(layer.cases(*map(paddle.to_tensor, runs[0].values())))
    save_eager("complex", layer, dict.fromkeys(types, (None, 3)), runs, names)
