"""A library inside someone else's process, which the programs in hosts/ stand for."""

import functools
import os

import numpy as np
import pytest

from cuda import stand_in
from custom_operators import EXAMPLES, build_operator
from native import execute, two_layers
from onnx_text import parse
from support import ROOT, compile_model, make_model, node

# Two GPUs, so that a second one can be opened while the first has an instance.
ENVIRONMENT = os.environ | {"LD_LIBRARY_PATH": str(stand_in.FOLDER), "INGOT_STAND_IN_DEVICES": "2"}
# A quarter of the stack, so that growth shows long before it overflows.
STACK_BYTES = 32 << 10

LOOP = """
g (float[rows, 8] x, int64 one) => (float[?, 8] grown, float[?, ?, 8] each, int64[2, ?] found) {
  four = Constant<value = int64 {4}>()
  trips = Mul(one, four)
  grown, each = Loop(trips, , x) <body = b (int64 i, bool go, float[?, 8] held)
      => (bool on, float[?, 8] longer, float[rows, 8] scaled) {
    on = Identity(go)
    bent = Tanh(held)
    longer = Concat<axis = 0>(held, bent)
    factor = Cast<to = 1>(i)
    scaled = Mul(x, factor)
  }>
  positive = Relu(grown)
  found = NonZero(positive)
}
"""


def streaming(width, columns):
    """Two states, a custom operator, and a settable weight that is scaled and packed."""
    nodes = [
        node("Mul", "weight scale", "scaled"),
        node("MatMul", "x scaled", "h"),
        node("ReduceMax", "h axes", "peak"),
        node("Add", "sum peak", "next_sum"),
        node("Concat", "past peak", "present", axis=0),
        node("ReduceSum", "present axes", "total"),
        node("MovingAverage", "total", "smooth", domain="example", decay=0.5),
        node("Sum", "h smooth next_sum", "y"),
    ]
    inputs = {"x": ["rows", width], "sum": [1, columns], "past": ["seen", columns]}
    rng = np.random.default_rng(2)
    weights = {"weight": rng.standard_normal((width, columns), np.float32), "axes": [0]}
    weights["scale"] = rng.standard_normal(columns, np.float32)
    return make_model(nodes, inputs, "y next_sum present", weights)


def long_chain(links):
    """Each link has a state, a custom operator and a check of an index."""
    nodes, inputs, flags = [], {"x0": ["rows", 2, 1, 2], "order": (np.int64, [2])}, []
    for i in range(links):
        nodes += [
            node("MovingAverage", f"x{i}", f"a{i}", domain="example", decay=0.5),
            node("Gather", f"a{i} order", f"g{i}", axis=1),
            node("Add", f"g{i} s{i}", f"x{i + 1}"),
            node("Neg", f"s{i}", f"t{i}"),
        ]
        inputs[f"s{i}"] = [1, 2, 1, 2]
        flags.append(f"--state=s{i}=t{i}")
    return make_model(nodes, inputs, [f"x{links}", *(f"t{i}" for i in range(links))]), *flags


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """`library(name)` compiles that model once."""
    operator = build_operator(EXAMPLES / "moving_average.c", tmp_path_factory.mktemp("op") / "op.o")
    custom = f"--custom-op={operator}"
    stream = [custom, "--state=sum=next_sum", "--state=past=present", "--settable=weight"]
    recipes = {
        "plain": lambda: [two_layers()],
        "loop": lambda: [parse(LOOP)],
        "stream": lambda: [streaming(64, 256), *stream, "--weights=external"],
        # Its packed weight is large enough for a mapping of its own.
        "wide": lambda: [streaming(512, 512), *stream, "--weights=external"],
        "gpu": lambda: [two_layers(2), "--target=cuda"],
        "gpu stream": lambda: [streaming(2, 4), *stream, "--target=cuda"],
        "chain": lambda: [*long_chain(150), custom],
        "long chain": lambda: [*long_chain(1000), custom],
    }

    @functools.cache
    def compile_once(name):
        model, *flags = recipes[name]()
        return compile_model(model, tmp_path_factory.mktemp("library"), *flags)

    return compile_once


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """`host(name, *arguments)` runs that program, and gives the numbers that it prints."""
    folder = tmp_path_factory.mktemp("hosts")

    @functools.cache
    def build(name):
        flags = ["-O1", "-Wall", "-Werror", "-rdynamic", f"-I{ROOT}", "-pthread"]
        execute("clang-22", *flags, ROOT / f"test/e2e/hosts/{name}.c", "-lm", "-o", folder / name)
        return folder / name

    def run(name, *arguments, timeout=120):
        printed = execute(build(name), *arguments, env=ENVIRONMENT, timeout=timeout)
        return [int(word) for word in printed.split()]

    return run


def test_null_pointers_and_absurd_numbers_get_a_status(host, library):
    host("arguments", library("stream"))


@pytest.mark.parametrize("allocator", ["default", "own"])
@pytest.mark.parametrize("name", ["plain", "loop", "wide", "gpu stream"])
def test_each_request_to_the_system_may_fail(host, library, name, allocator):
    allocations, mappings, streams, threads = host("failures", library(name), 40, allocator)
    assert allocations >= 5
    if name == "plain":
        assert threads >= 2
    if name == "wide":
        assert (mappings, streams) == (3 if allocator == "default" else 1, 1)


@pytest.mark.parametrize(
    ("name", "place"),
    [("plain", "pool"), ("stream", "clone"), ("stream", "busy"), ("gpu", "gpu"), ("gpu", "driver")],
)
def test_fork_while_another_thread_is_inside(host, library, name, place):
    host("forks", library(name), place)


@pytest.mark.parametrize(("name", "rows"), [("plain", 24), ("stream", 24), ("gpu", 1)])
def test_a_thousand_reloads_leave_nothing(host, library, name, rows):
    host("reloads", library(name), rows)


@pytest.mark.parametrize(
    "name", ["plain", "loop", "stream", "chain", pytest.param("long chain", marks=pytest.mark.full)]
)
def test_a_small_stack_is_enough(host, library, name):
    [used] = host("stack", library(name), 40)
    assert used <= STACK_BYTES


def test_a_small_stack_is_enough_for_a_gpu(host, library):
    host("stack", library("gpu stream"), 2)


@pytest.mark.parametrize("name", ["plain", "stream"])
def test_float_mode_and_signals_stay_and_nothing_traps(host, library, name):
    host("environment", library(name))


def test_each_thread_reads_why_its_own_create_failed(host, library, tmp_path):
    host("messages", library("stream"), tmp_path)


@pytest.mark.parametrize("seconds", [2, pytest.param(300, marks=pytest.mark.full)])
def test_a_crowd_gets_the_same_bits_in_flat_memory(host, library, seconds, record_property):
    libraries = library("plain"), library("stream")
    heap, resident, last_heap, last_resident, calls = host(
        "crowd", *libraries, seconds, timeout=seconds + 120
    )
    if seconds > 2:
        record_property("totals", f"{calls} calls, from {resident} to {last_resident} KB resident")
    assert last_heap - heap <= 64
    assert last_resident - resident <= 2048
