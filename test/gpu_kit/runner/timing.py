"""Times several engines in turns, so that a change of clock speed falls on all alike."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

WARM_UP_CALLS = 3
ROUNDS = 9


@dataclass(frozen=True)
class Contender:
    # Queues one call.
    call: Callable[[], object]
    # Returns once all calls have ended.
    wait: Callable[[], object]


@dataclass(frozen=True)
class Timing:
    """Milliseconds for one call, over the rounds."""

    median: float
    least: float
    most: float
    # The median until the call returned. If it is near `median`, the host waits or is the limit.
    on_host: float
    calls_per_round: int


def burst(contender: Contender, calls: int) -> tuple[float, float]:
    """The seconds for each call until all were queued, and until all had ended."""
    contender.wait()
    start = time.perf_counter()
    for _ in range(calls):
        contender.call()
    queued = time.perf_counter()
    contender.wait()
    return (queued - start) / calls, (time.perf_counter() - start) / calls


def race(contenders: Mapping[str, Contender], seconds: float) -> dict[str, Timing]:
    """Gives each about `seconds` in all."""
    calls = {}
    for name, contender in contenders.items():
        burst(contender, WARM_UP_CALLS)
        calls[name] = max(1, math.ceil(seconds / ROUNDS / burst(contender, WARM_UP_CALLS)[1]))
    names = list(contenders)
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for number in range(ROUNDS):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            rounds[name].append(burst(contenders[name], calls[name]))

    def summary(name: str) -> Timing:
        on_host, whole = ([1e3 * each[i] for each in rounds[name]] for i in (0, 1))
        median = statistics.median
        return Timing(median(whole), min(whole), max(whole), median(on_host), calls[name])

    return {name: summary(name) for name in names}
