"""Packs kits, and runs them elsewhere on the stand-in for the driver."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest

from bench.environments import python_of
from cuda.stand_in import FOLDER
from gpu_kit import pack
from gpu_kit.runner import samples, seeded, sparse, table, timing
from gpu_kit.runner.accuracy import Error, WrongResultError, compare
from gpu_kit.runner.manifest import Call, Case, Manifest
from gpu_kit.runner.trial import Result
from ingot._library import open_library
from support import ROOT, make_model, node, shared

WIDTH = 64


def run_kit(kit, *arguments, status, python=sys.executable):
    """Gives what it printed, and the results by case. Nothing of the repository is on its path."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    run = subprocess.run(
        [python, kit / "run.py", *arguments],
        cwd=kit.parent,
        env=environment | {"LD_LIBRARY_PATH": str(FOLDER)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == status, run.stdout + run.stderr
    report = json.loads((kit.parent / "results.json").read_text())
    return run.stdout, {result["case"]: result for result in report["results"]}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """A network with a settable and a frozen weight, in two precisions. It needs no PyTorch."""
    folder = tmp_path_factory.mktemp("packing")
    rng = np.random.default_rng(0)
    x, frozen = (rng.standard_normal((rows, WIDTH), np.float32) for rows in (3, WIDTH))
    weight = seeded.parameter("fc.weight", (WIDTH, WIDTH))
    nodes = [node("MatMul", "x fc.weight", "a"), node("Relu", "a", "b")]
    weights = {"fc.weight": np.zeros_like(weight), "frozen": frozen}
    model = make_model([*nodes, node("MatMul", "b frozen", "y")], {"x": ["n", WIDTH]}, "y", weights)
    onnx.save(model, folder / "model.onnx")

    def evaluate(operands):
        def product(a, b):
            return a.astype(operands).astype(np.float64) @ b.astype(operands)

        return product(np.maximum(product(x, weight), 0), frozen)

    exact = evaluate(np.float64)
    kit = pack.Kit(folder / "kit", platform.machine())
    for precision, error in {"f32": 0, "f16": np.abs(evaluate(np.float16) - exact).max()}.items():
        samples.Sample({"x": x}, {"y": exact.astype(np.float32)}).save(kit.folder, precision)
        case = Case(precision, [Call(precision, "5", 5, error)], "dense", precision)
        kit.add(case, folder / "model.onnx", ["--settable=fc.weight"])
    kit.finish()
    return kit.folder


@pytest.fixture
def kit(packed, tmp_path):
    return shutil.copytree(packed, tmp_path / "elsewhere")


def test_checks_and_times_without_pytorch(kit):
    (kit / "torch.py").write_text("raise ImportError('absent')")
    printed, results = run_kit(kit, "--seconds=0.01", status=0)
    assert "GPU: Ingot stand-in\nDriver: CUDA " in printed
    assert "no time below is that of a GPU" in printed
    assert "the timing beside PyTorch was skipped" in printed
    assert "2 right, 0 failed" in printed
    assert results["f32"]["error"]["found"] < 1e-5 < results["f16"]["error"]["found"]
    assert list(results["f32"]["milliseconds"]) == ["ingot"]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_corrupted_expected_output_fails(kit, precision):
    inputs, expected = map(samples.read, samples.files(kit, precision))
    expected["y"][2, 7] += {"f32": 2e-4, "f16": 1e-2}[precision] * np.abs(expected["y"]).max()
    samples.Sample(inputs, expected).save(kit, precision)
    printed, results = run_kit(kit, "--seconds=0.01", "--only", precision, status=1)
    assert "0 right, 1 failed" in printed
    assert results[precision]["failure"].startswith("through host pointers: y[")
    assert results[precision]["milliseconds"] == {}


def test_a_library_that_fails_does_not_stop_the_others(kit):
    (kit / "libraries" / "f32.so").write_bytes(b"damaged")
    _, results = run_kit(kit, "--seconds=0", status=1)
    assert results["f32"]["failure"].startswith("OSError")
    assert results["f16"]["failure"] is None


def test_regression_cases_travel(tmp_path):
    kit = pack.Kit(tmp_path / "kit", platform.machine())
    for name in ("nan_through_fused_relu", "output_listed_twice", "reverse_empty_axis"):
        kit.add_regression(shared("cases", name))
    kit.finish()
    assert "3 right, 0 failed" in run_kit(kit.folder, status=0)[0]


def test_without_a_driver_nothing_passes(kit):
    (kit / "libcuda.so.1").write_bytes(b"damaged")
    environment = os.environ | {"LD_LIBRARY_PATH": str(kit)}
    command = [sys.executable, kit / "run.py"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert "Nothing was checked: there is no NVIDIA driver" in run.stderr


def test_only_a_kit_is_replaced(kit, tmp_path):
    pack.Kit(kit, platform.machine())
    assert not any((kit / "libraries").iterdir())
    with pytest.raises(pack.PackError, match="neither empty nor a kit"):
        pack.Kit(tmp_path, platform.machine())
    assert (kit / "run.py").exists()


def test_a_kit_of_60_megabytes_is_refused(tmp_path):
    kit = pack.Kit(tmp_path, platform.machine())
    with (tmp_path / "large").open("wb") as file:
        file.truncate(60_000_000)
    with pytest.raises(pack.PackError, match="must be under 60"):
        kit.finish()


@pytest.mark.parametrize("ending", [b"", b"\0" * 9, b"checksum"])
def test_a_sparse_file_is_restored_exactly(tmp_path, ending):
    content = b"header".ljust(1 << 20, b"\0") + b"frozen".rjust(1 << 20, b"\0") + ending
    (tmp_path / "before").write_bytes(content)
    sparse.shrink(tmp_path / "before", tmp_path / "small.npz")
    sparse.restore(tmp_path / "small.npz", tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == content
    assert (tmp_path / "small.npz").stat().st_size < 2000


def test_every_row_changes_between_calls(packed):
    first, second = (samples.draw(packed, Call("f32", batch=5), turn) for turn in (0, 1))
    assert first.inputs["x"].shape == (5, WIDTH)
    assert np.all(first.inputs["x"] != second.inputs["x"])


@pytest.mark.parametrize("by_element", [False, True])
@pytest.mark.parametrize(
    ("actual", "expected"),
    [(np.nan, 1), (1, np.nan), (np.inf, 1), (1, np.inf), (-np.inf, np.inf), (1.002, 1)],
)
def test_wrong_values_are_noticed(actual, expected, by_element):
    wrong, right = ({"y": np.array([1, value], np.float32)} for value in (actual, expected))
    assert compare(right, right, by_element=by_element).found == 0
    with pytest.raises(WrongResultError, match=r"y\[1\]"):
        compare(wrong, right, by_element=by_element)


def test_timing_takes_turns_and_waits_for_queued_work(monkeypatch):
    clock, order = [0.0], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def queueing(name, seconds):
        queue = []

        def wait():
            if queue:
                order.append(name)
            clock[0] += sum(queue)
            queue.clear()

        return timing.Contender(lambda: queue.append(seconds), wait)

    times = timing.race({"a": queueing("a", 0.002), "b": queueing("b", 0.005)}, 0.1)
    assert [each.median for each in times.values()] == pytest.approx([2, 5])
    assert times["a"].on_host == 0
    assert "".join(order).startswith("aabb" + "ab" + "ba" + "ab")


def test_the_ratio_is_against_the_best_of_pytorch():
    times = {"ingot": 3, "eager": 8, "eager channels last": 6, "graph": 2, "graph channels last": 4}
    result = Result("net", "", error=Error(1e-6, 1e-4), pytorch_errors={"eager": 2e-6})
    result.milliseconds = {name: timing.Timing(ms, 0, 9, 0, 1) for name, ms in times.items()}
    cells = "net right 1.0e-06 1.0e-04 2.0e-06 3.000 6.000 2.000 1.50"
    assert " ".join(table.row(result).split()) == cells


@pytest.mark.full
def test_the_small_kit_beside_pytorch(tmp_path):
    python = python_of("exporter")
    subprocess.run(
        [sys.executable, "-m", "gpu_kit", tmp_path / "packed", "--small"],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/runtime/python:{ROOT}/test:{ROOT}/test/e2e"},
        check=True,
    )
    kit = (tmp_path / "packed").rename(tmp_path / "elsewhere")
    _, results = run_kit(kit, "--pytorch=cpu", "--seconds=0.01", status=0, python=python)
    cases = Manifest.load(kit).cases
    assert list(results) == [case.name for case in cases]
    networks = [case for case in cases if case.network]
    assert {case.precision for case in networks} == {"f32", "tf32", "f16", "bf16"}
    for case in networks:
        result = results[case.name]
        assert result["host_steps"] == []
        assert {"ingot", "eager"} <= set(result["milliseconds"])
        assert max(result["pytorch_errors"].values()) < (1e-4 if case.precision == "f32" else 0.05)

    # Settable weights must not unfuse what is timed.
    model = open_library(kit / "libraries" / "small_encoder-2x16-f32.so")
    steps = [step[0].description for step in model.steps[: model.step_count]]
    kinds = Counter(step.split()[0] for step in steps)
    assert (kinds[b"attention"], kinds[b"layer"], kinds[b"matmul"]) == (2, 5, 8)
    assert kinds[b"map"] <= 2
