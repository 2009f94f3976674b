"""Whole models against PaddlePaddle itself, which has an environment for each format."""

import fcntl
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.cache import CACHE
from bench.inputs import images
from support import assert_outputs_close, shared

pytestmark = pytest.mark.full

FRAMEWORK = Path(__file__).parent / "paddle_fixtures" / "framework.py"
ENVIRONMENTS = {
    ".pdmodel": ("paddle-2", ["paddlepaddle==2.6.2", "numpy<2", "setuptools"]),
    ".json": ("paddle-3", ["paddlepaddle==3.3.1", "setuptools"]),
}


def framework(model, *arguments):
    """Runs framework.py with the version of Paddle that writes `model`'s format."""
    name, packages = ENVIRONMENTS[model.suffix]
    python, installed = CACHE / name / "bin" / "python", CACHE / name / "installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text().split() != packages:
            subprocess.run([sys.executable, "-m", "venv", CACHE / name], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
            installed.write_text(" ".join(packages))
    subprocess.run([python, FRAMEWORK, *arguments], check=True)


def pages(count, height, width):
    """Noise with lines of dark strokes on a light ground, which a detector takes for text."""
    rng = np.random.default_rng(0)
    strokes = rng.random((count, 1, height // 3 + 1, width // 2 + 1)) < 0.4
    ink = strokes.repeat(3, 2).repeat(2, 3)[:, :, :height, :width]
    ink &= (np.arange(height) % 40 // 14 == 1)[:, None]
    return images(count, height, width) * 0.1 + np.where(ink, -1.5, 1.5).astype(np.float32)


def compare(net, model, x, folder):
    np.savez(folder / "inputs.npz", x=x)
    framework(model, "run", model, folder / "inputs.npz", folder / "outputs.npz")
    expected = dict(np.load(folder / "outputs.npz"))
    assert all(np.ptp(y) > 0.01 for y in expected.values()), "a flat output would prove little"
    share = assert_outputs_close(net.run({"x": x}), expected)
    print(f"{x.shape}: {share:.1%} of the tolerance")


@pytest.mark.parametrize(
    ("file", "flags", "sizes"),
    [
        ("ppocr-cls-v2/inference.pdmodel", ["--shape", "x=N,3,H,W"], [(1, 48, 192), (3, 32, 100)]),
        ("ppocr-det-v3/inference.pdmodel", [], [(1, 320, 480), (2, 64, 96)]),
        ("ppocr-rec-v2-en/inference.pdmodel", [], [(1, 32, 320), (3, 32, 57)]),
        ("pplcnet-textline-ori/inference.json", [], [(1, 80, 160), (3, 80, 160)]),
    ],
)
def test_trained_model(load, tmp_path, file, flags, sizes):
    model = shared("models", file)
    net = load(model, *flags, threads=2)
    for size in sizes:
        compare(net, model, pages(*size), tmp_path)


@pytest.mark.parametrize("suffix", ENVIRONMENTS)
@pytest.mark.parametrize("name", ["resnet18", "shufflenet_v2_x0_25", "squeezenet1_1"])
def test_vision_model(load, tmp_path, name, suffix):
    model = tmp_path / f"{name}{suffix}"
    framework(model, "vision", name, tmp_path / name)
    compare(load(model, threads=2), model, images(2, 224, 224), tmp_path)
