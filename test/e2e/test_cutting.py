"""--fetch, --feed and what `inspect` says of them, on one network in every format.

y = dropout(relu(batch_norm(conv(x)))) and z = softmax(side + table). Paddle computed the values.
"""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import ingot
from mxnet_files import op, parameters
from paddle_files import FIXTURES
from support import assert_close, compile_model, inspect, make_model, node, run_ingot

WEIGHTS = ("w", "scale", "bias", "mean", "variance", "table")
OPS = {
    "conv": "conv",
    "norm": "batch_?norm",
    "relu": "relu",
    "y": "dropout",
    "z": "softmax",
}


def names_of(tensors):
    return [tensor["name"] for tensor in tensors]


def onnx_twin(arrays, outputs="y z"):
    nodes = [
        node("Conv", "x w", "conv", strides=[2, 2]),
        node("BatchNormalization", "conv scale bias mean variance", "norm"),
        node("Relu", "norm", "relu"),
        node("Dropout", "relu", "y"),
        node("Add", "side table", "sum"),
        node("Softmax", "sum", "z"),
    ]
    inputs = {"x": [None, 3, None, None], "side": [None, 100]}
    weights = {name: arrays[name] for name in WEIGHTS}
    if outputs == "y":
        del nodes[4:], inputs["side"], weights["table"]
    return make_model(nodes, inputs, outputs, weights)


def save_mxnet_twin(arrays, folder):
    nodes = [
        op("null", "x"),
        op("null", "side", __shape__="(0, 100)"),
        *(op("null", name) for name in WEIGHTS),
        op(
            "Convolution", "conv", 0, 2, kernel="(3,3)", stride="(2,2)", num_filter="8", no_bias="1"
        ),
        op("BatchNorm", "norm", 8, 3, 4, 5, 6, eps="1e-5", fix_gamma="False"),
        op("relu", "relu", 9),
        op("Dropout", "y", 10),
        op("broadcast_add", "sum", 1, 7),
        op("softmax", "z", 12),
    ]
    weights = {f"arg:{name}": arrays[name] for name in WEIGHTS}
    (folder / "net-0000.params").write_bytes(parameters(weights))
    (folder / "net-symbol.json").write_text(
        json.dumps({"nodes": nodes, "heads": [[11, 0], [13, 0]]})
    )
    return folder / "net-symbol.json"


class Net:
    def __init__(self, kind, folder):
        saved = FIXTURES / ("pir" if kind == "pir" else "program_desc") / "cutting"
        self.arrays = dict(np.load(saved / "net.npz"))
        self.path = saved
        if kind == "mxnet":
            self.path = save_mxnet_twin(self.arrays, folder)
        elif kind == "onnx":
            self.path = folder / "net.onnx"
            onnx.save(onnx_twin(self.arrays), self.path)
        self.facts = inspect(self.path)
        # The format's own name for each value, found as a user would find it.
        self.values = {
            short: self.find(lambda x, p=pattern: re.search(p, x["op"] or "", re.IGNORECASE))
            for short, pattern in OPS.items()
        } | {"w": self.find(lambda x: x["shape"] == [8, 3, 3, 3])}

    def find(self, fits):
        """An op's main result, and not a mask or a statistic."""
        found = [x for x in self.facts["values"] if fits(x) and x["type"] == "float32"]
        return max(found, key=lambda x: len(x["shape"]))

    def name(self, short):
        return self.values[short]["name"] if short in self.values else short

    def flags(self, fetch="", feed=""):
        flags = [("--fetch", x) for x in fetch.split()] + [("--feed", x) for x in feed.split()]
        return [word for flag, short in flags for word in (flag, self.name(short))]

    def given(self, library):
        shorts = {self.name(short): short for short in self.arrays}
        [entry] = inspect(library)["entries"]
        return {name: self.arrays[shorts[name]] for name in names_of(entry["inputs"])}


@pytest.fixture(scope="module", params=["onnx", "program_desc", "pir", "mxnet"])
def net(request, tmp_path_factory):
    return Net(request.param, tmp_path_factory.mktemp(request.param))


