"""The engines that are timed. Each imports its package as it loads, in its own environment."""

import ctypes
import math
import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]
Runner = Callable[[Tensors], Tensors]


def time_calls(run: Runner, inputs: Tensors, seconds: float, calls: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return times


def load_ingot(file: Path, threads: int, _: Tensors) -> Runner:
    import ingot

    return ingot.load(file, threads=threads).run


def load_onnxruntime(file: Path, threads: int, _: Tensors) -> Runner:
    from support import onnxruntime_session, run_session

    session = onnxruntime_session(file, threads, optimise=True)
    return lambda inputs: run_session(session, inputs)


def check_onednn(library: Path, call: Callable[[], object], threads: int) -> None:
    """Fails unless oneDNN's own log of `call` shows float32 convolutions on `threads` threads."""
    onednn, libc = ctypes.CDLL(str(library)), ctypes.CDLL(None)
    with tempfile.TemporaryFile("w+") as file:
        terminal = os.dup(1)
        os.dup2(file.fileno(), 1)
        onednn.dnnl_set_verbose(1)
        try:
            call()
        finally:
            onednn.dnnl_set_verbose(0)
            libc.fflush(None)
            os.dup2(terminal, 1)
            os.close(terminal)
        file.seek(0)
        log = file.read()
    types = set(re.findall(r"exec,cpu,convolution,.*?,src[_:]([a-z0-9]+):", log))
    counts = set(re.findall(r"nthr:(\d+)", log))
    if types != {"f32"} or counts != {str(threads)}:
        raise RuntimeError(
            f"oneDNN ran convolutions of {sorted(types)} on {sorted(counts)} threads, "
            f"not of f32 on {threads}"
        )


def paddle_runner(file: Path, threads: int, tune: Callable[[Any], object]) -> Runner:
    import paddle.inference

    config = paddle.inference.Config(str(file), str(file.with_suffix(".pdiparams")))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim(True)
    tune(config)
    predictor = paddle.inference.create_predictor(config)
    feeds = {name: predictor.get_input_handle(name) for name in predictor.get_input_names()}
    names = predictor.get_output_names()

    def run(inputs: Tensors) -> Tensors:
        for name, feed in feeds.items():
            feed.copy_from_cpu(inputs[name])
        predictor.run()
        return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}

    return run


def use_new_executor(config: Any) -> None:
    config.enable_new_ir(True)
    config.enable_new_executor()
    config.set_optimization_level(3)


def fastest(runners: list[Runner], example: Tensors) -> Runner:
    best = dict.fromkeys(runners, math.inf)
    for run in runners * 3:
        best[run] = min(best[run], *time_calls(run, example, 0.1, 2))
    return min(runners, key=best.__getitem__)


def load_paddle(file: Path, threads: int, example: Tensors) -> Runner:
    """No one setting is the fastest for all models, so each that applies is tried."""
    import paddle

    onednn = Path(paddle.__file__).parent / "libs" / "libdnnl.so.3"
    if not onednn.exists():
        raise RuntimeError("this build of Paddle has no oneDNN")
    runners = [paddle_runner(file, threads, lambda _: None)]
    if file.suffix == ".pdmodel":
        runners.append(paddle_runner(file, threads, lambda config: config.enable_memory_optim()))
    if not paddle.__version__.startswith("2."):
        # The new executor cannot give oneDNN every op.
        with suppress(NotImplementedError):
            run = paddle_runner(file, threads, use_new_executor)
            run(example)
            runners.append(run)
    run = fastest(runners, example)
    check_onednn(onednn, lambda: run(example), threads)
    return run


class Engine(NamedTuple):
    # Takes the model's file, the number of threads and the inputs that will be timed.
    load: Callable[[Path, int, Tensors], Runner]
    # The suffixes of the files on which it is timed, unless a model names its peers.
    formats: tuple[str, ...]
    # The Python distribution whose version the report records.
    distribution: str | None = None
    # One of bench.environments, if the engine is not installed beside the tests.
    environment: str | None = None


# The first peer that runs a model gives the outputs with which the others are compared.
PEERS = {
    "onnxruntime": Engine(load_onnxruntime, (".onnx",), "onnxruntime"),
    "paddle-3": Engine(load_paddle, (".json", ".pdmodel"), "paddlepaddle", "paddle-3"),
    "paddle-2": Engine(load_paddle, (".pdmodel",), "paddlepaddle", "paddle-2"),
    "paddle-3.2": Engine(load_paddle, (), "paddlepaddle", "paddle-3.2"),
}
ENGINES = {"ingot": Engine(load_ingot, (".so",)), **PEERS}
