"""`ingot check`, and the options that it shares: --const and --fetch."""

import json
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import ingot
from support import assert_close, make_model, node, run_ingot

X = np.array([[1, -2, 3], [-4, 5, 0]], np.float32)
SUM, RELU, ROOT, BEST = "/layer.0/Add_output_0", "onnx::Relu:0", "z=root.npy", "best"
# Against the order of computation, which is the one that counts.
VALUES = {
    BEST: np.array([2, 1]),
    ROOT: np.sqrt(np.maximum(X + 1, 0)),
    RELU: np.maximum(X + 1, 0),
    SUM: X + 1,
}


@pytest.fixture
def folder(tmp_path):
    nodes = [
        node("Add", ["x", "b=ias"], [SUM], name="/layer.0/Add"),
        node("Relu", [SUM], [RELU], name="relu"),
        node("Sqrt", [RELU], [ROOT]),
        node("ArgMax", [ROOT], [BEST], name="pick", axis=1, keepdims=0),
    ]
    onnx.save(make_model(nodes, {"x": ["rows", 3], "b=ias": []}, BEST), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "b=1.npy", np.float32(1))
    return tmp_path


CONST = ["--const", "b=ias=b=1.npy"]


def check(folder, *flags, status):
    arguments = ["m.onnx", "--input", "x=x.npy", *CONST, "--expect", "v.npz", *flags]
    result = run_ingot("check", *arguments, status=status, cwd=folder)
    return result.stderr if status else result.stdout


def changed(name, index, value):
    array = VALUES[name].copy()
    array[index] = value
    return {name: array}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_matching_values(folder, save):
    near = changed(SUM, (0, 0), 2.0003)
    save(folder / "v.npz", **VALUES | near | {"x": np.asfortranarray(X)})
    assert f"No difference in 5 values; '{SUM}' comes nearest, at 49.9%" in check(folder, status=0)


def test_archive_with_64_bit_fields(folder, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    np.savez(folder / "v.npz", **VALUES)
    assert b"PK\x06\x06" in (folder / "v.npz").read_bytes()
    assert "No difference in 4 values" in check(folder, status=0)


def test_first_difference_in_order_of_computation(folder):
    np.savez(folder / "v.npz", **VALUES | changed(BEST, 0, 0) | changed(RELU, (1, 2), 1.001))
    assert check(folder, status=1).splitlines() == [
        f"error: '{RELU}', from node 'relu' (Relu), is the first value that differs",
        "  element [1, 2] is 1, expected 1.00100005: off by 0.001, where 0.000601 is allowed",
        "  1 of 6 elements differ",
        "Of 4 values, 1 matched before it and 1 differed after it",
    ]
    assert "(ArgMax)" in check(folder, "--tolerance", "0.01", status=1)
    assert "No difference in 1 value" in check(folder, "--fetch", SUM, status=0)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (changed(BEST, 1, -(2**63)), f"[1] is 1, expected {-(2**63)}: off by {2**63 + 1}"),
        (changed(ROOT, (0, 1), np.nan), "element [0, 1] is 0, expected nan"),
        (changed(ROOT, (0, 1), np.inf), "element [0, 1] is 0, expected inf"),
        ({SUM: VALUES[SUM].reshape(3, 2)}, "it is float32[2, 3], expected float32[3, 2]"),
        ({SUM: VALUES[SUM].astype(np.float64)}, "it is float32[2, 3], expected float64[2, 3]"),
    ],
    ids=["integer", "nan", "infinity", "shape", "type"],
)
def test_kinds_of_difference(folder, wrong, message):
    np.savez(folder / "v.npz", **VALUES | wrong)
    assert message in check(folder, status=1)


def test_nans_must_be_in_the_same_places(folder):
    x = np.array([[np.nan, np.inf, 1]], np.float32)
    np.save(folder / "x.npy", x)
    np.savez(folder / "v.npz", **{SUM: x + 1})
    check(folder, status=0)
    np.savez(folder / "v.npz", **{SUM: np.array([[0, np.inf, 2]], np.float32)})
    assert "element [0, 0] is nan, expected 0" in check(folder, status=1)


