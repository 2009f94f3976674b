"""The stand-in driver on PTX that owes nothing to Ingot: nvcc's, and a few lines by hand."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda.stand_in import FOLDER, DriverError, driver

PROGRAMS = Path(__file__).parent / "cuda" / "programs"
EDGES = [0, -0.0, 0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, 65520, 6e-8, 2**-25]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def fresh_driver():
    driver().reset_counters()
    yield
    driver().clear_fault()


class Module:
    def __init__(self, ptx):
        self.handle = driver().create("cuModuleLoadData", ptx.encode())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        driver().clear_fault()
        driver().call("cuModuleUnload", self.handle)

    def launch(self, name, *words, grid=(1,), block=(32,), shared=0, stream=None):
        function = driver().create("cuModuleGetFunction", self.handle, name.encode())
        values = [ctypes.c_uint64(word) for word in words]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = [*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3]]
        driver().call("cuLaunchKernel", function, *sizes, shared, stream, pointers, None)

    def run(self, name, *arguments, **sizes):
        """Launches on copies of the arrays among `arguments`, and returns the last as it ends."""
        words = [a if isinstance(a, int) else driver().upload(a) for a in arguments]
        arrays = [(w, a) for w, a in zip(words, arguments, strict=True) if not isinstance(a, int)]
        try:
            self.launch(name, *words, **sizes)
            address, last = arrays[-1]
            return driver().download(address, last.shape, last.dtype)
        finally:
            driver().clear_fault()
            for address, _ in arrays:
                driver().free(address)

    def per_thread(self, name, count, dtype, *inputs):
        """The `count` results of each element of `inputs`, a row for each kind of result."""
        size = len(inputs[0])
        return self.run(name, *inputs, np.zeros((size, count), dtype), block=(size,)).T


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if not nvcc:
        pytest.skip("nvcc is not installed, and only it can make PTX independently of LLVM")
    source = tmp_path_factory.mktemp("ptx") / "all.cu"
    source.write_text("".join(f'#include "{path}"\n' for path in sorted(PROGRAMS.glob("*.cu"))))
    ptx = source.with_suffix(".ptx")
    subprocess.run([nvcc, "-ptx", "-arch=compute_80", source, "-o", ptx], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_STAND_IN_VERSION", "99000")  # whichever PTX this nvcc writes
        module = Module(ptx.read_text())
    with module:
        yield module


def refused(result, text=""):
    return pytest.raises(DriverError, match=f"CUDA_ERROR_{result}: .*{text}")


def sample_floats(rng):
    spread = rng.standard_normal(500) * 10.0 ** rng.integers(-8, 11, 500)
    return rng.permutation(np.float32([*EDGES, *spread]))


@pytest.mark.parametrize("dtype", [f"{u}int{bits}" for bits in (8, 16, 32, 64) for u in ("", "u")])
def test_integer_arithmetic(programs, rng, dtype):
    limits = np.iinfo(dtype)
    left, right = rng.integers(limits.min, limits.max, (2, 100), dtype, endpoint=True)
    left[:4], right[:4] = [limits.min, limits.max, 0, 5], [1, limits.max, 0, 5]
    right[50:] >>= limits.bits // 2
    mask = 2**limits.bits - 1

    def results(a, b):
        shift, divisor = b % limits.bits, 3 if b & mask in (0, mask) else b
        quotient = int(Fraction(a, divisor))
        arithmetic = [a + b, a - b, a * b, quotient, a - quotient * divisor, int(Fraction(a, 7))]
        logic = [a >> shift, a << shift, (a & b) ^ ~a, min(a, b), a >= b]
        counts = [(a & mask).bit_count(), 64 - (a & mask).bit_length()]
        return [value & mask for value in arithmetic + logic + counts]

    found = programs.per_thread(f"integers_{dtype}", 13, f"uint{limits.bits}", left, right)
    assert found.T.tolist() == list(map(results, left.tolist(), right.tolist()))


def test_bit_fields(programs, rng):
    words = rng.integers(0, 2**32, 64, np.uint32)

    def results(a, b):
        both = b << 32 | a
        octets = both.to_bytes(8, "little")
        signed = np.frombuffer(octets, np.int8).astype(int)
        permuted = int.from_bytes([octets[i] for i in (5, 3, 6, 0)], "little")
        values = [permuted, int(f"{a:032b}"[::-1], 2), both >> 27, both >> 5, a * b >> 32]
        values += [int(signed[:4] @ signed[4:]) + 1, (a & -a).bit_length(), a * b >> 24]
        return [value % 2**32 for value in values]

    expected = list(map(results, words.tolist(), words[np.arange(64) ^ 1].tolist()))
    assert programs.per_thread("bit_fields", 8, np.uint32, words).T.tolist() == expected


@np.errstate(all="ignore")
def test_float_arithmetic(programs, rng):
    a, b = sample_floats(rng), sample_floats(rng)
    expected = [a + b, a - b, a * b, a / b, np.sqrt(a), np.fmin(a, b), np.fmax(a, b)]
    expected += [np.copysign(a, b), np.floor(a), np.ceil(a), np.rint(a), np.trunc(a)]
    expected += [a < b, ~(a >= b), np.clip(np.nan_to_num(a), 0, 1), np.float64(a) / b]
    assert_array_equal(programs.per_thread("floats", 16, np.float32, a, b), np.float32(expected))


def test_directed_rounding_brackets_the_exact_result(programs, rng):
    left, right = np.float32(
        rng.standard_normal((2, 100)) * 10.0 ** rng.integers(-12, 12, (2, 100))
    )
    found = programs.per_thread("directed", 8, np.float32, left, right).T.reshape(-1, 4, 2)
    for a, b, pairs in zip(left.tolist(), right.tolist(), found, strict=True):
        a, b = Fraction(a), Fraction(b)
        for exact, (low, high) in zip([a + b, a * b, a / b, a * b + a], pairs, strict=True):
            assert float(low) <= exact <= float(high)
            assert high == (low if float(low) == exact else np.nextafter(low, np.float32("inf")))


def test_math_library(programs, rng):
    x = np.float32(rng.uniform(0.01, 9, 200))
    wide, angle = np.float64(x), np.float64(x * np.float32(1e6))
    expected = [np.exp(wide), np.log(wide), np.tanh(wide), np.sin(angle), wide**-0.5, wide**1.5]
    found = programs.per_thread("library", 7, np.float32, x)
    assert_allclose(found, [*expected, np.exp(wide)], rtol=4e-7)


@np.errstate(all="ignore")
def test_narrow_floats(programs, rng):
    x = sample_floats(rng)
    x = np.float32([*x[~np.isnan(x)], 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11])
    half, bits = np.float16(x), x.view(np.uint32)
    expected = [h.view(np.uint16) for h in (half, half + np.float16(0.1), half * 3, half)]
    expected += [(bits + 0x7FFF + (bits >> 16 & 1)) >> 16, bits >> 16]
    assert_array_equal(programs.per_thread("narrow", 6, np.uint16, x), expected)


def test_every_half_widens(programs):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    found = programs.run("widen", halves, np.zeros(2**16, np.float32), grid=(256,), block=(256,))
    assert_array_equal(found, np.float32(halves))


def test_conversions_between_floats_and_integers(programs, rng):
    x = sample_floats(rng)
    rounded = [f(np.nan_to_num(np.float64(x))) for f in (np.rint, np.trunc, np.floor, np.ceil)]
    found = programs.per_thread("to_integers", 4, np.int32, x)
    assert_array_equal(found, np.clip(rounded, -(2**31), 2**31 - 1))

    n = rng.integers(-(2**63), 2**63, 200, np.int64) >> rng.integers(0, 64, 200)
    expected = [n.astype(t).astype(np.float32) for t in (np.int64, np.uint64, np.int32, np.float64)]
    assert_array_equal(programs.per_thread("from_integers", 4, np.float32, n), expected)


def test_divergent_loops_meet_again(programs):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    found = programs.run("collatz", np.zeros(72, np.int32), block=(72,))
    assert found.tolist() == [steps(n) for n in range(1, 73)]
    assert driver().counter("global_store_sectors") == 72 * 4 // 32


def test_local_and_constant_memory(programs, rng):
    rows = rng.integers(-99, 99, (40, 8), np.int32)
    factors = np.tile([2, 3, 5, 7, 11, 13, 17, 19], 5)[:, None]
    assert_array_equal(programs.run("sort_rows", rows, block=(40,)), np.sort(rows * factors))


def test_reduction_through_shared_memory(programs, rng):
    values = rng.integers(-999, 999, 3 * 256, np.int32)
    total = programs.run("sum", values, np.int32([0]), grid=(3,), block=(256,), shared=1024)
    assert total == [values.sum()]


def test_transposition_needs_its_barrier(programs, rng):
    x = rng.random((21, 37), np.float32)
    arguments, sizes = (x, np.zeros_like(x.T), 21, 37), {"grid": (3, 2), "block": (16, 16)}
    assert_array_equal(programs.run("transpose", *arguments, 1, **sizes), x.T)
    with refused("LAUNCH_FAILED", "racing shared store .* another warp read"):
        programs.run("transpose", *arguments, 0, **sizes)


@pytest.mark.parametrize("width", [32, 8])
def test_shuffles(programs, rng, width):
    values, lane = rng.integers(0, 2**32, 32, np.uint32), np.arange(32)
    within = lane % width
    up, down = np.where(within < 2, lane, lane - 2), np.where(within + 3 < width, lane + 3, lane)
    expected = [values[source] for source in (lane - within + 3, up, down, lane ^ 5)]
    expected += [np.full(32, ((values & 1) << lane).sum()), values[lane ^ 2] * (lane % 2)]
    found = programs.run("shuffles", values, np.zeros((6, 32), np.uint32), width)
    assert_array_equal(found, expected)
    assert driver().counter("shuffles") == 5


def small_integers(rng, *shape):
    """Exact in every format, as are the sums of their products."""
    return np.float32(rng.integers(-30, 30, shape))


def stored_as(kind, values):
    bits = np.ascontiguousarray(values).view(np.uint32)
    # The low bits of a tf32 operand must not matter.
    return {"f16": np.float16(values), "bf16": np.uint16(bits >> 16), "tf32": bits | 0x1FFF}[kind]


@pytest.mark.parametrize("kind", ["f16", "bf16", "tf32"])
def test_wmma_product(programs, rng, kind):
    a, b, c = (small_integers(rng, *shape) for shape in [(32, 64), (64, 48), (32, 48)])
    factors = stored_as(kind, a), stored_as(kind, b.T)
    assert_array_equal(programs.run(f"wmma_{kind}", *factors, c, 48, 64, grid=(3, 2)), a @ b + c)
    assert driver().counter("tensor_multiply_adds") == 32 * 48 * 64


def deal(matrix, shape, strides):
    """The elements of each lane, by a layout as CUTLASS's MMA traits give it.

    The first two axes count lanes and the others a lane's elements, the fastest first. Strides
    are those of the matrix in column-major order.
    """
    offsets = np.tensordot(strides, np.indices(shape), 1)
    return matrix.ravel("F")[offsets.reshape((32, -1), order="F")]


ACCUMULATOR = (4, 8, 2, 2), (32, 1, 16, 8)
HALF_FACTORS = ((4, 8, 2, 2, 2), (32, 1, 16, 8, 128)), ((4, 8, 2, 2), (16, 1, 8, 64))
TF32_FACTORS = ((4, 8, 2, 2), (16, 1, 8, 64)), ((4, 8, 2), (8, 1, 32))


@pytest.mark.parametrize("kind", ["f16", "bf16", "tf32"])
def test_mma_fragments(programs, rng, kind):
    depth, (of_a, of_b) = (8, TF32_FACTORS) if kind == "tf32" else (16, HALF_FACTORS)
    a, b, c = (small_integers(rng, *shape) for shape in [(16, depth), (depth, 8), (16, 8)])
    factors = stored_as(kind, deal(a, *of_a)), stored_as(kind, deal(b.T, *of_b))
    found = programs.run(f"mma_{kind}", *factors, deal(c, *ACCUMULATOR))
    assert_array_equal(found, deal(a @ b + c, *ACCUMULATOR))


def test_ldmatrix_feeds_mma_once_the_copies_are_awaited(programs, rng):
    a, b = small_integers(rng, 16, 16), small_integers(rng, 16, 8)
    arguments = np.float16(a), np.float16(b), np.zeros((16, 8), np.float32)
    assert_array_equal(programs.run("staged_mma", *arguments, 1), a @ b)
    assert np.isnan(programs.run("staged_mma", *arguments, 0)).all()


def test_counters_show_the_tiling_of_a_product(programs, rng):
    n = 128
    a, b = small_integers(rng, 2, n, n)
    found = programs.run("tiled_product", a, b, np.zeros_like(a), n, grid=(2, 2), block=(256,))
    assert_array_equal(found, a @ b)
    loaded = 2 * a.nbytes * n // 64
    expected = {
        "launches": 1,
        "multiply_adds": n**3,
        "tensor_multiply_adds": 0,
        "global_load_bytes": loaded,
        "global_load_sectors": loaded // 32,
        "widest_global_load": 16,
        "global_store_bytes": a.nbytes,
        "allocations": 3,
        "bytes_to_device": 3 * a.nbytes,
        "bytes_to_host": a.nbytes,
    }
    assert {name: driver().counter(name) for name in expected} == expected


def kernel(body, bounds="", version="7.8", target="sm_80"):
    """`body` starts on line 8, with the thread's index in %r0 and the parameter in %rd0."""
    return f""".version {version}
        .target {target}
        .address_size 64
        .visible .entry test(.param .u64 data) {bounds} {{
        .reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .pred %p; .shared .align 16 .b8 tile[256];
        ld.param.u64 %rd0, [data];
        mov.u32 %r0, %tid.x;
        {body}
        }}"""


