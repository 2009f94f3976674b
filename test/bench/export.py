"""Exports one model to ONNX. This needs PyTorch, and runs in an environment of its own."""

import argparse
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers

from bench.recipes import RECIPES, Recipe


def as_module(recipe: Recipe) -> Any:
    module = torch.nn.Module()
    module.model = recipe.model
    module.forward = lambda *inputs: tuple(recipe.forward(*inputs))
    return module.eval()


def export(recipe: Recipe, output: Path, exporter: str) -> None:
    axes = {name: dynamic for name, (_, dynamic) in recipe.inputs.items()}
    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamic_shapes": (tuple(axes.values()),)}
    else:
        # Folding constants is what merges batch norms into convolutions.
        fold = exporter != "torchscript-unfolded"
        options = {"dynamo": False, "dynamic_axes": axes, "do_constant_folding": fold}
    torch.onnx.export(
        as_module(recipe),
        tuple(example for example, _ in recipe.inputs.values()),
        output,
        input_names=list(recipe.inputs),
        output_names=recipe.outputs,
        external_data=False,
        verbose=False,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("repository", help="on Hugging Face")
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("exporter", choices=["dynamo", "torchscript", "torchscript-unfolded"])
    arguments = parser.parse_args()

    transformers.logging.set_verbosity_error()
    recipe = RECIPES[arguments.recipe](arguments.repository)
    export(recipe, arguments.output, arguments.exporter)
    weights = "seeded" if recipe.seeded else arguments.repository
    arguments.output.with_name("weights.txt").write_text(weights)
    onnx.checker.check_model(arguments.output)


if __name__ == "__main__":
    main()
