"""How a library uses the driver. `pytest --cuda` runs the tests of state and the like on it too."""

import gc
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import ingot
from cuda import stand_in
from cuda.arrays import OnGpu
from custom_operators import EXAMPLES, FIXTURES, TWO_AVERAGES, build_operator
from native import COUNTING_ALLOCATOR, build_program, execute, needed_libraries, two_layers
from onnx_text import parse
from support import (
    ROOT,
    assert_close,
    compile_model,
    inspect,
    make_model,
    node,
    reference,
    run_ingot,
    run_json,
)

CUDA_HEADER = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include" / "cuda.h"
WITH_STAND_IN = os.environ | {"LD_LIBRARY_PATH": str(stand_in.FOLDER)}
GAUGES = ["live_allocations", "live_modules", "live_streams", "live_graphs", "context_retains"]
MODEL = two_layers(16)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(MODEL, tmp_path_factory.mktemp("library"), "--target=cuda")


def check(y, x):
    assert_close(y, reference(MODEL, {"x": x})["y"])


def held(gpu):
    gc.collect()
    return {name: gpu.counter(name) for name in GAUGES}


@pytest.mark.skipif(not CUDA_HEADER.exists(), reason="no CUDA toolkit: cuda.h was not compared")
def test_declarations_are_those_of_cuda_h(tmp_path):
    ours = ROOT / "runtime" / "cuda" / "driver.h"
    text = ours.read_text()
    lines = [f'_Static_assert({x}, "");' for x in re.findall(r"CU\w+ = \d+", text)]
    lines = [line.replace(" = ", " == ") for line in lines]
    for kind, names in re.findall(r"typedef (int|unsigned[a-z ]*) (CU.*);", text):
        lines += [f'_Static_assert(sizeof({n}) == sizeof({kind}), "");' for n in names.split(", ")]
    assert len(lines) > 20
    (tmp_path / "check.c").write_text(f"""
        #include "{CUDA_HEADER}"
        #include "{ours}"
        #include <stdio.h>
        {" ".join(lines)}
        #define TEXT(x) #x
        #define EXPANDED(x) TEXT(x)
        #define COMPARE(name, suffix, ...) \\
          _Static_assert( \\
            __builtin_types_compatible_p(typeof(cu##name), CUresult(__VA_ARGS__)), #name); \\
          puts(EXPANDED(cu##name) " cu" #name suffix);
        int main(void) {{ INGOT_CUDA_FUNCTIONS(COMPARE) }}""")
    execute("clang-22", tmp_path / "check.c", "-o", tmp_path / "check")
    symbols = [line.split() for line in execute(tmp_path / "check").splitlines()]
    assert len(symbols) > 20
    assert [theirs for theirs, _ in symbols] == [own for _, own in symbols]


CREATE = """
#include "model.h"
int main(int argc, char **argv) {
  ingot_options options = {.size = sizeof options, .device = argc > 1 ? atoi(argv[1]) : 0};
  model_t *net;
  ingot_status status = model_create(&options, &net);
  printf("%d %s", status, model_error(NULL));
  CHECK((net != NULL) == (status == INGOT_OK));
  model_destroy(net);
  return 0;
}
"""


def test_what_a_machine_lacks_has_its_own_status(tmp_path, library):
    program = build_program(tmp_path, CREATE, library)

    def answer(*arguments, **settings):
        environment = WITH_STAND_IN | {f"INGOT_STAND_IN_{k}": str(v) for k, v in settings.items()}
        status, _, message = execute(program, *arguments, env=environment).partition(" ")
        return f"{ingot.Status(int(status)).name}: {message}"

    assert answer() == answer(1, DEVICES=2) == "OK: "
    assert re.match("NO_DEVICE: .*CUDA_ERROR_NO_DEVICE", answer(DEVICES=0))
    assert answer(2, DEVICES=2).startswith("NO_DEVICE: there is no GPU 2: the driver sees 2")
    assert re.match("UNSUPPORTED_DRIVER: .* CUDA 11.4, .* needs 11.8", answer(VERSION=11040))
    assert re.match("UNSUPPORTED_DEVICE: GPU 0 is sm_75, .* needs sm_80", answer(ARCH=75))
    assert re.match(r"OUT_OF_MEMORY: cannot allocate \d+ bytes on the GPU", answer(MEMORY=1000))
    assert answer(-1).startswith("INVALID_ARGUMENT")

    # Files of the driver's name hide any real one.
    (tmp_path / "libcuda.so.1").write_text("not a library, but long enough for a header" * 9)
    hidden = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert re.match("8 .*no driver is installed", execute(program, env=hidden))
    execute("clang-22", "-shared", "-xc", os.devnull, "-o", tmp_path / "libcuda.so.1")
    assert re.match("8 .*is not NVIDIA's driver", execute(program, env=hidden))


