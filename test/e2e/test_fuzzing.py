"""The readers and the graph passes under ASan and UBSan, on damaged models."""

import os
import subprocess

import pytest

from fuzz.fuzzer import BUILD, FOUND, LIMITS, command
from fuzz.seeds import write_seeds

pytestmark = pytest.mark.skipif(
    not (BUILD / "ingot-fuzz").exists(), reason="./dev test or ./dev fuzz builds the fuzzer"
)

MUTANTS = {"onnx": 250, "paddle": 200, "mxnet": 200, "numpy": 2000}


def outcomes(target, files, scratch):
    """What Ingot said of each file. Fails if one crashes, hangs or leaks."""
    result = subprocess.run(
        # A direct child would inherit this process's peak memory, and count it against its limit.
        ["timeout", "20m", *command(target, *LIMITS, *files)],
        env=os.environ | {"INGOT_FUZZ_VERBOSE": "1", "TMPDIR": str(scratch)},
        cwd=scratch,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    runs = result.stderr.split("\nRunning: ")[1:]
    assert result.returncode == 0, runs[-1] if runs else result.stderr
    assert len(runs) == len(files)
    return [run.split("\n")[1] for run in runs]


@pytest.mark.parametrize("target", sorted(folder.name for folder in FOUND.iterdir()))
def test_what_the_fuzzers_found_stays_mended(target, tmp_path):
    outcomes(target, sorted((FOUND / target).iterdir()), tmp_path)


@pytest.mark.parametrize("target", MUTANTS)
def test_a_seeded_round_finds_nothing(target, tmp_path):
    seeds = write_seeds(target, tmp_path / "seeds")
    count = MUTANTS[target]
    subprocess.run(command(target, "--mutate", tmp_path, count, *seeds), check=True)
    said = outcomes(target, [tmp_path / str(number) for number in range(count)], tmp_path)
    # Mutants that all end at the parser would test little, and so would harmless ones.
    assert 0.1 < said.count("accepted") / count < 0.9
