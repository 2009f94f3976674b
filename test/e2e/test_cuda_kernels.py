"""What only a GPU's kernels have: tiles, tensor cores, libclc, and the traffic that they cause.

The test_kernel_*.py files run their random cases on the stand-in too.
"""

import math
import re

import ml_dtypes
import numpy as np
import pytest

from support import assert_close, make_model, node, reference, run_ingot

SECTOR_BYTES = 32


def rounded(x, precision):
    """As float64. Rounding to tf32 takes ties away from zero."""
    if precision == "tf32":
        x = ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
    elif precision != "f32":
        x = x.astype(np.float16 if precision == "f16" else ml_dtypes.bfloat16)
    return x.astype(np.float64)


def descriptions(tmp_path):
    """The distinct ones, of the steps of the first library that the test has loaded."""
    return " ".join(re.findall(r"matmul [ -~]*", (tmp_path / "libmodel0.so").read_text("latin-1")))


# The rows and columns to tune for, which choose the tile whatever the sizes of a call are.
TILES = {
    "128x128": (2048, 2048),
    "128x64": (4096, 64),
    "64x64": (256, 256),
    "128x32": (8192, 32),
    "32x32": (32, 32),
}


@pytest.mark.parametrize("precision", ["f32", "tf32", "f16", "bf16"])
@pytest.mark.parametrize("tile", TILES)
def test_every_tile_with_operands_in_every_order(load_on_gpu, tmp_path, normal, tile, precision):
    """Extents that are multiples of 8 are read as vectors, and the others one at a time."""
    nodes = [
        node("Gemm", "a b", "plain"),
        node("Gemm", "at bt", "turned", transA=1, transB=1),
        node("Reshape", "a8 left", "a_vectors"),
        node("Reshape", "b8 right", "b_vectors"),
        node("Gemm", "a_vectors b_vectors", "wide"),
    ]
    inputs = {"a": ["m", "k"], "b": ["k", "n"], "at": ["k", "m"], "bt": ["n", "k"]}
    inputs |= {"a8": ["m", 72], "b8": [72, "eighths", 8]}
    model = make_model(nodes, inputs, "plain turned wide", {"left": [0, 72], "right": [72, -1]})
    rows, columns = TILES[tile]
    tuned = {"m": rows, "n": columns, "eighths": columns // 8}
    ranges = [f"--dim={name}=0:{size}:10000" for name, size in tuned.items()]
    net = load_on_gpu(model, f"--precision={precision}", *ranges)
    assert re.findall(r"tiles of (\w+)", descriptions(tmp_path)) == [tile] * 2

    for m, k, n in [(131, 37, 139), (1, 0, 3), (7, 64, 1)]:
        a, b, a8, b8 = normal(m, k), normal(k, n), normal(m, 72), normal(72, math.ceil(n / 8), 8)
        got = net.run({"a": a, "b": b, "at": a.T, "bt": b.T, "a8": a8, "b8": b8})
        product = np.float32(rounded(a, precision) @ rounded(b, precision))
        assert_close(got["plain"], product)
        assert_close(got["turned"], product)
        wide = rounded(a8, precision) @ rounded(b8, precision).reshape(72, -1)
        assert_close(got["wide"], np.float32(wide))


@pytest.mark.parametrize("precision", ["f32", "tf32", "f16", "bf16"])
@pytest.mark.parametrize("transposed", [0, 1])
def test_a_large_product_loads_little(load_on_gpu, gpu, normal, precision, transposed):
    size = 512
    a, b = normal(size, size), normal(size, size)
    product = node("Gemm", "a b", "y", transA=transposed, transB=transposed)
    net = load_on_gpu(make_model([product], {"a": a, "b": b}, "y"), f"--precision={precision}")
    gpu.reset_counters()
    y = net.run({"a": a, "b": b})["y"]
    a, b = (rounded(x.T.copy() if transposed else x, precision) for x in (a, b))
    assert_close(y, np.float32(a @ b))

    assert gpu.counter("multiply_adds") == size**3
    assert gpu.counter("tensor_multiply_adds") == (0 if precision == "f32" else size**3)
    loaded = gpu.counter("global_load_bytes")
    print(f"{size**3 / (loaded / 4):.1f} multiply-adds for each element loaded")
    assert loaded / 4 * 32 <= size**3
    assert gpu.counter("widest_global_load") == 16
    assert gpu.counter("global_store_sectors") * SECTOR_BYTES == y.nbytes
    assert gpu.counter("global_load_sectors") * SECTOR_BYTES == loaded


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_convolution_stores_no_windows(load_on_gpu, gpu, normal, precision):
    x, w = normal(1, 64, 64, 32), normal(128, 32, 3, 3)
    nodes = [
        node("Transpose", "x", "planes", perm=[0, 3, 1, 2]),
        node("Conv", "planes w", "c", pads=[1, 1, 1, 1]),
        node("Relu", "c", "r"),
        node("Transpose", "r", "y", perm=[0, 2, 3, 1]),
    ]
    net = load_on_gpu(make_model(nodes, {"x": x}, "y", {"w": w}), f"--precision={precision}")
    gpu.reset_counters()
    y = net.run({"x": x})["y"]
    x, w = (np.float32(rounded(v, precision)) for v in (x, w))
    assert_close(y, reference(make_model(nodes, {"x": x}, "y", {"w": w}), {"x": x})["y"])
    assert gpu.counter("launches") == 1
    assert gpu.counter("global_store_bytes") == y.nbytes
    assert gpu.counter("global_load_bytes") / 4 * 32 <= gpu.counter("multiply_adds")


@pytest.mark.parametrize(
    ("op", "attributes", "shuffles"),
    [
        ("Tanh", {}, False),
        ("Transpose", {"perm": [1, 0]}, False),
        ("Softmax", {}, True),
        ("ReduceMax", {"axes": [1]}, True),
        ("ReduceMax", {"axes": [0]}, True),
    ],
)
def test_other_kernels_are_coalesced(load_on_gpu, gpu, normal, op, attributes, shuffles):
    x = normal(256, 512)
    model = make_model([node(op, "x", "y", **attributes)], {"x": x}, "y", opset=17)
    net = load_on_gpu(model)
    gpu.reset_counters()
    y = net.run({"x": x})["y"]
    assert_close(y, reference(model, {"x": x})["y"])
    assert gpu.counter("global_load_sectors") * SECTOR_BYTES == gpu.counter("global_load_bytes")
    assert y.size < x.size or gpu.counter("global_store_sectors") * SECTOR_BYTES == y.nbytes
    assert (gpu.counter("shuffles") > 0) == shuffles


def test_three_elements_are_not_read_as_four(load_on_gpu, normal):
    x = normal(3)
    nodes = [node("Split", "x", "a b c", num_outputs=3), node("Sum", "a b c", "y")]
    assert_close(load_on_gpu(make_model(nodes, {"x": x}, "y")).run({"x": x})["y"], x.sum()[None])


def test_attention_stores_no_scores(load_on_gpu, gpu, normal):
    inputs = {name: normal(1, 2, 200, 64) for name in "qkv"}
    model = make_model([node("Attention", "q k v", "y")], inputs, "y", opset=23)
    net = load_on_gpu(model)
    gpu.reset_counters()
    y = net.run(inputs)["y"]
    assert_close(y, reference(model, inputs)["y"])
    assert (gpu.counter("launches"), gpu.counter("global_store_bytes")) == (1, y.nbytes)


def test_half_models_use_tensor_cores_and_half_weights(load_on_gpu, gpu, normal):
    x, w = normal(40, 64).astype(np.float16), normal(64, 48).astype(np.float16)
    net = load_on_gpu(make_model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": w}))
    assert gpu.counter("bytes_to_device") == w.nbytes
    exact = x.astype(np.float64) @ w
    np.testing.assert_allclose(net.run({"x": x})["y"], exact, rtol=2**-10, atol=1e-5)
    assert gpu.counter("tensor_multiply_adds") > 0


# The errors that OpenCL allows, in units in the last place.
UNARY = {"Sin": 4, "Cos": 4, "Tan": 5, "Asin": 4, "Acos": 4, "Atan": 5, "Sinh": 4, "Cosh": 4}
UNARY |= {"Asinh": 4, "Acosh": 4, "Atanh": 5}
ONLY_FLOAT64 = {"Exp": 3, "Log": 3, "Tanh": 5, "Erf": 16}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_library_functions_over_the_whole_range(load_on_gpu, rng, dtype):
    limits = np.finfo(dtype)
    edges = [0, 0.5, 1, 2, 3, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal]
    edges = np.array(edges + [-x for x in edges], dtype)
    anything = rng.integers(0, 256, 2000 * limits.bits // 8, np.uint8).view(dtype)
    usual = (rng.standard_normal(2000) * rng.choice([0.3, 3, 30], 2000)).astype(dtype)
    x = np.concatenate([np.repeat(edges, len(edges)), anything, usual, abs(usual)])
    y = np.concatenate(
        [np.tile(edges, len(edges)), rng.permutation(anything), usual.round(), usual[::-1]]
    )
    allowed = UNARY | (ONLY_FLOAT64 if dtype == np.float64 else {})
    nodes = [node(op, "x", op) for op in allowed]
    nodes += [node("Pow", "x y", "Pow"), node("Mod", "x y", "Mod", fmod=1)]
    allowed = allowed | {"Pow": 16, "Mod": 0}
    got = load_on_gpu(make_model(nodes, {"x": x, "y": y}, list(allowed))).run({"x": x, "y": y})

    with np.errstate(all="ignore"):
        a, b = x.astype(np.longdouble), y.astype(np.longdouble)
        exact = {"Pow": a**b, "Mod": np.fmod(a, b), "Erf": np.array(list(map(math.erf, x)))}
        for op, ulps in allowed.items():
            wanted = exact[op] if op in exact else getattr(np, re.sub("^A", "arc", op).lower())(a)
            nearest = wanted.astype(dtype)
            is_same = (got[op] == nearest) | (np.isnan(got[op]) & np.isnan(nearest))
            is_near = np.abs(got[op] - wanted) <= ulps * np.spacing(np.abs(nearest))
            wrong = ~(is_same | is_near)
            assert not wrong.any(), (op, x[wrong][:5], y[wrong][:5], got[op][wrong][:5])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target=cuda", "--gpu-arch=sm_75"], "sm_75 is too old: Ingot needs sm_80"),
        (["--target=cuda", "--gpu-arch=sm_70"], "sm_70 is too old"),
        (["--target=cuda", "--gpu-arch=hopper"], "sm_90, sm_100 or sm_120, not 'hopper'"),
        (["--target=rocm"], "--target takes cpu or cuda, not 'rocm'"),
        (["--gpu-arch=sm_90"], "--gpu-arch needs --target cuda"),
        (["--emit=ptx"], "--emit ptx needs --target cuda"),
        (["--precision=tf32"], "f32 or bf16 for a CPU"),
        (["--target=cuda", "--precision=int8"], "f32, tf32, f16 or bf16, not 'int8'"),
    ],
)
def test_options_that_are_refused(tmp_path, flags, message):
    result = run_ingot("compile", "model.onnx", "-o", tmp_path / "libmodel.so", *flags, status=2)
    assert message in result.stderr