def run_by_hand(body, words=32, bounds="", **sizes):
    with Module(kernel(body, bounds)) as module:
        return module.run("test", np.zeros(words, np.uint32), **sizes)


OWN_WORD = "mad.wide.u32 %rd1, %r0, 4, %rd0;"
LOW_HALF = "setp.lt.u32 %p, %r0, 16;"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("frobnicate.b32 %r1, %r0;", "line 8: unknown instruction frobnicate.b32"),
        ("add.fast.s32 %r1, %r0, 1;", "line 8: unknown modifier .fast"),
        ("add.s32 %r1, %r0, 1, 2;", "line 8: add.s32 has too many operands"),
        ("add.s64 %rd1, %r0, 1;", "line 8: %r0 has 32 bits"),
        ("mov.b32 %r4, 0;", "line 8: unknown register %r4"),
        ("bra nowhere;", "line 8: unknown label nowhere"),
        (".shared .b8 big[49153]; mov.u32 %r1, big;", "more than 49152 bytes of shared memory"),
    ],
)
def test_refuses_to_load(body, text):
    with refused("INVALID_PTX", text):
        Module(kernel(body))


def test_refuses_ptx_that_is_too_new(monkeypatch):
    with refused("INVALID_PTX", "sm_100 does not run on sm_90"):
        Module(kernel("", target="sm_100"))
    monkeypatch.setenv("INGOT_STAND_IN_VERSION", "11070")
    log = ctypes.create_string_buffer(200)
    options, values = (ctypes.c_int * 2)(5, 6), (ctypes.c_void_p * 2)(ctypes.addressof(log), 200)
    with refused("UNSUPPORTED_PTX_VERSION"):
        driver().create("cuModuleLoadDataEx", kernel("").encode(), 2, options, values)
    assert log.value == b"line 1: .version 7.8 is newer than the driver's 7.7"


