"""The parts of the benchmark. Each has its own part of the record and of docs/performance.md."""

from collections.abc import Callable
from typing import NamedTuple

from bench import models, scaling, tables, trials
from bench.measure import Facts
from bench.models import Model
from bench.setters import settable_beside_frozen


class Suite(NamedTuple):
    help: str
    models: dict[str, Model]
    measure: Callable[[trials.Trial], Facts]
    tabulate: Callable[[list[Facts]], str]
    rounds: int = 5

    def markdown(self, part: Facts) -> str:
        table = self.tabulate(part["results"]) if part["results"] else ""
        blocks = [table, "\n".join(tables.gaps(part)), tables.provenance(part)]
        return "\n\n".join(filter(None, blocks))


def some(*names: str) -> dict[str, Model]:
    return {name: models.MODELS[name] for name in names}


SUITES = {
    "f32": Suite(
        "float32 models beside ONNX Runtime, OpenVINO and IREE",
        models.MODELS,
        trials.beside_peers,
        tables.float32_tables,
        rounds=7,
    ),
    "int8": Suite(
        "quantised models beside the same peers",
        models.INT8_MODELS,
        trials.beside_peers,
        tables.peer_table,
    ),
    "bf16": Suite(
        "--precision bf16 beside float32, with its error",
        some("bert_base"),
        trials.bfloat16_beside_float32,
        tables.bfloat16_table,
    ),
    "avx2": Suite(
        "linear layers built for x86-64-v3, as a share of the FMA peak",
        some("bert_base"),
        trials.linear_layers_on_avx2,
        tables.peak_table,
    ),
    "small": Suite(
        "small models called from C, beside ONNX Runtime's C API",
        models.SMALL_MODELS,
        trials.called_from_c,
        tables.peer_table,
    ),
    "busy": Suite(
        "two threads against one while a core is kept busy, and the CPU used when idle",
        some("resnet50", "mobilenet_v2", "minilm"),
        trials.with_a_busy_core,
        tables.busy_table,
    ),
    "startup": Suite(
        "time and memory from a C program's start to its first result",
        some("resnet50"),
        trials.start_up,
        tables.start_up_table,
    ),
    "compile": Suite(
        "the compiler's time and memory",
        some("resnet18", "resnet50", "mobilenet_v2", "minilm", "bert_base"),
        trials.compilation,
        tables.compilation_table,
    ),
    "scaling": Suite(
        "the compiler's time and memory at 2,000 and 20,000 nodes, and 0.3 and 3 GB of weights",
        scaling.MODELS,
        scaling.at_two_sizes,
        scaling.scaling_table,
    ),
    "generation": Suite(
        "tokens a second with a key-value cache",
        models.GENERATING_MODELS,
        trials.beside_peers,
        tables.generation_table,
        rounds=3,
    ),
    "dynamic": Suite(
        "the library for all sizes beside the library for the one size",
        models.DYNAMIC_MODELS,
        trials.dynamic_beside_static,
        tables.dynamic_table,
    ),
    "setters": Suite(
        "every parameter settable beside the frozen library",
        {"resnet50_unfolded": models.fixed_classifier("ResNet-50", "resnet50_unfolded")},
        settable_beside_frozen,
        tables.setters_table,
        rounds=41,
    ),
    "paddle": Suite(
        "Paddle models beside Paddle Inference",
        models.PADDLE_MODELS,
        trials.beside_peers,
        tables.peer_table,
        rounds=3,
    ),
}
