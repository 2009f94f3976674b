"""The peaks in `ingot bench --profile`, and `ingot bench --trace`."""

import json
import platform
import re
from itertools import pairwise

import numpy as np
import pytest

from native import two_layers
from support import compile_model, make_model, node, run_ingot, run_json


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(two_layers(), tmp_path_factory.mktemp("library"), "--dim", "rows=1:32:64")


def profile(library, *flags):
    return run_json("bench", library, "--runs=3", "--profile", *flags)


def traced(library, folder, *flags):
    """The call's event, and those of its steps."""
    run_ingot("bench", library, "--runs=2", "--trace", folder / "trace.json", *flags)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    call, *steps = (event for event in events if event["ph"] == "X")
    return call, steps


@pytest.mark.parametrize("threads", [1, 3])
def test_rates_are_shares_of_the_measured_peak(library, threads):
    facts = profile(library, "--threads", threads)
    [(arithmetic, peak)] = facts["peak_gflops_per_s"].items()
    assert arithmetic == "f32"
    for step in facts["steps"]:
        assert step["peak_share"] == pytest.approx(step["gflops_per_s"] / peak)
    whole = sum(step["peak_share"] * step["share"] for step in facts["steps"])
    assert facts["peak_share"] == pytest.approx(whole)
    text = run_ingot("bench", library, "--runs=3", "--profile", "--threads", threads).stdout
    assert re.search(r"\n[\d.]+% of the measured peak, which is \d+ GFLOP/s in f32\n", text)


def test_no_peak_is_given_where_the_work_is_unknown(library):
    facts = profile(library, "--dim", "rows=9")
    assert (facts["peak_gflops_per_s"], facts["peak_share"]) == ({}, None)
    assert {step["peak_share"] for step in facts["steps"]} == {None}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
def test_peak_of_a_cpu_without_fused_multiply_add(tmp_path):
    old = compile_model(two_layers(), tmp_path, "--dim=rows=8", "--cpu=x86-64")
    assert profile(old)["peak_gflops_per_s"]["f32"] > 0


def test_trace_nests_each_launch_in_the_call(library, tmp_path):
    call, events = traced(library, tmp_path, "--threads=2")
    steps = profile(library)["steps"]
    assert [event["name"] for event in events] == [step["description"] for step in steps]
    assert [event["args"]["nodes"] for event in events] == [step["nodes"] for step in steps]
    assert {(event["pid"], event["tid"]) for event in events} == {(call["pid"], call["tid"])}
    edges = [x for event in events for x in (event["ts"], event["ts"] + event["dur"])]
    in_order = [call["ts"], *edges, call["ts"] + call["dur"]]
    assert all(earlier <= later + 1e-6 for earlier, later in pairwise(in_order))
    assert all(event["dur"] > 0 for event in events)


def test_trace_has_every_round_of_a_loop(tmp_path):
    rng = np.random.default_rng(0)
    weights = {name: rng.standard_normal((1, 20, 20), np.float32) for name in "wr"}
    model = make_model(
        [node("RNN", "x w r", "y", hidden_size=20)], {"x": ["n", 1, 20]}, "y", weights
    )
    library = compile_model(model, tmp_path)
    _, events = traced(library, tmp_path, "--dim=n=11")
    counts = [step["launches"] for step in profile(library, "--dim=n=11")["steps"]]
    numbers = [event["args"]["step"] for event in events]
    assert [numbers.count(number) for number in range(len(counts))] == counts
    assert max(counts) == 11


def test_trace_to_a_missing_folder_is_refused(library, tmp_path):
    path = tmp_path / "absent" / "trace.json"
    assert "absent" in run_ingot("bench", library, "--runs=1", "--trace", path, status=1).stderr


def test_integer_products_are_compared_with_the_dot_instruction(tmp_path):
    rng = np.random.default_rng(0)
    weights = {"w": rng.integers(-127, 128, (64, 48), np.int8), "v": np.ones((48, 32), np.float32)}
    nodes = [
        node("MatMulInteger", "x w", "i"),
        node("Cast", "i", "f", to=1),
        node("MatMul", "f v", "y"),
    ]
    facts = profile(
        compile_model(make_model(nodes, {"x": (np.uint8, [20, 64])}, "y", weights), tmp_path)
    )
    products = [step for step in facts["steps"] if "contraction" in step["description"]]
    assert [step["arithmetic"] for step in products] == ["int8", "f32"]
    for step in products:
        peak = facts["peak_gflops_per_s"][step["arithmetic"]]
        assert step["peak_share"] == pytest.approx(step["gflops_per_s"] / peak)
