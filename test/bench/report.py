"""The benchmark's results, as Markdown tables and as JSON."""

import json
import os
import platform
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.engines import PEERS
from bench.generation import NEW_TOKENS
from bench.measure import Compilation, Timing
from support import run_ingot

TIE = 0.03


@dataclass(frozen=True)
class Result:
    model: str
    weights: str
    compilation: Compilation
    timings_by_threads: dict[int, dict[str, Timing]]
    generates: bool = False

    @property
    def peers(self) -> dict[str, str | None]:
        """The peers that ran this model, with their versions."""
        timings = next(iter(self.timings_by_threads.values()))
        return {name: timings[name].version for name in PEERS if name in timings}


def environment() -> dict[str, Any]:
    listing = subprocess.check_output(["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"})
    fields = {
        key.strip(): value.strip()
        for key, _, value in (line.partition(":") for line in listing.splitlines())
    }
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "cpu": fields.get("Model name", platform.machine()),
        "cpu_flags": fields.get("Flags", ""),
        "usable_cpus": len(os.sched_getaffinity(0)),
        "system": platform.platform(),
        "versions": {
            "ingot": run_ingot("--version").stdout.split()[-1],
            "python": platform.python_version(),
        },
    }


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def compilation_table(results: list[Result]) -> str:
    rows = [["Model", "Weights from", "Weights", "Library", "Compile time", "Peak memory"]]
    for result in results:
        cost = result.compilation
        rows.append(
            [
                result.model,
                result.weights,
                f"{cost.weight_bytes / 1e6:.1f} MB",
                f"{cost.library_bytes / 1e6:.1f} MB",
                f"{cost.seconds:.1f} s",
                f"{cost.peak_resident_bytes / 1e6:.0f} MB",
            ]
        )
    return table(rows)


def milliseconds(timing: Timing) -> str:
    return f"{timing.median_ms:.2f} ms ({timing.spread:.1%})"


def peers_of(results: list[Result]) -> dict[str, str | None]:
    return {name: version for result in results for name, version in result.peers.items()}


def peer_cells(timings: dict[str, Timing], results: list[Result]) -> list[str]:
    return [milliseconds(timings[peer]) if peer in timings else "" for peer in peers_of(results)]


def speed_table(results: list[Result]) -> str:
    rows = [["Model", "Threads", "ingot", *peers_of(results), "Times as fast", "Tolerance used"]]
    for result in results:
        for threads, timings in result.timings_by_threads.items():
            ours = timings["ingot"]
            ratio = min(timings[peer].median_ms for peer in result.peers) / ours.median_ms
            verdict = " (tie)" if abs(ratio - 1) <= TIE else " (slower)" if ratio < 1 else ""
            row = [result.model, str(threads), milliseconds(ours), *peer_cells(timings, results)]
            rows.append([*row, f"{ratio:.2f}{verdict}", f"{ours.tolerance_used:.1%}"])
    return table(rows) + '\n\n"Times as fast" compares Ingot with the fastest peer in its row.'


def generation_table(results: list[Result]) -> str:
    engines = ["ingot", *peers_of(results)]
    rows = [["Tokens a second", "Threads", *engines]]
    for result in results:
        for threads, timings in result.timings_by_threads.items():
            rates = (1000 * NEW_TOKENS / timings[engine].median_ms for engine in engines)
            rows.append([result.model, str(threads), *(f"{rate:.1f}" for rate in rates)])
    return table(rows)


def dynamic_table(results: list[Result]) -> str:
    peers = peers_of(results)
    rows = [["Model", "Threads", "Dynamic", "Static", "Times as long", *peers, "Tolerance used"]]
    for result in results:
        for threads, timings in result.timings_by_threads.items():
            dynamic, static = timings["dynamic"], timings["static"]
            rows.append(
                [
                    result.model,
                    str(threads),
                    milliseconds(dynamic),
                    milliseconds(static),
                    f"{dynamic.median_ms / static.median_ms:.2f}",
                    *peer_cells(timings, results),
                    f"{dynamic.tolerance_used:.1%}",
                ]
            )
    return table(rows)


def report(
    setting: dict[str, Any],
    results: list[Result],
    tabulate: Callable[[list[Result]], str],
    json_path: Path,
) -> None:
    setting = {**setting, "versions": setting["versions"] | peers_of(results)}
    versions = ", ".join(f"{name} {version}" for name, version in setting["versions"].items())
    print(f"\n{setting['cpu']}; {versions}\n")
    print(compilation_table(results), tabulate(results), sep="\n\n")
    if generating := [result for result in results if result.generates]:
        print(f"\n{generation_table(generating)}")
    print("\nTimes are medians of alternating rounds, with their interquartile range in brackets.")
    json_path.parent.mkdir(parents=True, exist_ok=True)
    record = {**setting, "results": [asdict(result) for result in results]}
    json_path.write_text(json.dumps(record, indent=2) + "\n")
    print(f"Every round is in {json_path}.")
