"""Times contenders against each other, and the compiler."""

import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.accuracy import Reference
from bench.contenders import CContender, Contender, Entry, PythonContender
from support import INGOT, Tensors

# Part of the JSON record.
Facts = dict[str, Any]

ROUND_SECONDS = 0.2
WARM_UP_SECONDS = 0.03
# A call this long refills the caches early on, so it needs no other before it.
LONG_CALL_MS = 100
# A peer that takes this many times as long as the fastest engine gets only the first rounds.
FAR_BEHIND, FIRST_ROUNDS = 3, 2


def compile_library(model: Path, library: Path, flags: list[str]) -> Facts:
    # A direct child would inherit this process's peak memory, so GNU time starts the compiler.
    usage = library.with_suffix(".usage")
    timed = ["time", "--format=%e %U %S %M", f"--output={usage}"]
    command = [str(INGOT), "compile", str(model), "-o", str(library), "--quiet", *flags]
    subprocess.run([*timed, *command], check=True)
    seconds, user, system, kibibytes = usage.read_text().split()
    return {
        "seconds": float(seconds),
        "cpu_seconds": round(float(user) + float(system), 2),
        "peak_resident_bytes": int(kibibytes) * 1024,
        "library_bytes": sum(f.stat().st_size for f in library.parent.glob(f"{library.name}*")),
    }


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def summarise(rounds_ms: list[float]) -> Facts:
    """The spread is the distance between the rounds' quartiles, over their median."""
    low, median, high = map(float, np.percentile(rounds_ms, [25, 50, 75]))
    return {
        "ms": rounded(median),
        "spread": round((high - low) / median, 3),
        "rounds_ms": list(map(rounded, rounds_ms)),
    }


@contextmanager
def line_up(
    entries: Mapping[str, Entry], inputs: Tensors, cpus: list[int], reference: Reference | None
) -> Iterator[tuple[dict[str, Contender], dict[str, Facts]]]:
    """The contenders that give right answers, and the facts of every entry.

    Without a reference, the first peer is one. A peer that fails is left out, with the reason.
    """
    contenders: dict[str, Contender] = {}
    facts: dict[str, Facts] = {name: {} for name in entries}
    with ExitStack() as stack:
        for name, entry in sorted(entries.items(), key=lambda item: item[1].engine == "ingot"):
            try:
                contender: Contender
                if entry.caller:
                    assert reference
                    contender = CContender(entry, inputs, cpus, reference.expected)
                else:
                    contender = PythonContender(entry, inputs, cpus)
                stack.enter_context(closing(contender))
                if reference is None and entry.engine == "ingot":
                    raise ChildProcessError("no peer runs the model")
                reference = reference or Reference(contender.outputs)
                facts[name]["version"] = contender.version
                facts[name]["error"] = rounded(
                    reference.check(contender.outputs, entry.approximates)
                )
                contenders[name] = contender
            except (AssertionError, ChildProcessError) as error:
                if entry.engine == "ingot":
                    raise
                wrong = "wrong answer: " if isinstance(error, AssertionError) else ""
                facts[name]["left_out"] = wrong + str(error).strip().splitlines()[0]
        yield contenders, facts


def take_turns(
    contenders: Mapping[str, Contender],
    rounds: int,
    average: Callable[[list[float]], float] = statistics.median,
) -> dict[str, Facts]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    for number in range(rounds):
        for name in order:
            is_long = number > 0 and min(times[name]) > LONG_CALL_MS
            calls = contenders[name].time_calls(ROUND_SECONDS, 0 if is_long else WARM_UP_SECONDS)
            times[name].append(1000 * average(calls))
        order.reverse()
        if number + 1 == FIRST_ROUNDS:
            limit = FAR_BEHIND * min(map(min, times.values()))
            order = [
                name
                for name in order
                if min(times[name]) < max(limit, LONG_CALL_MS) or not contenders[name].version
            ]
    return {name: summarise(times[name]) for name in contenders}


def race(
    entries: Mapping[str, Entry],
    inputs: Tensors,
    cpus: list[int],
    rounds: int,
    reference: Reference | None,
) -> dict[str, Facts]:
    """Checks every entry's outputs, then times them in turns on the same cores."""
    with line_up(entries, inputs, cpus, reference) as (contenders, facts):
        timings = take_turns(contenders, rounds)
    return {name: timings.get(name, {}) | facts[name] for name in entries}
