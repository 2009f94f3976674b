"""What settable parameters cost: in a warm call, and in replacing all of them."""

import statistics
import time

import onnx
from onnx import numpy_helper

import ingot
from bench.engines import time_calls
from bench.measure import ROUND_SECONDS, Facts, rounded, summarise
from bench.trials import Trial
from support import Tensors, assert_outputs_close


def replace_all(net: ingot.Model, weights: Tensors) -> float:
    """The seconds from the first set until everything is derived."""
    start = time.perf_counter()
    for name in net.parameters:
        net.set_parameter(name, weights[name])
    net.reserve()
    return time.perf_counter() - start


def settable_beside_frozen(trial: Trial) -> Facts:
    weights = {x.name: numpy_helper.to_array(x) for x in onnx.load(trial.file).graph.initializer}
    fixed, _ = trial.compile([], "frozen")
    open_, _ = trial.compile(["--settable=*"], "settable")

    def measure(threads: int) -> Facts:
        frozen, unset, settable = (
            ingot.load(entry.file, threads=threads) for entry in (fixed, open_, open_)
        )
        seconds = []
        for _ in range(3):
            # A clone holds on to the old set, as a server's would, so each round takes new memory.
            with settable.clone():
                seconds.append(replace_all(settable, weights))
        nets = {"frozen": frozen, "unset": unset, "set": settable}
        for net in nets.values():
            assert_outputs_close(net.run(trial.inputs), frozen.run(trial.inputs))

        times: dict[str, list[float]] = {name: [] for name in nets}
        order = list(nets)
        for _ in range(trial.options.rounds):
            for name in order:
                calls = time_calls(nets[name].run, trial.inputs, ROUND_SECONDS, 3)
                times[name].append(1000 * statistics.median(calls))
            order.reverse()
        facts = {name: summarise(times[name]) for name in nets}
        facts["set"]["setting_seconds"] = rounded(max(seconds))
        return facts

    return {"threads": {str(threads): measure(threads) for threads in trial.options.threads}}
