"""`ingot compile`: its options, its messages, and what it leaves behind."""

import contextlib
import itertools
import os
import pty
import re
import resource
import subprocess

import numpy as np
import onnx
import pytest

import ingot
from native import execute, scaling, two_layers
from support import INGOT, ROOT, assert_outputs_close, make_model, node, reference, run_ingot


@pytest.fixture
def folder(tmp_path):
    onnx.save(two_layers(), tmp_path / "net.onnx")
    return tmp_path


def listing(folder):
    return sorted(os.listdir(folder))


def test_summary_and_files(folder):
    result = run_ingot("compile", "net.onnx", "-o", "libmy-net.so", cwd=folder)
    assert listing(folder) == ["libmy-net.so", "my_net.h", "net.onnx"]
    assert result.stderr == ""
    # Two matrices of 96 x 384 floats and a bias, with some padding.
    assert re.search(r"\d+ kernels?, 29\d\.\d kB of weights, .* of arena", result.stdout)


def test_name_and_quiet(folder):
    result = run_ingot("compile", "net.onnx", "-o", "a.so", "--name", "Net2", "--quiet", cwd=folder)
    assert result.stdout + result.stderr == ""
    assert "Net2_run(" in (folder / "Net2.h").read_text()
    assert ingot.load(folder / "a.so").name == "Net2"


def test_shape_and_dim(folder):
    onnx.save(scaling(2, [1, 2, "c"]), folder / "m.onnx")
    flags = ["--shape", "x=N,H,c", "--dim", "N=1:4:9", "--dim=c=5"]
    run_ingot("compile", *flags, "m.onnx", "-o", "m.so", cwd=folder)
    entry = ingot.load(folder / "m.so").entries["main"]
    assert entry.inputs[0].shape == ("N", "H", 5)
    assert entry.dimensions[0] == ingot.Dimension("N", 1, 4, 9)


def test_no_winograd_keeps_weights_small(folder, rng):
    weights = {"w": rng.standard_normal((64, 64, 3, 3), np.float32)}
    nodes = [node("Conv", "x w", "y", pads=[1, 1, 1, 1])]
    onnx.save(make_model(nodes, {"x": [1, 64, 28, 28]}, "y", weights), folder / "c.onnx")
    run_ingot("compile", "c.onnx", "-o", "fast.so", cwd=folder)
    run_ingot("compile", "c.onnx", "-o", "small.so", "--no-winograd", cwd=folder)
    fast, small = ((folder / name).stat().st_size for name in ("fast.so", "small.so"))
    assert small < 1.5 * weights["w"].nbytes < fast


def many_kernels(rng):
    """Products of different sizes, whose code is enough to be generated in several parts."""
    widths = range(40, 280, 17)
    weights, nodes = {}, []
    for i, shape in enumerate(itertools.pairwise(widths)):
        weights[f"w{i}"] = rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5)
        nodes += [node("MatMul", f"x{i} w{i}", f"y{i}"), node("Tanh", f"y{i}", f"x{i + 1}")]
    return make_model(nodes, {"x0": ["rows", widths[0]]}, f"x{len(weights)}", weights)


