"""Fills a kit's folder."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx

from bench.exports import run_exporter
from gpu_kit.catalogue import CATALOGUE, Build, is_small
from gpu_kit.runner import sparse
from gpu_kit.runner.manifest import MANIFEST, Call, Case, Manifest
from gpu_kit.runner.samples import Sample
from support import ROOT, run_ingot, stored_tensors

HERE = Path(__file__).parent
MOST_BYTES = 60_000_000
# The GPU's machine may have an older CPU than this one.
OLDEST_CPUS = {"x86_64": "x86-64", "aarch64": "generic"}

RUN_PY = """\
import sys
from pathlib import Path

from runner.main import main

if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parent))
"""


class PackError(Exception):
    pass


def compiler_version() -> str:
    version = run_ingot("--version").stdout.partition("\n")[0]
    if not shutil.which("git"):
        return version
    describe = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    return f"{version}, packed at {commit.strip()}" if commit else version


class Kit:
    def __init__(self, folder: Path, machine: str) -> None:
        """Replaces an earlier kit, but nothing else. `machine` is the CPU beside the GPU."""
        self.folder = folder = folder.resolve()
        self.cases: list[Case] = []
        self._flags = [f"--triple={machine}-linux-gnu", f"--cpu={OLDEST_CPUS[machine]}"]
        if (folder / MANIFEST).exists() and (folder / "runner" / "manifest.py").exists():
            shutil.rmtree(folder)
        elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
            raise PackError(f"{folder} is neither empty nor a kit, so it is left alone")
        (folder / "libraries").mkdir(parents=True)
        for package in (HERE / "runner", ROOT / "runtime" / "python" / "ingot"):
            shutil.copytree(
                package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(HERE / "README.md", folder)
        (folder / "run.py").write_text(RUN_PY)
        Manifest("", []).save(folder)

    def add(self, case: Case, model: Path, flags: Sequence[str] = ()) -> None:
        """A network's weights must be zeros, which take no room, and are set from the seed."""
        flags = ["--target=cuda", *self._flags, *flags]
        if case.precision != "f32":
            flags.append(f"--precision={case.precision}")
        with tempfile.TemporaryDirectory() as scratch:
            library = Path(scratch, "libmodel.so")
            if case.network:
                flags.append("--weights=external")
            run_ingot("compile", model, "-o", library, *flags)
            shutil.copy(library, case.library(self.folder))
            if case.network:
                sparse.shrink(Path(f"{library}.weights"), case.weights(self.folder))
        self.cases.append(case)

    def add_regression(self, source: Path) -> None:
        name = f"regression-{source.name}"
        inputs, outputs = (dict(stored_tensors(source, kind)) for kind in ("input", "output"))
        Sample(inputs, outputs).save(self.folder, name)
        self.add(Case(name, [Call(name)]), source / "model.onnx")

    def add_network(self, name: str) -> None:
        network = CATALOGUE[name]
        with tempfile.TemporaryDirectory() as scratch:
            run_exporter("gpu_kit.export", name, str(self.folder), scratch)
            model = Path(scratch, "model.onnx")
            rounding = json.loads(Path(scratch, "rounding.json").read_text())
            # A bare * would take in the constants by which attention and GELU are recognised.
            settable = [f"--settable={each.name}" for each in onnx.load(model).graph.initializer]
            for build in network.builds:
                for precision in build.precisions:
                    is_dynamic = len(build.sizes) > 1
                    titles = [
                        "x".join(map(str, size[: len(network.dimensions)])) for size in build.sizes
                    ]
                    calls = [
                        Call(
                            f"{name}-{length}",
                            title * is_dynamic,
                            batch,
                            rounding[str(length)][precision],
                        )
                        for title, (batch, length) in zip(titles, build.sizes, strict=True)
                    ]
                    label = f"{name}-{'dynamic' if is_dynamic else titles[0]}-{precision}"
                    print(f"Compiling {label}", file=sys.stderr)
                    case = Case(label, calls, name, precision, is_small(name))
                    self.add(case, model, [*settable, *extent_flags(network.dimensions, build)])

    def finish(self) -> int:
        """Gives the size in bytes."""
        Manifest(compiler_version(), self.cases).save(self.folder)
        size = sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())
        if size >= MOST_BYTES:
            raise PackError(
                f"the kit has {size / 1e6:.1f} MB, and must be under {MOST_BYTES / 1e6:g}"
            )
        return size


def extent_flags(dimensions: Sequence[str], build: Build) -> list[str]:
    """A dynamic dimension is tuned for its last size."""
    span = "1:{}:512" if len(build.sizes) > 1 else "{}"
    extents = zip(dimensions, build.sizes[-1], strict=False)
    return [f"--dim={name}={span.format(extent)}" for name, extent in extents]
