"""Products of int8, int4 and 16-bit operands on each kind of processor, against ONNX's evaluator.

ONNX Runtime is no reference here, since its byte products saturate on processors without VNNI.
"""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from kernels import ops, targets
from kernels.checker import assert_calls_match
from kernels.graph import BFLOAT16
from onnx_cases import Cases
from support import compile_model, run_ingot

INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
UINT4 = helper.tensor_dtype_to_np_dtype(TensorProto.UINT4)
ARM = ("--triple", "aarch64-linux-gnu")
X86 = ("--triple", "x86_64-linux-gnu")
PROCESSORS = [
    *targets.INSTRUCTION_SETS,
    targets.AVX512,
    targets.Target("256x16", vector_shape="256x16"),
    targets.Target(
        "neoverse-v1", (*ARM, "--cpu", "neoverse-v1"), 1, "aarch64", frozenset({"bf16"})
    ),
]
CONVOLUTIONS = [
    ((20, 6, 3, 3), {"pads": [1, 2, 0, 1]}),
    ((33, 6, 1, 1), {"strides": [2, 2]}),
    ((10, 3, 2, 3), {"group": 2, "dilations": [2, 1], "pads": [1, 1, 1, 1]}),
]


@pytest.fixture(params=PROCESSORS, ids=lambda target: target.name)
def check(request, tmp_path, tmp_path_factory):
    """Compiles `cases`, and compares them with themselves or `like`, run on rounded inputs."""
    target = request.param
    target.require_running()

    def run(cases, *flags, like=None, rounding=lambda x: x, new_ops=None):
        onnx.save(cases.model(), tmp_path / "model.onnx")
        library = target.compile(tmp_path / "model.onnx", *flags)
        evaluator = ReferenceEvaluator(like or cases.model(), new_ops=new_ops)
        calls, expected = [], []
        for dims in ({"n": 1}, {"n": 14}):
            inputs = cases.draw(dims)
            values = evaluator.run(None, {name: rounding(x) for name, x in inputs.items()})
            calls.append(list(inputs.values()))
            expected.append(list(zip(cases.outputs, values, strict=True)))
        runner = target.build_runner(tmp_path_factory.getbasetemp())
        assert_calls_match(runner, library, calls, expected)

    return run


def integers(c, dtype, *shape):
    low, high = {INT4: (-8, 7), UINT4: (0, 15), np.int8: (-128, 127), np.uint8: (0, 255)}[dtype]
    return c.rng.integers(low, high, shape, endpoint=True).astype(dtype)


def powers_of_two(c, exponent, *shape):
    """With these for scales all arithmetic is exact, so that even ties must round alike."""
    return np.exp2(c.rng.integers(exponent - 1, exponent + 1, shape)).astype(np.float32)


def test_integer_sums_are_exact(check, rng):
    c = Cases(rng)
    for left, right, columns in [(np.uint8, np.int8, 35), (np.int8, np.uint8, 70)]:
        a = c.QuantizeLinear(c.input("n", 67), np.float32(1 / 128), left(9), inner=True)
        weights = integers(c, right, 67, columns)
        c.MatMulInteger(a, weights, integers(c, left), integers(c, right, columns))
    # Pairs of these overflow the 16 bits that `pmaddubsw` has.
    c.MatMulInteger(c.given(np.full((7, 64), 255, np.uint8)), np.full((64, 9), -128, np.int8))
    transposed = c.Transpose(c.given(integers(c, np.uint8, 2, 24, 5)), perm=[0, 2, 1], inner=True)
    c.MatMulInteger(transposed, c.given(integers(c, np.int8, 2, 24, 17)), np.uint8(3), np.int8(-7))
    x = c.given(integers(c, np.uint8, 2, 6, 7, 5))
    for shape, attributes in CONVOLUTIONS:
        c.ConvInteger(x, integers(c, np.uint8, *shape), np.uint8(200), np.uint8(99), **attributes)
    check(c)


