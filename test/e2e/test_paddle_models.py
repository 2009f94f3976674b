"""Whole models against PaddlePaddle itself, which has an environment for each format."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.environments import python_of
from paddle_files import ENVIRONMENTS, FIXTURES, noisy_pages, run_paddle, seeded
from support import assert_outputs_close, shared

pytestmark = pytest.mark.full


ARCHITECTURES = {
    "LeNet": [""],
    "alexnet": [""],
    "densenet": [121, 161, 169, 201, 264],
    "googlenet": [""],
    "inception_v3": [""],
    "mobilenet_": ["v1", "v2", "v3_small", "v3_large"],
    "resnet": [18, 34, 50, 101, 152],
    "resnext": [f"{depth}_{groups}x4d" for depth in (50, 101, 152) for groups in (32, 64)],
    "shufflenet_v2_": ["x0_25", "x0_33", "x0_5", "x1_0", "x1_5", "x2_0", "swish"],
    "squeezenet1_": [0, 1],
    "vgg": [11, 13, 16, 19],
    "wide_resnet": ["50_2", "101_2"],
}
VISION_MODELS = [f"{name}{variant}" for name, each in ARCHITECTURES.items() for variant in each]


@pytest.fixture(scope="module", params=ENVIRONMENTS)
def ask(request):
    """`ask(line)` is the answer of `models.py serve`, which one process gives for all tests."""
    started = []

    def answer(line):
        if not started or started[-1].poll() is not None:
            command = [python_of(ENVIRONMENTS[request.param]), FIXTURES / "models.py", "serve"]
            pipe = subprocess.PIPE
            started.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        print(line, file=started[-1].stdin, flush=True)
        reply = started[-1].stdout.readline()
        assert reply, f"Paddle ended with {started[-1].wait()} on '{line}'"
        return reply.strip()

    yield answer
    for process in started:
        process.communicate()


def assert_samples_differ(outputs):
    """Seeded weights can lose the input on the way, and then a match would prove little."""
    for y in outputs.values():
        assert np.ptp(y, axis=0).max() > 1e-2 * np.abs(y).max()


def compare(net, model, x, folder):
    expected = run_paddle(model, {"x": x}, folder)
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
        compare(net, model, noisy_pages(*size), tmp_path)


def test_seeded_recogniser(load, tmp_path):
    model = seeded(shared("models", "paddle-graphs", "ppocr-rec-v4.pdmodel"), tmp_path)
    net = load(model)
    for size in [(2, 48, 320), (3, 48, 57)]:
        expected = run_paddle(model, {"x": noisy_pages(*size)}, tmp_path)
        assert_samples_differ(expected)
        assert_outputs_close(net.run({"x": noisy_pages(*size)}), expected)


def test_seeded_tagger(load, tmp_path, rng):
    model = seeded(shared("models", "paddle-graphs", "lac.pdmodel"), tmp_path)
    net = load(model)
    for lengths in ([30, 1, 17], [9, 12]):
        inputs = {"token_ids": rng.integers(58224, size=(len(lengths), 30))}
        inputs["length"] = np.int64(lengths)
        expected = run_paddle(model, inputs, tmp_path)
        assert_samples_differ(expected)
        assert_outputs_close(net.run(inputs), expected)


def test_no_vision_model_is_left_out(ask):
    assert sorted(ask("list").split()) == sorted(VISION_MODELS)


@pytest.mark.parametrize("name", ["lstm", "attention", *VISION_MODELS])
def test_saved_model(load, tmp_path, ask, name):
    try:
        net = load(Path(ask(f"{name} {tmp_path}")))
        for run in (0, 1):
            expected = dict(np.load(tmp_path / f"outputs{run}.npz"))
            assert_samples_differ(expected)
            share = assert_outputs_close(
                net.run({"x": np.load(tmp_path / f"x{run}.npy")}), expected
            )
            print(f"{name}: {share:.1%} of the tolerance")
    finally:
        # Together they would take many gigabytes.
        for file in tmp_path.iterdir():
            file.unlink()
