"""Paddle's two formats, against what the framework gave for the programs in paddle_fixtures/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import assert_close, reference, run_ingot, shared

pytestmark = pytest.mark.any_target

FIXTURES = Path(__file__).parent / "paddle_fixtures"
FORMATS = {"program_desc": ".pdmodel", "pir": ".json"}


def arrays_under(arrays, prefix):
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


@pytest.fixture
def refusal(tmp_path):
    """`refusal(model, *flags)` is the message with which compiling fails."""
    output = tmp_path / "librefused.so"
    return lambda *arguments: run_ingot("compile", *arguments, "-o", output, status=1).stderr


@pytest.fixture(params=FORMATS)
def copied(request, tmp_path):
    """A program with its weights, alone in a folder."""
    for suffix in (".pdiparams", FORMATS[request.param]):
        copy = shutil.copy(FIXTURES / request.param / f"lstm{suffix}", tmp_path)
    return Path(copy)


PROGRAMS = [
    f"{folder}/{path.stem}"
    for folder, suffix in FORMATS.items()
    for path in sorted((FIXTURES / folder).glob(f"*{suffix}"))
]


def check_runs(net, prefix):
    arrays = np.load(f"{prefix}.npz")
    for run in sorted({key.split("/")[0] for key in arrays}):
        actual = net.run(arrays_under(arrays, f"{run}/in/")).values()
        expected = arrays_under(arrays, f"{run}/out/").items()
        for y, (case, wanted) in zip(actual, expected, strict=True):
            assert_close(y, wanted, f"{prefix.name}: {case}")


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
def test_graph_lacks_only_its_weights(refusal, file):
    graph = shared("models", "paddle-graphs", file)
    assert "the weights are missing" in refusal(graph)


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        (lambda weights: weights[:-1], "the file is truncated"),
        (lambda weights: weights + b"abc", "has 3 more bytes"),
        (lambda _: (FIXTURES / "pir/windows.pdiparams").read_bytes(), "but the program declares"),
    ],
)
def test_damaged_weights(refusal, copied, damage, part):
    weights = copied.with_suffix(".pdiparams")
    weights.write_bytes(damage(weights.read_bytes()))
    assert part in refusal(copied.parent)


@pytest.mark.parametrize(("program", "weights"), [("__model__", "__params__"), ("model", "params")])
def test_old_file_names(tmp_path, program, weights):
    shutil.copy(FIXTURES / "program_desc/lstm.pdmodel", tmp_path / program)
    shutil.copy(FIXTURES / "program_desc/lstm.pdiparams", tmp_path / weights)
    run_ingot("compile", tmp_path, "-o", tmp_path / "libold.so")


def test_missing_weights(refusal, copied):
    copied.with_suffix(".pdiparams").unlink()
    assert f"there is no {copied.with_suffix('.pdiparams')}" in refusal(copied)


def test_truncated_program(refusal, copied):
    copied.write_bytes(copied.read_bytes()[:1000])
    assert "damaged or truncated" in refusal(copied)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ('"LSTM"', '"QRNN"', "attribute 'mode' is 'QRNN'"),
        ('"dropout_prob"', '"novelty"', "attribute 'novelty' is not supported"),
        ('"0.t_f32"', '"0.t_c64"', "but the program declares complex64"),
    ],
)
def test_refused_by_name(refusal, tmp_path, old, new, part):
    shutil.copy(FIXTURES / "pir/lstm.pdiparams", tmp_path)
    text = (FIXTURES / "pir/lstm.json").read_text()
    (tmp_path / "lstm.json").write_text(text.replace(old, new))
    assert part in refusal(tmp_path)


@pytest.mark.parametrize(
    ("program", "old", "new", "part"),
    [
        ("uncommon", '"1.rint"', '"1.bernoulli"', "bernoulli"),
        ("box_decoding", '"decode_center_size"', '"corners"', "attribute 'code_type' is 'corners'"),
        ("box_suppression", '"nms_eta"', '"nms_zeta"', "attribute 'nms_zeta' is not supported"),
    ],
)
def test_op_refused_by_name(refusal, tmp_path, program, old, new, part):
    shutil.copy(FIXTURES / f"pir/{program}.pdiparams", tmp_path)
    text = (FIXTURES / f"pir/{program}.json").read_text()
    (tmp_path / f"{program}.json").write_text(text.replace(old, new))
    assert part in refusal(tmp_path)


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
    report = json.loads(run_ingot("inspect", model, "--fetch", output, "--json").stdout)
    assert len(report["optimized"]["launches"]) <= 1
    actual = load(model, "--fetch", output).run({"x": normal(1, 3, 4)})
    np.testing.assert_array_equal(actual[output], table)


def test_inspect(copied):
    report = run_ingot("inspect", copied, "--dim", "x_1=7", "--json").stdout
    assert json.loads(report)["format"].startswith("Paddle")
    assert '"rnn' in report
