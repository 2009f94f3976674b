"""Products by Winograd's inner product, which adds the left side to the weights."""

import numpy as np
import pytest

import ingot
from kernels import ops, targets
from kernels.checker import checker_fixture
from kernels.surroundings import finished, operand
from support import compile_model, make_model, node

# The second one pairs on any machine.
check = checker_fixture([t for t in targets.TARGETS if t.name in ("native", "512x32")])


def pairs(check):
    """The pattern for a case's kernels."""
    return "paired" if check.target.vector_shape else "contraction"


def test_ragged_products(check):
    def build(case):
        rows = (
            case.dimension([case.pick(37, 301), 1, case.pick(2, 13, 500)])
            if case.dynamic
            else case.pick(24, 37, 131, 301)
        )
        depth, columns = (
            case.pick(153, 154, 155, 192, 301, 1027),
            case.pick(160, 161, 175, 177, 200),
        )
        weights = case.weight([depth, columns], depth**-0.5)
        return finished(ops.matmul(operand(case, [rows, depth]), weights))

    check.random(build, 12, pairs(check))


def test_batches_blocks_and_windows(check):
    def batched(case):
        x = operand(case, [3, case.extent(29, 41), 160])
        return finished(ops.matmul(x, case.weight([3, 160, 165], 0.1)))

    def several_blocks(case):
        x = case.input([1, case.extent(333, 347), 1301])
        return finished(ops.matmul(x, case.weight([1, 1301, 130], 0.03)))

    def windows(case):
        window = ops.Window([3, 3], [2, 2], low=[1, 1], high=[1, 1])
        x = operand(case, [case.extent(1, 2), case.extent(13, 18), case.extent(14, 17), 35])
        return finished(ops.conv(x, case.weight([3, 3, 35, 110], 0.05), window))

    for build in (batched, several_blocks, windows):
        check.random(build, 4, pairs(check))


ROWS, DEPTH, COLUMNS = 43, 200, 130


@pytest.fixture
def multiply(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_VECTOR_SHAPE", "512x32")

    def run(x, w):
        x, w = x.astype(np.float32), w.astype(np.float32)
        model = make_model([node("MatMul", "x w", "y")], {"x": list(x.shape)}, "y", {"w": w})
        library = compile_model(model, tmp_path)
        assert b", paired" in library.read_bytes()
        y = ingot.load(library).run({"x": x})["y"]
        x, w = x.astype(np.float64), w.astype(np.float64)
        with np.errstate(invalid="ignore"):
            exact, bound = ((a[:, :, None] * b).sum(1) for a, b in ((x, w), (abs(x), abs(w))))
        finite = np.isfinite(exact)
        np.testing.assert_array_equal(y[~finite], exact[~finite])
        # Each element is held to what a plain sum of its own products promises.
        assert (abs(y[finite] - exact[finite]) <= 1e-6 * bound[finite]).all()
        return y

    return run


def test_sizes_that_differ_widely(multiply, normal, rng):
    rows, depth, columns = (10 ** rng.uniform(-6, 6, n) for n in (ROWS, DEPTH, COLUMNS))
    rows[:3], columns[40] = (0, 1e25, 1e-22), 0
    x = abs(normal(ROWS, DEPTH)) * rows[:, None] * depth
    multiply(x, normal(DEPTH, COLUMNS) / depth[:, None] * columns)


def test_an_ignored_feature_may_be_huge(multiply, normal):
    x, w = normal(ROWS, DEPTH), normal(DEPTH, COLUMNS)
    x[:, 7], w[7] = 1e38, 0
    multiply(x, w)


def test_what_is_not_finite_stays_in_its_row_or_column(multiply, normal):
    x, w = normal(ROWS, DEPTH), normal(DEPTH, COLUMNS)
    x[1, 4], x[20, 5], x[42, 199] = np.inf, -np.inf, np.nan
    w[9, 3], w[10, 129] = -np.inf, np.nan
    y = multiply(x, w)
    assert np.isfinite(y).sum() == (ROWS - 3) * (COLUMNS - 2)


def test_a_filter_bank_keeps_its_quiet_bands(multiply, rng):
    distance = np.arange(DEPTH)[:, None] - np.linspace(0, DEPTH - 1, COLUMNS)
    spectrum = rng.random((ROWS, DEPTH)) * np.logspace(6, -6, DEPTH)
    multiply(spectrum, np.maximum(1 - abs(distance) / 3, 0))


def test_it_can_be_turned_off(tmp_path, monkeypatch, normal):
    monkeypatch.setenv("INGOT_VECTOR_SHAPE", "512x32")
    weights = {"w": normal(DEPTH, COLUMNS)}
    model = make_model([node("MatMul", "x w", "y")], {"x": [ROWS, DEPTH]}, "y", weights)
    assert b", paired" not in compile_model(model, tmp_path, "--no-winograd").read_bytes()
