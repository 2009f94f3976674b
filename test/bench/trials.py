"""What each suite measures of one model. A trial gives the facts for a row of the record."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bench.accuracy import OnnxReference, Reference
from bench.cache import UnavailableError
from bench.contenders import CContender, Entry, build_caller
from bench.engines import ENGINES
from bench.environments import python_of
from bench.iree_modules import iree_module
from bench.machine import cpu_features, usable_cpus
from bench.measure import Facts, compile_library, line_up, race, rounded, summarise, take_turns
from bench.models import Model
from support import INGOT, Tensors

COMPILATIONS = 3
PROFILES = 3
SETTLE_SECONDS, IDLE_SECONDS = 0.1, 0.5


@dataclass(frozen=True)
class Options:
    threads: list[int]
    rounds: int
    # Those that may run, of each model's.
    peers: list[str]
    # For `ingot compile`.
    flags: list[str]


@dataclass
class Trial:
    model: Model
    options: Options
    # For files that last as long as the trial.
    folder: Path

    @cached_property
    def file(self) -> Path:
        return self.model.source().file

    @cached_property
    def inputs(self) -> Tensors:
        return self.model.inputs()

    @cached_property
    def reference(self) -> Reference | None:
        is_plain = self.file.suffix == ".onnx" and not self.model.generates
        similar = [self.model.inputs_at(*size) for size in self.model.similar_sizes]
        return OnnxReference(self.file, self.inputs, similar) if is_plain else None

    def compile(self, flags: list[str], name: str = "model") -> tuple[Entry, Facts]:
        library = self.folder / f"lib{name}.so"
        cost = compile_library(self.file, library, [*flags, *self.options.flags])
        return Entry("ingot", library, self.model.generates), cost

    def peers(self, names: tuple[str, ...]) -> tuple[dict[str, Entry], dict[str, Facts]]:
        """Those that can be entered, and why each of the others cannot."""
        entries, absent = {}, {}
        for name in filter(self.options.peers.__contains__, names):
            try:
                if environment := ENGINES[name].environment:
                    python_of(environment)
                file = iree_module(self.file, self.inputs) if name == "iree" else self.file
                entries[name] = Entry(name, file, self.model.generates)
            except UnavailableError as error:
                absent[name] = {"left_out": str(error)}
        return entries, absent

    def races(self, entries: dict[str, Entry], absent: dict[str, Facts] | None = None) -> Facts:
        rounds = self.options.rounds
        return {
            str(count): race(entries, self.inputs, usable_cpus()[:count], rounds, self.reference)
            | (absent or {})
            for count in self.options.threads
        }

    def callers(self) -> dict[str, Entry]:
        peer = Entry("onnxruntime", self.file, caller=build_caller("onnxruntime", self.folder))
        ours, _ = self.compile(self.model.compile_flags)
        ours = replace(ours, caller=build_caller("ingot", self.folder))
        return {"ingot": ours, "onnxruntime": peer}


def beside_peers(trial: Trial) -> Facts:
    peers, absent = trial.peers(trial.model.peers)
    ours, cost = trial.compile(trial.model.compile_flags)
    return {"compilation": cost, "threads": trial.races({"ingot": ours} | peers, absent)}


def dynamic_beside_static(trial: Trial) -> Facts:
    if not trial.model.dimensions:
        raise UnavailableError("it has no dynamic dimensions")
    dynamic, _ = trial.compile(list(trial.model.naming_flags), "dynamic")
    static, _ = trial.compile(trial.model.compile_flags, "static")
    peers, absent = trial.peers(() if trial.reference else trial.model.peers[:1])
    return {"threads": trial.races({"dynamic": dynamic, "static": static} | peers, absent)}


def bfloat16_beside_float32(trial: Trial) -> Facts:
    if not {"avx512_bf16", "bf16"} & set(cpu_features()):
        raise UnavailableError("this CPU has no bfloat16 instructions")
    wide, _ = trial.compile(trial.model.compile_flags)
    narrow, _ = trial.compile([*trial.model.compile_flags, "--precision=bf16"], "narrow")
    peers, absent = trial.peers(("openvino-bf16",))
    rough = {n: replace(e, approximates=True) for n, e in ({"ingot-bf16": narrow} | peers).items()}
    return {"threads": trial.races({"ingot": wide} | rough, absent)}


def linear_layers_on_avx2(trial: Trial) -> Facts:
    if "avx2" not in cpu_features():
        raise UnavailableError("this CPU has no AVX2")
    ours, _ = trial.compile([*trial.model.compile_flags, "--cpu=x86-64-v3"])
    with line_up({"ingot": ours}, trial.inputs, usable_cpus(), trial.reference):
        pass

    def profile(threads: int) -> Facts:
        cpus = ",".join(map(str, usable_cpus()[:threads]))
        command = [str(INGOT), "bench", str(ours.file), f"--threads={threads}", "--seconds=1"]
        pinned = ["taskset", "--cpu-list", cpus, *command, "--profile", "--json"]
        report = json.loads(subprocess.check_output(pinned))
        linear = [step for step in report["steps"] if step["description"].startswith("contraction")]
        milliseconds = sum(step["ms"] for step in linear)
        rate = sum(step["ms"] * step["gflops_per_s"] for step in linear) / milliseconds
        return {
            "ms": report["median_ms"],
            "linear_ms": milliseconds,
            "gflops_per_s": rate,
            "peak_gflops_per_s": report["peak_gflops_per_s"]["f32"],
        }

    def typical(threads: int) -> Facts:
        runs = [profile(threads) for _ in range(PROFILES)]
        # Noise only ever lowers a measured peak, and would then flatter the share.
        peak = {"peak_gflops_per_s": max(run["peak_gflops_per_s"] for run in runs)}
        medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        return {key: rounded(value) for key, value in (medians | peak).items()}

    return {"profiles": {str(threads): typical(threads) for threads in trial.options.threads}}


def called_from_c(trial: Trial) -> Facts:
    return {"threads": trial.races(trial.callers())}


def start_up(trial: Trial) -> Facts:
    """Each round starts a process, with the files that it reads already in the page cache."""
    entries, reference = trial.callers(), trial.reference
    assert reference

    def starts(cpus: list[int]) -> Facts:
        times: dict[str, list[float]] = {name: [] for name in entries}
        facts = {}
        for _ in range(1 + trial.options.rounds):
            for name, entry in entries.items():
                with closing(CContender(entry, trial.inputs, cpus, reference.expected)) as process:
                    times[name].append(1000 * process.seconds_to_first_result)
                    facts[name] = {
                        "version": process.version,
                        "error": rounded(reference.check(process.outputs)),
                        "peak_resident_bytes": process.peak_resident_bytes(),
                    }
        return {name: summarise(times[name][1:]) | facts[name] for name in entries}

    return {"threads": {str(n): starts(usable_cpus()[:n]) for n in trial.options.threads}}


@contextmanager
def kept_busy(cpu: int) -> Iterator[None]:
    command = ["taskset", "--cpu-list", str(cpu), sys.executable, "-c", "while True: pass"]
    with subprocess.Popen(command) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def with_a_busy_core(trial: Trial) -> Facts:
    """Means and not medians, since it is the calls that lose their core that count."""
    cpus = usable_cpus()[:2]
    if len(cpus) < 2:
        raise UnavailableError("it takes two CPUs")
    ours, _ = trial.compile(trial.model.compile_flags)
    engines = {"ingot": ours} | trial.peers(("onnxruntime", "openvino"))[0]
    entries = {
        f"{name} {count}": replace(entry, threads=count)
        for name, entry in engines.items()
        for count in (1, 2)
    }
    with line_up(entries, trial.inputs, cpus, trial.reference) as (contenders, facts):
        with kept_busy(cpus[1]):
            timings = take_turns(contenders, trial.options.rounds, statistics.fmean)
        for name in filter(contenders.__contains__, (f"{engine} 2" for engine in engines)):
            facts[name]["idle_share"] = round(
                contenders[name].idle_share(SETTLE_SECONDS, IDLE_SECONDS), 5
            )
    results = {name: timings.get(name, {}) | facts[name] for name in entries}
    return {"threads": {n: {name: results[f"{name} {n}"] for name in engines} for n in "12"}}


def compilation(trial: Trial) -> Facts:
    costs = [trial.compile(trial.model.compile_flags)[1] for _ in range(COMPILATIONS)]
    files = [trial.file, *trial.file.parent.glob(f"{trial.file.stem}.pdiparams")]
    return {
        "model_bytes": sum(file.stat().st_size for file in files),
        "compilation": sorted(costs, key=lambda cost: cost["seconds"])[COMPILATIONS // 2],
    }
