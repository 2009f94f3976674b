"""The engines that are timed. Each imports its package as it loads, in its own environment."""

import ctypes
import json
import math
import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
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


def named_extents(file: Path, example: Tensors) -> dict[str, int]:
    """The extent that `example` gives each named dimension of an ONNX model's inputs."""
    import onnx

    return {
        axis.dim_param: extent
        for tensor in onnx.load(file).graph.input
        if tensor.name in example
        for axis, extent in zip(
            tensor.type.tensor_type.shape.dim, example[tensor.name].shape, strict=True
        )
        if axis.dim_param
    }


def load_onnxruntime(file: Path, threads: int, example: Tensors) -> Runner:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for name, extent in named_extents(file, example).items():
        options.add_free_dimension_override_by_name(name, extent)
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(file: Path, threads: int, example: Tensors, precision: str = "f32") -> Runner:
    """Left to itself, OpenVINO computes in bfloat16 wherever the CPU has it."""
    # Without this, the import alone sends an event.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    core = openvino.Core()
    model = core.read_model(file)
    model.reshape({name: list(value.shape) for name, value in example.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        # A virtual machine may show its two CPUs as one core.
        "ENABLE_HYPER_THREADING": True,
    }
    compiled = core.compile_model(model, "CPU", settings)
    used = compiled.get_property("INFERENCE_NUM_THREADS")
    if used != threads:
        raise RuntimeError(f"OpenVINO runs on {used} threads, not on {threads}")
    request = compiled.create_infer_request()
    ports = [(name, port) for port in compiled.outputs for name in port.get_names()]

    def run(inputs: Tensors) -> Tensors:
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return {name: results[port] for name, port in ports}

    return run


def load_iree(file: Path, threads: int, _: Tensors) -> Runner:
    """`file` is a module of bench.iree_modules."""
    import iree.runtime

    interface = json.loads(file.with_suffix(".json").read_text())
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))
    iree.runtime.flags.parse_flags(
        f"--task_topology_cpu_ids={cpus}",
        "--task_worker_spin_us=200",
        "--task_worker_stack_size=2097152",
    )
    context = iree.runtime.SystemContext(
        config=iree.runtime.Config("local-task" if threads > 1 else "local-sync")
    )
    module = iree.runtime.VmModule.mmap(context.instance, str(file))
    context.add_vm_module(module)
    function = context.modules[module.name]["main"]

    def run(inputs: Tensors) -> Tensors:
        results = function(*(inputs[name] for name in interface["inputs"]))
        results = results if isinstance(results, tuple | list) else [results]
        return {
            n: result.to_host() for n, result in zip(interface["outputs"], results, strict=True)
        }

    return run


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
    project: str
    # Takes the model's file, the number of threads and the inputs that will be timed.
    load: Callable[[Path, int, Tensors], Runner]
    # The Python distribution whose version the report records.
    distribution: str | None = None
    # One of bench.environments, if the engine is not installed beside the tests.
    environment: str | None = None
    # Tells it from the project's other entries.
    variant: str = ""

    @property
    def title(self) -> str:
        return f"{self.project} {self.variant}".strip()


PEERS = {
    "onnxruntime": Engine("ONNX Runtime", load_onnxruntime, "onnxruntime"),
    "openvino": Engine("OpenVINO", load_openvino, "openvino", "openvino"),
    "openvino-bf16": Engine(
        "OpenVINO", partial(load_openvino, precision="bf16"), "openvino", "openvino", "bf16"
    ),
    "iree": Engine("IREE", load_iree, "iree-base-runtime", "iree"),
    "paddle-3": Engine("Paddle", load_paddle, "paddlepaddle", "paddle-3", "3"),
    "paddle-2": Engine("Paddle", load_paddle, "paddlepaddle", "paddle-2", "2"),
    "paddle-3.2": Engine("Paddle", load_paddle, "paddlepaddle", "paddle-3.2", "3.2"),
}
ENGINES = {"ingot": Engine("Ingot", load_ingot), **PEERS}