def test_it_needs_only_the_c_library(library, tmp_path):
    needed = needed_libraries(library)
    assert "libdl.so.2" in needed
    assert needed <= {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}
    versions = re.findall(r"GLIBC_2\.(\d+)", execute("readelf", "--dyn-syms", "-W", library))
    assert max(map(int, versions)) <= 28
    assert b"libcuda" not in compile_model(MODEL, tmp_path).read_bytes()


def test_a_cpu_library_takes_nothing_of_a_gpu(load, gpu, normal):
    with pytest.raises(ingot.IngotError, match="runs on the CPU, so it takes no device or stream"):
        load(MODEL, stream=gpu.create_stream())
    with pytest.raises(TypeError, match="'x' is on a GPU, but the library runs on the CPU"):
        load(MODEL).run({"x": OnGpu(normal(3, 16))})


def test_instances_share_weights_and_leave_nothing(library, gpu, normal):
    before = held(gpu)
    first = ingot.load(library)
    uploaded = gpu.counter("bytes_to_device")
    nets = [first, first.clone(), ingot.load(library)]
    assert gpu.counter("bytes_to_device") == uploaded > 0
    assert gpu.counter("live_modules") == before["live_modules"] + 1
    while nets:
        x = normal(5, 16)
        for net in nets * 3:
            check(net.run({"x": x})["y"], x)
        nets.pop(0).close()
    assert held(gpu) == before


def test_repeated_shapes_replay_a_graph(library, gpu, normal):
    net = ingot.load(library)
    net.reserve({"rows": 9})
    gpu.reset_counters()
    for rows in [9, 4] * 5:
        x = normal(rows, 16)
        check(net.run({"x": x})["y"], x)
    counts = ["graphs_instantiated", "graph_launches", "direct_launches", "allocations"]
    assert [gpu.counter(name) for name in counts] == [2, 8, 4, 0]


def test_graphs_stay_few_however_many_shapes_come(library, gpu, normal):
    before = held(gpu)["live_graphs"]
    net = ingot.load(library)
    for rows in range(150, 0, -1):
        x = normal(rows, 16)
        np.testing.assert_array_equal(net.run({"x": x})["y"], net.run({"x": x})["y"])
    check(net.run({"x": x})["y"], x)
    assert gpu.counter("graphs_instantiated") == 150
    assert gpu.counter("live_graphs") - before <= 64


@pytest.mark.parametrize("skipped", [0, 1])
def test_device_pointers_only_queue_on_the_callers_stream(library, gpu, normal, skipped):
    stream = gpu.create_stream(blocking=False)
    net = ingot.load(library, stream=stream)
    net.reserve({"rows": 7})
    xs = [normal(7, 16) for _ in range(2)]
    pairs = [(OnGpu(x, skipped), OnGpu(np.zeros_like(x), skipped)) for x in xs]
    gpu.reset_counters()
    for x, y in pairs * 3:
        assert net.run({"x": x}, out={"y": y}) == {"y": y}
    counts = ["launches", "synchronizations", "bytes_to_device", "bytes_to_host"]
    assert [gpu.counter(name) for name in counts] == [0, 0, 0, 0]
    gpu.call("cuStreamSynchronize", stream)
    assert gpu.counter("graph_launches") == 4
    for x, (_, y) in zip(xs, pairs, strict=True):
        check(y.value(), x)

    check(net.run({"x": pairs[0][0]})["y"], xs[0])
    net.run({"x": xs[0]}, out={"y": pairs[1][1]})
    check(pairs[1][1].value(), xs[0])


