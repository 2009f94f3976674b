"""Published models against ONNX Runtime, and regression cases against their stored outputs."""

import json

import numpy as np
import onnx
import pytest

from agreement import Agreement
from bench.cache import download
from bench.inputs import PASSAGE, images, speech, tokens
from bench.models import MINILM
from support import SHARED, shared, stored_tensors


def test_minilm(load, minilm):
    sizes = [(1, 7, 0), (1, 128, 8), (2, 33, 0), (1, 1, 0), (1, 7, 0)]
    runs = [tokens(MINILM, length, padding, batch) for batch, length, padding in sizes]
    Agreement(load, minilm / "onnx" / "model.onnx").check(*runs)


@pytest.mark.full
def test_piper_voice(load):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = download("rhasspy/piper-voices", f"{voice}.json")
    table = json.loads(settings.read_text())["phoneme_id_map"]

    def say(pace, *sentences):
        rows = [[i for p in f"^{words}" for i in table[p] + table["_"]] for words in sentences]
        rows = [row + table["$"] for row in rows]
        longest = max(map(len, rows))
        return {
            "input": np.array([row + [0] * (longest - len(row)) for row in rows], np.int64),
            "input_lengths": np.array([len(row) for row in rows], np.int64),
            "scales": np.array([0, pace, 0], np.float32),
        }

    hello, foundry = "həloʊ.", "ðə faʊndɹi oʊpənz bɪfoːɹ dɔːn."  # noqa: RUF001
    runs = [say(1, hello), say(1, foundry), say(0.8, "nəʊ", hello), say(1.3, "ə")]
    Agreement(load, download("rhasspy/piper-voices", voice)).check(*runs)


def test_mnist(load):
    one, seven, zero = np.zeros((3, 1, 1, 28, 28), np.float32)
    one[..., 4:24, 13:16] = 255
    seven[..., 6:9, 6:22] = 255
    for row in range(9, 24):
        seven[..., row, 23 - row // 2 : 26 - row // 2] = 255
    rows, columns = np.ogrid[:28, :28]
    zero[..., abs(np.hypot(rows - 14, 1.4 * (columns - 14)) - 8) < 1.5] = 255
    model = Agreement(load, shared("models", "mnist", "mnist.onnx"))
    for digit, image in [(1, one), (7, seven), (0, zero)]:
        assert model.check({"Input3": image})["Plus214_Output_0"].argmax() == digit


def test_text_direction_classifier(load):
    model = shared("models", "ppocr-cls-v2", "ch_ppocr_mobile_v2.0_cls_infer.onnx")
    sizes = [(2, 48, 192), (1, 32, 100), (5, 41, 67)]
    Agreement(load, model).check(*({"x": images(*size) / 2} for size in sizes))


KEYWORD_INPUT = "serving_default_input:0"


def keyword_spotter(form):
    """The model's file, and the model with its batch declared dynamic, for ONNX Runtime."""
    path = shared("models", "micro-kws-int8", f"micro_kws_m_static_{form}.onnx")
    model = onnx.load(path)
    del model.graph.value_info[:]
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    return path, model


def keyword_spectrograms(batch, seed=0):
    return {KEYWORD_INPUT: np.abs(images(batch, 49, 40, seed)[:, 0]).reshape(batch, 1960)}


def test_keyword_spotter(load):
    path, batched = keyword_spotter("fp32")
    Agreement(load, path).check(*(keyword_spectrograms(1, seed) for seed in range(3)))
    model = Agreement(load, path, f"--shape={KEYWORD_INPUT}=batch,1960", reference=batched)
    model.check(*map(keyword_spectrograms, [1, 4, 19]))


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
def test_quantised_keyword_spotter(load, form):
    path, batched = keyword_spotter(form)
    model = Agreement(load, path, f"--shape={KEYWORD_INPUT}=batch,1960", reference=batched)
    model.check_quantised(*map(keyword_spectrograms, [1, 4, 19]))


def test_magika(load):
    # The model reads a file's first and last 1024 bytes.
    model = shared("models", "magika", "model.onnx")
    files = [(PASSAGE * 4).encode(), model.read_bytes()]
    files.append(model.with_name("config.min.json").read_bytes())
    ends = np.array([list(file[:1024] + file[-1024:]) for file in files], np.int32)
    Agreement(load, model).check(*({"bytes": ends[:count]} for count in (2, 1, 3)))


def test_yunet(load):
    sizes = [(1, 160, 224), (2, 64, 32), (3, 32, 96)]
    runs = [{"input": np.clip(128 + 50 * images(*size), 0, 255)} for size in sizes]
    Agreement(load, shared("models", "yunet", "yunet_n_dynamic.onnx")).check(*runs)


def test_silero_streams_at_both_rates(load):
    model = Agreement(load, shared("models", "silero-vad", "silero_vad.onnx"))
    for rate, batch in [(16000, 1), (8000, 1), (16000, 3), (8000, 2)]:
        # Each chunk is 32 ms, and starts with the last 4 ms of the one before.
        step, context = rate * 32 // 1000, rate * 4 // 1000
        sound = np.stack([speech(context + 40 * step, rate, seed) for seed in range(batch)])
        chunks = [
            {"input": sound[:, start : start + context + step].copy(), "sr": np.array(rate)}
            for start in range(0, 40 * step, step)
        ]
        silence = {"state": np.zeros((2, batch, 128), np.float32)}
        heard = model.check_stream(silence, chunks, {"state": "stateN"})["output"]
        assert np.ptp(heard) > 0.5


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
