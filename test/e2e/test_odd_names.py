"""Names from a model stay text wherever they are written."""

import json
import os
import shutil
import subprocess
import unicodedata
import xml.dom.minidom

import numpy as np
import pytest

from native import execute
from saved_models import FORMATS, saved
from support import compile_model, make_model, node, run_ingot

# An escape, a C1 control, a turn of direction, a line separator, and what C, XML and JSON quote.
ODD = 'größe\x1b[2J\x9b2J\u202e\u2028\x7f*/"<&\\'
# Stands for two bytes that are not UTF-8.
INVALID = "¤"


def save(model, folder):
    path = folder / "net.onnx"
    path.write_bytes(model.SerializeToString().replace(INVALID.encode(), b"\x9b\xff"))
    return path


def plain(text):
    """Fails on anything that a terminal or an editor would act on. Decoding was strict."""
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl")} <= {"\n"}
    return text


def test_every_output_of_every_command(tmp_path):
    x, y, dim, step = (f"{word}{ODD}{INVALID}" for word in "xyds")
    path = save(make_model([node("Relu", [x], [y], name=step)], {x: [dim]}, [y]), tmp_path)
    library, graph, trace = (tmp_path / name for name in ("libnet.so", "net.dot", "trace.json"))
    run_ingot("compile", path, "-o", library)
    execute("clang-22", "-Wall", "-Werror", "-fsyntax-only", "-xc", tmp_path / "net.h")
    plain((tmp_path / "net.h").read_text())

    for command in (
        ["inspect", path, "--values", "--kernels", "--graph", graph],
        ["inspect", library],
        ["bench", library, "--runs=1", "--threads=1", "--profile", "--trace", trace],
    ):
        assert "größe\\x1B[2J\\xC2\\x9B2J\\xE2\\x80\\xAE" in plain(run_ingot(*command).stdout)
        report = json.loads(plain(run_ingot(*command, "--json").stdout))
        assert json.dumps(ODD)[1:-1] in json.dumps(report)
    assert json.dumps(ODD)[1:-1] in json.dumps(json.loads(trace.read_text()))
    assert "größe" in plain(graph.read_text())
    if shutil.which("dot"):
        run_ingot("inspect", path, "--graph", tmp_path / "net.svg")
        assert "größe" in plain(xml.dom.minidom.parse(str(tmp_path / "net.svg")).toxml())

    assert "größe" in plain(run_ingot("run", library, status=2).stderr)
    ptx = run_ingot("compile", path, "--target=cuda", "--emit=ptx", "-o", "-").stdout
    assert ".entry" in ptx
    assert "2J" not in ptx


@pytest.mark.parametrize("kind", FORMATS)
def test_errors_and_reports_of_each_format(tmp_path, kind):
    model = saved(kind)
    known = {"onnx": b"Mul", "pdmodel": b"rnn", "pir": b"rnn", "mxnet": b"FullyConnected"}[kind]
    model.graph = model.graph.replace(known, "\u202e".encode())
    path = model.write(tmp_path)
    assert "\\xE2\\x80\\xAE" in plain(run_ingot("run", path, status=1).stderr)
    assert "\\xE2\\x80\\xAE" in plain(run_ingot("inspect", path).stdout)


FORGED = "a\nerror: forged"
SHOWN = "a\\x0Aerror: forged"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_newline_in_an_operator_of_each_format(tmp_path, kind):
    model = saved(kind)
    known = {"onnx": b"Mul", "pdmodel": b"rnn", "pir": b"rnn", "mxnet": b"FullyConnected"}[kind]
    model.graph = model.graph.replace(known, b"a\\nb" if kind in ("pir", "mxnet") else b"a\nb")
    path = model.write(tmp_path)
    heading, operator = run_ingot("run", path, status=1).stderr.splitlines()
    assert heading.endswith("your own):")
    assert operator.startswith("  ")
    assert "a\\x0Ab" in operator
    assert f"\n  {operator}\n" in run_ingot("inspect", path).stdout
    problem = json.loads(run_ingot("inspect", path, "--json").stdout)["problem"]
    assert problem.endswith("your own):\n" + operator.replace("\\x0A", "\n"))


@pytest.mark.parametrize(
    ("step", "inputs"),
    [
        pytest.param(node("Add", "x w", "y", name=FORGED), {"x": [2], "w": [3]}, id="node"),
        pytest.param(node("Relu", [FORGED], "y"), {"x": [2]}, id="unknown tensor"),
        pytest.param(node("Relu", [FORGED], "y"), {FORGED: [2]}, id="input"),
        pytest.param(node("Gelu", "x", "y", approximate=FORGED), {"x": [2]}, id="attribute"),
    ],
)
def test_a_newline_in_a_name_starts_no_line(tmp_path, step, inputs):
    path = save(make_model([step], inputs, "y"), tmp_path)
    (line,) = run_ingot("run", path, status=2 if FORGED in inputs else 1).stderr.splitlines()
    assert SHOWN in line
    assert SHOWN in run_ingot("inspect", path).stdout


