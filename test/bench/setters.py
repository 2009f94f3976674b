"""What settable parameters cost: in a warm call, and in replacing all of them."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import ingot
from bench.engines import time_calls
from bench.exports import exported
from bench.inputs import images
from bench.measure import summarise
from support import Tensors, assert_outputs_close, compile_model

ROUND_SECONDS = 0.3
MOST_RATIO = 1.03
MOST_SECONDS = 1.0


def replace_all(net: ingot.Model, weights: Tensors) -> float:
    """The seconds from the first set until everything is derived."""
    start = time.perf_counter()
    for name in net.parameters:
        net.set_parameter(name, weights[name])
    net.reserve()
    return time.perf_counter() - start


def measure(libraries: list[Path], weights: Tensors, threads: int, rounds: int) -> str:
    inputs = {"image": images(1, 224, 224)}
    frozen, settable = (ingot.load(library, threads=threads) for library in libraries)
    seconds = []
    for _ in range(3):
        # A clone holds on to the old set, as a server's would, so each round takes new memory.
        with settable.clone():
            seconds.append(replace_all(settable, weights))
    nets = {"frozen": frozen, "unset": ingot.load(libraries[1], threads=threads), "set": settable}
    for net in nets.values():
        assert_outputs_close(net.run(inputs), frozen.run(inputs))

    times: dict[str, list[float]] = {name: [] for name in nets}
    order = list(nets)
    for _ in range(rounds):
        for name in order:
            calls = time_calls(nets[name].run, inputs, ROUND_SECONDS, 3)
            times[name].append(1000 * float(np.median(calls)))
        order.reverse()
    base, *others = (summarise(times[name], 0, None) for name in nets)
    ratios = " | ".join(f"{timing.median_ms / base.median_ms:.3f}" for timing in others)
    spread = max(timing.spread for timing in (base, *others))
    return f"| {threads} | {base.median_ms:.2f} | {ratios} | {spread:.1%} | {max(seconds):.3f} |"


def report_setters(thread_counts: list[int], rounds: int) -> None:
    path = exported("resnet50_unfolded")
    weights = {x.name: numpy_helper.to_array(x) for x in onnx.load(path).graph.initializer}
    with tempfile.TemporaryDirectory() as folder:
        print("Compiling resnet50_unfolded twice", file=sys.stderr)
        libraries = [
            compile_model(path, Path(folder), name="frozen"),
            compile_model(path, Path(folder), "--settable", "*", name="settable"),
        ]
        print("| threads | frozen, ms | ratio before a set | after | spread | setting all, s |")
        print("|---|---|---|---|---|---|")
        for threads in thread_counts:
            print(measure(libraries, weights, threads, rounds))
        sizes = " and ".join(f"{library.stat().st_size / 2**20:.0f}" for library in libraries)
    print(f"\nThe targets are a ratio of {MOST_RATIO} and {MOST_SECONDS:g} s at most.")
    print(f"The frozen and the settable library take {sizes} MiB.")
