"""Measures one model: the cost of compiling it, then its speed beside the peers."""

import math
import os
import subprocess
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.contenders import Contender, Entry
from bench.engines import PEERS
from support import INGOT, Tensors, assert_outputs_close


@dataclass(frozen=True)
class Compilation:
    seconds: float
    peak_resident_bytes: int
    weight_bytes: int
    library_bytes: int


@dataclass(frozen=True)
class Timing:
    rounds_ms: list[float]
    median_ms: float
    # The distance between the rounds' quartiles, over their median.
    spread: float
    # The error against the reference, as a share of the error allowed.
    tolerance_used: float
    # Of a peer.
    version: str | None


def weight_bytes(path: Path) -> int:
    if path.suffix != ".onnx":
        return path.with_suffix(".pdiparams").stat().st_size
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in onnx.load(path, load_external_data=False).graph.initializer
    )


def measure_compilation(model: Path, library: Path, flags: list[str]) -> Compilation:
    # A direct child would inherit this process's peak memory, so GNU time starts the compiler.
    usage = library.with_suffix(".usage")
    timed = ["time", "--format=%e %M", f"--output={usage}"]
    command = [str(INGOT), "compile", str(model), "-o", str(library), "--quiet", *flags]
    subprocess.run([*timed, *command], check=True)
    seconds, kibibytes = usage.read_text().split()
    return Compilation(
        float(seconds),
        int(kibibytes) * 1024,
        weight_bytes(model),
        library.stat().st_size,
    )


def usable_cpus() -> list[int]:
    """This process's CPUs, with one on each core before any core's second hardware thread."""

    def place_on_core(cpu: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings")
        mask = int(siblings.read_text().replace(",", ""), 16) if siblings.exists() else 0
        return sum(mask >> other & 1 for other in allowed if other < cpu)

    allowed = sorted(os.sched_getaffinity(0))
    return sorted(allowed, key=place_on_core)


def summarise(rounds_ms: list[float], tolerance_used: float, version: str | None) -> Timing:
    low, median, high = map(float, np.percentile(rounds_ms, [25, 50, 75]))
    return Timing(rounds_ms, median, (high - low) / median, tolerance_used, version)


def race(
    entries: dict[str, Entry], inputs: Tensors, threads: int, rounds: int
) -> dict[str, Timing]:
    """Checks that all contenders agree, then times them in turns on the same cores."""
    cpus = usable_cpus()[:threads]
    with ExitStack() as stack:
        contenders = {
            name: stack.enter_context(closing(Contender(entry, inputs, cpus)))
            for name, entry in entries.items()
        }
        reference = next(name for name in contenders if name in PEERS)
        used = {}
        for name, contender in contenders.items():
            try:
                used[name] = assert_outputs_close(contender.outputs, contenders[reference].outputs)
            except AssertionError as error:
                raise AssertionError(f"{name} differs from {reference}: {error}") from None

        times: dict[str, list[float]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(rounds):
            for name in order:
                times[name].append(contenders[name].time_round())
            order.reverse()
    return {
        name: summarise(times[name], used[name], contenders[name].version) for name in contenders
    }
