"""Nothing that a release gave its users has gone. A record in released/ is never edited."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest

from public_interface import public_interface
from support import ROOT, make_model, node

RECORDS = sorted((Path(__file__).parent / "released").glob("*.txt"))
# A reader learns from the version whether the other side's struct has a field.
VERSIONED_STRUCTS = {
    "INGOT_MODEL_VERSION": r"ingot_model|ingot_\w+_info",
    "INGOT_OP_VERSION": r"ingot_op|ingot_op_\w+",
    "INGOT_WEIGHTS_VERSION": r"ingot_weights_header",
}
# Callers allocate these, and do not say how large they are.
CLOSED_STRUCTS = r"ingot_shape|ingot_tensor"


@pytest.fixture(scope="module")
def current():
    return public_interface()


def versions(lines):
    return {line.split()[1]: int(line.split()[2]) for line in lines if line.startswith("version ")}


def fields(lines, structs):
    return {line for line in lines if re.match(f"field ({structs}) ", line)}


def test_releases_still_hold(current):
    assert RECORDS
    for record in RECORDS:
        released = record.read_text().splitlines()
        lost = [x for x in released if x not in current and not x.startswith("version ")]
        assert not lost, f"programs for {record.stem} would break"
        assert fields(current, CLOSED_STRUCTS) == fields(released, CLOSED_STRUCTS)
        for macro, structs in VERSIONED_STRUCTS.items():
            added = fields(current, structs) - fields(released, structs)
            least = versions(released)[macro] + bool(added)
            assert versions(current)[macro] >= least, f"raise {macro} for {added}"


def test_manual_gives_the_current_versions(current):
    page = (ROOT / "docs" / "compatibility.md").read_text()
    stated = dict(re.findall(r"^\| [^|]*\[([\w ]+)\][^|]*\| (\d+) \|", page, re.MULTILINE))
    rows = {"descriptor": "MODEL", "weights file": "WEIGHTS", "custom operator": "OP"}
    for row, kind in rows.items():
        assert int(stated[row]) == versions(current)[f"INGOT_{kind}_VERSION"], row


def test_state_in_format_1_resumes(load):
    """The library holds a cache with room to spare; what is saved is the model's own tensor."""
    inputs = {"x": [2, 1], "past": [2, "length"]}
    nodes = [node("Concat", "past x", "present", axis=1), node("Neg", "present", "y")]
    net = load(make_model(nodes, inputs, "y present"), "--state", "past=present")
    saved = np.frombuffer(struct.pack("<4f", 1, 2, 4, 5), "<f4").reshape(2, 2)
    net.set_states({"past": saved})
    assert net.run({"x": np.float32([[3], [6]])})["y"].tolist() == [[-1, -2, -3], [-4, -5, -6]]
    assert net.get_states()["past"].tobytes() == struct.pack("<6f", 1, 2, 3, 4, 5, 6)
