"""The examples for CMake, Make, C++, Rust and lit, as they are installed."""

import os
import shutil

import numpy as np
import onnx
import pytest

from projects import installation, run
from support import make_model, node


@pytest.fixture
def examples(tmp_path, tmp_path_factory, monkeypatch):
    prefix = installation(tmp_path_factory)
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("CC", "clang-22")
    monkeypatch.setenv("CXX", "clang++-22")
    monkeypatch.delenv("INGOT", raising=False)
    return shutil.copytree(prefix / "share/doc/ingot/docs/examples", tmp_path / "examples")


def scores(x, y):
    powers = np.exp([2 * x, -2 * x, 2 * y - 1])
    return "right {:.4f}, left {:.4f}, above {:.4f}\n".format(*powers / powers.sum())


def build_with_cmake(folder):
    run("cmake", "-S", folder, "-B", folder / "build")
    run("cmake", "--build", folder / "build")
    return folder / "build"


def test_cmake(examples, tmp_path):
    build = build_with_cmake(examples / "cmake")
    assert run(build / "classify", 1, 0.5) == scores(1, 0.5)
    run("cmake", "--install", build, "--prefix", tmp_path / "shipped")
    shutil.rmtree(build)
    assert run(tmp_path / "shipped/bin/classify", 1, 0.5) == scores(1, 0.5)


def test_cpp(examples):
    program = build_with_cmake(examples / "cpp") / "classify"
    assert run(program, 1, 0.5, -1, 2) == scores(1, 0.5) + scores(-1, 2)
    assert "batch" in run(program, succeeds=False)


def test_make(examples):
    folder = examples / "make"

    def compiles(*settings):
        return "ingot compile" in run("make", *settings, cwd=folder)

    assert [compiles(), compiles()] == [True, False]
    assert run(folder / "build/classify", 1, 0.5) == scores(1, 0.5)

    weights = {"w": np.ones((2, 3), np.float32)}
    model = make_model([node("MatMul", "x w", "y")], {"x": ["batch", 2]}, "y", weights)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    assert [compiles("MODEL=m.onnx"), compiles("MODEL=m.onnx")] == [True, False]
    np.arange(6, dtype=np.float32).tofile(folder / "w")
    assert compiles("MODEL=m.onnx")
    assert run(folder / "build/classify", 1, 1) == "right 3.0000, left 5.0000, above 7.0000\n"
    (folder / "w").unlink()
    assert compiles()


def test_rust(examples):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    command = ["cargo", "run", "--quiet", "--offline", "--", 1, 0.5, -1, 2]
    assert run(*command, cwd=examples / "rust") == scores(1, 0.5) + scores(-1, 2)


def test_lit(examples, tmp_path):
    command = ["lit-22", "-v", f"-Doutput={tmp_path / 'output'}", examples / "lit"]
    assert "Passed: 1" in run(*command)
    model = examples / "classifier.mlir"
    model.write_text(model.read_text().replace("binary add", "binary mul"))
    assert "expected string not found" in run(*command, succeeds=False)
