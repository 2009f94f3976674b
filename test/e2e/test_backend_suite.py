"""ONNX's backend suite, and the table of operators in the manual."""

import json
import subprocess
import sys

import backend_suite
from backend_suite import PASSING, Verdict, list_lines
from support import ROOT, run_ingot


def test_backend_suite(tmp_path, record_property):
    report = tmp_path / "verdicts.json"
    # In a process of its own, since pytest's has threads and must not fork.
    command = [sys.executable, backend_suite.__file__, "--jobs", "2", "--json", report]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert report.exists(), run.stderr
    record_property("totals", run.stdout.splitlines()[-1])
    outcomes = json.loads(report.read_text())

    faults = {n: o for n, o in outcomes.items() if o[0] in (Verdict.WRONG, Verdict.CRASHED)}
    assert not faults
    listed, passing = set(PASSING.read_text().splitlines()), list_lines(outcomes)
    assert not passing - listed, (
        "list them: build/venv/bin/python test/e2e/backend_suite.py --extend"
    )
    assert not {line: outcomes.get(line.split()[0]) for line in listed - passing}


def test_operator_table_is_current():
    page = (ROOT / "docs" / "operators.md").read_text()
    assert page == run_ingot("operators").stdout, "build/bin/ingot operators > docs/operators.md"
