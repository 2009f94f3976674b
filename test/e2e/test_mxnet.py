"""MXNet's files and operators, against what MXNet computed for the saved fixtures."""

import json
import re
import subprocess

import numpy as np
import pytest

from bench.environments import python_of
from mxnet_files import FIXTURES, op, parameters
from support import assert_close, assert_outputs_close, run_ingot

pytestmark = pytest.mark.any_target


GRAPHS = sorted(file.name.removesuffix("-symbol.json") for file in FIXTURES.glob("*-symbol.json"))
OPEN_SHAPES = {
    "windows": "N,4,H,W",
    "layers": "N,3,H,W",
    "recurrent": "T,N,3",
    "sequences": "T,N,12",
    "boxes": "N,12,H,W",
    "regions": "N,4,H,W",
}


def check_fixture(load, prefix, *flags):
    actual = load(prefix, *flags).run(dict(np.load(f"{prefix}-inputs.npz")))
    expected = dict(np.load(f"{prefix}-outputs.npz"))
    assert_outputs_close(actual, expected)
    # Stacked operators must not borrow each other's allowance.
    for output in (output for output in expected if output.startswith("stack")):
        for number, row in enumerate(expected[output]):
            assert_close(actual[output][number], row, f"{output}[{number}]")


@pytest.mark.parametrize("name", GRAPHS)
def test_operators_match_mxnet(load, name):
    flags = ["--shape", f"x={OPEN_SHAPES[name]}"] if name in OPEN_SHAPES else []
    check_fixture(load, FIXTURES / name, *flags)


@pytest.mark.full
def test_operators_match_fixtures_made_anew(load, tmp_path):
    """With fixed extents, where the saved ones are compiled with open ones."""
    command = [python_of("mxnet"), FIXTURES / "make.py", "fixtures", tmp_path]
    subprocess.run(command, check=True)
    assert (tmp_path / "aliases.json").read_text() == (FIXTURES / "aliases.json").read_text()
    for name in GRAPHS:
        check_fixture(load, tmp_path / name)


def test_every_operator_of_the_table_is_in_a_fixture():
    section = run_ingot("operators").stdout.split("## MXNet")[1].split("\n## ")[0]
    table = set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE))
    graphs = (json.loads((FIXTURES / f"{name}-symbol.json").read_text()) for name in GRAPHS)
    # MXNet saves an operator under its own name, whichever alias made it.
    checked = {node["op"] for graph in graphs for node in graph["nodes"]} - {"null"}
    aliases = json.loads((FIXTURES / "aliases.json").read_text())
    assert len(checked) >= 70
    # MXNet has CuDNNBatchNorm only where it was built for a GPU.
    assert {aliases.get(name, name) for name in table - {"CuDNNBatchNorm"}} == checked


def write(folder, nodes, weights=None, layout="legacy", heads=None):
    symbol = folder / "net-symbol.json"
    text = json.dumps({"nodes": nodes, "heads": heads or [[len(nodes) - 1, 0]]}, indent=1)
    symbol.write_text(text, encoding="utf-8-sig", newline="\r\n")
    if weights is not None:
        (folder / "net-0003.params").write_bytes(parameters(weights, layout))
    return symbol


def refusal(model, *flags):
    result = run_ingot("compile", model, "-o", model.parent / "libnet.so", *flags, status=None)
    assert result.returncode > 0
    return result.stderr


DENSE = [
    op("null", "data"),
    op("null", "w"),
    op("FullyConnected", "fc", 0, 1, num_hidden="9", no_bias="True"),
    op("Custom", "dead", 2),
    op("null", "label"),
    op("Custom", "smoothed", 4),
    op("LogisticRegressionOutput", "out", 2, 5),
]


@pytest.mark.parametrize(
    ("layout", "path"),
    [("legacy", "net-symbol.json"), ("v1", "net-0003.params"), ("v2", "net"), ("v3", ".")],
)
def test_each_layout_and_path_without_labels_or_dead_nodes(load, tmp_path, normal, layout, path):
    w, x = normal(9, 8), normal(3, 8)
    write(tmp_path, DENSE, {"arg:w": w}, layout)
    outputs = load(tmp_path / path).run({"data": x})
    assert_outputs_close(outputs, {"out_output": 1 / (1 + np.exp(-x @ w.T))})


def test_fetch_const_and_dim(load, tmp_path, normal):
    w, x = normal(9, 8), normal(3, 2, 4)
    symbol = write(tmp_path, DENSE, {"arg:w": w})
    expected = {"fc_output": x.reshape(3, 8) @ w.T}
    model = load(symbol, "--fetch", "fc_output", "--shape", "data=N,2,4", "--dim", "N=3")
    assert_outputs_close(model.run({"data": x}), expected)
    np.save(tmp_path / "x.npy", x)
    model = load(symbol, "--fetch", "fc_output", "--const", f"data={tmp_path / 'x.npy'}")
    assert_outputs_close(model.run({}), expected)
    assert "fc_output" in refusal(symbol, "--fetch", "fc")


