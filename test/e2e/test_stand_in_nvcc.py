"""The stand-in driver on PTX that owes nothing to LLVM: nvcc's, for cuda/programs/."""

import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda.modules import Module, refused
from cuda.stand_in import driver

pytestmark = pytest.mark.usefixtures("gpu")

PROGRAMS = Path(__file__).parent / "cuda" / "programs"
EDGES = [0, -0.0, 0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, 65520, 6e-8, 2**-25]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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
