"""Compiles real models, checks their outputs and times them beside other engines."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.cache import UnavailableError
from bench.contenders import Entry
from bench.engines import PEERS
from bench.measure import measure_compilation, race, usable_cpus
from bench.models import DYNAMIC_MODELS, GENERATING_MODELS, MODELS, Model
from bench.report import Result, dynamic_table, environment, report, speed_table
from bench.setters import report_setters
from support import ROOT

KNOWN = MODELS | GENERATING_MODELS | DYNAMIC_MODELS


def size(text: str) -> tuple[int, ...]:
    extents = tuple(map(int, text.split("x")))
    if min(extents) < 1:
        raise ValueError
    return extents


def chosen_runs(arguments: argparse.Namespace) -> list[tuple[str, Model]]:
    """Each model asked for, at each of the given sizes that has its number of dimensions."""
    runs = []
    for name in arguments.models or (
        DYNAMIC_MODELS if arguments.dynamic else MODELS | GENERATING_MODELS
    ):
        model = KNOWN[name]
        if arguments.dynamic and not model.dimensions:
            raise ValueError(f"{name} has no dynamic dimensions")
        sizes = [given for given in arguments.sizes if len(given) == len(model.dimensions)]
        runs += [(name, replace(model, size=given)) for given in sizes or [model.size]]
    if set(arguments.sizes) - {model.size for _, model in runs}:
        raise ValueError("each of --sizes must have as many extents as some model has dimensions")
    return runs


def parse_arguments() -> argparse.Namespace:
    cpus = len(usable_cpus())
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=KNOWN)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2][:cpus])
    parser.add_argument("--rounds", type=int, default=9, help="turns for each engine (default 9)")
    parser.add_argument(
        "--dynamic",
        action="store_true",
        help="time the library for all sizes beside the library for the one size",
    )
    parser.add_argument(
        "--setters",
        action="store_true",
        help="time ResNet-50 with every parameter settable beside the frozen library",
    )
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=size,
        default=[],
        help="for models with dimensions, as in 8x64 for text or 4x160x320 for images",
    )
    parser.add_argument("--json", type=Path, default=ROOT / "build" / "bench.json", metavar="FILE")
    parser.add_argument(
        "--flag", action="append", default=[], help="for ingot compile, as in --flag=--cpu=portable"
    )
    arguments = parser.parse_args()
    if not all(1 <= threads <= cpus for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs usable here")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        arguments.runs = chosen_runs(arguments)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def benchmark(name: str, model: Model, arguments: argparse.Namespace) -> Result:
    path, weights = model.source()
    title = f"{name} {'x'.join(map(str, model.size))}".strip()
    print(f"Measuring {title}", file=sys.stderr)
    inputs = model.inputs()
    builds = {"ingot": model.compile_flags}
    if arguments.dynamic:
        builds = {"dynamic": list(model.naming_flags), "static": model.compile_flags}
    with tempfile.TemporaryDirectory() as folder:
        entries = {
            build: Entry("ingot", Path(folder, f"libmodel_{build}.so"), model.generates)
            for build in builds
        }
        costs = [
            measure_compilation(path, entries[build].file, [*flags, *arguments.flag])
            for build, flags in builds.items()
        ]
        peers = model.peers or [peer for peer in PEERS if path.suffix in PEERS[peer].formats]
        entries |= {peer: Entry(peer, path, model.generates) for peer in peers}
        return Result(
            title,
            weights,
            costs[0],
            {count: race(entries, inputs, count, arguments.rounds) for count in arguments.threads},
            model.generates,
        )


def main() -> int:
    arguments = parse_arguments()
    if arguments.setters:
        report_setters(arguments.threads, arguments.rounds)
        return 0
    setting = {**environment(), "compile_flags": arguments.flag}
    results, skipped = [], []
    for name, model in arguments.runs:
        try:
            results.append(benchmark(name, model, arguments))
        except UnavailableError as error:
            skipped.append(f"Skipped {name}: {str(error).splitlines()[0]}")
        except (AssertionError, ChildProcessError, subprocess.CalledProcessError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
    report(setting, results, dynamic_table if arguments.dynamic else speed_table, arguments.json)
    for line in skipped:
        print(line)
    return 0 if results and len(results) + len(skipped) == len(arguments.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
