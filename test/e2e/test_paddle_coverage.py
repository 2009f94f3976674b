"""Every op of Paddle's table is in a program that test_paddle.py compares with the framework."""

import re

from paddle_files import FIXTURES, FORMATS, PROGRAMS
from support import run_ingot


def saved(folder):
    programs = [program for program in PROGRAMS if program.startswith(f"{folder}/")]
    programs += [f"{folder}/startup/startup"]
    return b"".join((FIXTURES / f"{name}{FORMATS[folder]}").read_bytes() for name in programs)


def test_every_op_has_a_case():
    section = run_ingot("operators").stdout.split("## PaddlePaddle")[1].split("##")[0]
    rows = [re.findall(r"`(\w+)`", row) for row in section.splitlines() if row.startswith("| `")]
    old = saved("program_desc")
    pir = {name.decode().rstrip("_") for name in re.findall(rb'"#":\s*"1\.(\w+)"', saved("pir"))}

    def has_case(name, *pir_names):
        # An op's type is field 3 of its message, and has its length before it.
        return b"\x1a" + bytes([len(name)]) + name.encode() in old or pir & {*pir_names}

    lacking = [row[0] for row in rows if not has_case(*row)]
    assert not lacking, f"no fixture has {' '.join(lacking)}"
    unseen = {name for row in rows for name in row[1:]} - pir
    assert not unseen, f"no PIR fixture has {' '.join(sorted(unseen))}"
    assert len(rows) >= 150
