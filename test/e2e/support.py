"""What the end-to-end tests and the benchmark share: the tools, small models and comparison."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

# ONNX Runtime reads this as it loads, so the import has to follow.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
INGOT = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build" / "bin" / "ingot"))
# What `compile_model` adds to every command. `pytest --cuda` fills it.
TARGET_FLAGS: list[str] = []

Tensors = Mapping[str, NDArray[Any]]
Model = onnx.ModelProto | Path
Shape = Sequence[int | str | None]
# A float32 shape, a (dtype, shape) pair, or an array to take both from.
TensorType = list[int | str | None] | tuple[DTypeLike, Shape] | NDArray[Any]


def shared(*parts: str) -> Path:
    """A path in the folder of test data beside the repository; skips the test without it."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"../shared/{'/'.join(parts)} is not here")
    return path


def run_ingot(
    *arguments: object, status: int | None = 0, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs the command line and checks that it exits with `status`, unless that is None."""
    command = [str(INGOT), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    if status is not None and result.returncode != status:
        raise AssertionError(
            f"{' '.join(command)} exited with {result.returncode}, not {status}\n{result.stderr}"
        )
    return result


def run_json(*arguments: object) -> Any:
    """What a command prints with --json."""
    return json.loads(run_ingot(*arguments, "--json").stdout)


def inspect(*arguments: object) -> Any:
    return run_json("inspect", *arguments)


def node(
    op: str, inputs: str | Sequence[str], outputs: str | Sequence[str], **attributes: Any
) -> onnx.NodeProto:
    """`node("Conv", "x w", "y", pads=[1, 1, 1, 1])`; a list can hold "" for an absent operand."""
    inputs = inputs.split() if isinstance(inputs, str) else inputs
    outputs = outputs.split() if isinstance(outputs, str) else outputs
    return helper.make_node(op, inputs, outputs, **attributes)


def value_info(name: str, declared: TensorType) -> onnx.ValueInfoProto:
    dtype: DTypeLike
    shape: Shape
    if isinstance(declared, list):
        dtype, shape = np.float32, declared
    elif isinstance(declared, tuple):
        dtype, shape = declared
    else:
        dtype, shape = declared.dtype, declared.shape
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Mapping[str, TensorType],
    outputs: str | Sequence[str],
    initializers: Mapping[str, ArrayLike] | None = None,
    opset: int = 20,
) -> onnx.ModelProto:
    """A model whose outputs get their types from ONNX's inference, where it finds them."""
    outputs = outputs.split() if isinstance(outputs, str) else outputs
    graph = helper.make_graph(
        nodes,
        "test",
        [value_info(name, declared) for name, declared in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (initializers or {}).items()],
    )
    versions = {n.domain: 1 for n in nodes} | {"": opset}
    opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnx.shape_inference.infer_shapes(model)


def _as_file(model: Model, path: Path) -> Path:
    """`path` is where to save a model that is not in a file yet."""
    if not isinstance(model, onnx.ModelProto):
        return model
    onnx.save(model, path)
    return path


def compile_model(model: Model, directory: Path, *flags: object, name: str = "model") -> Path:
    """Compiles to `directory`/lib`name`.so, with `name`.h beside it."""
    source, library = _as_file(model, directory / f"{name}.onnx"), directory / f"lib{name}.so"
    run_ingot("compile", source, "-o", library, *TARGET_FLAGS, *flags)
    return library


def refusal(model: Model, directory: Path, *flags: object, status: int = 1) -> str:
    """The message with which compiling fails, less `directory`, whose name repeats the test's."""
    source, library = _as_file(model, directory / "model.onnx"), directory / "libmodel.so"
    message = run_ingot("compile", source, "-o", library, *flags, status=status).stderr
    assert not library.exists()
    return message.replace(f"{directory}/", "").replace(str(directory), "")


def emitted(model: Model, directory: Path, phase: str, *flags: object) -> str:
    """The text after a phase, which is also left in `directory`/`phase`.mlir."""
    source, text = _as_file(model, directory / "model.onnx"), directory / f"{phase}.mlir"
    run_ingot("compile", source, "--emit", phase, "-o", text, *flags)
    return text.read_text()


def stored_tensors(case: Path, kind: str) -> list[tuple[str, NDArray[Any]]]:
    """Each "input" or each "output" of a case in the layout of ONNX's tests, with its name."""
    folder = case / "test_data_set_0"
    count = len(list(folder.glob(f"{kind}_*.pb")))
    tensors = (onnx.load_tensor(folder / f"{kind}_{number}.pb") for number in range(count))
    return [(tensor.name, numpy_helper.to_array(tensor)) for tensor in tensors]


def onnxruntime_session(model: Model, threads: int = 1, optimise: bool = False) -> Any:
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_session(session: Any, inputs: Tensors) -> dict[str, NDArray[Any]]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, dict(inputs)), strict=True))


def reference(model: Model, inputs: Tensors) -> dict[str, NDArray[Any]]:
    """The outputs by name according to ONNX Runtime, with its graph rewrites turned off."""
    return run_session(onnxruntime_session(model), inputs)


def assert_close(actual: NDArray[Any], expected: NDArray[Any], name: str = "output") -> float:
    """Checks max|a - b| <= 1e-4 * max|b| + 1e-6, and returns the share of that allowance used.

    Shapes, types, integers, booleans, NaNs and infinities must be the same.
    """
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise AssertionError(
            f"{name} is {actual.dtype}{list(actual.shape)}, "
            f"expected {expected.dtype}{list(expected.shape)}"
        )
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return 0.0
    if expected.dtype.kind == "c":
        actual, expected = (np.stack([z.real, z.imag], -1) for z in (actual, expected))
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(
        np.where(np.isfinite(got), 0, got),
        np.where(np.isfinite(wanted), 0, wanted),
        err_msg=f"the NaNs and infinities of {name}",
    )
    got, wanted = (np.nan_to_num(x, nan=0, posinf=0, neginf=0) for x in (got, wanted))
    errors = np.abs(got - wanted)
    worst = float(np.max(errors, initial=0))
    allowed = 1e-4 * float(np.max(np.abs(wanted), initial=0)) + 1e-6
    if worst > allowed:
        index = tuple(int(i) for i in np.unravel_index(np.argmax(errors), errors.shape))
        raise AssertionError(
            f"{name}{list(index)} is {got[index]:.8g}, expected {wanted[index]:.8g} within "
            f"{allowed:.3g}; {np.sum(errors > allowed)} of {errors.size} elements are further off"
        )
    return worst / allowed


def assert_outputs_close(actual: Tensors, expected: Tensors) -> float:
    """`assert_close` on every output, which must have the same names in the same order."""
    if list(actual) != list(expected):
        raise AssertionError(f"the outputs are {list(actual)}, expected {list(expected)}")
    return max(assert_close(actual[name], expected[name], name) for name in expected)
