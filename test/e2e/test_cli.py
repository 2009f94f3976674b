"""`ingot inspect`, `ingot run` and `ingot bench`."""

import os
import re

import numpy as np
import onnx
import pytest

from native import execute, two_entries, two_layers
from support import (
    assert_close,
    compile_model,
    inspect,
    make_model,
    node,
    reference,
    run_ingot,
    run_json,
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(two_layers(), tmp_path_factory.mktemp("library"), "--dim", "rows=1:32:64")


def test_inspect_model(library):
    model = library.with_name("model.onnx")
    facts = inspect(model)
    assert facts["inputs"] == [{"name": "x", "type": "float32", "shape": ["rows", 96]}]
    assert facts["parameters"] == {"tensors": 3, "elements": 74112, "bytes": 4 * 74112}
    counts = {op["name"]: op["count"] for op in facts["operators"]}
    assert counts == {"Add": 1, "MatMul": 2, "Relu": 1}
    assert facts["problem"] is None
    assert "y  float32[5, 96]" in run_ingot("inspect", model, "--dim", "rows=5").stdout


def test_inspect_names_unsupported_ops_and_tames_control_characters(tmp_path):
    model = make_model([node("Relu", ["x\033[2J"], "y")], {"x\033[2J": [2]}, "y")
    model.graph.node[0].op_type = "Frobnicate"
    onnx.save(model, tmp_path / "m.onnx")
    text = run_ingot("inspect", tmp_path / "m.onnx").stdout
    assert re.search(r"Frobnicate +1 +unsupported", text)
    assert "x\\x1B[2J" in text
    facts = inspect(tmp_path / "m.onnx")
    assert facts["inputs"][0]["name"] == "x\033[2J"
    assert "Frobnicate" in facts["problem"]


def test_inspect_library(library):
    facts = inspect(library)
    (entry,) = facts["entries"]
    assert facts["name"] == "model"
    assert facts["weight_bytes"] >= 4 * 74112
    assert entry["dimensions"] == [{"name": "rows", "min": 1, "opt": 32, "max": 64}]
    assert entry["outputs"][0]["shape"] == ["rows", 96]
    assert "rows  1 to 64, tuned for 32" in run_ingot("inspect", library).stdout


@pytest.mark.parametrize("file", ["model.onnx", "libmodel.so"])
def test_run(tmp_path, library, rng, file, monkeypatch):
    x = rng.standard_normal((5, 96), np.float32)
    np.save(tmp_path / "a=b.npy", x)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = ["--input", "x=a=b.npy", "--output-dir", "new/out"]
    result = run_ingot("run", library.with_name(file), *arguments, cwd=tmp_path)
    assert result.stdout.split() == ["y", "float32[5,", "96]", "new/out/y.npy"]
    assert_close(np.load(tmp_path / "new/out/y.npy"), reference(two_layers(), {"x": x})["y"])
    assert sorted(os.listdir(tmp_path)) == ["a=b.npy", "new"]


def test_run_reads_every_layout_and_keeps_outputs_in_their_folder(tmp_path):
    counting = np.arange(24).reshape(2, 3, 4)
    arrays = {
        "../up": np.asfortranarray(counting.astype(">f4")),
        ".._up": counting.astype(">i8"),
        "flag": counting % 3 == 0,
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.uint8),
    }
    model = make_model(
        [node("Identity", f"in{i}", name) for i, name in enumerate(arrays)],
        {f"in{i}": (a.dtype.newbyteorder("="), a.shape) for i, a in enumerate(arrays.values())},
        list(arrays),
    )
    flags = []
    for index, array in enumerate(arrays.values()):
        with open(tmp_path / f"{index}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
        flags += ["--input", f"in{index}={index}.npy"]
    run_ingot("run", compile_model(model, tmp_path), *flags, "--output-dir", "out", cwd=tmp_path)

    files = ["_.._up", "_.._up_2", "flag", "scalar", "empty"]
    for name, array in zip(files, arrays.values(), strict=True):
        expected = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.load(tmp_path / f"out/{name}.npy"), expected, strict=True)


