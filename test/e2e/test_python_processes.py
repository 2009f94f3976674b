"""The Python loader among threads and processes: the GIL, copies, pickles and Dask."""

import copy
import pickle
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from custom_operators import EXAMPLES, FIXTURES, TWO_AVERAGES, build_operator
from native import execute, scaling, two_entries, two_layers
from support import ROOT, assert_close, compile_model, make_model, node, reference

ONES = {"x": np.ones(4, np.float32)}


def pickled(net):
    return pickle.loads(pickle.dumps(net))


@pytest.fixture(autouse=True)
def _children_find_the_package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "runtime/python"))


def test_python_runs_during_a_call(load, tmp_path):
    """The call cannot end until this thread, which needs the GIL, has answered it."""
    operator = build_operator(FIXTURES / "handshake.c", tmp_path / "handshake.o")
    model = make_model([node("Handshake", "x", "y", domain="local")], {"x": (np.int32, [])}, "y")
    net = load(model, "--custom-op", operator)
    ours, theirs = socket.socketpair()
    with ours, theirs, ThreadPoolExecutor(1) as executor:
        call = executor.submit(net.run, {"x": theirs.fileno()})
        ours.settimeout(60)
        assert ours.recv(1) == b"?"
        ours.send(bytes([42]))
        assert call.result()["y"] == 42


def test_pickle_is_a_path_that_outlasts_chdir(tmp_path, monkeypatch, normal):
    model, x = two_layers(), normal(2, 96)
    compile_model(model, tmp_path, "--weights=external")
    (tmp_path / "libmodel.so.weights").rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    net = ingot.load("libmodel.so", threads=3, weights="moved")
    monkeypatch.chdir("/")
    assert len(pickle.dumps(net)) < 1000
    (tmp_path / "call").write_bytes(pickle.dumps((net, x)))
    script = """import pickle, sys, numpy
net, x = pickle.load(open(sys.argv[1], "rb"))
numpy.save(sys.argv[1], net.run({"x": x})["y"])
print(net.threads)"""
    assert execute(sys.executable, "-c", script, tmp_path / "call") == "3\n"
    assert_close(np.load(tmp_path / "call.npy"), reference(model, {"x": x})["y"])


@pytest.mark.parametrize("duplicate", [pickled, copy.copy, copy.deepcopy])
def test_states_go_along_and_then_part(load, duplicate):
    model = make_model([node("Add", "x sum", "y"), node("Neg", "y", "z")],
                       {"x": ["n"], "sum": ["n"]}, "y z")  # fmt: skip
    net = load(model, "--state=sum=y")
    assert duplicate(net).run({"x": [1, 2, 3]})["z"].tolist() == [-1, -2, -3]
    net.run({"x": [1, 2]})
    other = duplicate(net)
    assert other.run({"x": [10, 10]})["z"].tolist() == [-11, -12]
    assert net.run({"x": [0, 0]})["z"].tolist() == [-1, -2]
    net.close()
    with pytest.raises(ValueError, match="closed"):
        duplicate(net)


def test_set_parameters_are_copied_but_not_pickled(load):
    net = load(scaling(2), "--settable=factor")
    assert pickled(net).run(ONES)["y"][0] == 2
    net.set_parameter("factor", 5)
    assert copy.deepcopy(net).run(ONES)["y"][0] == 5
    for instance in (net, net.clone()):
        with pytest.raises(TypeError, match=r"parameters \['factor'\] set"):
            pickle.dumps(instance)


@pytest.mark.parametrize("kind", ["custom", "unnamed"])
def test_state_without_a_name_is_not_lost(load, tmp_path, kind):
    if kind == "custom":
        operator = build_operator(EXAMPLES / "moving_average.c", tmp_path / "average.o")
        net = load(make_model(TWO_AVERAGES, ONES, "y"), "--custom-op", operator)
    else:
        net = load(two_entries(tmp_path))
    call = (ONES,) if kind == "custom" else ({"x": [1, 2]}, "total")
    first = net.run(*call)
    for duplicate in (pickled, copy.copy):
        with pytest.raises(TypeError, match="call reset_state"):
            duplicate(net)
    net.reset_state()
    np.testing.assert_equal(pickled(net).run(*call), first)


def test_stream_is_copied_but_not_pickled(load_on_gpu, gpu, tmp_path):
    net = load_on_gpu(scaling(2), stream=gpu.create_stream())
    assert copy.copy(net).run(ONES)["y"][0] == 2
    with pytest.raises(TypeError, match="stream"):
        pickle.dumps(net)
    assert pickled(ingot.load(tmp_path / "libmodel0.so")).run(ONES)["y"][0] == 2


@pytest.mark.parametrize(
    ("weights", "changed"), [("embed", "libmodel.so"), ("external", "libmodel.so.weights")]
)
def test_changed_file_is_noticed(tmp_path, weights, changed):
    def build(factor):
        model = make_model([node("Mul", "x w", "y")], {"x": [4096]}, "y",
                           {"w": np.arange(4096, dtype=np.float32) * factor})  # fmt: skip
        return compile_model(model, tmp_path, f"--weights={weights}")

    data = pickle.dumps(ingot.load(build(2)))
    shutil.copy(tmp_path / changed, tmp_path / "same")
    (tmp_path / "same").replace(tmp_path / changed)
    assert pickle.loads(data).run({"x": np.ones(4096, np.float32)})["y"][1] == 2

    never_pickled = ingot.load(build(2))
    build(3)
    with pytest.raises(OSError, match=f"{changed} is not the file that the pickled model"):
        pickle.loads(data)
    with pytest.raises(OSError, match="has changed since the model was loaded"):
        pickle.dumps(never_pickled)


def test_dask_example(tmp_path, normal):
    model = two_layers()
    compile_model(model, tmp_path)
    parts = {f"part{i}.npz": normal(rows, 96) for i, rows in enumerate([50, 7, 16, 0, 33])}
    for name, x in parts.items():
        np.savez(tmp_path / name, x=x)
    printed = execute(sys.executable, ROOT / "docs/examples/dask/score.py", "libmodel.so", "scores",
                      *parts, "--batch=16", cwd=tmp_path)  # fmt: skip
    assert printed == "Scored 106 rows in 5 parts\n"
    for name, x in parts.items():
        assert_close(np.load(tmp_path / "scores" / name)["y"], reference(model, {"x": x})["y"])
