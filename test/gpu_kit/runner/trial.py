"""Checks and times one library."""

import tempfile
import traceback
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

import ingot

from . import seeded, sparse
from .accuracy import Error, WrongResultError, compare
from .gpu import buffers, gpu
from .manifest import Call, Case
from .samples import Arrays, Sample, draw
from .timing import Contender, Timing, race

# The runtime launches kernels one by one, then captures them, and from then on replays the graph.
DEVICE_CALLS = ("first", "second", "replayed")


@dataclass(frozen=True)
class Options:
    kit: Path
    # For each engine at each size. With 0, nothing is timed.
    seconds: float
    # Where PyTorch runs, if it does.
    pytorch: str | None


@dataclass
class Result:
    case: str
    size: str
    # Why the result is wrong or missing.
    failure: str | None = None
    error: Error | None = None
    host_steps: tuple[str, ...] = ()
    milliseconds: dict[str, Timing] = field(default_factory=dict)
    pytorch_errors: dict[str, float] = field(default_factory=dict)
    pytorch_failure: str | None = None


def load(kit: Path, case: Case) -> ingot.Model:
    if case.network is None:
        return ingot.load(case.library(kit), threads=1, stream=gpu().stream)
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "weights")
        sparse.restore(case.weights(kit), weights)
        net = ingot.load(
            case.library(kit), threads=1, weights=weights, verify_weights=True, stream=gpu().stream
        )
    for name, tensor in net.parameters.items():
        net.set_parameter(name, seeded.parameter(name, cast("tuple[int, ...]", tensor.shape)))
    return net


def time_beside_pytorch(
    ours: Contender, case: Case, sample: Sample, options: Options, result: Result
) -> None:
    if options.pytorch and case.network:
        from . import pytorch

        try:
            theirs, result.pytorch_errors = pytorch.contenders(
                case.network, case.precision, sample, options.pytorch
            )
        # That says nothing about Ingot's result.
        except Exception:
            result.pytorch_failure = traceback.format_exc()
        else:
            result.milliseconds = race({"ingot": ours} | theirs, options.seconds)
            return
    result.milliseconds = race({"ingot": ours}, options.seconds)


def try_call(net: ingot.Model, case: Case, call: Call, options: Options, result: Result) -> None:
    def check(how: str, outputs: Arrays, sample: Sample) -> None:
        try:
            error = compare(outputs, sample.expected, call.rounding_error, case.network is None)
        except WrongResultError as wrong:
            raise WrongResultError(f"{how}: {wrong}") from None
        result.error = max(error, result.error or error)

    sample = draw(options.kit, call, 0)
    check("through host pointers", net.run(sample.inputs), sample)

    names = [each.name for each in net.outputs if not each.depends_on_data]
    sized = {name: sample.expected[name] for name in names}
    with buffers(sample.inputs) as inputs, buffers(sized) as outputs:
        run = partial(net.run, inputs, out=outputs)

        def fetch(given: Arrays) -> Arrays:
            return given | {name: buffer.read() for name, buffer in outputs.items()}

        for turn, which in enumerate(DEVICE_CALLS, 1):
            sample = draw(options.kit, call, turn)
            for name, buffer in inputs.items():
                buffer.write(sample.inputs[name])
            for buffer in outputs.values():
                buffer.spoil()
            check(f"in the {which} call through device pointers", fetch(run()), sample)

        if case.network and options.seconds:
            time_beside_pytorch(Contender(run, gpu().wait), case, sample, options, result)
            check("after the timed calls", fetch({}), sample)


def try_case(case: Case, options: Options) -> list[Result]:
    results = []
    with load(options.kit, case) as net:
        for call in case.calls:
            result = Result(case.name, call.title, host_steps=net.host_steps)
            try:
                try_call(net, case, call, options, result)
            except WrongResultError as wrong:
                result = Result(case.name, call.title, failure=str(wrong))
            results.append(result)
    return results
