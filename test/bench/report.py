"""The benchmark's results, as Markdown tables and as JSON."""

import importlib.metadata
import json
import os
import platform
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.contenders import PEERS
from bench.measure import Compilation, Timing
from support import run_ingot

TIE = 0.03


@dataclass(frozen=True)
class Result:
    model: str
    weights: str
    compilation: Compilation
    timings_by_threads: dict[int, dict[str, Timing]]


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
            **{peer: importlib.metadata.version(peer) for peer in PEERS},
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
                f"{cost.weight_bytes / 1e6:.0f} MB",
                f"{cost.library_bytes / 1e6:.0f} MB",
                f"{cost.seconds:.1f} s",
                f"{cost.peak_resident_bytes / 1e6:.0f} MB",
            ]
        )
    return table(rows)


def milliseconds(timing: Timing) -> str:
    return f"{timing.median_ms:.2f} ms ({timing.spread:.1%})"


def speed_table(results: list[Result]) -> str:
    peer_headings = [heading for peer in PEERS for heading in (peer, "Times as fast")]
    rows = [["Model", "Threads", "ingot", *peer_headings, "Tolerance used"]]
    for result in results:
        for threads, timings in result.timings_by_threads.items():
            ours = timings["ingot"]
            row = [result.model, str(threads), milliseconds(ours)]
            for peer in PEERS:
                ratio = timings[peer].median_ms / ours.median_ms
                verdict = " (tie)" if abs(ratio - 1) <= TIE else " (slower)" if ratio < 1 else ""
                row += [milliseconds(timings[peer]), f"{ratio:.2f}{verdict}"]
            rows.append([*row, f"{ours.tolerance_used:.1%}"])
    return table(rows)


def dynamic_table(results: list[Result]) -> str:
    rows = [["Model", "Threads", "Dynamic", "Static", "Times as long", *PEERS, "Tolerance used"]]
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
                    *(milliseconds(timings[peer]) for peer in PEERS),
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
    versions = ", ".join(f"{name} {version}" for name, version in setting["versions"].items())
    print(f"\n{setting['cpu']}; {versions}\n")
    print(compilation_table(results), tabulate(results), sep="\n\n")
    print("\nTimes are medians of alternating rounds, with their interquartile range in brackets.")
    json_path.parent.mkdir(parents=True, exist_ok=True)
    record = {**setting, "results": [asdict(result) for result in results]}
    json_path.write_text(json.dumps(record, indent=2) + "\n")
    print(f"Every round is in {json_path}.")
