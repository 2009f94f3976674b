"""Checks the kit's libraries on the first GPU, and times them beside PyTorch."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from . import table
from .gpu import Device, DriverError
from .manifest import Case, Manifest
from .trial import Options, Result, try_case


def find_pytorch(device: str) -> tuple[str | None, str]:
    """The device if PyTorch can use it, and what to say about that."""
    skipped = "so the timing beside PyTorch was skipped"
    try:
        from . import pytorch
    except (ImportError, OSError) as error:
        return None, f"cannot be imported ({error}), {skipped}"
    if device == "cuda" and not pytorch.has_gpu():
        return None, f"{pytorch.version()} has no GPU, {skipped}"
    return device, f"{pytorch.version()} on {device}"


def try_cases(cases: Sequence[Case], options: Options) -> Iterator[Result]:
    """A fault on the GPU spoils its process for good, so each failure ends the worker."""
    waiting = list(cases)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while waiting:
                case = waiting.pop(0)
                try:
                    results = worker.submit(try_case, case, options).result()
                except Exception as error:
                    results = [Result(case.name, "", f"{type(error).__name__}: {error}")]
                yield from results
                if any(result.failure or result.pytorch_failure for result in results):
                    break


def main(kit: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", metavar="GLOB", nargs="+", default=["*"], help="such as 'resnet50-*-f16'")
    add("--small", action="store_true", help="only the small networks and the regression cases")
    add("--list", action="store_true", help="print the cases' names")
    add("--seconds", type=float, default=0.5, help="to time each engine for; 0 only checks")
    add("--pytorch", choices=["cuda", "cpu"], default="cuda", help="where PyTorch runs")
    add("--json", metavar="FILE", type=Path, default=Path("results.json"))
    arguments = parser.parse_args()

    manifest = Manifest.load(kit)
    cases = [
        case
        for case in manifest.cases
        if any(fnmatchcase(case.name, pattern) for pattern in arguments.only)
        and (case.is_small or not arguments.small)
    ]
    if not cases:
        parser.error("no case matches; --list alone prints them all")
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    try:
        gpu = Device()
    except DriverError as error:
        print(f"Nothing was checked: {error}", file=sys.stderr)
        return 2
    machine = {"GPU": gpu.name, "Driver": gpu.driver, "Compiler": manifest.compiler}
    device, machine["PyTorch"] = (
        find_pytorch(arguments.pytorch) if arguments.seconds else (None, "nothing was timed")
    )
    for key, value in machine.items():
        print(f"{key}: {value}")
    if "stand-in" in gpu.name:
        print("This driver interprets kernels on the CPU: no time below is that of a GPU.")
    print(table.LEGEND, table.HEADING, sep="\n", flush=True)

    results = []
    for result in try_cases(cases, Options(kit, arguments.seconds, device)):
        print(table.row(result), flush=True)
        results.append(result)
        # A run that is cut short keeps what it has.
        report = {"machine": machine, "results": [asdict(each) for each in results]}
        arguments.json.write_text(json.dumps(report, indent=1))
    failed = sum(result.failure is not None for result in results)
    print(f"\n{len(results) - failed} right, {failed} failed. The details are in {arguments.json}.")
    return 1 if failed else 0