def large_convolutions(rng):
    """Wide enough for Winograd's method, with the values that take its integers furthest."""
    c = Cases(rng)
    for channels, outputs, taps, side in [
        (64, 70, (3, 3), 23),
        (98, 128, (3, 3), 14),
        (256, 128, (3, 3), 12),
        (64, 64, (5, 5), 20),
        (128, 130, (1, 3), 21),
    ]:
        x = rng.choice(np.uint8([0, 255]), (2, channels, side, side + 1))
        x[0, :, : side // 2] = 255
        filters = rng.choice(np.int8([-128, 127]), (outputs, channels, *taps))
        filters[0], filters[1] = -128, 127
        pads = [tap // 2 for tap in taps] * 2
        c.ConvInteger(c.given(x), filters, np.uint8(255 * (outputs == 128)), pads=pads)
    x = c.QuantizeLinear(c.input(1, 64, 19, "n"), np.float32(1 / 64), np.int8(-9), inner=True)
    c.ConvInteger(x, integers(c, np.int8, 64, 64, 3, 3), np.int8(-9), pads=[1, 1, 2, 1])
    return c


class ConvInteger(OpRun):
    """ONNX's own takes minutes at these sizes."""

    def _run(self, x, w, zero, pads=None, **_):
        window = ops.Window(list(w.shape[2:]), low=pads[:2], high=pads[2:])
        centred = x.transpose(0, 2, 3, 1).astype(np.float64) - zero
        sums = window.convolve(centred, w.transpose(2, 3, 1, 0).astype(np.float64), 1)
        return (sums.transpose(0, 3, 1, 2).astype(np.int32),)


def test_large_convolutions_are_exact(check, rng):
    check(large_convolutions(rng), new_ops=[ConvInteger])


@pytest.mark.parametrize(
    ("flags", "count"),
    [(("x86-64-v3",), 5), (("x86-64-v3", "--no-winograd"), 0), (("znver4",), 0)],
)
def test_winograd_serves_bytes_only_without_vnni(tmp_path, rng, flags, count):
    model, text = tmp_path / "model.onnx", tmp_path / "model.ll"
    onnx.save(large_convolutions(rng).model(), model)
    run_ingot("compile", model, "-o", text, "--emit", "llvm", *X86, "--cpu", *flags)
    assert len(set(re.findall(r'winograd [^"]*int8', text.read_text()))) == count


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_residual_block(check, rng, dtype):
    c = Cases(rng, opset=21)

    def requantized(x, exponent):
        parameters = powers_of_two(c, exponent), dtype(rng.integers(60))
        q = c.QuantizeLinear(x, *parameters, inner=True)
        return c.DequantizeLinear(q, *parameters, inner=True)

    def conv(x, outputs, inputs, size):
        filters = integers(c, np.int8, outputs, inputs, size, size)
        parameters = powers_of_two(c, -9, outputs), np.zeros(outputs, np.int8)
        filters = c.DequantizeLinear(filters, *parameters, axis=0, inner=True)
        bias = (rng.integers(-99, 99, outputs) / 64).astype(np.float32)
        return c.Conv(x, filters, bias, pads=[size // 2] * 4, inner=True)

    x = requantized(conv(requantized(c.input("n", 3, 9, 6), -5), 72, 3, 3), -5)
    x = c.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], inner=True)
    x = requantized(x, -5)
    y = requantized(c.Relu(conv(x, 10, 72, 1), inner=True), -5)
    y = c.Add(requantized(conv(y, 72, 10, 3), -5), x, inner=True)
    c.QuantizeLinear(y, np.float32(1 / 16), dtype(30))
    check(c)


def test_quantized_weights(check, rng):
    c = Cases(rng, opset=21)

    def weights(dtype, shape, parameters, centred=False, **attributes):
        scale = rng.uniform(0.01, 0.04, parameters).astype(np.float32)
        zero = None if centred else integers(c, dtype, *parameters)
        return c.DequantizeLinear(integers(c, dtype, *shape), scale, zero, inner=True, **attributes)

    x = c.input("n", 72)
    c.MatMul(x, weights(np.int8, (72, 35), (35,), centred=True))
    c.MatMul(x, weights(UINT4, (72, 21), (3, 21), axis=0, block_size=32))
    x = c.input(3, 128)
    c.Gemm(x, weights(np.uint8, (19, 128), (19,), axis=0), transB=1)
    c.MatMul(c.input(1, 64), weights(INT4, (64, 70), (2, 70), axis=0, block_size=32))
    filters = weights(np.int8, (18, 16, 3, 3), (18,), axis=0)
    c.Conv(c.input(1, 16, 4, 5), filters, pads=[1, 1, 1, 1])
    for halves in (np.float16, BFLOAT16):
        stored = c.normal(9, 17).astype(halves)
        c.MatMul(c.input(2, 9), c.Cast(stored, to=TensorProto.FLOAT, inner=True))
    check(c)


def to_bf16(x):
    return x.astype(BFLOAT16).astype(np.float32)


def test_bf16_rounds_both_operands(check, rng):
    c = Cases(rng)
    c.MatMul(c.input("n", 301), c.normal(301, 37))
    c.Gemm(c.input(40, 9), c.normal(70, 40), transA=1, transB=1)
    x = c.input(2, 6, 7, 5)
    for shape, attributes in CONVOLUTIONS:
        c.Conv(x, c.normal(*shape), **attributes)
    # Ties either way, infinity, and a NaN that rounding its bits would make infinite.
    bits = np.array([[0x3F808000], [0x3F818000], [0x7F800000], [0x7F800001]], np.uint32)
    c.MatMul(c.given(bits.view(np.float32)), np.ones((1, 65), np.float32))
    original = c.initializers
    c.initializers = {name: to_bf16(x) for name, x in original.items()}
    rounded = c.model()
    c.initializers = original
    with np.errstate(invalid="ignore"):
        check(c, "--precision", "bf16", like=rounded, rounding=to_bf16)


@pytest.mark.parametrize(
    ("flags", "instructions"),
    [
        ((*X86, "--cpu", "znver4"), [r"vpdpbusd.*zmm", r"vdpbf16ps.*zmm"]),
        ((*X86, "--cpu", "alderlake"), [r"vpdpbusd.*ymm"]),
        ((*X86, "--cpu", "x86-64-v3"), [r"vpmaddwd.*ymm"]),
        ((*ARM, "--cpu", "neoverse-v1"), [r"\bsdot\b", r"\bbfdot\b"]),
    ],
)
def test_dot_instructions_are_used(tmp_path, rng, flags, instructions):
    c = Cases(rng)
    c.MatMulInteger(c.given(integers(c, np.uint8, 3, 32)), integers(c, np.int8, 32, 16))
    c.MatMul(c.input(3, 32), c.normal(32, 16))
    model, text = tmp_path / "model.onnx", tmp_path / "model.s"
    onnx.save(c.model(), model)
    run_ingot("compile", model, "-o", text, "--emit", "asm", "--precision", "bf16", *flags)
    for instruction in instructions:
        assert re.search(instruction, text.read_text())


def test_precision_on_the_command_line(tmp_path, rng):
    c = Cases(rng)
    x, weights = c.normal(5, 512), c.normal(512, 512)
    c.MatMul(c.given(x), weights)
    assert compile_model(c.model(), tmp_path, "--precision", "bf16").stat().st_size < 0.7 * (
        1 << 20
    )

    model = tmp_path / "model.onnx"
    np.save(tmp_path / "x.npy", x)
    output = run_ingot("run", model, "--precision", "bf16", f"--input=x0={tmp_path}/x.npy").stdout
    error = np.abs(to_bf16(x) @ to_bf16(weights) - x @ weights).max() / np.abs(x @ weights).max()
    assert float(re.search(r"off from float32 by (\S+)", output)[1]) == pytest.approx(error, 0.06)

    command = "compile", model, "-o", tmp_path / "model.so", "--precision"
    assert "no bf16 instructions" in run_ingot(*command, "bf16", *X86, "--cpu", "znver3").stdout
    assert "takes f32 or bf16 for a CPU, not 'f16'" in run_ingot(*command, "f16", status=2).stderr
