"""What the stand-in driver computes and refuses, on a few lines of PTX by hand."""

import ctypes

import numpy as np
import pytest

from cuda.modules import Module, kernel, refused
from cuda.stand_in import driver

pytestmark = pytest.mark.usefixtures("gpu")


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
