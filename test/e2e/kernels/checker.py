"""Compiles many cases as one model, and holds each output against its float64 value."""

import math
import os
import re
import subprocess

import numpy as np
import pytest

from kernels import targets
from kernels.graph import CALLS, Case, write_module
from support import assert_close


def assert_calls_match(runner, library, calls, expected):
    """Each call gives its (name, array) pairs in `expected`, and the same bits on two threads."""
    types = [(y.dtype, y.ndim) for _, y in expected[0]]
    alone = targets.call(runner, library, calls, types, threads=1, guard="end")
    shared = targets.call(runner, library, calls, types, threads=2, guard="start")
    for call, outputs in enumerate(expected):
        for (name, y), one, two in zip(outputs, alone[call], shared[call], strict=True):
            label = f"{name} of call {call} "
            assert_close(one, y, label)
            assert one.tobytes() == two.tobytes(), f"{label}differs on two threads"


class Checker:
    """`kernel` is a pattern that the descriptions of each case's CPU kernels match, or None."""

    def __init__(self, target, rng, directory, runners, rounds):
        self.target, self.rng, self.rounds = target, rng, rounds
        self.directory, self.runners = directory, runners

    def random(self, build, count, kernel, flags=()):
        """Checks `count` cases that `build(case)` returns, or the target's share of them."""
        for _ in range(self.rounds):
            self._check([build] * math.ceil(count * self.target.share), kernel, flags)

    def each(self, builds, kernel, flags=()):
        """Checks a case from each of `builds`, or from the target's share of them."""
        for _ in range(self.rounds):
            order = self.rng.permutation(len(builds))[: math.ceil(len(builds) * self.target.share)]
            self._check([builds[i] for i in order], kernel, flags)

    def _check(self, builds, kernel, flags):
        first = int(self.rng.integers(2))
        cases = [Case(f"c{i}", self.rng, (first + i) % 2 == 1) for i in range(len(builds))]
        for case, build in zip(cases, builds, strict=True):
            case.finish(build(case))
        if fault := self._fault(cases, self.directory, kernel, flags):
            # Alone, each failing case is a small model to debug.
            faults = [self._fault([c], self.directory / c.name, kernel, flags) for c in cases]
            pytest.fail("\n\n".join(filter(None, faults)) or f"only together: {fault}", False)

    def _fault(self, cases, directory, kernel, flags):
        directory.mkdir(exist_ok=True)
        try:
            self._verify(cases, directory, kernel, flags)
        except AssertionError as error:
            dimensions = ", ".join(f"{d} = {d.sizes}" for case in cases for d in case.dimensions)
            return f"{error}\nin {directory / 'model.mlir'} {dimensions}"
        return None

    def _verify(self, cases, directory, kernel, flags):
        write_module(cases, directory / "model.mlir")
        library = self.target.compile(directory / "model.mlir", *flags)
        if not self.target.runs_here:
            return
        if kernel and self.target is not targets.CUDA:
            self._assert_each_uses(kernel, cases, library)
        inputs = [x for case in cases for x in case.inputs]
        outputs = [y for case in cases for y in case.outputs]
        calls = [[x.values[call].astype(x.dtype) for x in inputs] for call in range(CALLS)]
        with np.errstate(over="ignore"):
            expected = [
                [(y.name, y.values[call].astype(y.dtype)) for y in outputs] for call in range(CALLS)
            ]
        assert_calls_match(self.target.build_runner(self.runners), library, calls, expected)

    def call(self, library, calls, output_types, **options):
        runner = self.target.build_runner(self.runners)
        return targets.call(runner, library, calls, output_types, **options)

    def _assert_each_uses(self, kernel, cases, library):
        command = [*self.target.build_runner(self.runners), library]
        steps = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for case in cases:
            used = "; ".join(re.findall(rf"^{case.name} (.*)", steps, re.MULTILINE))
            assert re.search(kernel, used), f"the kernels do not match {kernel!r}: {used}"


def checker_fixture(choices=targets.TARGETS):
    """A fixture that runs its test once for each target, with a `Checker` for it."""

    @pytest.fixture(params=choices, ids=lambda target: target.name)
    def check(request, rng, tmp_path, tmp_path_factory):
        target = request.param
        # Where AVX-512 cannot run, its kernels must still compile.
        if target is not targets.AVX512:
            target.require_running()
        default = 4 if request.config.getoption("--full") else 1
        rounds = int(os.environ.get("INGOT_KERNEL_ROUNDS", default))
        return Checker(target, rng, tmp_path, tmp_path_factory.getbasetemp(), rounds)

    return check
