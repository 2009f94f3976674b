"""Which kernels a model is compiled into."""

import subprocess

from kernels.targets import NATIVE
from support import compile_model


def steps_of(model, directory):
    """A line for each launch in the library: the node's name, and then the kernel's description."""
    command = [*NATIVE.build_runner(directory), compile_model(model, directory)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