def test_fetches_values_that_folding_and_fusion_would_remove(net, tmp_path):
    wanted = "y conv norm relu"
    library = compile_model(net.path, tmp_path, *net.flags(wanted))
    outputs = ingot.load(library).run(net.given(library))
    assert list(outputs) == [net.name(short) for short in wanted.split()]
    for short in wanted.split():
        assert_close(outputs[net.name(short)], net.arrays[short], short)


def test_feed_cuts_the_graph(net, load, normal):
    conv, a = normal(3, 8, 2, 5), net.arrays
    [y] = load(net.path, *net.flags("y", "conv")).run({net.name("conv"): conv}).values()
    mean, variance, scale, bias = (
        a[name].astype(np.float64)[:, None, None] for name in ("mean", "variance", "scale", "bias")
    )
    expected = np.maximum((conv - mean) / np.sqrt(variance + 1e-5) * scale + bias, 0)
    assert_close(y, expected.astype(np.float32))


def test_feeds_a_stored_weight(net, load):
    given = {"x": net.arrays["x"], net.name("w"): -2 * net.arrays["w"]}
    [conv] = load(net.path, *net.flags("conv", "w")).run(given).values()
    assert_close(conv, -2 * net.arrays["conv"])


def test_options_apply_to_a_fed_value(net, tmp_path):
    conv = net.name("conv")

    def inputs(*flags):
        facts = inspect(net.path, *net.flags("y", "conv"), *flags)
        assert facts["problem"] is None
        return {x["name"]: x["shape"] for x in facts["inputs"]}

    assert inputs() == {conv: ["x_0", 8, f"{conv}_2", f"{conv}_3"]}
    assert inputs("--dim", "x_2=9", "--dim", f"{conv}_3=5") == {conv: ["x_0", 8, 4, 5]}
    assert inputs("--shape", "x=N,3,9,5") == {conv: ["N", 8, 4, 2]}
    assert inputs("--shape", f"{conv}=1,8,S,S") == {conv: [1, 8, "S", "S"]}
    np.save(tmp_path / "conv.npy", net.arrays["conv"])
    assert inputs("--const", f"{conv}={tmp_path / 'conv.npy'}") == {}
    assert names_of(inspect(net.path, "--feed", conv)["inputs"]) == ["side", conv]


@pytest.mark.parametrize("flag", ["--fetch", "--feed"])
def test_wrong_name_gets_the_nearest(net, flag):
    relu = net.name("relu")
    message = run_ingot("inspect", net.path, flag, relu + "x", status=2).stderr
    assert f"no value '{relu}x' to {flag[2:]}; the nearest names are {relu}," in message


def test_dead_variables_leave_no_byte_and_unused_kernels_no_code(net, tmp_path):
    whole = compile_model(net.path, tmp_path, name="whole")
    cut = compile_model(net.path, tmp_path, *net.flags("y"), name="cut")
    plain = compile_model(onnx_twin(net.arrays, "y"), tmp_path, name="plain")
    for trace in (net.arrays["table"][:4].tobytes(), b"softmax"):
        assert trace in whole.read_bytes()
        assert trace not in cut.read_bytes()
    for figure in ("kernels", "weight_bytes"):
        assert inspect(cut)[figure] == inspect(plain)[figure] < inspect(whole)[figure]


def test_inspect_tells_what_was_fused_and_removed(net):
    flags = [*net.flags("y"), "--shape", "x=2,3,7,5"]
    facts = inspect(net.path, *flags)
    conv = next(x for x in facts["values"] if x["name"] == net.name("conv"))
    assert (conv["type"], conv["shape"]) == ("float32", [2, 8, 3, 2])
    assert (facts["removed"]["tensors"], facts["removed"]["bytes"]) == (1, 400)
    dead = [x["name"].lower() for x in facts["operators"] if x["unused"]]
    assert facts["removed"]["nodes"] >= 2
    assert any("softmax" in name for name in dead)

    nodes = {short: net.values[short]["node"] for short in OPS}
    done = facts["optimized"]
    assert done["rewrites"]["dropouts removed"] == [[nodes["y"]]]
    assert done["rewrites"]["batch norms folded"] == [[nodes["conv"], nodes["norm"]]]
    assert any({nodes["conv"], nodes["norm"], nodes["relu"]} <= set(x) for x in done["launches"])
    assert done["intermediates"]["bytes"] == 3 * net.arrays["conv"].nbytes

    # A convolution whose own result is wanted cannot take the batch norm in.
    both = inspect(net.path, *net.flags("y conv"))["optimized"]
    assert "batch norms folded" not in both["rewrites"]
    text = run_ingot("inspect", net.path, *flags, "--values", "--kernels").stdout
    assert re.search(r"dead parameters cut +1, 400 bytes saved", text)
    assert re.search(rf"{re.escape(net.name('conv'))} +float32\[2, 8, 3, 2\] +{conv['op']}", text)


