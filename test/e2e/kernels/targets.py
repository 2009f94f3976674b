"""The processors that kernels are tested for, and how to run a library built for each."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from cuda import stand_in
from support import ROOT, compile_model

ARM_ROOT = Path("/usr/aarch64-linux-gnu")
X86_64_V3 = {"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"}
X86_64_V4 = X86_64_V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}


class RunError(AssertionError):
    """The library returned a status or crashed."""


@dataclass(frozen=True)
class Target:
    name: str
    flags: tuple = ()
    # How many random cases it gets, relative to the host.
    share: float = 1
    machine: str = platform.machine()
    features: frozenset = frozenset()
    vector_shape: str | None = None

    @property
    def emulated(self):
        return self.machine != platform.machine()

    @property
    def runs_here(self):
        if self.emulated:
            has_libc = (ARM_ROOT / "lib" / "Scrt1.o").exists()
            return self.machine == "aarch64" and has_libc and bool(shutil.which("qemu-aarch64"))
        return self.features <= set(Path("/proc/cpuinfo").read_text().split())

    def require_running(self):
        if not self.runs_here:
            pytest.skip(f"this machine can neither run nor emulate {self.name}")

    def compile(self, model, *flags):
        shape = {"INGOT_VECTOR_SHAPE": self.vector_shape} if self.vector_shape else {}
        with mock.patch.dict(os.environ, shape):
            return compile_model(model, model.parent, *self.flags, *flags)

    def build_runner(self, directory):
        runner = directory / f"runner-{self.machine}"
        source = Path(__file__).with_name("runner.c")
        command = ["clang-22", "-fuse-ld=lld", f"-I{ROOT}", source, "-o", runner]
        if self.emulated:
            # The cross libc comes without GCC's start files, which this program does not need.
            command += ["--target=aarch64-linux-gnu", "-nostdlibinc", f"-isystem{ARM_ROOT}/include"]
            command += ["-nostdlib", ARM_ROOT / "lib/Scrt1.o", ARM_ROOT / "lib/libc.so.6"]
        if not runner.exists():
            subprocess.run(command, check=True)
        if self is CUDA:
            return ["env", f"LD_LIBRARY_PATH={stand_in.FOLDER}", runner]
        return ["qemu-aarch64", "-L", ARM_ROOT, runner] if self.emulated else [runner]


def _x86(cpu, share, features=()):
    flags = ("--triple", "x86_64-linux-gnu", "--cpu", cpu)
    return Target(cpu, flags, share, "x86_64", frozenset(features))


NATIVE = Target("native", ("--cpu", "native"))
AVX512 = _x86("x86-64-v4", 0.25, X86_64_V4)
NEON = Target("neon", ("--triple", "aarch64-linux-gnu"), 0.25, "aarch64")
CUDA = Target("cuda", ("--target", "cuda"), 0.5)
INSTRUCTION_SETS = [NATIVE, _x86("x86-64-v3", 0.5, X86_64_V3), _x86("x86-64", 0.25), NEON]
# The last one has AVX-512's tiles in the host's instructions, so that any machine checks them.
CPUS = [*INSTRUCTION_SETS, AVX512, Target("512x32", share=0.25, vector_shape="512x32")]
TARGETS = [*CPUS, CUDA]


def call(runner, library, calls, output_types, threads=1, guard="end"):
    """The outputs for each list of inputs in `calls`; `output_types` holds (dtype, rank) pairs."""
    request = library.with_suffix(".calls")
    tensors = (np.array(x.shape, np.int64).tobytes() + x.tobytes() for call in calls for x in call)
    request.write_bytes(b"".join(tensors))
    command = [str(word) for word in (*runner, library, len(calls), threads, guard)]
    with request.open("rb") as file:
        process = subprocess.run(command, stdin=file, capture_output=True, check=False, timeout=300)
    if process.returncode != 0:
        line = f"{' '.join(command)} < {request}"
        raise RunError(f"{line} ended with {process.returncode}\n{process.stderr.decode()}")
    offset = 0

    def take(dtype, count):
        nonlocal offset
        array = np.frombuffer(process.stdout, dtype, count, offset)
        offset += array.nbytes
        return array

    def take_tensor(dtype, rank):
        shape = take(np.int64, rank)
        return take(dtype, shape.prod()).reshape(shape)

    return [[take_tensor(*output) for output in output_types] for _ in calls]
