"""Models compiled by IREE. That takes minutes, so modules and failures are kept in the cache."""

import hashlib
import json
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

from bench.cache import CACHE, UnavailableError
from bench.environments import REQUIREMENTS, locked, python_of
from bench.machine import cpu_fields, usable_cpus
from support import Tensors, reference, value_info

MINUTES = 10
# IREE's importer knows no older operators.
OLDEST_OPSET = 17
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # The default refuses attention. bench.engines gives the workers room for this.
    "--iree-llvmcpu-stack-allocation-limit=1048576",
]


def with_fixed_shapes(file: Path, example: Tensors) -> onnx.ModelProto:
    """The model for the example's shapes alone, as the other engines have it."""
    model = onnx.load(file)
    values = {**example, **reference(file, example)}
    for tensor in [*model.graph.input, *model.graph.output]:
        tensor.CopyFrom(value_info(tensor.name, values[tensor.name]))
    model.graph.ClearField("value_info")
    model.graph.name = "main"
    return model


def run_tool(tool: str, *arguments: object) -> None:
    # A limit on processor time holds on a busy machine too, where one on the clock would not.
    seconds = 60 * MINUTES * len(usable_cpus())
    result = subprocess.run(
        [str(python_of("iree").with_name(tool)), *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1)),
    )
    if -result.returncode in (signal.SIGXCPU, signal.SIGXCPU - 256):
        raise UnavailableError(f"does not compile in {MINUTES} minutes")
    if result.returncode != 0:
        lines = result.stderr.strip().splitlines() or [f"status {result.returncode}"]
        errors = [line.partition("error: ")[2] for line in lines if "error: " in line]
        raise UnavailableError(f"{tool} fails: {(errors or lines[-1:])[0][:120]}")


def compile_module(file: Path, example: Tensors, module: Path) -> None:
    model = with_fixed_shapes(file, example)
    opset = next(entry.version for entry in model.opset_import if entry.domain == "")
    upgrade = [f"--opset-version={OLDEST_OPSET}"] if opset < OLDEST_OPSET else []
    interface = {
        "inputs": [tensor.name for tensor in model.graph.input],
        "outputs": [tensor.name for tensor in model.graph.output],
    }
    module.with_suffix(".json").write_text(json.dumps(interface))
    with tempfile.TemporaryDirectory() as folder:
        fixed, text, compiled = (Path(folder, f"model.{end}") for end in ("onnx", "mlir", "vmfb"))
        onnx.save(model, fixed)
        run_tool("iree-import-onnx", fixed, *upgrade, "-o", text)
        run_tool("iree-compile", text, *FLAGS, "-o", compiled)
        Path(shutil.move(compiled, module.with_suffix(".partial"))).rename(module)


def iree_module(file: Path, example: Tensors) -> Path:
    """A module for this CPU. The names of its inputs and outputs are in a JSON file beside it."""
    shapes = {name: value.shape for name, value in example.items()}
    facts = [file, file.stat().st_mtime, shapes, FLAGS, REQUIREMENTS["iree"], cpu_fields()["Flags"]]
    name = f"{file.parent.name}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}"
    module = CACHE / "iree-modules" / f"{name}.vmfb"
    failure = module.with_suffix(".failure")
    python_of("iree")
    with locked(f"iree-{name}"):
        if not module.exists() and not failure.exists():
            print(f"Compiling {module} with IREE", file=sys.stderr)
            module.parent.mkdir(exist_ok=True)
            try:
                compile_module(file, example, module)
            except UnavailableError as error:
                failure.write_text(str(error))
    if failure.exists():
        raise UnavailableError(failure.read_text())
    return module
