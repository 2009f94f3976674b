"""The engines that are timed. Each imports its package as it loads, in its own environment."""

import ctypes
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]
Runner = Callable[[Tensors], Tensors]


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
        call()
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


def load_paddle(file: Path, threads: int, example: Tensors) -> Runner:
    import paddle.inference

    config = paddle.inference.Config(str(file), str(file.with_suffix(".pdiparams")))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim(True)
    if file.suffix == ".json":
        config.set_optimization_level(3)
    else:
        config.enable_memory_optim()
    predictor = paddle.inference.create_predictor(config)
    feeds = {name: predictor.get_input_handle(name) for name in predictor.get_input_names()}
    names = predictor.get_output_names()

    def run(inputs: Tensors) -> Tensors:
        for name, feed in feeds.items():
            feed.copy_from_cpu(inputs[name])
        predictor.run()
        return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}

    onednn = Path(paddle.__file__).parent / "libs" / "libdnnl.so.3"
    if not onednn.exists():
        raise RuntimeError("this build of Paddle has no oneDNN")
    check_onednn(onednn, lambda: run(example), threads)
    return run


class Engine(NamedTuple):
    # Takes the model's file, the number of threads and the inputs that will be timed.
    load: Callable[[Path, int, Tensors], Runner]
    # The suffixes of the files that it reads.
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
}
ENGINES = {"ingot": Engine(load_ingot, (".so",)), **PEERS}
