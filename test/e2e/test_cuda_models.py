"""Whole models on the stand-in GPU, at sizes that it gets through, with no step on the host."""

import numpy as np
import onnx
import pytest

from agreement import Agreement
from bench.exports import exported
from bench.inputs import images, lines, pages, tokens
from bench.models import MINILM, decode_step
from paddle_files import run_paddle
from support import assert_outputs_close, reference, shared


def check_on_gpu(load_on_gpu, model, runs, *flags, **options):
    agreement = Agreement(load_on_gpu, model, *flags, **options)
    assert agreement.net.host_steps == ()
    agreement.check(*runs)


def test_minilm(load_on_gpu, minilm):
    runs = [tokens(MINILM, 13, padding=3, batch=2)]
    check_on_gpu(load_on_gpu, minilm / "onnx" / "model.onnx", runs)


@pytest.mark.parametrize(("precision", "bits"), [("tf32", 11), ("f16", 11), ("bf16", 8)])
def test_minilm_on_tensor_cores(load_on_gpu, gpu, minilm, precision, bits):
    model, inputs = minilm / "onnx" / "model.onnx", tokens(MINILM, 16, 0)
    [y] = load_on_gpu(model, f"--precision={precision}").run(inputs).values()
    [expected] = reference(model, inputs).values()
    error = np.abs(y - expected).max() / np.abs(expected).max()
    print(f"{precision}: the error is {error:.1e} of the largest output")
    # Each of six layers has four products in a row, whose roundings add up as a random walk.
    assert error <= 24**0.5 * 2**-bits
    assert gpu.counter("tensor_multiply_adds") > 0.9 * gpu.counter("multiply_adds")


def test_paddle_direction_classifier(load_on_gpu):
    folder = shared("models", "ppocr-cls-v2")
    twin = folder / "ch_ppocr_mobile_v2.0_cls_infer.onnx"
    net, inputs = load_on_gpu(folder / "inference.pdmodel"), {"x": lines(2, 32, 100)}
    assert net.host_steps == ()
    expected = dict(
        zip([y.name for y in net.outputs], reference(twin, inputs).values(), strict=True)
    )
    assert_outputs_close(net.run(inputs), expected)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "render", "size"),
    [("ppocr-det-v3", pages, (1, 64, 96)), ("ppocr-rec-v2-en", lines, (2, 32, 100))],
)
def test_paddle_ocr(load_on_gpu, tmp_path, name, render, size):
    model, inputs = shared("models", name, "inference.pdmodel"), {"x": render(*size)}
    net = load_on_gpu(model)
    assert net.host_steps == ()
    share = assert_outputs_close(net.run(inputs), run_paddle(model, inputs, tmp_path))
    print(f"{name}: {share:.1%} of the tolerance")


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "efficientnet_b0", "convnext_tiny"])
def test_classifier(load_on_gpu, name):
    smaller = onnx.load(exported(name))
    del smaller.graph.value_info[:]
    for axis in smaller.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_value = 64
    runs = [{"image": images(1, 64, 64)}]
    check_on_gpu(load_on_gpu, exported(name), runs, "--shape=image=1,3,64,64", reference=smaller)


@pytest.mark.full
def test_decode_step(load_on_gpu):
    runs = [decode_step(1, 1, 70, 71)]
    check_on_gpu(load_on_gpu, exported("distilgpt2"), runs, "--dim=batch=1", "--dim=sequence=1")
