"""A library takes the external weights of another export of its architecture."""

import subprocess

import numpy as np
import pytest

import ingot
from bench.environments import python_of
from layered_model import ALL, FIRST, check_layers, layer_weights, layers
from support import assert_close, compile_model, node

pytestmark = pytest.mark.any_target


def renamed(model):
    """With other names for all nodes and inner values, and its weights in the opposite order."""
    graph = model.graph
    kept = {value.name for value in [*graph.input, *graph.output]}

    def rename(name):
        return name if name in kept else f"onnx::{name[::-1]}_{len(name)}"

    for number, step in enumerate(graph.node):
        step.name = f"/renamed/{100 - number}"
        step.input[:] = map(rename, step.input)
        step.output[:] = map(rename, step.output)
    for tensor in graph.initializer:
        tensor.name = rename(tensor.name)
    graph.initializer.reverse()
    del graph.value_info[:]
    return model


@pytest.mark.parametrize("flags", [[], ALL], ids=["frozen", "settable"])
def test_external_weights_of_a_renamed_and_reseeded_model(tmp_path, flags):
    flags = ["--weights", "external", "--shape", "x=N,16,16,16", *flags]
    weights = layer_weights(1)
    if "--settable" not in flags:
        weights |= {name: FIRST[name] for name in ("gain", "power")}
    old = compile_model(layers(FIRST), tmp_path, *flags, name="old")
    new = compile_model(renamed(layers(weights)), tmp_path, *flags, name="new")
    net = ingot.load(old, weights=f"{new}.weights")
    check_layers(net, weights)
    if "--settable" in flags:
        net.set_parameter("variance", FIRST["variance"])
        check_layers(net, weights | {"variance": FIRST["variance"]})


def test_external_weights_where_the_exporter_stored_equal_ones_once(tmp_path):
    weights = layer_weights(1) | {name: FIRST[name] for name in ("gain", "power")}
    tied = layers(FIRST)
    tied.graph.initializer.remove(next(x for x in tied.graph.initializer if x.name == "k"))
    tied.graph.node.insert(0, node("Identity", "q", "k"))
    old = compile_model(tied, tmp_path, "--weights", "external", name="old")
    new = compile_model(layers(weights), tmp_path, "--weights", "external", name="new")
    check_layers(ingot.load(old), FIRST)
    check_layers(ingot.load(old, weights=f"{new}.weights"), weights)


# The second net's layers are linear_8 to linear_15, which its file lists from linear_10 on.
SAVE_TWICE = """
import numpy as np, paddle
x = np.linspace(-1, 1, 24, dtype="float32").reshape(2, 12)
for name in ("old", "new"):
    bias = paddle.nn.initializer.Normal() if name == "new" else None
    net = paddle.nn.Sequential(*(paddle.nn.Linear(12, 12, bias_attr=bias) for _ in range(8)))
    np.savez(name, x=x, y=net(paddle.to_tensor(x)).numpy())
    paddle.jit.save(net, name, [paddle.static.InputSpec([2, 12], "float32", "x")])
"""


@pytest.mark.full
@pytest.mark.parametrize("environment", ["paddle-2", "paddle-3"])
def test_external_weights_that_paddle_lists_in_another_order(tmp_path, environment):
    subprocess.run([python_of(environment), "-c", SAVE_TWICE], cwd=tmp_path, check=True)
    old, new = (
        compile_model(tmp_path / name, tmp_path, "--weights", "external", name=name)
        for name in ("old", "new")
    )
    expected = np.load(tmp_path / "new.npz")
    [y] = ingot.load(old, weights=f"{new}.weights").run({"x": expected["x"]}).values()
    assert_close(y, expected["y"])
