"""Runs the offline cases of ONNX's backend suite, and gives each a verdict.

Inputs stay run-time inputs. One is bound with --const only if the compiler's refusal asks for that
and it chooses axes.
"""

import argparse
import enum
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "runtime" / "python"))
import ingot  # noqa: E402
from cuda import stand_in  # noqa: E402

INGOT = os.environ.get("INGOT_EXECUTABLE", ROOT / "build" / "bin" / "ingot")
PASSING = Path(__file__).with_name("backend_suite_passing.txt")
KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")
SECONDS_UNTIL_HUNG = 300
# Where the exact result is 0, these store 1.9e-7 of float32 rounding, which is beyond the suite's
# tolerance. They never count as passes, and are held to the same tolerance against float64.
NOISY_INVERSE_DFTS = ("test_dft_inverse", "test_dft_inverse_opset19")


class Verdict(enum.StrEnum):
    PASS = "pass"
    PASS_WITH_CONST = "pass with --const"
    PASS_ON_HOST = "pass with a step on the host"
    REFUSED = "refused"
    STORED_OUTPUT_OFF = "right, but the stored output is off"
    WRONG = "wrong"
    CRASHED = "crashed"


Outcome = tuple[Verdict, str]


def read_tensors(folder: Path, prefix: str) -> list[NDArray[Any]]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    files = (folder / f"{prefix}_{number}.pb" for number in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def chooses_axes(graph: onnx.GraphProto, name: str) -> bool:
    """Whether the input's values reach an operand that ONNX's schema calls `axes` or `axis`."""
    reached = {name}
    for node in graph.node:
        if node.op_type in ("Shape", "Size") or reached.isdisjoint(node.input):
            continue
        formal = onnx.defs.get_schema(node.op_type, node.domain).inputs
        for operand, parameter in zip(node.input, formal, strict=False):
            if operand in reached and parameter.name in ("axes", "axis"):
                return True
        reached.update(filter(None, node.output))
    return False


def judge_data_set(case: TestCase, data: Path, scratch: Path, target: str) -> Outcome:
    model = data.parent / "model.onnx"
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    library = scratch / "libcase.so"
    command = [INGOT, "compile", model, "-o", library, "--quiet", "--target", target]
    bound: list[str] = []
    while (compiled := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
        message = " ".join(compiled.stderr.replace(f"{model}: ", "").split())
        if compiled.returncode != 1 or not message or "internal error" in message:
            return Verdict.CRASHED, f"the compiler ended with {compiled.returncode}: {message}"
        asked = [
            name
            for name in names
            if name not in bound and re.search(rf"--const {re.escape(name)}(?!\w)", message)
        ]
        if not asked or not chooses_axes(graph, asked[0]):
            return Verdict.REFUSED, message
        file = scratch / f"{len(bound)}.npy"
        np.save(file, read_tensors(data, "input")[names.index(asked[0])])
        command += ["--const", f"{asked[0]}={file}"]
        bound.append(asked[0])

    inputs = dict(zip(names, read_tensors(data, "input"), strict=True))
    if target == "cuda":
        stand_in.driver()
    net = ingot.load(library, threads=1)
    try:
        results = net.run({name: value for name, value in inputs.items() if name not in bound})
    except ingot.IngotError as error:
        # Any other status takes valid data for faulty.
        if "is not supported" not in str(error):
            raise
        return Verdict.REFUSED, str(error)
    outputs = [results[tensor.name].view(tensor.element) for tensor in net.outputs]
    if case.name in NOISY_INVERSE_DFTS:
        exact = np.fft.ifft(inputs["x"].astype(np.float64) @ [1, 1j], axis=1)
        parts = np.stack([exact.real, exact.imag], -1).astype(np.float32)
        Runner.assert_similar_outputs([parts], outputs, case.rtol, case.atol)
        return Verdict.STORED_OUTPUT_OFF, "it matches NumPy's transform in float64"
    Runner.assert_similar_outputs(read_tensors(data, "output"), outputs, case.rtol, case.atol)
    if net.host_steps:
        return Verdict.PASS_ON_HOST, "; ".join(net.host_steps)
    return (Verdict.PASS_WITH_CONST, " ".join(bound)) if bound else (Verdict.PASS, "")


def judge(case: TestCase, scratch: Path, target: str, answer: Connection) -> None:
    signal.alarm(SECONDS_UNTIL_HUNG)
    try:
        (data,) = Path(str(case.model_dir)).glob("test_data_set_*")
        answer.send(judge_data_set(case, data, scratch, target))
    except Exception as error:
        answer.send((Verdict.WRONG, " ".join(f"{type(error).__name__}: {error}".split())))


def judge_all(cases: Sequence[TestCase], jobs: int, target: str) -> Iterator[tuple[str, Outcome]]:
    """Each case runs in a fork of its own, so that a signal is blamed on the right one."""
    context = multiprocessing.get_context("fork")
    waiting = list(reversed(cases))
    running: dict[Any, Any] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            case, scratch = waiting.pop(), tempfile.TemporaryDirectory()
            receiver, sender = context.Pipe(duplex=False)
            process = context.Process(target=judge, args=(case, Path(scratch.name), target, sender))
            process.start()
            sender.close()
            running[receiver] = case, process, scratch
        for ready in wait(list(running)):
            assert isinstance(ready, Connection)
            case, process, scratch = running.pop(ready)
            try:
                outcome = ready.recv()
            except EOFError:
                outcome = None
            process.join()
            scratch.cleanup()
            if outcome is None or process.exitcode != 0:
                outcome = Verdict.CRASHED, f"running the library ended with {process.exitcode}"
            yield case.name, outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions; one must occur in a name")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument(
        "--target", choices=["cpu", "cuda"], default="cpu", help="cuda: the stand-in"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only each Nth case")
    parser.add_argument("--json", type=Path, help="write every verdict here")
    parser.add_argument("--extend", action="store_true", help=f"add the passes to {PASSING.name}")
    arguments = parser.parse_args()

    wanted = re.compile("|".join(arguments.patterns))
    cases = [c for kind in KINDS for c in load_model_tests(kind=kind) if wanted.search(c.name)]
    cases = sorted(cases, key=lambda case: case.name)[:: arguments.every]
    if not cases:
        parser.error("no case has such a name")
    outcomes = {}
    for name, (verdict, detail) in judge_all(cases, arguments.jobs, arguments.target):
        outcomes[name] = verdict, detail
        if verdict != Verdict.PASS:
            print(f"{verdict}: {name}: {detail[:400]}", flush=True)

    counts = Counter(verdict for verdict, _ in outcomes.values())
    shown = [v for v in Verdict if v != Verdict.PASS_ON_HOST or arguments.target == "cuda"]
    print(f"{len(outcomes)} cases: " + ", ".join(f"{counts[v]} {v}" for v in shown))
    if arguments.json:
        arguments.json.write_text(json.dumps(outcomes, indent=1))
    if arguments.extend:
        PASSING.write_text("".join(f"{line}\n" for line in sorted(extended_list(outcomes))))
    return int(counts[Verdict.WRONG] + counts[Verdict.CRASHED] > 0)


def list_lines(outcomes: dict[str, Outcome]) -> set[str]:
    """The passes, as the list of passing cases spells them."""
    suffixes = {Verdict.PASS: "", Verdict.PASS_WITH_CONST: " --const"}
    return {name + suffixes[v] for name, (v, _) in outcomes.items() if v in suffixes}


def extended_list(outcomes: dict[str, Outcome]) -> set[str]:
    """No case ever leaves the list, and none comes to need --const."""
    lines = list_lines(outcomes) | set(PASSING.read_text().splitlines())
    return lines - {f"{line} --const" for line in lines}


if __name__ == "__main__":
    sys.exit(main())