@pytest.mark.parametrize(
    ("body", "result", "text"),
    [
        (
            OWN_WORD + "ld.global.u32 %r1, [%rd1+4];",
            "ILLEGAL_ADDRESS",
            r"kernel test, line 8, .* thread \(31, 0, 0\): out-of-bounds global load .* offset 128",
        ),
        ("st.u32 [%rd0+-4], %r0;", "ILLEGAL_ADDRESS", "out-of-bounds global store"),
        ("st.shared.u8 [tile+256], %r0;", "ILLEGAL_ADDRESS", "out-of-bounds shared store"),
        ("ld.shared.u32 %r1, [tile+-4];", "ILLEGAL_ADDRESS", "out-of-bounds shared load"),
        (".local .b32 own; st.local.u32 [own+4], 0;", "ILLEGAL_ADDRESS", "out-of-bounds local"),
        ("ld.global.v2.u32 {%r1, %r2}, [%rd0+4];", "MISALIGNED_ADDRESS", "global load of 8 bytes"),
        ("st.shared.u32 [tile+2], %r0;", "MISALIGNED_ADDRESS", "shared store of 4 bytes"),
        (LOW_HALF + "@%p bar.sync 0;", "LAUNCH_FAILED", "divergence: lanes 0xffff0000 have exited"),
        (LOW_HALF + "@%p bar.sync 0; @!%p bar.sync 0;", "LAUNCH_FAILED", "other threads wait"),
        (
            LOW_HALF + "@%p shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1;",
            "ILLEGAL_INSTRUCTION",
            "missing lanes 0xffff0000",
        ),
        (
            LOW_HALF + "@%p shfl.sync.idx.b32 %r1, %r0, 20, 31, 0xffff;",
            "ILLEGAL_INSTRUCTION",
            "missing lane 20",
        ),
        (
            LOW_HALF + "@%p ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];",
            "ILLEGAL_INSTRUCTION",
            "missing lanes 0xffff0000",
        ),
        ("trap;", "LAUNCH_FAILED", "trapped"),
    ],
)
def test_faults(body, result, text):
    with refused(result, text):
        run_by_hand(body)


