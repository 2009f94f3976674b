"""The runtime's own conversions to and from float16 and bfloat16."""

import platform

import numpy as np
import pytest

from native import build_program, execute
from support import ROOT


def round_to_bfloat16(values):
    """The nearest of all bfloat16 values, as bits; a tie goes to the even one."""
    table = (np.arange(0x7F81, dtype=np.uint32) << 16).view(np.float32).astype(np.float64)
    table[-1] = 2.0**128
    size = np.minimum(np.abs(values.astype(np.float64)), table[-1])
    above = np.maximum(np.searchsorted(table, size), 1)
    middle = (table[above - 1] + table[above]) / 2
    bits = above - ((size < middle) | ((size == middle) & (above % 2 == 1)))
    return (bits | np.signbit(values).astype(np.int64) << 15).astype(np.uint16)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 calls these conversions")
@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
def test_runtime_converts_16_bit_floats_exactly(tmp_path, rng):
    source = f"""
    #include "{ROOT}/runtime/half.c"
    #define WRITE(type, value) {{ type result = value; fwrite(&result, sizeof result, 1, out); }}
    int main(void) {{
      FILE *in = fopen("in", "rb"), *out = fopen("out", "wb");
      for (double x; fread(&x, sizeof x, 1, in) == 1;) {{
        WRITE(_Float16, __truncdfhf2(x)) WRITE(_Float16, __truncsfhf2((float)x))
        WRITE(__bf16, __truncdfbf2(x)) WRITE(__bf16, __truncsfbf2((float)x))
        WRITE(float, __extendhfsf2(__truncdfhf2(x)))
      }}
      return fclose(out);
    }}
    """
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float64)
    brains = (np.arange(0x7F81, dtype=np.uint32) << 16).view(np.float32).astype(np.float64)
    ties = np.concatenate([(exact[1:] + exact[:-1]) / 2 for exact in (halves, brains)])
    near = [ties * factor for factor in (1, 1 + 2**-22, 1 - 2**-22, 1 + 2**-40, 1 - 2**-40)]
    x = np.concatenate([halves, brains, *near, [65519.9, 65520, 3.4e38, 1e300, 5e-324, np.nan]])
    x *= rng.choice([-1, 1], x.size)
    x.tofile(tmp_path / "in")
    execute(build_program(tmp_path, source), cwd=tmp_path)

    got = np.fromfile(tmp_path / "out", "f2,f2,u2,u2,f4")
    single = x.astype(np.float32)
    np.testing.assert_array_equal(got["f0"], x.astype(np.float16))
    np.testing.assert_array_equal(got["f1"], single.astype(np.float16))
    np.testing.assert_array_equal(got["f2"][:-1], round_to_bfloat16(x[:-1]))
    np.testing.assert_array_equal(got["f3"][:-1], round_to_bfloat16(single[:-1]))
    assert min(got["f2"][-1] & 0x7FFF, got["f3"][-1] & 0x7FFF) > 0x7F80
    np.testing.assert_array_equal(got["f4"], x.astype(np.float16).astype(np.float32))
    np.testing.assert_array_equal(np.signbit(got["f4"]), np.signbit(x))