def test_run_chooses_an_entry(tmp_path):
    library = compile_model(two_entries(tmp_path), tmp_path)
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3]))
    np.save(tmp_path / "count.npy", np.int64(2))
    flags = ["--input", "x=x.npy", "--input", "count=count.npy", "--output-dir", "."]
    assert "--entry" in run_ingot("run", library, *flags, status=2, cwd=tmp_path).stderr
    run_ingot("run", library, *flags, "--entry", "prefix", cwd=tmp_path)
    assert np.load(tmp_path / "negated.npy").tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "input 'x' (float32[rows, 96]) needs a value"),
        (["--input", "good.npy"], 2, "takes NAME=FILE.npy"),
        (["--input", "z=good.npy"], 2, "there is no input 'z'; the model has 'x'"),
        (["--input", "x=good.npy", "--input", "x=good.npy"], 2, "given twice"),
        (["--input", "x=good.npy", "--shape", "x=1,96"], 2, "not to a compiled library"),
        (["--input", "x=good.npy", "--dim", "rows=3"], 1, "is 3 in --dim, but 2 in input 'x'"),
        (["--input", "x=none.npy"], 1, "none.npy: No such file"),
        (["--input", "x=double.npy"], 1, "holds float64[2, 96], but input 'x' is float32"),
        (["--input", "x=narrow.npy"], 1, "holds float32[2, 95]"),
        (["--input", "x=long.npy"], 1, "dimension 'rows' is 65, outside its range"),
        (["--input", "x=complex.npy"], 1, "holds complex64[2, 96], but"),
        (["--input", "x=cut.npy"], 1, "cut.npy: truncated"),
        (["--input", "x=stub.npy"], 1, "stub.npy: truncated in its header"),
        (["--input", "x=text.npy"], 1, "not a .npy file"),
    ],
)
def test_run_refuses_bad_inputs(tmp_path, library, flags, status, message):
    np.save(tmp_path / "good.npy", np.zeros((2, 96), np.float32))
    np.save(tmp_path / "double.npy", np.zeros((2, 96)))
    np.save(tmp_path / "narrow.npy", np.zeros((2, 95), np.float32))
    np.save(tmp_path / "long.npy", np.zeros((65, 96), np.float32))
    np.save(tmp_path / "complex.npy", np.zeros((2, 96), np.complex64))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-1])
    (tmp_path / "stub.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:9])
    (tmp_path / "text.npy").write_text("1, 2, 3\n")
    result = run_ingot("run", library, *flags, "--output-dir", "out", status=status, cwd=tmp_path)
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_bench_reports_its_settings(library):
    facts = run_json("bench", library, "--runs", 7, "--threads", 3)
    assert (facts["runs"], facts["threads"], facts["dims"]) == (7, 3, {"rows": 32})
    assert 0 < facts["min_ms"] <= facts["p10_ms"] <= facts["median_ms"] <= facts["p90_ms"]
    assert "steps" not in facts
    text = run_ingot("bench", library, "--seconds", 0, "--threads", 1, "--dim", "rows=9").stdout
    assert text.startswith("model on 1 thread, rows=9: median ")


def test_profile_accounts_for_the_models_work(library):
    steps = run_json("bench", library, "--runs", 3, "--profile")["steps"]
    assert {"first", "second"} <= {name for step in steps for name in step["nodes"]}
    assert [step["launches"] for step in steps] == [1] * len(steps)
    assert 0 < sum(step["share"] for step in steps) <= 1
    flops = sum(step["gflops_per_s"] * step["ms"] * 1e6 for step in steps)
    assert flops == pytest.approx(2 * 2 * 32 * 96 * 384, rel=0.02)

    # The work was counted for 32 rows, so no rate is known for 9.
    steps = run_json("bench", library, "--runs", 3, "--profile", "--dim", "rows=9")["steps"]
    assert {step["gflops_per_s"] for step in steps} == {None}
    text = run_ingot("bench", library, "--runs", 3, "--profile").stdout
    assert re.search(r"step +ms +share +GFLOP/s +of peak +GB/s.*\n +0 .*first", text)


def test_bench_invents_valid_indices(tmp_path):
    table = {"table": np.float32([[1, 2], [3, 4]])}
    model = make_model([node("Gather", "table i", "y")], {"i": (np.int64, [50])}, "y", table)
    library = compile_model(model, tmp_path)
    assert run_json("bench", library, "--runs", 2)["runs"] == 2
    np.save(tmp_path / "i.npy", np.full(50, 2))
    result = run_ingot("bench", library, "--input", "i=i.npy", status=1, cwd=tmp_path)
    assert "range" in result.stderr


def test_other_files_are_not_loaded(tmp_path, library):
    (tmp_path / "other.c").write_text(
        'int puts(const char *);\n__attribute__((constructor)) void f(void) { puts("ran"); }\n'
    )
    execute("clang-22", "-shared", "-fPIC", "other.c", "-o", "other.so", cwd=tmp_path)
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:20000])
    for file, message in [
        ("other.so", "not a library that Ingot compiled"),
        ("cut.so", "truncated"),
        ("none.so", "No such file"),
        (library.with_name("model.onnx"), "not a shared library"),
    ]:
        result = run_ingot("bench", file, status=1, cwd=tmp_path)
        assert result.stdout == ""
        assert f"{file}: {message}" in result.stderr