def test_only_different_bytes_or_equal_values_may_be_stored_without_a_barrier():
    # The threads of the two warps take turns along the bytes.
    own_byte = "mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 2, %r1; shr.u32 %r2, %r0, 5;"
    own_byte += "mad.lo.s32 %r1, %r2, -63, %r1; st.shared.u8 [%r1], %r0;"
    body = own_byte + "st.shared.u32 [tile+128], 7; bar.sync 0;"
    body += "ld.shared.u32 %r2, [tile+128]; st.global.u32 [%rd0], %r2;"
    assert run_by_hand(body, 1, block=(64,)) == [7]
    with refused("LAUNCH_FAILED", "racing shared store .* another warp wrote"):
        run_by_hand("st.shared.u32 [tile], %r0;", block=(64,))


def test_unwritten_memory_is_poisoned():
    assert run_by_hand("ld.shared.u32 %r1, [tile]; st.u32 [%rd0], %r1;", 1) == [0xFFFFFFFF]
    address = driver().create("cuMemAlloc_v2", 12)
    assert address % 256 == 0
    assert np.isnan(driver().download(address, 3, np.float32)).all()
    driver().free(address)


def test_lanes_meet_again_when_a_branch_is_laid_out_last():
    body = f"""{OWN_WORD} and.b32 %r1, %r0, 1; setp.eq.u32 %p, %r1, 1; @%p bra odd;
        joined: st.global.u32 [%rd1], %r0; ret;
        odd: neg.s32 %r0, %r0; bra joined;"""
    assert run_by_hand(body).view(np.int32).tolist() == [-i if i % 2 else i for i in range(32)]
    assert driver().counter("global_store_sectors") == 4


