"""Loops, branches, state and run-time checks, on the programs in control_flow/."""

import functools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ingot
from support import compile_model

pytestmark = pytest.mark.any_target


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """`program(name)` is a new instance of control_flow/`name`.mlir."""

    @functools.cache
    def library(name):
        source = Path(__file__).parent / "control_flow" / f"{name}.mlir"
        return compile_model(source, tmp_path_factory.mktemp(name))

    return lambda name: ingot.load(library(name), threads=1)


def whole_numbers(rng, *shape):
    """Sums of these are exact."""
    return rng.integers(-50, 50, shape).astype(np.float32)


def appended(start, rounds):
    return start.max(axis=0) + np.arange(1, rounds + 1, dtype=np.float32)[:, None]


def test_a_tensor_grows_in_a_loop_that_adds_to_state(program, rng):
    net = program("growing")
    total = np.zeros((1, 3), np.float32)
    for rows, rounds in [(2, 3), (4, 0), (1, 1), (5, 1000), (3, 2), (700, 0)]:
        start = whole_numbers(rng, rows, 3)
        outputs = net.run({"start": start, "rounds": rounds})
        total += appended(start, rounds).sum(axis=0)
        assert_array_equal(
            outputs["rows"], np.vstack([start, appended(start, rounds)]), strict=True
        )
        assert_array_equal(outputs["total"], total, strict=True)


def test_a_loop_that_never_runs_returns_an_empty_start(program):
    outputs = program("growing").run({"start": np.zeros((0, 3), np.float32), "rounds": 0})
    assert outputs["rows"].shape == (0, 3)


def test_each_instance_has_its_own_state(program):
    def total_after(net, rounds):
        return net.run({"start": np.zeros((1, 3), np.float32), "rounds": rounds})["total"][0, 0]

    first, second = program("growing"), program("growing")
    assert total_after(first, 3) == 1 + 2 + 3
    assert total_after(second, 1) == 1
    assert total_after(first, 2) == 6 + 1 + 2
    assert total_after(second, 0) == 1


def test_a_read_keeps_its_value_after_a_write(program, rng):
    net = program("delay")
    history = [np.zeros(19, np.float32)] * 2
    for _ in range(4):
        history.append(whole_numbers(rng, 19))
        outputs = net.run({"x": history[-1]})
        assert_array_equal(outputs["earlier"], history[-3])
        assert_array_equal(outputs["change"], history[-1] - history[-2])
        assert_array_equal(outputs["now"], history[-1])


def test_carried_values_change_places(program, rng):
    net = program("swap")
    for rounds, fibonacci in [(0, 1), (1, 1), (2, 2), (7, 21), (10, 89)]:
        a, b, square = whole_numbers(rng, 5), whole_numbers(rng, 300), whole_numbers(rng, 9, 9)
        p = rng.integers(100, size=21)
        inputs = {"a": a, "b": b, "p": p, "square": square, "rounds": rounds}
        outputs = net.run({name: np.copy(value) for name, value in inputs.items()})
        odd = rounds % 2
        assert_array_equal(outputs["a_out"], b if odd else a, strict=True)
        assert_array_equal(outputs["b_out"], a if odd else b, strict=True)
        assert_array_equal(outputs["p_out"], p * fibonacci)
        assert_array_equal(outputs["square_out"], square.T if odd else square)


def test_a_loop_stacks_until_its_limit_or_its_condition_ends_it(program, rng):
    net = program("stacking")
    for rows, columns, enough, start, rounds in [
        (5, 3, 100, True, 5),
        (5, 19, 2, True, 2),
        (3000, 33, 1e9, True, 3000),
        (0, 4, 100, True, 0),
        (5, 2, 100, False, 0),
    ]:
        x = whole_numbers(rng, rows, columns)
        x[:, 0] = 1
        outputs = net.run({"x": x, "enough": np.float32(enough), "start": start})
        assert_array_equal(outputs["last"], x[:rounds].sum(axis=0, keepdims=True), strict=True)
        assert_array_equal(outputs["totals"], x[:rounds, None].cumsum(axis=0), strict=True)
        assert_array_equal(outputs["numbers"], np.arange(rounds), strict=True)


def test_stacked_values_must_keep_their_shape(program):
    net = program("ragged")
    with pytest.raises(ingot.IngotError, match="same shape in every round") as failure:
        net.run({"lengths": [2, 2, 3]})
    assert failure.value.status == ingot.Status.INVALID_SHAPE
    assert net.run({"lengths": [3, 3]})["rows"].tolist() == [[0, 1, 2]] * 2
    assert net.run({"lengths": [0, 0]})["rows"].shape == (2, 0)
    assert net.run({"lengths": np.zeros(0, np.int64)})["rows"].shape == (0, 0)


def test_branches_differ_in_extent_and_in_effect(program, rng):
    net = program("branches")
    count = 0
    for length, join in [(3, False), (3, True), (1000, True), (17, False), (0, True)]:
        x = whole_numbers(rng, length)
        outputs = net.run({"x": x, "join": join})
        count += join
        chosen = np.concatenate([x, -x]) if join else x
        assert_array_equal(outputs["chosen"], chosen, strict=True)
        assert_array_equal(outputs["relu"], np.maximum(chosen, 0), strict=True)
        assert outputs["count"] == count


def test_regions_nest(program):
    net = program("nested")
    for start in (16, 3, 27, 6):
        expected, n = [-1, -2], start
        while n != 1:
            expected += [n] * (n % 2)
            n = 3 * n + 1 if n % 2 else n // 2
        assert net.run({"start": [start], "head": [-1, -2]})["odd"].tolist() == expected


def test_data_gives_an_extent(program, rng):
    net = program("prefix")
    x = rng.integers(100, size=40)
    assert net.shapes({"n": 40}) == {"weighted": (-1,)}
    for count in (3, 0, 40, 17):
        weighted = net.run({"x": x, "count": count})["weighted"]
        assert_array_equal(weighted, x[:count] * np.arange(count), strict=True)


@pytest.mark.parametrize(
    ("length", "count", "words"),
    [
        (5, 2, r"the length must be even.*5"),
        (4, 7, r"the prefix must lie inside x.*7"),
        (4, -1, r"count.*-1"),
        (4, 2**40, rf"count.*{2**40}"),
    ],
    ids=["from the caller's dimensions", "from data", "negative extent", "huge extent"],
)
def test_a_failed_check_is_a_status(program, length, count, words):
    net = program("prefix")
    with pytest.raises(ingot.IngotError, match=words) as failure:
        net.run({"x": np.arange(length), "count": count})
    assert failure.value.status in (ingot.Status.INVALID_SHAPE, ingot.Status.INVALID_DATA)
    assert net.run({"x": np.arange(4), "count": 3})["weighted"].tolist() == [0, 1, 4]


def test_a_check_on_dimensions_alone_needs_no_call(program):
    with pytest.raises(ingot.IngotError, match="the length must be even"):
        program("prefix").shapes({"n": 5})
