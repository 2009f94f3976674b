"""Exports a network and computes what it should give. This runs in the exporter's environment.

`python -m gpu_kit.export NETWORK KIT FOLDER` adds the samples to KIT, and writes model.onnx and
rounding.json, the rounding error by length and precision, to FOLDER.
"""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch.nn import functional

from gpu_kit.catalogue import CATALOGUE, Network
from gpu_kit.runner.accuracy import allowance
from gpu_kit.runner.networks import build
from gpu_kit.runner.samples import Arrays, Sample

SIGNIFICANT_BITS = {"f32": None, "tf32": 11, "f16": 11, "bf16": 8}
OPERAND_COUNTS = {
    functional.conv2d: 2,
    functional.linear: 2,
    functional.scaled_dot_product_attention: 3,
}


class RoundedOperands(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Does what `--precision` allows, and nothing else."""

    def __init__(self, bits: int | None) -> None:
        super().__init__()
        self.bits = bits

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operands = list(args)
        if self.bits:
            for position in range(OPERAND_COUNTS.get(function, 0)):
                fraction, exponent = np.frexp(operands[position].numpy())
                rounded = np.ldexp(np.round(fraction * 2**self.bits), exponent - self.bits)
                operands[position] = torch.from_numpy(rounded)
        return function(*operands, **(kwargs or {}))


def export(module: Any, network: Network, file: Path) -> None:
    inputs = network.inputs(network.lengths[0])
    torch.onnx.export(
        module,
        tuple(torch.from_numpy(array[:2]) for array in inputs.values()),
        file,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes={name: dict(enumerate(network.dimensions)) for name in inputs},
        dynamo=False,
        # Folding would rename the weights, and merge batch norms into them.
        do_constant_folding=False,
    )
    # Only now, since the exporter merges weights that are equal.
    model = onnx.load(file)
    for weight in model.graph.initializer:
        weight.raw_data = bytes(len(weight.raw_data))
    onnx.save(model, file)


def evaluate(module: Any, inputs: Arrays, bits: int | None) -> NDArray[Any]:
    tensors = map(torch.from_numpy, inputs.values())
    with RoundedOperands(bits):
        output = module(*(each.double() if each.is_floating_point() else each for each in tensors))
    return np.asarray(output.numpy())


def main(name: str, kit: Path, folder: Path) -> None:
    network, module = CATALOGUE[name], build(name)
    export(module, network, folder / "model.onnx")
    module.double()
    precisions = {precision for each in network.builds for precision in each.precisions}
    errors = {}
    for length in network.lengths:
        inputs = network.inputs(length)
        output = functools.cache(functools.partial(evaluate, module, inputs))
        exact = output(None)
        Sample(inputs, {"output": exact.astype(np.float32)}).save(kit, f"{name}-{length}")
        errors[length] = {
            each: float(np.max(np.abs(output(SIGNIFICANT_BITS[each]) - exact)))
            for each in precisions
        }
        allowed = allowance(np.max(np.abs(exact)), max(errors[length].values()))
        if not min(np.max(np.abs(row)) for row in exact - np.roll(exact, 1, 0)) > 2 * allowed:
            sys.exit(f"{name} is badly conditioned: one input's result could pass for another's")
    (folder / "rounding.json").write_text(json.dumps(errors))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
