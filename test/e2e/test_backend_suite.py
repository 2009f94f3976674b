"""ONNX's backend suite, and the table of operators in the manual."""

import json
import subprocess
import sys

import backend_suite
from backend_suite import PASSING, Verdict, list_lines
from support import ROOT, run_ingot


def judge(tmp_path, record_property, *options):
    report = tmp_path / "verdicts.json"
    # In a process of its own, since pytest's has threads and must not fork.
    command = [sys.executable, backend_suite.__file__, "--jobs", "2", "--json", report, *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert report.exists(), run.stderr
    record_property("totals", run.stdout.splitlines()[-1])
    outcomes = json.loads(report.read_text())

    faults = {n: o for n, o in outcomes.items() if o[0] in (Verdict.WRONG, Verdict.CRASHED)}
    assert not faults
    return outcomes


def test_backend_suite(tmp_path, record_property):
    outcomes = judge(tmp_path, record_property)
    listed, passing = set(PASSING.read_text().splitlines()), list_lines(outcomes)
    assert not passing - listed, (
        "list them: build/venv/bin/python test/e2e/backend_suite.py --extend"
    )
    assert not {line: outcomes.get(line.split()[0]) for line in listed - passing}


def test_on_the_stand_in_gpu(tmp_path, record_property, request):
    every = 1 if request.config.getoption("--full") else 7
    outcomes = judge(tmp_path, record_property, "--target=cuda", f"--every={every}")
    listed = {line for line in PASSING.read_text().splitlines() if line.split()[0] in outcomes}
    others = {line: outcomes[line.split()[0]][0] for line in listed - list_lines(outcomes)}
    assert set(others.values()) <= {Verdict.PASS_ON_HOST}, others
    assert len(others) <= 0.05 * len(listed)


def test_operator_table_is_current():
    page = (ROOT / "docs" / "operators.md").read_text()
    assert page == run_ingot("operators").stdout, "build/bin/ingot operators > docs/operators.md"