def test_a_newline_in_a_name_that_a_call_or_a_check_reports(tmp_path):
    step = node("Gather", "x i", "y", name=FORGED)
    path = save(make_model([step], {"x": [2], "i": np.int64([0])}, "y"), tmp_path)
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    np.savez(tmp_path / "y.npz", y=np.float32([3]))
    flags = ["--input=x=x.npy", "--input=i=i.npy", "--expect=y.npz"]
    for index, lines in [(7, 1), (0, 4)]:
        np.save(tmp_path / "i.npy", np.int64([index]))
        message = run_ingot("check", path, *flags, status=1, cwd=tmp_path).stderr
        assert (SHOWN in message, len(message.splitlines())) == (True, lines), message


def test_names_that_differ_only_after_a_zero_byte(tmp_path):
    values = {"y\0a": np.float32([1]), "y\0b": np.float32([2])}
    path = save(make_model([], {}, list(values), values), tmp_path)
    assert "'y\\x00a' holds a zero byte" in run_ingot("run", path, status=1).stderr


def test_columns_line_up(tmp_path):
    model = make_model([node("Add", "größe 模", "y")], {"größe": [1], "模": [1]}, "y")
    assert (
        "  größe  float32[1]\n  模     float32[1]\n"
        in run_ingot("inspect", save(model, tmp_path)).stdout
    )


def test_files_that_run_writes(tmp_path):
    files = {
        "a/b": "a_b_2",
        "a_b": "a_b",
        "../up": "_.._up",
        f"\u202ec{INVALID}": "_c__",
        "模" * 100: "模" * 67,
    }
    values = {name: np.float32([number]) for number, name in enumerate(files)}
    run_ingot(
        "run",
        save(make_model([], {}, list(files), values), tmp_path),
        "--output-dir",
        tmp_path / "out",
    )
    written = {file.stem: np.load(file).item() for file in (tmp_path / "out").iterdir()}
    assert written == {stem: number for number, stem in enumerate(files.values())}


def test_header_after_the_macros_of_other_headers(tmp_path):
    names = ["linux", "unix", "errno", "st_mtime", "sa_handler", "EDOM", "M_PI", "SIZE_WIDTH"]
    inputs = {name: [name] for name in names}
    compile_model(make_model([node("Concat", names, "new", axis=0)], inputs, "new"), tmp_path)
    headers = ["errno.h", "math.h", "signal.h", "sys/stat.h"]
    for language in ("-xc", "-xc++"):
        flags = ["-D_GNU_SOURCE", "-Werror", "-fsyntax-only", *(f"-include{h}" for h in headers)]
        execute("clang-22", *flags, language, tmp_path / "model.h")


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_build_tools_read_the_depfile(tmp_path, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    model = saved("onnx", "w #1 $(x) a:b 100% größe\\ z")
    graph = model.write(tmp_path / "lr=0.1").relative_to(tmp_path)
    run_ingot("compile", graph, "--emit=imported", "-o", "out", "--depfile=d", cwd=tmp_path)
    (tmp_path / "Makefile").write_text("out:\n\t@echo stale\ninclude d\n")
    (tmp_path / "build.ninja").write_text(
        "rule r\n command = echo stale\n depfile = d\n generator = 1\nbuild out: r\n"
    )

    def is_stale():
        result = subprocess.run([tool, "-n"], cwd=tmp_path, capture_output=True, check=True)
        return b"stale" in result.stdout

    assert not is_stale()
    now = (tmp_path / "out").stat().st_mtime
    for source in (tmp_path / "lr=0.1").iterdir():
        os.utime(source, (now + 9, now + 9))
        assert is_stale()
        os.utime(source, (now - 9, now - 9))


@pytest.mark.parametrize("location", ["w;echo", "w\n\techo", "w|x", "w\\"])
def test_a_path_that_make_would_misread_is_refused(tmp_path, location):
    graph = saved("onnx", location).write(tmp_path)
    flags = ["--emit=imported", "-o", "out", "--depfile=d"]
    assert "cannot name" in run_ingot("compile", graph, *flags, status=1, cwd=tmp_path).stderr
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_depfile_names_links_and_not_where_they_lead_today(tmp_path, kind):
    model = saved(kind)
    weights = model.write(tmp_path / "v1").with_name(model.weights_name)
    weights.symlink_to(weights.rename(weights.with_name("blob")).name)
    (tmp_path / "now").symlink_to("v1")
    run_ingot("compile", "now", "--emit=imported", "-o", "out", "--depfile=d", cwd=tmp_path)
    words = (tmp_path / "d").read_text().replace("\\\n", "").split()
    assert words == ["out:", f"now/{model.graph_name}", f"now/{model.weights_name}"]
