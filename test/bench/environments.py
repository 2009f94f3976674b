"""Frameworks whose requirements clash, each installed into the cache when it is first needed."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.cache import CACHE, UnavailableError

TESTS = Path(__file__).parents[1]


def listed(path: str) -> list[str]:
    lines = (TESTS / path).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


REQUIREMENTS = {
    "exporter": listed("requirements-export.txt"),
    "iree": ["iree-base-compiler==3.14.0", "iree-base-runtime==3.14.0", "onnx==1.22.0"],
    "mxnet": listed("e2e/mxnet_fixtures/requirements.txt"),
    "openvino": ["openvino==2026.5.1"],
    "paddle-2": ["paddlepaddle==2.6.2", "numpy<2", "setuptools"],
    "paddle-3": ["paddlepaddle==3.3.1", "setuptools"],
    "paddle-3.2": ["paddlepaddle==3.2.2", "setuptools"],
    # Later versions cannot convert an LSTM that Paddle 2 saved.
    "paddle2onnx": ["paddle2onnx==1.1.0", "six"],
}


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps other processes from making the same part of the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def conda_create(folder: Path, packages: list[str]) -> int:
    """Installs packages from conda-forge into an empty folder, and gives the exit status."""
    shutil.rmtree(folder, ignore_errors=True)
    command = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    return subprocess.run([*command, "-p", str(folder), *packages], check=False).returncode


def create(folder: Path, requirements: list[str]) -> None:
    pins = [line for line in requirements if line.startswith("torch")]
    if pins and shutil.which("micromamba"):
        # conda-forge has a build without CUDA, which is gigabytes smaller. pip then keeps it.
        packages = ["python=3.12", "pip", "pytorch-cpu", *pins]
        packages = [package.replace("torch==", "pytorch==") for package in packages]
        if conda_create(folder, packages) != 0:
            raise UnavailableError(f"micromamba cannot install {' '.join(packages)} here")
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)


def python_of(name: str) -> Path:
    """The Python of one of REQUIREMENTS, installed if those are new."""
    folder, requirements = CACHE / name, REQUIREMENTS[name]
    python, installed = folder / "bin" / "python", folder / "installed"
    with locked(name):
        if not installed.exists() or installed.read_text() != " ".join(requirements):
            print(f"Installing {' '.join(requirements)} into {folder}", file=sys.stderr)
            create(folder, requirements)
            install = [str(python), "-m", "pip", "install", "-q", *requirements]
            if subprocess.run(install, check=False).returncode != 0:
                raise UnavailableError(f"pip cannot install {' '.join(requirements)} here")
            installed.write_text(" ".join(requirements))
    return python


def onnxruntime_for_c() -> Path:
    """A prefix with the headers and the library of conda-forge's newest ONNX Runtime for CPUs."""
    folder = CACHE / "onnxruntime-cpp"
    with locked(folder.name):
        if not (folder / "lib" / "libonnxruntime.so").exists():
            if not shutil.which("micromamba"):
                raise UnavailableError("ONNX Runtime's C library needs micromamba to install it")
            print(f"Installing onnxruntime-cpp into {folder}", file=sys.stderr)
            if conda_create(folder, ["onnxruntime-cpp=*=*cpu*"]) != 0:
                raise UnavailableError("micromamba cannot install onnxruntime-cpp here")
    return folder
