"""An engine and a model in a process of their own, as the benchmark drives them."""

import multiprocessing
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.engines import ENGINES, Tensors
from bench.environments import TESTS, python_of


@dataclass(frozen=True)
class Entry:
    """An engine, and the file that it loads."""

    engine: str
    file: Path
    generates: bool = False


class Contender:
    """An engine with a model loaded. It is stopped between its turns, since idle workers spin."""

    version: str | None
    outputs: Tensors

    def __init__(self, entry: Entry, inputs: Tensors, cpus: list[int]) -> None:
        environment = ENGINES[entry.engine].environment
        python = python_of(environment) if environment else sys.executable
        self._name = entry.engine
        self._pipe, other_end = multiprocessing.Pipe()
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cpus))]
        with other_end:
            self._process = subprocess.Popen(
                [*pinned, python, "-Wignore", "-m", "bench.worker", str(other_end.fileno())],
                pass_fds=[other_end.fileno()],
                cwd=TESTS,
            )
        self.version, self.outputs = self._ask((entry.engine, entry.file, entry.generates, inputs))

    def time_round(self) -> float:
        """The median of one round of calls, in milliseconds."""
        return float(self._ask("time"))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _ask(self, request: object) -> Any:
        self._process.send_signal(signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            raise ChildProcessError(f"{self._name} ended with status {status}") from None
        self._process.send_signal(signal.SIGSTOP)
        return answer
