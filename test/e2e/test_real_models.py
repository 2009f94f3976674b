"""Trained models against ONNX Runtime, and regression cases against their stored outputs."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from bench.exports import exported
from bench.inputs import PASSAGE, images, tokens
from bench.models import MINILM, MODELS
from support import SHARED, assert_outputs_close, reference, shared


def check(load, model, runs, *flags):
    """Compiles the model once, and compares it on each set of inputs in turn."""
    net = load(model, *flags, threads=2)
    for inputs in runs:
        assert_outputs_close(net.run(inputs), reference(model, inputs))


def test_one_minilm_library_serves_every_length(load, minilm):
    rows = [tokens(MINILM, 33), tokens(MINILM, 33, padding=20)]
    batch = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    runs = [tokens(MINILM, 7), tokens(MINILM, 128, padding=8), batch, tokens(MINILM, 7)]
    check(load, minilm / "onnx" / "model.onnx", runs)


@pytest.mark.full
@pytest.mark.parametrize("name", MODELS)
def test_benchmark_model(load, name):
    model = MODELS[name]
    check(load, exported(name), [model.inputs()], *model.compile_flags)


@pytest.mark.full
def test_current_export_of_minilm_serves_every_length(load):
    check(load, exported("minilm"), [tokens(MINILM, 7), tokens(MINILM, 128, padding=8)])


def test_mnist(load):
    seven = np.zeros((1, 1, 28, 28), np.float32)
    seven[..., 6:9, 6:22] = 255
    for row in range(9, 24):
        seven[..., row, 23 - row // 2 : 26 - row // 2] = 255
    check(load, shared("models", "mnist", "mnist.onnx"), [{"Input3": seven}])


def test_text_direction_classifier(load):
    model = shared("models", "ppocr-cls-v2", "ch_ppocr_mobile_v2.0_cls_infer.onnx")
    check(load, model, [{"x": images(2, 48, 192) / 2}, {"x": images(1, 32, 100) / 2}])


def test_keyword_spotter(load):
    model = shared("models", "micro-kws-int8", "micro_kws_m_static_fp32.onnx")
    spectrogram = np.abs(images(1, 49, 40)[:, 0]).reshape(1, 1960)
    check(load, model, [{"serving_default_input:0": spectrogram}])


def test_magika(load):
    # The model reads a file's first and last 1024 bytes.
    files = [(PASSAGE * 4).encode(), shared("models", "mnist", "mnist.onnx").read_bytes()]
    ends = np.array([list(file[:1024] + file[-1024:]) for file in files], np.int32)
    check(load, shared("models", "magika", "model.onnx"), [{"bytes": ends}, {"bytes": ends[:1]}])


def test_yunet(load):
    shapes = [(1, 160, 224), (2, 64, 32)]
    runs = [{"input": np.clip(128 + 50 * images(*shape), 0, 255)} for shape in shapes]
    check(load, shared("models", "yunet", "yunet_n_dynamic.onnx"), runs)


def stored_tensors(case, kind):
    paths = (case / "test_data_set_0").glob(f"{kind}_*.pb")
    in_order = sorted(paths, key=lambda path: int(path.stem.removeprefix(f"{kind}_")))
    return [(t.name, numpy_helper.to_array(t)) for t in map(onnx.load_tensor, in_order)]


CASES = sorted(path.parent.name for path in SHARED.glob("cases/*/model.onnx"))


@pytest.mark.parametrize("name", CASES or ["*"])
def test_regression_case(load, name):
    case = shared("cases", name)
    outputs = load(case / "model.onnx").run(dict(stored_tensors(case, "input")))
    stored = stored_tensors(case, "output")
    assert list(outputs) == list(dict(stored))
    for output, expected in stored:
        actual = outputs[output]
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, 1e-3, 1e-4, err_msg=output, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=output, strict=True)
