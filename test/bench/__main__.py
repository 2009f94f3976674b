"""Compiles real models, checks their outputs and times them beside other engines."""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from bench import page
from bench.cache import UnavailableError
from bench.engines import PEERS
from bench.machine import describe_machine, usable_cpus
from bench.measure import Facts
from bench.models import Model
from bench.suites import SUITES, Suite
from bench.trials import Options, Trial
from support import ROOT

KNOWN = {name: model for suite in SUITES.values() for name, model in suite.models.items()}

# Each suite that will run, with its models.
Plan = dict[str, list[tuple[str, Model]]]


def size(text: str) -> tuple[int, ...]:
    extents = tuple(map(int, text.split("x")))
    if min(extents) < 1:
        raise ValueError
    return extents


def at_sizes(model: Model, sizes: list[tuple[int, ...]]) -> list[Model]:
    """The model at each of the sizes that has its number of dimensions, or else as it is."""
    return [
        replace(model, title=f"{model.title} at {'x'.join(map(str, given))}", size=given)
        for given in sizes
        if len(given) == len(model.dimensions)
    ] or [model]


def make_plan(arguments: argparse.Namespace) -> Plan:
    chosen = {
        title: arguments.models or list(suite.models)
        for title, suite in SUITES.items()
        if arguments.all or title in arguments.suites
    }
    if not chosen:
        for name in arguments.models or SUITES["f32"].models:
            home = next(title for title, suite in SUITES.items() if name in suite.models)
            chosen.setdefault(home, []).append(name)
    plan = {
        title: [(name, model) for name in names for model in at_sizes(KNOWN[name], arguments.sizes)]
        for title, names in chosen.items()
    }
    if set(arguments.sizes) - {model.size for runs in plan.values() for _, model in runs}:
        raise ValueError("each of --sizes must have as many extents as some model has dimensions")
    return plan


def parse_arguments() -> argparse.Namespace:
    cpus = len(usable_cpus())
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    suites = parser.add_argument_group("suites", "By default f32, or those that have the --models.")
    for title, suite in SUITES.items():
        suites.add_argument(
            f"--{title}", dest="suites", action="append_const", const=title, help=suite.help
        )
    suites.add_argument("--all", action="store_true", help="every suite")
    parser.set_defaults(suites=[])
    parser.add_argument("--models", nargs="+", choices=KNOWN, metavar="M", help=", ".join(KNOWN))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2][:cpus])
    parser.add_argument("--rounds", type=int, help="turns for each engine; by default 3 to 7")
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=size,
        default=[],
        help="for models with dimensions, as in 8x64 for text or 4x160x320 for images",
    )
    parser.add_argument(
        "--flag", action="append", default=[], help="for ingot compile, as in --flag=--cpu=portable"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--json",
        type=Path,
        default=ROOT / "build" / "bench.json",
        metavar="FILE",
        help="the record, in which each suite replaces its own part (default build/bench.json)",
    )
    output.add_argument(
        "--publish",
        action="store_true",
        help="record in docs/performance.json, and make the page's tables and chart from it",
    )
    arguments = parser.parse_args()
    if not all(1 <= threads <= cpus for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs usable here")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.publish and (arguments.models or arguments.sizes):
        parser.error("--publish takes whole suites, without --models or --sizes")
    try:
        arguments.plan = make_plan(arguments)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def run_suite(suite: Suite, runs: list[tuple[str, Model]], options: Options) -> tuple[Facts, bool]:
    """The suite's part of the record, and whether nothing failed."""
    results, skipped, passed = [], {}, True
    for name, model in runs:
        start = time.perf_counter()
        try:
            with tempfile.TemporaryDirectory() as folder:
                about = {"model": name, "title": model.title, "weights": model.source().weights}
                results.append(about | suite.measure(Trial(model, options, Path(folder))))
            print(f"Measured {model.title} in {time.perf_counter() - start:.0f} s", file=sys.stderr)
        except UnavailableError as error:
            skipped[model.title] = str(error).splitlines()[0].partition(": ")[0]
        except (AssertionError, ChildProcessError, subprocess.CalledProcessError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            is_wrong = isinstance(error, AssertionError)
            skipped[model.title] = "Ingot's answer is wrong" if is_wrong else "the trial failed"
            passed = False
    part = {"machine": describe_machine(), "flags": options.flags}
    return part | {"results": results, "skipped": skipped}, passed


def main() -> int:
    arguments = parse_arguments()
    record = page.RECORD if arguments.publish else arguments.json
    status = 0
    for title, runs in arguments.plan.items():
        rounds = arguments.rounds or SUITES[title].rounds
        options = Options(arguments.threads, rounds, arguments.peers, arguments.flag)
        part, passed = run_suite(SUITES[title], runs, options)
        status |= not passed
        page.replace_part(record, title, part)
        print(f"\n## {title}\n\n{SUITES[title].markdown(part)}\n", flush=True)
        if arguments.publish:
            page.publish()
    print(f"Every round is in {record}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