def test_state_and_parameters_come_from_the_gpu(load_on_gpu, normal):
    w, total, x = normal(4, 4), normal(2, 4), normal(2, 4)
    nodes = [node("Add", "total x", "next"), node("Gemm", "next w", "y", transB=1)]
    model = make_model(nodes, {"x": x, "total": x}, "y next", {"w": 0 * w})
    net = load_on_gpu(model, "--state=total=next", "--settable=w")
    net.set_parameter("w", OnGpu(w, 1))
    net.set_state("total", OnGpu(total))
    for _ in range(5):
        total = total + x
        assert_close(net.run({"x": x})["y"], total @ w.T)


def test_a_bad_index_fails_even_a_replayed_call(load_on_gpu, gpu, normal):
    table = normal(5, 8)
    nodes = [node("Gather", "table ids", "rows", name="lookup"), node("Softmax", "rows", "p")]
    model = make_model(nodes, {"ids": (np.int64, [2])}, "rows p", {"table": table})
    net = load_on_gpu(model)
    out = {name: OnGpu(table[:2]) for name in ("rows", "p")}
    for _ in range(3):
        with pytest.raises(ingot.IngotError, match="'lookup': an index is out of range") as caught:
            net.run({"ids": [0, 5]}, out=out)
        assert caught.value.status == ingot.Status.INVALID_DATA
        assert_close(net.run({"ids": [4, -2]})["rows"], table[[4, 3]])
    assert gpu.counter("graph_launches") > 0


def test_a_counted_loop_never_waits(load_on_gpu, gpu, normal):
    x = normal(20, 1, 8)
    weights = {"w": normal(1, 32, 8), "r": normal(1, 32, 8)}
    model = make_model([node("LSTM", "x w r", "y", hidden_size=8)], {"x": x}, "y", weights)
    net = load_on_gpu(model)
    gpu.reset_counters()
    assert_close(net.run({"x": x})["y"], reference(model, {"x": x})["y"])
    assert gpu.counter("synchronizations") == 1


def test_steps_on_the_host_are_reported(tmp_path, gpu, normal):
    model = parse("""
    best (float[2, n] x) => (float[] top) <int64[1] k = {3}> {
      e = Tanh (x)
      [choose] values, places = TopK (e, k)
      top = Neg (values)
    }""")
    onnx.save(model, tmp_path / "model.onnx")
    library = tmp_path / "libmodel.so"
    summary = run_ingot("compile", tmp_path / "model.onnx", "-o", library, "--target=cuda").stdout
    assert re.search(r"On the host, with 1.1 kB copied: sort 2x\(n\) \(.*'choose'", summary)
    report = inspect(library)
    assert report["gpu"] == "sm_80"
    assert [step["copied_bytes"] for step in report["host_steps"]] == [2 * 128 * 4 + 2 * 3 * 8]
    assert "On the host" in run_ingot("inspect", library).stdout

    net = ingot.load(library)
    assert (net.gpu, net.host_steps) == ("sm_80", ("sort 2x(n)",))
    for x in (normal(2, 9), normal(2, 5000)):
        assert_close(net.run({"x": x})["top"], reference(model, {"x": x})["top"])


def test_a_custom_cuda_function_gets_the_stream(load_on_gpu, load, gpu, tmp_path, normal):
    flag = f"--custom-op={build_operator(FIXTURES / 'on_gpu.c', tmp_path / 'on_gpu.o')}"
    nodes = [node("Neg", "x", "a"), node("QueuedCopy", "a", "b", domain="local")]
    model = make_model([*nodes, node("Exp", "b", "y")], {"x": [6]}, "y")
    stream = gpu.create_stream(blocking=False)
    net = load_on_gpu(model, flag, stream=stream)
    x = normal(6)
    given, y = OnGpu(x), OnGpu(x)
    gpu.reset_counters()
    net.run({"x": given}, out={"y": y})
    assert (net.host_steps, gpu.counter("synchronizations"), gpu.counter("launches")) == ((), 0, 0)
    gpu.call("cuStreamSynchronize", stream)
    assert_close(y.value(), np.exp(-x))

    with pytest.raises(AssertionError, match="has no compute_cpu, so it needs --target cuda"):
        load(model, flag)