def test_indexed_branch():
    body = f"""{OWN_WORD} rem.u32 %r1, %r0, 3; table: .branchtargets twice, done, once;
        brx.idx %r1, table;
        twice: add.u32 %r0, %r0, 100;
        once: add.u32 %r0, %r0, 100;
        done: st.global.u32 [%rd1], %r0;"""
    assert run_by_hand(body).tolist() == [i + (200, 0, 100)[i % 3] for i in range(32)]


@pytest.mark.parametrize(
    ("instruction", "result"),
    [
        ("cvt.rna.tf32.f32 %r1, 0f3F801000", 0x3F802000),  # the tie goes away from zero
        ("cvt.rn.relu.f16x2.f32 %r1, 0f3F800000, 0fBF800000", 0x3C000000),
        ("cvt.rz.f16x2.f32 %r1, 0f7F000000, 0f7F800000", 0x7BFF7C00),
        ("cvt.sat.s8.s32 %r1, -200", 0xFFFFFF80),
        ("mul.ftz.f32 %r1, 0f80000001, 0f7F000000", 0x80000000),
        ("max.NaN.f32 %r1, 0f3F800000, 0fFFC00000", 0x7FFFFFFF),
        ("lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x1E", 0x1E),
        ("bfe.s32 %r1, 0xA50, 8, 4", 0xFFFFFFFA),
        ("bfi.b32 %r1, 0xAB, 0x1234, 4, 4", 0x12B4),
        ("shl.b32 %r1, 1, 32", 0),
    ],
)
def test_corner_cases(instruction, result):
    assert run_by_hand(f"{instruction}; st.global.u32 [%rd0], %r1;", 1) == [result]


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (4, 4), (8, 8), (128, 32)])
def test_sectors_show_whether_loads_coalesce(stride, sectors):
    run_by_hand(f"mad.wide.u32 %rd1, %r0, {stride}, %rd0; ld.global.u32 %r1, [%rd1];", 1024)
    assert driver().counter("global_load_bytes") == 128
    assert driver().counter("global_load_sectors") == sectors


