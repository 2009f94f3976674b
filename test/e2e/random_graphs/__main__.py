"""Checks any range of seeds, or replays one: `python -m random_graphs --help`."""

import argparse
import sys
import tempfile
from pathlib import Path

from kernels.targets import CUDA, NATIVE
from random_graphs.check import GRAPHS_PER_MODEL, faults
from random_graphs.generator import generate


def main():
    parser = argparse.ArgumentParser(description="Compares random graphs with NumPy.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many seeds")
    parser.add_argument("--save", type=Path, help="keep the last model in this folder")
    parser.add_argument("--cuda", action="store_true", help="run them on the stand-in GPU")
    options = parser.parse_args()
    target = CUDA if options.cuda else NATIVE
    seeds = range(options.first, options.first + options.count)
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        directory = options.save or Path(scratch)
        directory.mkdir(parents=True, exist_ok=True)
        runner = target.build_runner(Path(scratch))
        for start in range(0, len(seeds), GRAPHS_PER_MODEL):
            some = seeds[start : start + GRAPHS_PER_MODEL]
            for seed, fault in faults(list(map(generate, some)), directory, runner, target).items():
                print(f"seed {seed}: {fault}")
                failed += 1
            print(f"checked {seeds[0]} to {some[-1]}: {failed} failed", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