COUNTING_THREADS = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
typedef int create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
typedef int join(pthread_t, void **);
static _Atomic int threads = 1;
int pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *it) {
  fprintf(stderr, "%d ", ++threads);
  return ((create *)dlsym(RTLD_NEXT, "pthread_create"))(thread, how, run, it);
}
int pthread_join(pthread_t thread, void **result) {
  --threads;
  return ((join *)dlsym(RTLD_NEXT, "pthread_join"))(thread, result);
}
"""


def test_jobs_bound_the_threads_and_leave_the_bytes_alone(tmp_path, rng):
    model = many_kernels(rng)
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "count.c").write_text(COUNTING_THREADS)
    execute("clang-22", "-D_GNU_SOURCE", "-shared", "-fPIC", "count.c", "-ocount.so", cwd=tmp_path)
    libraries = set()
    for jobs in (1, 3):
        result = subprocess.run(
            [INGOT, "compile", "model.onnx", "-o", "net.so", "-j", str(jobs)],
            cwd=tmp_path,
            env=os.environ | {"LD_PRELOAD": str(tmp_path / "count.so")},
            capture_output=True,
            check=True,
        )
        assert max(map(int, result.stderr.split()), default=1) == jobs
        libraries.add((tmp_path / "net.so").read_bytes())
    assert len(libraries) == 1
    inputs = {"x0": rng.standard_normal((23, 40), np.float32)}
    assert_outputs_close(ingot.load(tmp_path / "net.so").run(inputs), reference(model, inputs))


def test_large_weights_suit_huge_pages_and_survive_stripping(tmp_path, rng):
    model = two_layers(width=300)
    onnx.save(model, tmp_path / "model.onnx")
    run_ingot("compile", tmp_path / "model.onnx", "-o", tmp_path / "net.so")
    headers = execute("llvm-readelf-22", "--segments", tmp_path / "net.so").splitlines()
    last = [line.split() for line in headers if "LOAD" in line][-1]
    offset, address, _, size = (int(word, 16) for word in last[1:5])
    assert size > 2**21
    assert (address - offset) % 2**21 == 0
    execute("llvm-strip-22", tmp_path / "net.so", "-o", tmp_path / "stripped.so")
    inputs = {"x": rng.standard_normal((5, 300), np.float32)}
    for name in ("net.so", "stripped.so"):
        assert_outputs_close(ingot.load(tmp_path / name).run(inputs), reference(model, inputs))


def test_progress_shows_only_on_a_terminal(folder):
    def on_terminal(*flags):
        reader, terminal = pty.openpty()
        command = [INGOT, "compile", "net.onnx", "-o", "net.so", *flags]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        os.close(terminal)
        shown = b""
        # A terminal that nobody holds open ends with an error.
        with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
        return shown.decode()

    shown = on_terminal()
    assert re.search(r"net.onnx: importing.*generating code.*linking", shown)
    assert shown.endswith("\r\033[K")
    assert on_terminal("--quiet") == ""


@pytest.mark.parametrize("phase", ["imported", "optimized"])
def test_emitted_graph_compiles_again_from_elsewhere(folder, rng, phase):
    run_ingot("compile", "net.onnx", "--emit", phase, "-o", "net.mlir", cwd=folder)
    assert '"second"' in (folder / "net.mlir").read_text()
    (folder / "out").mkdir()
    run_ingot("compile", "../net.mlir", "-o", "net.so", cwd=folder / "out")
    inputs = {"x": rng.standard_normal((7, 96), np.float32)}
    outputs = ingot.load(folder / "out/net.so").run(inputs)
    assert_outputs_close(outputs, reference(two_layers(), inputs))


def test_emitted_code_is_what_its_tools_accept(folder):
    for phase in ("kernels", "llvm", "asm"):
        run_ingot("compile", "net.onnx", "--emit", phase, "-o", f"net.{phase}", cwd=folder)
    assert listing(folder) == ["net.asm", "net.kernels", "net.llvm", "net.onnx"]
    assert "vector" in execute(INGOT.with_name("ingot-opt"), folder / "net.kernels")
    assert "@net_run(" in execute("opt-22", "-S", folder / "net.llvm")
    assert "net_run:" in (folder / "net.asm").read_text()


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_text_can_go_to_a_pipe(folder, output):
    result = run_ingot("compile", "net.onnx", "--emit", "optimized", "-o", output, cwd=folder)
    assert "func.func @main" in result.stdout
    assert listing(folder) == ["net.onnx"]


def test_depfile_lists_every_file_read(tmp_path):
    onnx.save(two_layers(), tmp_path / "my net.onnx", save_as_external_data=True, location="w#1")
    run_ingot("compile", "my net.onnx", "-o", "net.so", "--depfile", "net.d", cwd=tmp_path)
    target, *sources = (tmp_path / "net.d").read_text().rstrip().split(" \\\n  ")
    assert target == "net.so:"
    assert [os.path.basename(source) for source in sources] == ["my\\ net.onnx", "w\\#1"]


def test_depfile_lists_files_that_no_parameter_points_into(tmp_path):
    def listed(model):
        run_ingot("compile", model, "--emit=imported", "-o", "text", "--depfile=d", cwd=tmp_path)
        assert "import.files" not in (tmp_path / "text").read_text()
        return sorted(
            map(os.path.basename, (tmp_path / "d").read_text().rstrip().split(" \\\n  ")[1:])
        )

    model = make_model([node("Mul", "x w", "y")], {"x": [2]}, "y", {"w": np.float32([2, 3])})
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    assert listed("m.onnx") == ["m.onnx", "w"]
    tests = ROOT / "test/e2e"
    assert listed(tests / "paddle_fixtures/pir/shapes") == ["shapes.json", "shapes.pdiparams"]
    (tmp_path / "m-symbol.json").write_text(
        '{"nodes": [{"op": "null", "name": "x", "inputs": [], "attrs": {"__shape__": "(2,)"}},'
        '{"op": "relu", "name": "y", "inputs": [[0, 0, 0]]}],'
        '"arg_nodes": [0], "heads": [[1, 0, 0]]}'
    )
    np.uint64([0x112, 0, 0, 0]).tofile(tmp_path / "m-0000.params")
    for named in ("m-symbol.json", "m-0000.params"):
        assert listed(named) == ["m-0000.params", "m-symbol.json"]


def faulty_models(folder):
    whole = (folder / "net.onnx").read_bytes()
    (folder / "truncated.onnx").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.onnx").touch()
    (folder / "broken.mlir").write_text("func.func @main() {\n  ingot.nonsense\n}\n")
    unknown = make_model([node("Relu", "x", "t"), node("Relu", "t", "y")], {"x": [2]}, "y")
    unknown.graph.node[0].op_type, unknown.graph.node[1].op_type = "Frobnicate", "Defenestrate"
    onnx.save(unknown, folder / "unknown.onnx")
    onnx.save(scaling(2, [1] * 17), folder / "deep.onnx")


@pytest.mark.parametrize(
    ("model", "causes"),
    [
        ("missing.onnx", ["no such file"]),
        ("truncated.onnx", ["truncated"]),
        ("empty.onnx", ["is empty"]),
        ("broken.mlir", ["line 2", "ingot.nonsense"]),
        ("unknown.onnx", ["frobnicate", "defenestrate"]),
        ("deep.onnx", ["at most 16"]),
    ],
)
def test_faulty_model_gets_status_1_and_no_output(folder, model, causes):
    faulty_models(folder)
    before = listing(folder)
    result = run_ingot("compile", model, "-o", "net.so", "--depfile", "d", status=1, cwd=folder)
    assert model in result.stderr
    for cause in causes:
        assert cause in result.stderr.replace(model, "").lower()
    assert listing(folder) == before


def test_full_disk_leaves_earlier_outputs(folder):
    onnx.save(scaling(2), folder / "small.onnx")
    run_ingot("compile", "small.onnx", "-o", "net.so", cwd=folder)
    before = {name: (folder / name).read_bytes() for name in listing(folder)}
    for limit in (1000, 310_000):
        result = subprocess.run(
            [INGOT, "compile", "net.onnx", "-o", "net.so"],
            cwd=folder,
            capture_output=True,
            text=True,
            preexec_fn=lambda size=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert (result.returncode, "File too large" in result.stderr) == (1, True), result.stderr
        assert {name: (folder / name).read_bytes() for name in listing(folder)} == before


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "--output is required"),
        (["-o", "net.dll"], 2, "must end in .so, .a or .o"),
        (["-o", "net.so", "--turbo"], 2, "--turbo"),
        (["-o", "net.so", "--emit", "sass"], 2, "not 'sass'"),
        (["-o", "net.so", "--name", "a-b"], 2, "not a C identifier"),
        (["-o", "libpthread.so"], 2, "would clash"),
        (["-o", "net.so", "--dim", "rows=few"], 2, "few"),
        (["-o", "net.so", "--dim", "columns=3"], 2, "columns"),
        (["-o", "net.so", "--shape", "z=1,2"], 2, "'z'"),
        (["-o", "net.onnx", "--emit", "imported"], 2, "is part of the model"),
        (["-o", "nowhere/net.so"], 1, "cannot write nowhere/net.so"),
        (["-o", "net.so", "--depfile", "nowhere/d"], 1, "cannot write nowhere/d"),
    ],
)
def test_bad_arguments(folder, flags, status, message):
    assert message in run_ingot("compile", "net.onnx", *flags, status=status, cwd=folder).stderr
    assert listing(folder) == ["net.onnx"]


def test_version_and_help():
    assert re.fullmatch(r"ingot \d+\.\d+\.\d+\n", run_ingot("--version").stdout)
    assert "--depfile" in run_ingot("compile", "--help").stdout
    assert "compile" in run_ingot(status=2).stderr
    assert "explode" in run_ingot("explode", status=2).stderr