def test_a_custom_cpu_function_is_reported(load_on_gpu, tmp_path):
    average = build_operator(EXAMPLES / "moving_average.c", tmp_path / "average.o")
    net = load_on_gpu(make_model(TWO_AVERAGES, {"x": [2, 3]}, "y"), f"--custom-op={average}")
    assert net.host_steps == ("custom operator example.MovingAverage",) * 2


def test_memory_that_runs_out_on_the_gpu_can_be_tried_again(library, gpu, normal, monkeypatch):
    net = ingot.load(library)
    x = normal(300, 16)
    with monkeypatch.context() as patch:
        patch.setenv("INGOT_STAND_IN_MEMORY", "1")
        with pytest.raises(ingot.IngotError, match="bytes on the GPU") as caught:
            net.run({"x": x})
    assert caught.value.status == ingot.Status.OUT_OF_MEMORY
    check(net.run({"x": x})["y"], x)


def test_instances_run_side_by_side(library, gpu, normal):
    def work(x):
        with ingot.load(library, stream=gpu.create_stream()) as net:
            return [net.run({"x": x})["y"] for _ in range(5)]

    xs = [normal(rows, 16) for rows in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        for x, ys in zip(xs, pool.map(work, xs), strict=True):
            check(np.stack(ys).mean(0), x)


LIFE = """
#include "model.h"
#include <sys/wait.h>
#include <unistd.h>
float x[3 * 16], y[3 * 16];
int main(void) {
  model_t *net, *other;
  model_dims dims = {3};
  int outcome;
  for (fail_at = 0;; ++fail_at) {
    ingot_status status;
    calls = 0;
    if ((status = model_create(&options, &net)) == INGOT_OK)
      status = model_run(net, &dims, x, y);
    if (status == INGOT_OK) break;
    CHECK(status == INGOT_OUT_OF_MEMORY);
    model_destroy(net);
    CHECK(live == 0);
  }
  CHECK(fail_at > 1);
  fail_at = -1;
  if (fork() == 0) {
    CHECK(model_run(net, &dims, x, y) == INGOT_DEVICE_FAILED);
    puts(model_error(net));
    CHECK(model_create(NULL, &other) == INGOT_DEVICE_FAILED);
    model_destroy(net);
    CHECK(live == 0);
    exit(0);
  }
  CHECK(wait(&outcome) > 0 && outcome == 0);
  CHECK(model_run(net, &dims, x, y) == INGOT_OK);
  model_destroy(net);
  return live;
}
"""


def test_an_archive_through_failed_allocations_and_a_fork(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    run_ingot("compile", tmp_path / "model.onnx", "-o", tmp_path / "libmodel.a", "--target=cuda")
    source = '#include "model.h"\n' + COUNTING_ALLOCATOR + LIFE
    printed = execute(build_program(tmp_path, source, tmp_path / "libmodel.a"), env=WITH_STAND_IN)
    assert printed == "CUDA was started before fork, and a child cannot use it\n"


def test_the_commands_run_it(library, tmp_path, normal, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in.FOLDER))
    x = normal(40, 16)
    np.save(tmp_path / "x.npy", x)
    given = [f"--input=x={tmp_path / 'x.npy'}"]
    run_ingot("run", library, *given, "--output-dir", tmp_path)
    check(np.load(tmp_path / "y.npy"), x)
    steps = run_json("bench", library, "--runs=3", "--profile")["steps"]
    assert [(step["ms"] > 0, step["peak_share"]) for step in steps] == [(True, None)] * 2
    np.savez(tmp_path / "values.npz", **reference(MODEL, {"x": x}))
    model = [library.with_name("model.onnx"), "--target=cuda", *given]
    run_ingot("check", *model, "--expect", tmp_path / "values.npz")
    run_ingot("check", *model, "--expect", tmp_path / "values.npz", "--precision=bf16", status=1)
