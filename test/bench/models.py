"""The benchmark's models, each exported into the cache when it is first asked for."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bench.cache import CACHE, HUB_CACHE
from bench.inputs import images, tokens

# Published as ONNX, so the demo and the default tests can use it without PyTorch.
MINILM = "Xenova/all-MiniLM-L6-v2"

EXPORTER = CACHE / "exporter"
EXPORTER_REQUIREMENTS = Path(__file__).parents[1] / "requirements-export.txt"


@dataclass(frozen=True)
class Model:
    repository: str
    inputs: Callable[[], dict[str, NDArray[Any]]]
    dimensions: dict[str, int] = field(default_factory=dict)
    export_flags: tuple[str, ...] = ()

    @property
    def compile_flags(self) -> list[str]:
        return [f"--dim={name}={extent}" for name, extent in self.dimensions.items()]


def classifier(repository: str, *export_flags: str) -> Model:
    return Model(repository, lambda: {"image": images(1, 224, 224)}, export_flags=export_flags)


def encoder(repository: str) -> Model:
    dimensions = {"batch": 1, "sequence": 128}
    return Model(repository, lambda: tokens(repository, 128, padding=8), dimensions)


MODELS = {
    "resnet18": classifier("timm/resnet18.a1_in1k", "--keep-batch-norm"),
    "resnet50": classifier("timm/resnet50.a1_in1k"),
    "mobilenet_v2": classifier("timm/mobilenetv2_100.ra_in1k"),
    "minilm": encoder("sentence-transformers/all-MiniLM-L6-v2"),
    "bert_base": encoder("google-bert/bert-base-uncased"),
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
    model, folder = MODELS[name], CACHE / "models" / name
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
                [*export, model.repository, *model.export_flags],
                cwd=Path(__file__).parents[1],
                env={**os.environ, "HF_HUB_CACHE": str(HUB_CACHE), "TORCH_LOGS": "-onnx"},
                check=True,
            )
            partial.rename(folder)
    return folder / "model.onnx"
