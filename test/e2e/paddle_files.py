"""The programs in paddle_fixtures/, and running others with PaddlePaddle itself."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from bench.environments import python_of
from bench.inputs import images
from support import assert_close

FIXTURES = Path(__file__).parent / "paddle_fixtures"
FORMATS = {"program_desc": ".pdmodel", "pir": ".json"}
ENVIRONMENTS = {".pdmodel": "paddle-2", ".json": "paddle-3"}
PROGRAMS = [
    f"{folder}/{path.stem}"
    for folder, suffix in FORMATS.items()
    for path in sorted((FIXTURES / folder).glob(f"*{suffix}"))
]


def arrays_under(arrays, prefix):
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def check_runs(net, prefix):
    arrays = np.load(f"{prefix}.npz")
    for run in sorted({key.split("/")[0] for key in arrays}):
        actual = net.run(arrays_under(arrays, f"{run}/in/")).values()
        expected = arrays_under(arrays, f"{run}/out/").items()
        for y, (case, wanted) in zip(actual, expected, strict=True):
            assert_close(y, wanted, f"{prefix.name}: {case}")


def edited(program, old, new, folder):
    """A copy of a PIR program with one word replaced."""
    shutil.copy(FIXTURES / "pir" / f"{program}.pdiparams", folder)
    text = (FIXTURES / "pir" / f"{program}.json").read_text()
    assert old in text
    (folder / f"{program}.json").write_text(text.replace(old, new))
    return folder / f"{program}.json"


def framework(model, *arguments, script="framework.py"):
    """Runs a script with the version of Paddle that writes `model`'s format."""
    python = python_of(ENVIRONMENTS[model.suffix])
    subprocess.run([python, FIXTURES / script, *arguments], check=True)


def seeded(graph, folder):
    """A copy in `folder` of a program that has no weights, with seeded ones."""
    framework(graph, "seed", graph, folder / graph.stem, script="models.py")
    return folder / graph.name


def run_paddle(model, inputs, folder):
    np.savez(folder / "inputs.npz", **inputs)
    framework(model, "run", model, folder / "inputs.npz", folder / "outputs.npz")
    return dict(np.load(folder / "outputs.npz"))


def noisy_pages(count, height, width):
    """Noise with lines of dark strokes on a light ground, which a detector takes for text."""
    rng = np.random.default_rng(0)
    strokes = rng.random((count, 1, height // 3 + 1, width // 2 + 1)) < 0.4
    ink = strokes.repeat(3, 2).repeat(2, 3)[:, :, :height, :width]
    ink &= (np.arange(height) % 40 // 14 == 1)[:, None]
    return images(count, height, width) * 0.1 + np.where(ink, -1.5, 1.5).astype(np.float32)