def test_a_training_checkpoint_loses_its_losses(load, tmp_path, normal):
    nodes = [
        *DENSE[:3],
        op("Dropout", "drop", 2),
        op("null", "softmax_label"),
        op("SoftmaxOutput", "softmax", 3, 4),
        op("Custom", "margin", 3, 4),
        op("MakeLoss", "loss", 6),
    ]
    w, x = normal(9, 8), normal(3, 8)
    symbol = write(tmp_path, nodes, {"arg:w": w}, heads=[[7, 0], [5, 0]])
    powers = np.exp(x @ w.T)
    expected = {"softmax_output": powers / powers.sum(1, keepdims=True)}
    assert_outputs_close(load(symbol).run({"data": x}), expected)
    assert_outputs_close(load(symbol, "--feed", "fc_output").run({"fc_output": x @ w.T}), expected)
    assert "Custom: node 'margin'" in refusal(symbol, "--fetch", "loss_output")
    assert "drop_mask" in refusal(symbol, "--fetch", "drop_mask")
    symbol = write(tmp_path, nodes, {"arg:w": w}, heads=[[3, 1]])
    assert "of node 'drop' ('drop_output1') has no value in inference" in refusal(symbol)


def test_check_finds_a_wrong_value(tmp_path, normal):
    w, x = normal(9, 8), normal(3, 8)
    symbol = write(tmp_path, DENSE, {"arg:w": w})
    np.save(tmp_path / "x.npy", x)
    flags = ["--input", f"data={tmp_path / 'x.npy'}", "--expect", tmp_path / "values.npz"]
    np.savez(tmp_path / "values.npz", fc_output=x @ w.T)
    run_ingot("check", symbol, *flags)
    np.savez(tmp_path / "values.npz", fc_output=x @ w.T + 1)
    result = run_ingot("check", symbol, *flags, status=1)
    assert "fc_output" in result.stdout + result.stderr


def test_old_batch_norm_finds_its_statistics(load, tmp_path, normal):
    nodes = [op("null", "data"), op("null", "g"), op("null", "b"), op("BatchNorm", "bn", 0, 1, 2)]
    x, b, mean, variance = normal(2, 3), normal(3), normal(3), normal(3) ** 2
    weights = {"arg:g": b, "arg:b": b, "aux:bn_moving_mean": mean, "aux:bn_moving_var": variance}
    outputs = load(write(tmp_path, nodes, weights), "--shape", "data=2,3").run({"data": x})
    assert_close(outputs["bn_output"], (x - mean) / np.sqrt(variance + 1e-3) + b)


def test_faulty_weights_are_named(tmp_path, normal):
    assert "net-NNNN.params" in refusal(write(tmp_path, DENSE))
    assert "has no weight 'w'" in refusal(write(tmp_path, DENSE, {"arg:v": normal(9, 8)}))
    symbol = write(tmp_path, DENSE, {"arg:w": normal(7, 8)})
    assert "node 'fc'" in refusal(symbol)
    file = tmp_path / "net-0003.params"
    file.write_bytes(file.read_bytes()[:100])
    assert "net-0003.params: the file is truncated" in refusal(symbol)
    (tmp_path / "net-0004.params").write_bytes(b"")
    assert "2 files of weights" in refusal(symbol)


def test_a_truncated_symbol_is_refused(tmp_path):
    symbol = write(tmp_path, DENSE)
    symbol.write_bytes(symbol.read_bytes()[:200])
    assert "damaged or truncated" in refusal(symbol)


def test_an_open_input_is_named(tmp_path):
    assert "--shape image=" in refusal(write(tmp_path, [op("null", "image"), op("relu", "y", 0)]))


def test_unsupported_operators_are_listed_together(tmp_path):
    symbol = write(tmp_path, [op("null", "x"), op("Custom", "a", 0), op("_contrib_fft", "b", 1)])
    assert "Custom: node 'a'\n  _contrib_fft: node 'b'" in refusal(symbol)
    report = run_ingot("inspect", symbol, status=None).stdout
    assert "MXNet" in report
    assert "_contrib_fft" in report


@pytest.mark.parametrize(
    ("kind", "attribute", "value"),
    [
        ("Pooling", "layout", "CHWN"),
        ("Dropout", "mode", "always"),
        ("_zeros", "shape", "(0, 3)"),
        ("relu", "slope", "1"),
    ],
)
def test_attributes_are_refused_by_name(tmp_path, kind, attribute, value):
    symbol = write(tmp_path, [op("null", "x"), op(kind, "y", 0, 0, **{attribute: value})])
    assert f"attribute '{attribute}'" in refusal(symbol, "--shape", "x=1,2,3,4")
