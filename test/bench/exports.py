"""Models that come without ONNX, each exported into the cache when it is first asked for."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.cache import CACHE, HUB_CACHE

EXPORTER = CACHE / "exporter"
EXPORTER_REQUIREMENTS = Path(__file__).parents[1] / "requirements-export.txt"


class Export(NamedTuple):
    """The arguments of bench.export."""

    repository: str
    recipe: str
    exporter: str = "dynamo"


EXPORTS = {
    "resnet18": Export("timm/resnet18.a1_in1k", "fixed_classifier", "torchscript-unfolded"),
    "resnet50": Export("timm/resnet50.a1_in1k", "fixed_classifier"),
    "resnet50_dynamic": Export("timm/resnet50.a1_in1k", "classifier"),
    "mobilenet_v2": Export("timm/mobilenetv2_100.ra_in1k", "fixed_classifier"),
    "minilm": Export("sentence-transformers/all-MiniLM-L6-v2", "bert"),
    "bert_base": Export("google-bert/bert-base-uncased", "bert"),
    "vit_base": Export("google/vit-base-patch16-224", "vit", "torchscript"),
    "detr": Export("facebook/detr-resnet-50", "detr"),
    "whisper_encoder": Export("openai/whisper-tiny", "whisper_encoder", "torchscript"),
    "whisper_decoder": Export("openai/whisper-tiny", "whisper_decoder"),
    "distilgpt2": Export("distilbert/distilgpt2", "gpt2"),
    "distilgpt2_traced": Export("distilbert/distilgpt2", "gpt2", "torchscript"),
}


def exporter_python() -> Path:
    """The Python that has PyTorch, installed if its requirements are new."""
    python, installed = EXPORTER / "bin" / "python", EXPORTER / "requirements.txt"
    requirements = EXPORTER_REQUIREMENTS.read_text()
    if installed.exists() and installed.read_text() == requirements:
        return python
    print(f"Installing PyTorch into {EXPORTER}", file=sys.stderr)
    shutil.rmtree(EXPORTER, ignore_errors=True)
    if shutil.which("micromamba"):
        # conda-forge has a build without CUDA, which is gigabytes smaller. pip then keeps it.
        pins = [line for line in requirements.splitlines() if line.startswith("torch")]
        packages = ["python=3.12", "pip", "pytorch-cpu", *pins]
        packages = [package.replace("torch==", "pytorch==") for package in packages]
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "-p", str(EXPORTER), *packages], check=True)
    else:
        subprocess.run([sys.executable, "-m", "venv", EXPORTER], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qr", EXPORTER_REQUIREMENTS], check=True)
    installed.write_text(requirements)
    return python


def exported(name: str) -> Path:
    """The model's ONNX file. weights.txt beside it names the repository, or says "seeded"."""
    folder = CACHE / "models" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            python = exporter_python()
            print(f"Exporting {name} into {folder}", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            partial.mkdir(exist_ok=True)
            export = [str(python), "-Wignore", "-m", "bench.export", str(partial / "model.onnx")]
            subprocess.run(
                [*export, *EXPORTS[name]],
                cwd=Path(__file__).parents[1],
                env={**os.environ, "HF_HUB_CACHE": str(HUB_CACHE), "TORCH_LOGS": "-onnx"},
                check=True,
            )
            partial.rename(folder)
    return folder / "model.onnx"