@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_16_bit_floats_may_be_a_rounding_apart(tmp_path, element):
    model = make_model([node("Cast", "x", "y", to=element)], {"x": X}, "y")
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    flags = ["m.onnx", "--input", "x=x.npy", "--expect", "v.npz"]
    for steps, status in ((1, 0), (4, 1)):
        y = X.astype(helper.tensor_dtype_to_np_dtype(element))
        y.view(np.uint16)[1, 1] += steps
        np.savez(tmp_path / "v.npz", y=y)
        result = run_ingot("check", *flags, status=status, cwd=tmp_path)
    assert "element [1, 1] is 5, expected 5." in result.stderr


def test_inputs_that_the_expected_values_do_not_need(folder):
    np.savez(folder / "v.npz", x=X)
    flags = ["--input", "x=x.npy", "--input", "b=ias=b=1.npy", "--expect", "v.npz"]
    assert "No difference" in run_ingot("check", "m.onnx", *flags, cwd=folder).stdout


def test_unknown_names_get_the_nearest(folder):
    np.savez(folder / "v.npz", **VALUES, **{"layer.0/Add_output": X, "Best": X})
    message = check(folder, status=1)
    assert "v.npz names 2 values that m.onnx does not have" in message
    assert f"'layer.0/Add_output'; the nearest are {SUM}," in message
    assert "'Best'; the nearest are best," in message


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damaged_archives(folder, save):
    path = folder / "v.npz"
    save(path, **{SUM: VALUES[SUM]})
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"PK\x01\x02") - 3] ^= 1
    for contents in (whole[:-10], whole[:60] + whole[-120:], flipped):
        path.write_bytes(contents)
        assert "truncated or damaged" in check(folder, status=1)
    path.write_bytes((folder / "x.npy").read_bytes())
    assert "not a .npz file" in check(folder, status=1)
    save(path)
    assert "holds no arrays" in check(folder, status=1)


def test_const_and_fetch_change_the_signature(folder):
    flags = [*CONST, "--fetch", ROOT, "--fetch", SUM]
    run_ingot("compile", "m.onnx", "-o", "m.so", "--depfile", "m.d", *flags, cwd=folder)
    assert "b=1.npy" in (folder / "m.d").read_text()
    outputs = ingot.load(folder / "m.so").run({"x": X})
    assert list(outputs) == [ROOT, SUM]
    for name, array in outputs.items():
        assert_close(array, VALUES[name])

    report = json.loads(run_ingot("inspect", "m.onnx", "--json", *flags, cwd=folder).stdout)
    assert [tensor["name"] for tensor in report["inputs"] + report["outputs"]] == ["x", ROOT, SUM]
    run_ingot("run", "m.onnx", "--input", "x=x.npy", "--output-dir", "out", *flags, cwd=folder)
    assert_close(np.load(folder / "out" / "_layer.0_Add_output_0.npy"), VALUES[SUM])
    for command in ("run", "inspect"):
        assert "apply to a model" in run_ingot(command, "m.so", *CONST, status=2, cwd=folder).stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--const", "x"], 2, "--const takes NAME=FILE.npy"),
        (["--const", "x=absent.npy"], 1, "absent.npy: No such file"),
        (["--const", "y=x.npy"], 2, "'y'"),
        (CONST * 2, 2, "twice"),
        (["--fetch", "Best"], 2, "best"),
        (["--fetch", BEST] * 2, 2, "twice"),
        ([*CONST, "--depfile", "b=1.npy"], 2, "is part of the model"),
    ],
)
def test_bad_const_and_fetch(folder, flags, status, message):
    result = run_ingot("compile", "m.onnx", "-o", "m.so", *flags, status=status, cwd=folder)
    assert message in result.stderr
