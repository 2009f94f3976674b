"""`./dev fuzz`: searches for inputs that crash, hang or leak."""

import argparse
import os
import subprocess
import sys
import tempfile

from fuzz.fuzzer import BUILD, FOUND, LIMITS, command
from fuzz.seeds import LARGEST, SEEDS, write_seeds


def search(target: str, minutes: float, jobs: int) -> bool:
    """Goes on from the corpus of earlier runs. Returns whether no fault is waiting."""
    corpus, faults = BUILD / "corpus" / target, BUILD / "faults" / target
    write_seeds(target, corpus)
    faults.mkdir(parents=True, exist_ok=True)
    options = [f"-fork={jobs}", "-ignore_crashes=1", f"-max_total_time={round(60 * minutes)}"]
    # Trying every seed first would take minutes, and so would naming each function that is reached.
    options += ["-keep_seed=1", "-print_funcs=0"]
    options += [f"-max_len={LARGEST}", f"-artifact_prefix={faults}/", "-report_slow_units=60"]
    has_errors = False
    # A crash leaves its files behind.
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command(target, *LIMITS, *options, corpus),
            env=os.environ | {"TMPDIR": scratch},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as fuzzer,
    ):
        for line in fuzzer.stderr or ():
            if "NEW_FUNC" not in line:
                print(f"{target}: {line}", end="", flush=True)
            has_errors |= "ERROR:" in line
            if "LeakSanitizer" in line:
                print("To find the input:", *command(target, "-runs=0", corpus))
    found = sorted(faults.iterdir())
    for fault in found:
        print("This shows a fault:", *command(target, *LIMITS, fault))
    if found:
        print(f"Mend each, and move its file to {FOUND / target}, where the tests replay it.")
    return fuzzer.returncode == 0 and not has_errors and not found


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)}; by default all")
    parser.add_argument("--minutes", type=float, default=15, help="for each target (15)")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="by default one for each core"
    )
    options = parser.parse_args()
    for unknown in set(options.targets) - set(SEEDS):
        parser.error(f"there is no target '{unknown}'")
    clean = [search(target, options.minutes, options.jobs) for target in options.targets or SEEDS]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