@pytest.mark.parametrize(
    ("launch", "limit"),
    [
        ({"block": (1025,)}, "limits of a block"),
        ({"block": (64, 17)}, "limits of a block"),
        ({"block": (1, 1, 65)}, "limits of a block"),
        ({"grid": (0,)}, "limits of a grid"),
        ({"grid": (1, 65536)}, "limits of a grid"),
        ({"shared": 49153}, "limit of shared memory"),
        ({"block": (65,), "bounds": ".maxntid 64, 1, 1"}, ".maxntid"),
        ({"block": (32,), "bounds": ".reqntid 64"}, ".reqntid"),
    ],
)
def test_launch_limits(launch, limit):
    with refused("INVALID_VALUE", limit):
        run_by_hand("", **launch)


def test_host_pointer_in_a_kernel_faults_at_the_next_wait_and_for_good():
    host = np.zeros(1, np.uint32)
    with Module(kernel("st.global.u32 [%rd0], 1;")) as module:
        module.launch("test", host.ctypes.data)
        with refused("ILLEGAL_ADDRESS", "in no allocation"):
            driver().call("cuCtxSynchronize")
        with refused("ILLEGAL_ADDRESS"):
            driver().create_stream()


def in_new_process(code, **environment):
    prelude = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); word = ctypes.c_void_p();"
    environment = {**os.environ, "LD_LIBRARY_PATH": str(FOLDER), **environment}
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_host_use_of_a_device_pointer_is_a_segmentation_fault():
    result = in_new_process(
        "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); cuda.cuInit(0);"
        "cuda.cuDevicePrimaryCtxRetain(ctypes.byref(word), 0); cuda.cuCtxSetCurrent(word);"
        "print(cuda.cuMemAlloc_v2(ctypes.byref(word), 64), flush=True); ctypes.string_at(word, 4)"
    )
    assert (result.stdout, result.returncode) == ("0\n", -signal.SIGSEGV)


