"""The compiler's time and memory on made-up models of two sizes, one ten times the other."""

import shutil
from functools import partial
from pathlib import Path

import onnx

from bench.cache import UnavailableError
from bench.exports import Source
from bench.graphs import GRAPHS, save_heavy
from bench.measure import Facts, compile_library
from bench.models import Model
from bench.tables import megabytes, table
from bench.trials import Trial

NODES = (2_000, 20_000)
WEIGHT_BYTES = (300_000_000, 3_000_000_000)
# The model's own weights, and two of the packed ones.
COPIES_ON_DISK = 3
RUNS = 3

TITLES = {
    "weights": "Dense layers, 0.3 and 3 GB",
    "elementwise": "Elementwise chain",
    "parameters_only": "Chain on weights alone",
    "shape_arithmetic": "Shape arithmetic",
    "views": "Reshapes and transposes",
    "equal_blocks": "Residual blocks",
    "dynamic_blocks": "The same with a dynamic extent",
    "convolutions": "Convolutions with batch norm",
    "distinct_blocks": "Blocks that share no kernel",
    "branches": "Branches in a row",
    "many_users": "Products of one input, joined",
    "many_inputs": "An input for each node",
    "many_outputs": "An output for each node",
}
# Each file is only a name until a trial writes it.
MODELS = {
    name: Model(title, partial(Source, Path(name), "seeded"), dict)
    for name, title in TITLES.items()
}


def at_two_sizes(trial: Trial) -> Facts:
    kind, model = trial.file.name, trial.folder / "model.onnx"
    costs = []
    for size in WEIGHT_BYTES if kind == "weights" else NODES:
        if kind in GRAPHS:
            onnx.save(GRAPHS[kind](size), model)
        elif shutil.disk_usage(trial.folder).free > (COPIES_ON_DISK + 1) * size:
            save_heavy(model, size)
        else:
            raise UnavailableError("the disk is too small")
        flags = ["-j1", *trial.options.flags]
        runs = [compile_library(model, trial.folder / "libmodel.so", flags) for _ in range(RUNS)]
        costs.append({"size": size} | min(runs, key=lambda run: run["cpu_seconds"]))
    return {"compilations": costs}


def scaling_table(results: list[Facts]) -> str:
    rows = [["Model", "CPU time, small", "Large", "Ratio", "Peak memory, small", "Large", "Ratio"]]
    for result in results:
        rows.append([result["title"]])
        for key, show in [("cpu_seconds", "{:.2f} s".format), ("peak_resident_bytes", megabytes)]:
            small, large = (cost[key] for cost in result["compilations"])
            rows[-1] += [show(small), show(large), f"{large / small:.1f}"]
    return table(rows)
