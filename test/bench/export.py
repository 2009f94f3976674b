"""Exports one model to ONNX. This alone needs PyTorch, and runs in an environment of its own."""

import argparse
from pathlib import Path
from typing import Any

import onnx
import timm
import torch
import transformers

from bench.inputs import images


def seeded_classifier(architecture: str) -> Any:
    """Random weights, with batch norms that have measured them, as they would after training."""
    torch.manual_seed(0)
    model = timm.create_model(architecture)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, 0.5, 0.5)
            module.momentum = None
    with torch.no_grad():
        model.train()(torch.from_numpy(images(16, 224, 224, seed=1)))
    return model


def export_classifier(repository: str, output: Path, keep_batch_norm: bool) -> str:
    """Exports a timm model, and says where its weights came from."""
    name = repository.removeprefix("timm/")
    try:
        model, weights = timm.create_model(name, pretrained=True), repository
    except OSError:
        print(f"{repository} cannot be downloaded, so its weights will be seeded")
        model, weights = seeded_classifier(name), "seeded"
    # Only the tracing exporter can leave batch norm alone and still write a tidy graph.
    options = {"dynamo": False, "do_constant_folding": False} if keep_batch_norm else {}
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 3, 224, 224),),
        output,
        input_names=["image"],
        output_names=["logits"],
        external_data=False,
        verbose=False,
        **options,
    )
    return weights


def export_encoder(repository: str, output: Path) -> None:
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False).eval()
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = {name: torch.ones(2, 16, dtype=torch.int64) for name in names}
    example["attention_mask"][1, 8:] = 0
    torch.onnx.export(
        model,
        (),
        output,
        kwargs=example,
        input_names=names,
        output_names=["last_hidden_state"],
        dynamic_shapes={name: {0: "batch", 1: "sequence"} for name in names},
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("repository", help="on Hugging Face: a timm model, or a BERT encoder")
    parser.add_argument("--keep-batch-norm", action="store_true")
    arguments = parser.parse_args()

    weights = arguments.repository
    if arguments.repository.startswith("timm/"):
        weights = export_classifier(weights, arguments.output, arguments.keep_batch_norm)
    else:
        export_encoder(weights, arguments.output)
    arguments.output.with_name("weights.txt").write_text(weights)
    onnx.checker.check_model(arguments.output)


if __name__ == "__main__":
    main()