def test_inspect_counts_what_is_stored(tmp_path):
    nodes = [
        node("MatMul", "x w", "a"),
        node("Relu", "a", "b"),
        node("Tanh", "b", "c"),
        node("MatMul", "c w", "y"),
    ]
    model = make_model(nodes, {"x": ["n", 32]}, "y", {"w": np.eye(32, dtype=np.float32)})
    flags = ["--dim", "n=1:10:20"]
    library = inspect(compile_model(model, tmp_path, *flags))
    done = inspect(tmp_path / "model.onnx", *flags)["optimized"]
    assert done["launches"] == [["a", "b", "c"], ["y"]]
    assert done["parameter_bytes"] == library["weight_bytes"]
    row = 10 * 32 * 4
    assert library["entries"][0]["arena_bytes"] == row
    assert done["intermediates"] == {
        "dimensions": [{"name": "n", "opt": 10}],
        "bytes": 3 * row,
        "stored_bytes": row,
        "saved_bytes": 2 * row,
    }


@pytest.mark.parametrize("file", ["program_desc/cutting/net.pdmodel", "pir/cutting/net.json"])
def test_inspect_needs_no_weights(file, tmp_path):
    alone = tmp_path / Path(file).name
    alone.write_bytes((FIXTURES / file).read_bytes())
    facts, whole = inspect(alone), inspect(FIXTURES / file)
    assert "net.pdiparams" in facts["problem"]
    assert (facts["values"], facts["outputs"]) == (whole["values"], whole["outputs"])
    assert len(facts["optimized"]["rewrites"]["batch norms folded"]) == 1


@pytest.fixture
def unknown_op(tmp_path):
    nodes = [
        node("Frobnicate", "x", "a", domain="custom"),
        node("Split", "a", "left right", axis=1, num_outputs=2),
        node("Sub", "left right", "y"),
    ]
    onnx.save(make_model(nodes, {"x": ["n", 4]}, "y"), tmp_path / "unknown.onnx")
    return tmp_path / "unknown.onnx"


def test_feed_below_an_unsupported_op(unknown_op, load, normal, tmp_path):
    refused = run_ingot("compile", unknown_op, "--feed", "a", "-o", tmp_path / "a.so", status=1)
    assert "needs --shape a=..." in refused.stderr
    assert "Frobnicate" in refused.stderr

    # The second feed is typed from the first, and its node still gives its other output.
    a, left = normal(3, 4), normal(3, 2)
    flags = ["--feed", "left", "--feed", "a", "--shape", "a=n,4"]
    assert_close(load(unknown_op, *flags).run({"left": left, "a": a})["y"], left - a[:, 2:])

    model = onnx.load(unknown_op)
    model.graph.value_info.insert(0, onnx.helper.make_tensor_value_info("a", 7, ["n", 6]))
    onnx.save(model, unknown_op)
    facts = inspect(unknown_op, "--feed", "a")
    assert facts["inputs"] == [{"name": "a", "type": "int64", "shape": ["n", 6]}]
    assert facts["problem"] is None
    assert all(x["supported"] for x in facts["operators"])


def test_check_takes_feeds_and_passes_over_unused_inputs(net, tmp_path):
    np.savez(tmp_path / "values.npz", **{net.name("relu"): net.arrays["relu"]})
    flags = [*net.flags(feed="norm"), "--expect", tmp_path / "values.npz"]
    for short in ("x", "norm"):
        np.save(tmp_path / f"{short}.npy", net.arrays[short])
        flags += ["--input", f"{net.name(short)}={tmp_path / short}.npy"]
    assert "No difference in 1 value" in run_ingot("check", net.path, *flags).stdout
