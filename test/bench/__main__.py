"""Compiles real models, checks their outputs and times them beside other engines."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.cache import DownloadError
from bench.contenders import Files
from bench.measure import measure_compilation, race, usable_cpus
from bench.models import MODELS, exported
from bench.report import Result, environment, report
from support import ROOT


def parse_arguments() -> argparse.Namespace:
    cpus = len(usable_cpus())
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2][:cpus])
    parser.add_argument("--rounds", type=int, default=9, help="turns for each engine (default 9)")
    parser.add_argument("--json", type=Path, default=ROOT / "build" / "bench.json", metavar="FILE")
    parser.add_argument(
        "--flag", action="append", default=[], help="for ingot compile, as in --flag=--cpu=portable"
    )
    arguments = parser.parse_args()
    if not all(1 <= threads <= cpus for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs usable here")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    return arguments


def benchmark(name: str, arguments: argparse.Namespace) -> Result:
    model, path = MODELS[name], exported(name)
    print(f"Measuring {name}", file=sys.stderr)
    inputs = model.inputs()
    with tempfile.TemporaryDirectory() as folder:
        files = Files(path, Path(folder, f"lib{name}.so"))
        return Result(
            name,
            path.with_name("weights.txt").read_text(),
            measure_compilation(files, [*model.compile_flags, *arguments.flag]),
            {count: race(files, inputs, count, arguments.rounds) for count in arguments.threads},
        )


def main() -> int:
    arguments = parse_arguments()
    setting = {**environment(), "compile_flags": arguments.flag}
    results = []
    for name in arguments.models:
        try:
            results.append(benchmark(name, arguments))
        except (
            AssertionError,
            ChildProcessError,
            DownloadError,
            subprocess.CalledProcessError,
        ) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
    report(setting, results, arguments.json)
    return 0 if len(results) == len(arguments.models) else 1


if __name__ == "__main__":
    sys.exit(main())
