"""The engines that are timed, each in a process of its own."""

import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import ingot
from support import Tensors, onnxruntime_session, run_session

Runner = Callable[[Tensors], Tensors]

WARM_UP_SECONDS = 0.05
ROUND_SECONDS = 0.3
MINIMUM_CALLS = 3


@dataclass(frozen=True)
class Entry:
    """An engine, and the file that it loads."""

    engine: str
    file: Path


def load_ingot(file: Path, threads: int) -> Runner:
    return ingot.load(file, threads=threads).run


def load_onnxruntime(file: Path, threads: int) -> Runner:
    session = onnxruntime_session(file, threads, optimise=True)
    return lambda inputs: run_session(session, inputs)


# A peer's name is that of its Python distribution, whose version the report records.
PEERS = {"onnxruntime": load_onnxruntime}
ENGINES = {"ingot": load_ingot, **PEERS}


def time_calls(run: Runner, inputs: Tensors, seconds: float, calls: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return times


def serve(pipe: Connection, entry: Entry, inputs: Tensors, cpus: list[int]) -> None:
    os.sched_setaffinity(0, cpus)
    run = ENGINES[entry.engine](entry.file, len(cpus))
    while True:
        if pipe.recv() == "outputs":
            pipe.send(dict(run(inputs)))
        else:
            time_calls(run, inputs, WARM_UP_SECONDS, 1)
            pipe.send(
                1000 * statistics.median(time_calls(run, inputs, ROUND_SECONDS, MINIMUM_CALLS))
            )


class Contender:
    """An engine with a model loaded. It is stopped between its turns, since idle workers spin."""

    def __init__(self, entry: Entry, inputs: Tensors, cpus: list[int]) -> None:
        context = multiprocessing.get_context("spawn")
        self._name = entry.engine
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=serve, args=(other_end, entry, inputs, cpus))
        self._process.start()
        other_end.close()

    def outputs(self) -> Tensors:
        return dict(self._ask("outputs"))

    def time_round(self) -> float:
        """The median of one round of calls, in milliseconds."""
        return float(self._ask("time"))

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, request: str) -> Any:
        pid = self._process.pid
        assert pid is not None
        os.kill(pid, signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise ChildProcessError(
                f"{self._name} ended with status {self._process.exitcode}"
            ) from None
        os.kill(pid, signal.SIGSTOP)
        return answer
