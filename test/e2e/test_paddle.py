"""Paddle's two formats, against what the framework gave for the programs in paddle_fixtures/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from paddle_files import FIXTURES, FORMATS, PROGRAMS, check_runs, edited
from support import assert_close, inspect, reference, refusal, run_ingot, shared

pytestmark = pytest.mark.any_target


@pytest.fixture(params=FORMATS)
def copied(request, tmp_path):
    """A program with its weights, alone in a folder."""
    for suffix in (".pdiparams", FORMATS[request.param]):
        copy = shutil.copy(FIXTURES / request.param / f"lstm{suffix}", tmp_path)
    return Path(copy)


@pytest.mark.parametrize("program", PROGRAMS)
def test_ops(load, program):
    check_runs(load(FIXTURES / program), FIXTURES / program)


def test_classifier_matches_its_onnx_twin(load, normal):
    folder = shared("models", "ppocr-cls-v2")
    net = load(folder / "inference", "--shape", "x=N,3,48,W")
    for inputs in ({"x": normal(1, 3, 48, 192)}, {"x": normal(3, 3, 48, 77)}):
        [actual] = net.run(inputs).values()
        [expected] = reference(folder / "ch_ppocr_mobile_v2.0_cls_infer.onnx", inputs).values()
        assert_close(actual, expected)


@pytest.mark.parametrize(
    "file",
    [
        "lac.pdmodel",
        "ppocr-rec-v4.pdmodel",
        "slanet.pdmodel",
        "ppocr-det-v5.json",
        "ppocr-rec-v5.json",
    ],
)
def test_graph_lacks_only_its_weights(tmp_path, file):
    graph = shared("models", "paddle-graphs", file)
    assert "the weights are missing" in refusal(graph, tmp_path)


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        (lambda weights: weights[:-1], "the file is truncated"),
        (lambda weights: weights + b"abc", "has 3 more bytes"),
        (lambda _: (FIXTURES / "pir/windows.pdiparams").read_bytes(), "but the program declares"),
    ],
)
def test_damaged_weights(tmp_path, copied, damage, part):
    weights = copied.with_suffix(".pdiparams")
    weights.write_bytes(damage(weights.read_bytes()))
    assert part in refusal(copied.parent, tmp_path)


@pytest.mark.parametrize(("program", "weights"), [("__model__", "__params__"), ("model", "params")])
def test_old_file_names(tmp_path, program, weights):
    shutil.copy(FIXTURES / "program_desc/lstm.pdmodel", tmp_path / program)
    shutil.copy(FIXTURES / "program_desc/lstm.pdiparams", tmp_path / weights)
    run_ingot("compile", tmp_path, "-o", tmp_path / "libold.so")


def test_missing_weights(tmp_path, copied):
    copied.with_suffix(".pdiparams").unlink()
    assert "there is no lstm.pdiparams" in refusal(copied, tmp_path)


def test_truncated_program(tmp_path, copied):
    copied.write_bytes(copied.read_bytes()[:1000])
    assert "damaged or truncated" in refusal(copied, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ('"LSTM"', '"QRNN"', "attribute 'mode' is 'QRNN'"),
        ('"dropout_prob"', '"novelty"', "attribute 'novelty' is not supported"),
        ('"0.t_f32"', '"0.t_c64"', "but the program declares complex64"),
    ],
)
def test_refused_by_name(tmp_path, old, new, part):
    assert part in refusal(edited("lstm", old, new, tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("program", "old", "new", "part"),
    [
        ("uncommon", '"1.rint"', '"1.bernoulli"', "bernoulli"),
        ("box_decoding", '"decode_center_size"', '"corners"', "attribute 'code_type' is 'corners'"),
        ("box_suppression", '"nms_eta"', '"nms_zeta"', "attribute 'nms_zeta' is not supported"),
    ],
)
def test_op_refused_by_name(tmp_path, program, old, new, part):
    assert part in refusal(edited(program, old, new, tmp_path), tmp_path)


def test_large_table_is_one_parameter(load, normal, tmp_path):
    saved = json.loads((FIXTURES / "pir/uncommon.json").read_text())
    ops = saved["program"]["regions"][0]["blocks"][0]["ops"]
    op = [op for op in ops if op["#"].startswith("1.assign_value")][-1]
    lists = {attribute["N"]: attribute["AT"]["D"] for attribute in op["A"]}
    table = normal(12_500, 4)
    for name, numbers in (("shape", table.shape), ("values", table.ravel().tolist())):
        lists[name][:] = [lists[name][0] | {"D": number} for number in numbers]
    [fetch] = [x for x in ops if x["#"] == "1.fetch" and x["I"][0]["%"] == op["O"][0]["%"]]
    [output] = [attribute["AT"]["D"] for attribute in fetch["A"] if attribute["N"] == "name"]
    model = tmp_path / "uncommon.json"
    model.write_text(json.dumps(saved))
    shutil.copy(FIXTURES / "pir/uncommon.pdiparams", tmp_path)
    report = inspect(model, "--fetch", output)
    assert len(report["optimized"]["launches"]) <= 1
    actual = load(model, "--fetch", output).run({"x": normal(1, 3, 4)})
    np.testing.assert_array_equal(actual[output], table)


def test_inspect(copied):
    report = run_ingot("inspect", copied, "--dim", "x_1=7", "--json").stdout
    assert json.loads(report)["format"].startswith("Paddle")
    assert '"rnn' in report
