"""Runs the command line under caps on memory, stack and time."""

import subprocess

import written_models as w
from support import INGOT


def capped(*arguments, status, seconds=20):
    """The command line with 2 GiB of memory, 1 MiB of stack, and files of 400 MiB."""
    caps = [f"--data={2 << 30}", f"--stack={1 << 20}", f"--fsize={400 << 20}", f"--cpu={seconds}"]
    command = ["prlimit", *caps, "--core=0", INGOT, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr[-2000:]
    return result


def compile_files(files, folder, *flags, status=0):
    model, library = w.write(files, folder), folder / "libm.so"
    return capped("compile", model, "-o", library, "-j2", *flags, status=status).stderr
