"""Where models come from. Those that are exported go into the cache when first asked for."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench.cache import CACHE, HUB_CACHE, UnavailableError, download
from bench.environments import TESTS, locked, python_of
from support import SHARED


class Export(NamedTuple):
    """The arguments of bench.export."""

    repository: str
    recipe: str
    exporter: str = "dynamo"


EXPORTS = {
    "resnet18": Export("timm/resnet18.a1_in1k", "fixed_classifier", "torchscript-unfolded"),
    "resnet50": Export("timm/resnet50.a1_in1k", "fixed_classifier"),
    "resnet50_unfolded": Export(
        "timm/resnet50.a1_in1k", "fixed_classifier", "torchscript-unfolded"
    ),
    "resnet50_dynamic": Export("timm/resnet50.a1_in1k", "classifier"),
    "mobilenet_v2": Export("timm/mobilenetv2_100.ra_in1k", "fixed_classifier"),
    "efficientnet_b0": Export("timm/efficientnet_b0.ra_in1k", "fixed_classifier"),
    "convnext_tiny": Export("timm/convnext_tiny.fb_in1k", "fixed_classifier"),
    "minilm": Export("sentence-transformers/all-MiniLM-L6-v2", "bert"),
    "bert_base": Export("google-bert/bert-base-uncased", "bert"),
    "vit_base": Export("google/vit-base-patch16-224", "vit", "torchscript"),
    "detr": Export("facebook/detr-resnet-50", "detr"),
    "whisper_encoder": Export("openai/whisper-tiny", "whisper_encoder", "torchscript"),
    "whisper_decoder": Export("openai/whisper-tiny", "whisper_decoder"),
    "distilgpt2": Export("distilbert/distilgpt2", "gpt2"),
    "distilgpt2_traced": Export("distilbert/distilgpt2", "gpt2", "torchscript"),
}

SPOKEN = [
    "The quick brown fox jumps over the lazy dog, and then it runs into the forest to find "
    "something to eat.",
    "Good morning. The train to London leaves at seven, from platform number three.",
]


class Source(NamedTuple):
    """A saved model, and where its weights are from: a repository, "published" or "seeded"."""

    file: Path
    weights: str


def made(name: str, make: Callable[[Path], object]) -> Path:
    """A model's folder in the cache. If it is absent, `make` fills it, whole or not at all."""
    folder = CACHE / "models" / name
    with locked(f"model-{name}"):
        if not folder.exists():
            print(f"Exporting {name} into {folder}", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            partial.mkdir(parents=True, exist_ok=True)
            make(partial)
            partial.rename(folder)
    return folder


def run_exporter(module: str, *arguments: str) -> None:
    subprocess.run(
        [str(python_of("exporter")), "-Wignore", "-m", module, *arguments],
        cwd=TESTS,
        env={**os.environ, "HF_HUB_CACHE": str(HUB_CACHE), "TORCH_LOGS": "-onnx"},
        check=True,
    )


def whisper_with_caches() -> Path:
    """A folder with encoder.onnx, decoder.onnx, and a transcript of each sentence as N.npz."""

    def export(folder: Path) -> None:
        if not shutil.which("espeak-ng"):
            raise UnavailableError("espeak-ng, which speaks the sentences, is not installed")
        for number, text in enumerate(SPOKEN):
            speech = str(folder / f"{number}.wav")
            subprocess.run(["espeak-ng", "-s", "140", "-w", speech, text], check=True)
        run_exporter("bench.whisper", str(folder))

    return made("whisper_with_caches", export)


def exported(name: str) -> Path:
    """The model's ONNX file. weights.txt beside it names the repository, or says "seeded"."""

    def export(folder: Path) -> None:
        run_exporter("bench.export", str(folder / "model.onnx"), *EXPORTS[name])

    return made(name, export) / "model.onnx"


def from_pytorch(name: str) -> Source:
    file = exported(name)
    return Source(file, file.with_name("weights.txt").read_text())


def from_paddle_vision(architecture: str, environment: str) -> Source:
    """One of paddle.vision.models, in the format that the environment's Paddle saves."""

    def save(folder: Path) -> None:
        script = TESTS / "e2e" / "paddle_fixtures" / "framework.py"
        command = [python_of(environment), script]
        subprocess.run([*command, "vision", architecture, folder / "model"], check=True)

    folder = made(f"{environment}-{architecture}", save)
    return Source(
        folder / ("model.pdmodel" if environment == "paddle-2" else "model.json"), "seeded"
    )


def from_paddle_hub(name: str) -> Source:
    repository = f"PaddlePaddle/{name}"
    download(repository, "inference.pdiparams")
    return Source(download(repository, "inference.json"), repository)


def from_shared(path: str) -> Source:
    file = SHARED / "models" / path
    if not file.exists():
        raise UnavailableError(f"../shared/models/{path} is not here")
    return Source(file, "published")


def converted_from_shared(name: str) -> Source:
    """A Paddle model in ../shared/models as ONNX, by Paddle's own converter."""
    original = from_shared(f"{name}/inference.pdmodel")

    def convert(folder: Path) -> None:
        command = [str(python_of("paddle2onnx").with_name("paddle2onnx")), "--opset_version=16"]
        files = {
            "model_dir": original.file.parent,
            "model_filename": original.file.name,
            "params_filename": original.file.with_suffix(".pdiparams").name,
            "save_file": folder / "model.onnx",
        }
        flags = [f"--{flag}={value}" for flag, value in files.items()]
        subprocess.run([*command, *flags], check=True, stdout=sys.stderr)

    return Source(made(name, convert) / "model.onnx", original.weights)
