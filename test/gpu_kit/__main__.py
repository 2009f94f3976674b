"""Packs a folder that, on a machine with an NVIDIA GPU, checks results and times them."""

import argparse
import platform
import sys
from pathlib import Path

from bench.cache import UnavailableError
from gpu_kit.catalogue import CATALOGUE, is_small
from gpu_kit.pack import MOST_BYTES, OLDEST_CPUS, Kit, PackError
from support import ROOT, SHARED

REGRESSIONS = "regressions"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-kit", description=__doc__)
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        type=Path,
        default=ROOT / "build" / "gpu-kit",
        help="by default build/gpu-kit",
    )
    parts = [*CATALOGUE, REGRESSIONS]
    add("--only", nargs="+", metavar="NAME", choices=parts, default=parts, help=", ".join(parts))
    add("--small", action="store_true", help="only the small networks and the regression cases")
    add("--machine", choices=OLDEST_CPUS, default=platform.machine(), help="the CPU beside the GPU")
    arguments = parser.parse_args()

    kit = Kit(arguments.folder, arguments.machine)
    if REGRESSIONS in arguments.only:
        models = sorted(SHARED.glob("cases/*/model.onnx"))
        print(f"Compiling {len(models)} regression cases from ../shared/cases", file=sys.stderr)
        for model in models:
            kit.add_regression(model.parent)
    for name in CATALOGUE:
        if name in arguments.only and (is_small(name) or not arguments.small):
            kit.add_network(name)
    size = kit.finish()
    megabytes = f"{size / 1e6:.1f} MB, of {MOST_BYTES / 1e6:g} allowed"
    print(f"{kit.folder} has {len(kit.cases)} libraries in {megabytes}.")
    print("Copy it to a machine with a GPU, and there: python run.py")


if __name__ == "__main__":
    try:
        main()
    except (PackError, UnavailableError) as error:
        sys.exit(f"gpu-kit: {error}")
