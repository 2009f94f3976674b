"""Models and arrays as people really have them, and the files that are taken for them."""

import gzip
import io
import json
import pickle
import re
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from paddle_files import FIXTURES
from saved_models import FORMATS, saved
from support import assert_close, run_ingot

each_format = pytest.mark.parametrize("kind", FORMATS)
BOM = b"\xef\xbb\xbf"


def imported(model, *flags):
    """The graph, without the paths of its weights."""
    text = run_ingot("compile", model, "--emit=imported", "-o", "-", *flags).stdout
    return re.sub(r'"/[^"]*"', "", text)


def refusal(model, *flags, status=1):
    return run_ingot("compile", model, "--emit=imported", "-o", "-", *flags, status=status).stderr


def as_on_windows(text):
    """Also with the keys in another order, as an editor may leave them."""
    content = dict(reversed(json.loads(text).items()))
    return BOM + json.dumps(content, indent=2).replace("\n", "\r\n").encode()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"x")
    return file.getvalue()


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("net"))
    return file.getvalue()


DOWNLOADS = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html><title>net at main</title></html>",
}
NEAR_MISSES = [
    *DOWNLOADS.items(),
    ("XML document", b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>'),
    ("zip archive", zipped("net/net.onnx")),
    ("tar archive", tarred()),
    ("compressed archive", gzip.compress(tarred(), mtime=0)),
    ("PyTorch checkpoint", zipped("archive/data.pkl")),
    ("PyTorch checkpoint", pickle.dumps(0x1950A86A20F9469CFC6C, 2)),
    (".pdparams checkpoint", pickle.dumps({"w": np.ones(2)}, 4)),
    # Its first byte is that of an ONNX model.
    ("safetensors", struct.pack("<Q", 264) + b'{"w":{}}'.ljust(264)),
    ("GGUF", b"GGUF\3\0\0\0"),
    ("HDF5", b"\x89HDF\r\n\x1a\n"),
    ("TensorFlow Lite", b"\x1c\0\0\0TFL3"),
    (".ort file", b"\x14\0\0\0ORTM"),
    ("NumPy array", npy(np.ones(2))),
    ("UTF-16", '{"nodes": []}'.encode("utf-16")),
]


@each_format
def test_linked_cache_in_another_script_among_a_tokenizers_files(tmp_path, kind):
    model, cache = saved(kind), tmp_path / "мои модели 模型 100%"
    if model.graph_name.endswith(".json"):
        model.graph = as_on_windows(model.graph)
    blobs, snapshot = model.write(cache / "blobs").parent, cache / "snapshots" / "main" / "export"
    snapshot.mkdir(parents=True)
    for name, blob in [(model.graph_name, "1a"), (model.weights_name, "2b")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    (snapshot / "vocab.json").write_text('{"nodes": 7, "base_code": 8, "heads": 9}')
    (snapshot / "pytorch_model.bin").write_bytes(zipped("archive/data.pkl"))
    (cache / "X.NPY").write_bytes(npy(np.asfortranarray(model.x).astype(">f4")))
    report = run_ingot("run", snapshot, f"--input=x={cache}/X.NPY", "--output-dir", cache / "é")
    assert_close(np.load(re.search(r"  (/.*\.npy)", report.stdout)[1]), model.y)


@each_format
def test_upper_case_and_missing_extensions(tmp_path, kind):
    clean = imported(saved(kind).write(tmp_path / "clean"))
    model = saved(kind, "NET.DATA")
    model.graph_name, model.weights_name = model.graph_name.upper(), model.weights_name.upper()
    graph = model.write(tmp_path / "upper")
    for given in (graph, graph.parent, graph.with_name("NET")):
        assert imported(given) == clean
    if kind == "mxnet":
        assert imported(graph.with_name(model.weights_name)) == clean

    model = saved(kind)
    model.graph_name = model.graph_name.rsplit(".")[0].replace("net", "net_v1.5")
    if kind != "onnx":
        model.weights_name = model.weights_name.replace("net", "net_v1.5")
    assert imported(model.write(tmp_path / "bare").parent) == clean


def test_mlir_text_and_a_profile_from_windows(tmp_path):
    text, library, times = (tmp_path / name for name in ("net.mlir", "libnet.so", "times.json"))
    run_ingot("compile", saved("onnx").write(tmp_path), "--emit=imported", "-o", text)
    clean = imported(text)
    text.write_bytes(BOM + text.read_bytes().replace(b"\n", b"\r\n"))
    assert imported(text) == clean

    run_ingot("compile", text, "-o", library)
    profile = run_ingot("bench", library, "--runs=1", "--threads=1", "--profile", "--json").stdout
    draw = ["inspect", text, "--graph", tmp_path / "net.dot", "--profile", times]
    times.write_bytes(as_on_windows(profile))
    run_ingot(*draw)
    assert "1 thread" in (tmp_path / "net.dot").read_text()
    times.write_text(profile, encoding="utf-16")
    assert "UTF-16" in run_ingot(*draw, status=1).stderr


def test_near_misses_for_a_model(tmp_path):
    for cause, content in NEAR_MISSES:
        (tmp_path / "net.bin").write_bytes(content)
        assert cause in refusal(tmp_path / "net.bin")
    assert re.search("no model here, and .*net.bin is UTF-16", refusal(tmp_path))


@each_format
def test_near_misses_in_a_models_folder(tmp_path, kind):
    model = saved(kind)
    graph = model.write(tmp_path)
    # ONNX's external data is bare numbers, which may start in any way.
    wrong = DOWNLOADS if kind == "onnx" else DOWNLOADS | {"tar archive": tarred()}
    for cause, content in wrong.items():
        for file in (graph.with_name(model.weights_name), graph):
            file.write_bytes(content)
            assert re.search(f"{file.name}.* is an? {cause}", refusal(tmp_path))
            model.write(tmp_path)


@each_format
def test_missing_and_short_weights(tmp_path, kind):
    model = saved(kind)
    weights = model.write(tmp_path).with_name(model.weights_name)
    weights.write_bytes(model.weights[:-12])
    assert re.search(f"{weights.name}.* truncated", refusal(tmp_path))
    weights.unlink()
    assert "missing" in refusal(tmp_path).replace(str(tmp_path), "")


def test_weights_given_for_the_program(tmp_path):
    weights = saved("pir").write(tmp_path).with_suffix(".pdiparams")
    assert "holds only weights" in refusal(weights)


def test_a_paddle_parameter_cannot_name_a_file_elsewhere(tmp_path):
    """Without a combined file, each parameter's name is that of its own."""
    files = FIXTURES / "program_desc/training/files"
    name, inside = "conv2d_0.w_0", tmp_path / "model"
    inside.mkdir()
    for file in files.iterdir():
        content = file.read_bytes().replace(name.encode(), b"../v2d_0.w_0")
        (inside / file.name.replace(name, "../v2d_0.w_0")).write_bytes(content)
    assert "nor a file for parameter '../v2d_0.w_0'" in refusal(inside, "--fetch=../v2d_0.w_0")


def test_arrays_in_every_layout(tmp_path):
    model = saved("onnx")
    graph, x, values = model.write(tmp_path), tmp_path / "x.npy", tmp_path / "values.npz"
    x.write_bytes(npy(model.x))
    clean = imported(graph, f"--const=x={x}")
    from_python_2 = npy(model.x).replace(b"(2, 3), }  ", b"(2L, 3L), }")
    assert b"3L" in from_python_2
    for content in (from_python_2, npy(model.x.astype(">f4")), npy(np.asfortranarray(model.x))):
        x.write_bytes(content)
        assert imported(graph, f"--const=x={x}") == clean
    np.savez_compressed(values, y=np.asfortranarray(model.y).astype(">f4"))
    run_ingot("check", graph, f"--input=x={x}", "--expect", values)


@each_format
def test_float64_for_a_float32_constant(tmp_path, kind):
    model = saved(kind)
    np.save(tmp_path / "x.npy", model.x.astype(np.float64))
    message = refusal(model.write(tmp_path), f"--const=x={tmp_path}/x.npy", status=None)
    assert "float64" in message.replace(str(tmp_path), "")
    assert "float32" in message.replace(str(tmp_path), "")


def test_near_misses_for_arrays(tmp_path):
    model = saved("onnx")
    graph, x, wrong = model.write(tmp_path), tmp_path / "x.npy", tmp_path / "wrong"
    np.save(x, model.x)
    checkpoint = {"PyTorch checkpoint": zipped("archive/data.pkl")}
    for cause, content in (DOWNLOADS | checkpoint | {".npz archive": zipped("x.npy")}).items():
        wrong.write_bytes(content)
        assert cause in refusal(graph, f"--const=x={wrong}")
    assert ".npz archive" in run_ingot("run", graph, f"--input=x={wrong}", status=1).stderr
    for cause, content in (DOWNLOADS | checkpoint | {"one NumPy array": npy(model.y)}).items():
        wrong.write_bytes(content)
        result = run_ingot("check", graph, f"--input=x={x}", "--expect", wrong, status=1)
        assert cause in result.stderr