def test_calls_need_initialization_and_a_device():
    code = "print(cuda.cuDeviceGetCount(ctypes.byref(word)), cuda.cuInit(0))"
    assert in_new_process(code).stdout == "3 0\n"
    assert in_new_process(code, INGOT_STAND_IN_DEVICES="0").stdout == "3 100\n"


def test_a_context_is_current_only_on_its_thread():
    with driver().current(), ThreadPoolExecutor() as pool, refused("INVALID_CONTEXT"):
        pool.submit(driver().call_without_context, "cuCtxSynchronize").result()


def test_memory_runs_out(monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_MEMORY", "1000")
    with refused("OUT_OF_MEMORY"):
        driver().create("cuMemAlloc_v2", 1001)


@pytest.fixture
def word():
    address = driver().upload(np.uint32([0]))
    yield address
    driver().free(address)


@pytest.fixture
def stream():
    handle = driver().create_stream(blocking=False)
    yield handle
    driver().call("cuStreamDestroy_v2", handle)


def test_work_waits_in_its_stream(word, stream):
    source, result = np.uint32([7]), np.uint32([1])
    driver().call("cuMemcpyHtoDAsync_v2", word, source.ctypes.data, 4, stream)
    driver().call("cuMemcpyDtoHAsync_v2", result.ctypes.data, word, 4, stream)
    source[0] = 8
    assert (driver().download(word, 1, np.uint32), result) == ([0], [1])
    driver().call("cuStreamSynchronize", stream)
    assert result == [7]


def test_a_plain_upload_may_not_have_reached_a_non_blocking_stream(word, stream):
    source, result = np.uint32([7]), np.uint32([1])
    driver().call("cuMemcpyHtoD_v2", word, source.ctypes.data, 4)
    driver().call("cuMemcpyDtoHAsync_v2", result.ctypes.data, word, 4, stream)
    driver().call("cuStreamSynchronize", stream)
    assert (result, driver().download(word, 1, np.uint32)) == ([0], [7])


def test_the_null_stream_waits_for_blocking_streams(word):
    blocking = driver().create_stream()
    driver().call("cuMemsetD8Async", word, 1, 4, None)
    driver().call("cuMemsetD8Async", word, 2, 2, blocking)
    driver().call("cuMemsetD8Async", word, 3, 1, None)
    driver().call("cuStreamDestroy_v2", blocking)
    assert driver().download(word, 4, np.uint8).tolist() == [3, 2, 1, 1]


def test_a_graph_replays_what_was_captured(word, stream):
    graphs, graph = driver().counter("live_graphs"), ctypes.c_void_p()
    with Module(kernel("red.global.add.u32 [%rd0], 1;")) as module:
        driver().call("cuStreamBeginCapture_v2", stream, 0)
        module.launch("test", word, stream=stream)
        driver().call("cuStreamEndCapture", stream, ctypes.byref(graph))
        executable = driver().create("cuGraphInstantiateWithFlags", graph, 0)
        assert driver().counter("live_graphs") == graphs + 2
        driver().call("cuGraphDestroy", graph)
        for _ in range(3):
            driver().call("cuGraphLaunch", executable, stream)
        driver().call("cuGraphExecDestroy", executable)
        driver().call("cuStreamSynchronize", stream)
    assert driver().download(word, 1, np.uint32) == [3 * 32]
    names = ["launches", "direct_launches", "graph_launches", "graphs_instantiated", "live_graphs"]
    assert [driver().counter(name) for name in names] == [3, 0, 3, 1, graphs]


def test_calls_that_a_capture_forbids(stream):
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        driver().call("cuStreamBeginCapture_v2", None, 0)
    driver().call("cuStreamBeginCapture_v2", stream, 1)
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        driver().create("cuMemAlloc_v2", 4)
    with refused("STREAM_CAPTURE_INVALIDATED"):
        driver().call("cuStreamEndCapture", stream, ctypes.byref(ctypes.c_void_p()))
