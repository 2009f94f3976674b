"""NVIDIA's own assembler takes the PTX, and needs no spills for the kernels that do the work."""

import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from bench.suites import SUITES
from paddle_files import seeded
from support import make_model, node, run_ingot, shared

ARCHITECTURES = ["sm_80", "sm_90"]
PTXAS = shutil.which("ptxas", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
needs_ptxas = pytest.mark.skipif(not PTXAS, reason="no CUDA toolkit: ptxas has not seen the PTX")


def assemble(model, folder, architecture, *flags):
    """Returns the names of the products' and attentions' kernels, none of which spills."""
    ptx = folder / "model.ptx"
    target = ["--target=cuda", f"--gpu-arch={architecture}"]
    run_ingot("compile", model, *target, "--emit=ptx", "-o", ptx, *flags)
    command = [PTXAS, "-v", f"-arch={architecture}", ptx, "-o", folder / "model.cubin"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr
    pattern = r"properties for (\w+)\s+\d+ bytes stack frame, (\d+) bytes spill stores"
    spills = dict(re.findall(pattern, result.stderr))
    assert len(spills) == ptx.read_text().count(".entry ")
    heavy = [name for name in spills if name.endswith(("matmul", "conv", "attention"))]
    assert not {name: spills[name] for name in heavy if spills[name] != "0"}
    return heavy


@needs_ptxas
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("precision", ["f32", "tf32", "f16", "bf16"])
def test_the_largest_tiles(tmp_path, architecture, precision):
    nodes = [
        node("Conv", "x w", "c", pads=[1, 1, 1, 1]),
        node("Gelu", "c", "y"),
        node("Attention", "q q q", "z", is_causal=1),
    ]
    inputs = {"x": ["n", 64, 112, 112], "q": ["n", 2, "length", 128]}
    weights = {"w": np.ones((128, 64, 3, 3), np.float32)}
    onnx.save(make_model(nodes, inputs, "y z", weights, opset=23), tmp_path / "model.onnx")
    heavy = assemble(tmp_path / "model.onnx", tmp_path, architecture, f"--precision={precision}")
    assert {name.split("_")[-1] for name in heavy} == {"matmul", "attention"}


@needs_ptxas
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_minilm(tmp_path, minilm, architecture):
    assert assemble(minilm / "onnx" / "model.onnx", tmp_path, architecture)


@needs_ptxas
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_paddle_recogniser(tmp_path, architecture):
    assert assemble(shared("models", "ppocr-rec-v2-en"), tmp_path, architecture)


# The graphs of the scaling suite are made up to load the compiler, and are not models.
BENCHMARK = {
    name: model
    for title, suite in SUITES.items()
    if title != "scaling"
    for name, model in suite.models.items()
}


@needs_ptxas
@pytest.mark.full
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", BENCHMARK)
def test_benchmark_model(tmp_path, name, architecture):
    model = BENCHMARK[name]
    file = model.source().file
    assert assemble(file, tmp_path, architecture, *model.compile_flags)
    if architecture == "sm_80":
        assemble(file, tmp_path, architecture, *model.compile_flags, "--precision=f16")
        if model.dimensions:
            assemble(file, tmp_path, architecture, *model.naming_flags)


@needs_ptxas
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("task", ["det", "rec"])
@pytest.mark.full
def test_ocr_v5_with_seeded_weights(tmp_path, task, architecture):
    model = seeded(shared("models", "paddle-graphs", f"ppocr-{task}-v5.json"), tmp_path)
    assert assemble(model, tmp_path, architecture, *BENCHMARK[f"ocr_{task}_v5"].compile_flags)


@needs_ptxas
@pytest.mark.full
@pytest.mark.parametrize("architecture", ["sm_86", "sm_87", "sm_89", "sm_100", "sm_120"])
def test_other_architectures(tmp_path, minilm, architecture):
    assert assemble(minilm / "onnx" / "model.onnx", tmp_path, architecture, "--precision=bf16")
