"""The errors that docs/numerics.md states, over the whole range of float32."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernels import ops, targets
from kernels.graph import CALLS, Case, write_module

ULPS = {"exp": 4, "log": 2, "erf": 8, "tanh": 6, "sigmoid": 5, "swish": 6}
# As a multiple of |x|, since 1 + erf cancels for negative x.
GELU_ERROR = 3e-7
KINDS = [*ULPS, "gelu"]
FLOAT = np.finfo(np.float32)
EXACT = {**ops.UNARY, "swish": lambda x: x * ops.UNARY["sigmoid"](x)}


def applied(kind, x):
    return ops.binary("mul", x, ops.unary("sigmoid", x)) if kind == "swish" else ops.unary(kind, x)


def sweep(stride):
    """Every `stride`th bit pattern, more where the functions bend, and the neighbours of edges."""
    patterns = np.arange(0, 2**32, stride).astype(np.uint32).view(np.float32)
    bends = np.linspace(-10, 10, len(patterns) // 2, dtype=np.float32)
    extremes = np.linspace(-180, 90, len(patterns) // 8, dtype=np.float32)
    limits = [FLOAT.smallest_subnormal, FLOAT.tiny, FLOAT.max]
    edges = [
        0,
        *limits,
        *np.abs(np.log(limits)),
        103.97208,
        176,
        1e4,
        0.5**0.5,
        1,
        2**0.5,
        3.75,
        5.45,
        30,
        89.5,
        8.25,
    ]
    bits = np.float32(edges).view(np.int32)[:, None] + np.arange(-64, 65, dtype=np.int32)
    near = bits[bits >= 0].view(np.float32)
    return np.concatenate([patterns, bends, extremes, near, -near])


@pytest.fixture(
    scope="module", params=[*targets.INSTRUCTION_SETS, targets.CUDA], ids=lambda target: target.name
)
def compute(request, tmp_path_factory):
    """`compute(x, ...)` gives, for each array, every function's values by name."""
    target = request.param
    target.require_running()
    case = Case("c", np.random.default_rng(0), dynamic=True)
    x = case.input([case.dimension([1] * CALLS)])
    case.finish([applied(kind, x) for kind in KINDS])
    directory = tmp_path_factory.mktemp("math")
    write_module([case], directory / "model.mlir")
    library = target.compile(directory / "model.mlir")
    runner = target.build_runner(directory)

    def run(*arrays):
        calls = [[np.float32(array)] for array in arrays]
        results = targets.call(runner, library, calls, [(np.float32, 1)] * len(KINDS))
        return [dict(zip(KINDS, outputs, strict=True)) for outputs in results]

    return run


@pytest.fixture(scope="module")
def exact(request):
    x = sweep(1021 if request.config.getoption("--full") else 16381)
    with np.errstate(all="ignore"):
        return x, {kind: EXACT[kind](x.astype(np.float64)) for kind in KINDS}


def allowed_error(kind, x, wanted):
    if kind == "gelu":
        return GELU_ERROR * np.abs(x.astype(np.float64)) + FLOAT.smallest_subnormal
    _, exponent = np.frexp(np.maximum(np.abs(wanted), FLOAT.tiny))
    ulps = ULPS[kind] * np.ldexp(1.0, exponent - 24)
    # Where exp(-x) overflows, sigmoid is 0 and not a denormal number.
    flushed = {"sigmoid": FLOAT.tiny, "swish": 89 / FLOAT.max}
    return np.where(x < -np.log(FLOAT.max) + 1e-4, flushed.get(kind, ulps), ulps)


def test_errors_are_as_stated(compute, exact):
    x, expected = exact
    (results,) = compute(x)
    for kind in KINDS:
        got, wanted = results[kind], expected[kind]
        with np.errstate(all="ignore"):
            finite = np.isfinite(wanted.astype(np.float32))
            assert_array_equal(got[~finite], wanted[~finite].astype(np.float32), kind)
        inputs, got, wanted = x[finite], got[finite], wanted[finite]
        excess = np.abs(got - wanted) / allowed_error(kind, inputs, wanted)
        i = np.argmax(excess)
        assert excess[i] <= 1, f"{kind}({inputs[i]!r}) is {got[i]!r}, not {wanted[i]!r}"
    for kind in ("erf", "tanh", "sigmoid"):
        assert np.nanmax(np.abs(results[kind])) == 1


def test_special_values_are_exact(compute):
    inf = np.inf
    cases = {
        "exp": [(0, 1), (-0.0, 1), (-104, 0), (-1e4, 0), (-inf, 0), (89, inf), (inf, inf)],
        "log": [(1, 0), (0, -inf), (-0.0, -inf), (inf, inf)],
        "erf": [(0, 0), (-0.0, -0.0), (4, 1), (-4, -1), (1e30, 1), (inf, 1), (-inf, -1)],
        "tanh": [(0, 0), (-0.0, -0.0), (9, 1), (-9, -1), (1e30, 1), (inf, 1), (-inf, -1)],
        "sigmoid": [(0, 0.5), (17, 1), (inf, 1), (-89, 0), (-inf, 0)],
        "swish": [(0, 0), (17, 17), (FLOAT.max, FLOAT.max), (inf, inf), (-89, -0.0), (-1e30, -0.0)],
        "gelu": [(0, 0), (6, 6), (FLOAT.max, FLOAT.max), (inf, inf), (-6, -0.0), (-1e30, -0.0)],
    }
    for kind, pairs in cases.items():
        x, wanted = np.float32(pairs).T
        got = compute(x)[0][kind]
        assert got.tobytes() == wanted.tobytes(), f"{kind}({x}) is {got}"


def test_a_value_does_not_depend_on_its_place(compute, rng):
    x = rng.uniform(0, 5, 67)
    together, *alone = compute(x, *x[:, None])
    for kind in KINDS:
        assert_array_equal(together[kind], [results[kind][0] for results in alone], kind)
