"""An engine and a model in a process of their own, as the benchmark drives them."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.engines import ENGINES, Tensors
from bench.environments import TESTS, onnxruntime_for_c, python_of

CALLERS = Path(__file__).parent / "callers"


@dataclass(frozen=True)
class Entry:
    """An engine, and the file that it loads."""

    engine: str
    file: Path
    generates: bool = False
    # By default, one for each CPU that it is given.
    threads: int | None = None
    # Whether it computes in less than the model's precision, and so may differ by more.
    approximates: bool = False
    # The C program that calls the engine, if Python does not.
    caller: Path | None = None


class Contender(ABC):
    """An engine with a model loaded. It is stopped between its turns, since idle workers spin."""

    version: str | None
    outputs: Tensors

    def __init__(
        self, name: str, command: Sequence[object], cpus: list[int], **options: Any
    ) -> None:
        self._name = name
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cpus)), *map(str, command)]
        # NumPy's own threads would spin beside the engine's.
        quiet = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        quiet.pop("OMP_NUM_THREADS", None)
        self._process = subprocess.Popen(pinned, env=quiet, **options)

    @abstractmethod
    def _time_calls(self, seconds: float) -> list[float]: ...

    def time_calls(self, seconds: float, warm_up: float = 0) -> list[float]:
        """The seconds that each call takes, of one or as many as fit."""
        with self._running():
            if warm_up:
                self._time_calls(warm_up)
            return self._time_calls(seconds)

    def idle_share(self, settle: float, seconds: float) -> float:
        """How much of a CPU it uses over `seconds`, which start `settle` after a call."""
        with self._running():
            self._time_calls(0)
            time.sleep(settle)
            before = self._cpu_seconds()
            time.sleep(seconds)
            return (self._cpu_seconds() - before) / seconds

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _cpu_seconds(self) -> float:
        # The number that clock_getcpuclockid gives a process's clock on Linux.
        return time.clock_gettime((~self._process.pid << 3) | 2)

    @contextmanager
    def _running(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGCONT)
        try:
            yield
        except (EOFError, ConnectionError):
            status = self._process.wait()
            raise ChildProcessError(f"{self._name} ended with status {status}") from None
        self._process.send_signal(signal.SIGSTOP)


class PythonContender(Contender):
    def __init__(self, entry: Entry, inputs: Tensors, cpus: list[int]) -> None:
        environment = ENGINES[entry.engine].environment
        python = python_of(environment) if environment else sys.executable
        self._pipe, other_end = multiprocessing.Pipe()
        with other_end:
            command = [python, "-Wignore", "-m", "bench.worker", other_end.fileno()]
            super().__init__(entry.engine, command, cpus, pass_fds=[other_end.fileno()], cwd=TESTS)
        with self._running():
            threads = entry.threads or len(cpus)
            self._pipe.send((entry.engine, entry.file, entry.generates, threads, inputs))
            self.version, self.outputs = self._pipe.recv()

    def _time_calls(self, seconds: float) -> list[float]:
        self._pipe.send(seconds)
        return list(self._pipe.recv())


class CContender(Contender):
    """callers/main.c describes the exchange. `expected` gives the outputs' types and shapes."""

    def __init__(self, entry: Entry, inputs: Tensors, cpus: list[int], expected: Tensors) -> None:
        assert entry.caller
        command: list[object] = [entry.caller, entry.file, entry.threads or len(cpus)]
        blank = {name: np.zeros_like(value) for name, value in expected.items()}
        files = {}
        for role, tensors in [("input", inputs), ("output", blank)]:
            for index, (name, value) in enumerate(tensors.items()):
                files[name] = entry.caller.with_suffix(f".{role}{index}")
                value.tofile(files[name])
                element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
                command += [role, name, element, "x".join(map(str, value.shape)), files[name]]

        start = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(entry.engine, command, cpus, text=True, **pipes)
        with self._running():
            self.version = self._read_line().strip() or None
            self.seconds_to_first_result = time.perf_counter() - start
            self._read_line()
        self.outputs = {
            name: np.fromfile(files[name], value.dtype).reshape(value.shape)
            for name, value in expected.items()
        }

    def _time_calls(self, seconds: float) -> list[float]:
        print(seconds, file=self._process.stdin, flush=True)
        return list(map(float, self._read_line().split()))

    def _read_line(self) -> str:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise EOFError
        return str(line)


def build_caller(engine: str, folder: Path) -> Path:
    flags = [f"-I{TESTS.parent}", "-ldl"]
    if engine == "onnxruntime":
        prefix = onnxruntime_for_c()
        header = next((prefix / "include").rglob("onnxruntime_c_api.h"))
        library = prefix / "lib"
        flags = [f"-I{header.parent}", f"-L{library}", f"-Wl,-rpath,{library}", "-lonnxruntime"]
    program = folder / f"call_{engine}"
    sources = [str(CALLERS / "main.c"), str(CALLERS / f"with_{engine}.c")]
    subprocess.run(["clang-22", "-O2", *sources, "-o", str(program), *flags], check=True)
    return program
