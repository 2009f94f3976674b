"""The files that hold custom operators, and libraries with them under sanitizers."""

import platform
import re
import shutil
from pathlib import Path

import onnx
import pytest

from custom_operators import EXAMPLES, TWO_AVERAGES, build_operator, check_averages
from native import OTHER_ARCHITECTURE, PRELUDE, STRICT, build_program, emulator, execute
from support import ROOT, make_model, node, run_ingot, shared

AVERAGE = EXAMPLES / "moving_average.c"


@pytest.fixture
def model(tmp_path):
    onnx.save(make_model(TWO_AVERAGES, {"x": [2, 3]}, "y"), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def given(*files):
    return [f"--custom-op={file}" for file in files]


def foreign(folder):
    headers = Path(f"/usr/{OTHER_ARCHITECTURE}-linux-gnu/include")
    if not headers.exists():
        pytest.skip(f"there is no C library for {OTHER_ARCHITECTURE}")
    flags = [f"--target={OTHER_ARCHITECTURE}-linux-gnu", "-nostdlibinc", "-isystem", headers]
    return build_operator(AVERAGE, folder / "foreign.o", *flags)


FIRST_CALL = """
#include "NAME.h"
static void run_NAME(void) {
  float x[6] = {8}, y[6];
  NAME_t *net;
  CHECK(NAME_create(NULL, &net) == INGOT_OK && NAME_run(net, x, y) == INGOT_OK && y[0] == 1);
  NAME_destroy(net);
}
"""


def program_for(*names):
    calls = "".join(f"run_{name}();" for name in names)
    return "".join(FIRST_CALL.replace("NAME", x) for x in names) + f"int main(void) {{{calls}}}\n"


def test_models_with_one_operator_share_a_program(tmp_path, model):
    operator = build_operator(AVERAGE, tmp_path / "op.o")
    execute("ar", "rcs", tmp_path / "op.a", operator)
    outputs = {"one": "one.o", "two": "libtwo.a", "three": "libthree.so"}
    for (name, output), file in zip(outputs.items(), ["op.o", "op.a", "op.a"], strict=True):
        run_ingot("compile", model, *given(file), "-o", output, "--depfile=deps", cwd=tmp_path)
        assert file in (tmp_path / "deps").read_text()
        lines = execute("nm", "-g", "--defined-only", "-j", tmp_path / output).split()
        assert all(x.startswith(f"{name}_") or x.endswith(":") for x in lines)
    execute(
        build_program(tmp_path, program_for(*outputs), *(tmp_path / x for x in outputs.values()))
    )


def test_shared_library_in_cpp(load, tmp_path, model, normal):
    source = tmp_path / "op.cpp"
    source.write_text("""
      #include "ingot_op.h"
      #include <vector>
      struct State { double decay; std::vector<double> averages; };
      INGOT_OP(average) = {
          INGOT_OP_VERSION, "example.MovingAverage", "X", "Y", 0,
          [](const ingot_op_shapes *s) -> const char * {
            *s->outputs[0] = *s->inputs[0];
            return {};
          },
          [](const ingot_op_setup *s, void **state) -> const char * {
            *state = new State{ingot_op_find(s->node, "decay")->floats[0], std::vector<double>(6)};
            return {};
          },
          [](void *state) { delete static_cast<State *>(state); },
          [](void *opaque, const ingot_op_call *call) -> const char * {
            State &s = *static_cast<State *>(opaque);
            for (int i = 0; i < 6; ++i)
              static_cast<float *>(call->outputs[0]->data)[i] = s.averages[i] +=
                  (1 - s.decay) * (static_cast<float *>(call->inputs[0]->data)[i] - s.averages[i]);
            return {};
          }};
    """)
    compiler = ["clang++-22", "-std=c++11", *STRICT, "-fPIC", "-fvisibility=hidden"]
    execute(*compiler, f"-I{ROOT / 'runtime'}", "-c", source, "-o", tmp_path / "op.o")
    result = run_ingot("compile", model, *given("op.o"), "-o", "no.so", status=1, cwd=tmp_path)
    assert "op.o: it needs _" in result.stderr
    assert "shared library" in result.stderr
    library = tmp_path / "elsewhere/libaverage.so"
    library.parent.mkdir()
    execute("clang++-22", "-shared", tmp_path / "op.o", "-o", library)
    check_averages(load(model, *given(library)), normal)


def test_files_that_cannot_serve(tmp_path, model):
    def refusal(*files):
        return run_ingot("compile", model, *given(*files), "-o", tmp_path / "m.so", status=1).stderr

    def edited(old, new):
        (tmp_path / "edited.c").write_text(AVERAGE.read_text().replace(old, new))
        return build_operator(tmp_path / "edited.c", tmp_path / "edited.o")

    good = build_operator(AVERAGE, tmp_path / "good.o")
    assert "none.o: cannot read the file" in refusal(tmp_path / "none.o")
    assert "moving_average.c: this is not an ELF object" in refusal(AVERAGE)
    assert "with -fPIC" in refusal(build_operator(AVERAGE, tmp_path / "fixed.o", "-fno-pic"))
    assert "defines no operator" in refusal(edited("INGOT_OP(moving_average)", "ingot_op op"))
    assert "version 99 of ingot_op.h" in refusal(edited("= INGOT_OP_VERSION", "= 99"))
    assert "and compute_cpu" in refusal(edited("compute_cpu = ", "compute_cpu = 1 ? NULL : "))
    assert "valid element type" in refusal(edited("*shapes->outputs[0] = *shapes->inputs[0];", ""))
    assert "already defined in" in refusal(good, edited("INGOT_OP(moving", "INGOT_OP(other"))
    assert "both define" in refusal(good, shutil.copy(good, tmp_path / "copy.o"))
    checked = build_operator(AVERAGE, tmp_path / "checked.o", "-fsanitize=address")
    assert "without sanitizers beside it" in refusal(checked)
    assert "write a .o or a .a" in refusal(checked, good)
    assert f"but the target is {platform.machine()}" in refusal(foreign(tmp_path))


def test_cross_compiling_takes_a_build_for_each_side(tmp_path, model):
    builds = [foreign(tmp_path), build_operator(AVERAGE, tmp_path / "host.o")]
    library = tmp_path / "libfar.so"
    command = ["compile", model, f"--triple={OTHER_ARCHITECTURE}-linux-gnu", "-o", library]
    assert "has to run the describe" in run_ingot(*command, *given(builds[0]), status=1).stderr
    assert "for the target" in run_ingot(*command, *given(builds[1]), status=1).stderr
    run_ingot(*command, *given(*builds))
    program = build_program(tmp_path, program_for("far"), library, architecture=OTHER_ARCHITECTURE)
    execute(*emulator(OTHER_ARCHITECTURE), program)


# Each of eight threads has a clone, whose outputs must be those of an instance that ran alone.
EIGHT_INSTANCES = r"""
#include "model.h"
#include <pthread.h>
enum { SIZE = 32 * 3 * 7 * 7, CALLS = 20 };
static float x[SIZE], expected[CALLS][SIZE];
static model_t *first;

static void *stream(void *unused) {
  model_t *net;
  CHECK(model_clone(first, &net) == INGOT_OK);
  for (int call = 0; call < 2 * CALLS; ++call) {
    float y[SIZE] = {0};
    CHECK(model_run(net, x, y) == INGOT_OK && !memcmp(y, expected[call % CALLS], sizeof y));
    if (call == CALLS - 1)
      CHECK(model_reset_state(net, NULL) == INGOT_OK);
  }
  model_destroy(net);
  return unused;
}

int main(int count, char **arguments) {
  for (int i = 0; i < SIZE; ++i)
    x[i] = (float)(i % 17);
  ingot_options options = {sizeof options, 3};
  options.weights_path = count > 1 ? arguments[1] : NULL;
  CHECK(model_create(&options, &first) == INGOT_OK);
  for (int call = 0; call < CALLS; ++call)
    CHECK(model_run(first, x, expected[call]) == INGOT_OK && expected[call][0] != 0);
  pthread_t threads[8];
  for (int i = 0; i < 8; ++i)
    CHECK(pthread_create(&threads[i], NULL, stream, NULL) == 0);
  for (int i = 0; i < 8; ++i)
    pthread_join(threads[i], NULL);
  model_destroy(first);
}
"""


def instrumented_code(command, folder, sanitizer):
    """The runtime and the kernels, with checks. Their IR lacks the weights, which go to a file."""
    run_ingot(*command, "--weights=external", "-o", folder / "model.o")
    run_ingot(*command, "--weights=external", "--name=model", "--emit=llvm", "-o", folder / "m.ll")
    text = (folder / "m.ll").read_text()
    text = re.sub(r"(?m)^(attributes #\d+ = \{)", rf"\1 sanitize_{sanitizer}", text)
    (folder / "m.ll").write_text(text)
    return folder / "m.ll"


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize(
    "case", ["archive", "runtime", pytest.param("paddle", marks=pytest.mark.full)]
)
def test_examples_under_sanitizer(tmp_path, sanitizer, case):
    path = shared("models", "paddle-custom-op") if case == "paddle" else tmp_path / "model.onnx"
    nodes = [*TWO_AVERAGES, node("Gap", "y", "z", domain="example"), node("Exp", "z", "out")]
    onnx.save(make_model(nodes, {"x": [32, 3, 7, 7]}, "out"), tmp_path / "model.onnx")
    flag = f"-fsanitize={sanitizer}"
    sources = [AVERAGE, EXAMPLES / "gap.c"]
    plain = [build_operator(x, tmp_path / f"{x.stem}.o") for x in sources]
    checked = [build_operator(x, tmp_path / f"{x.stem}.checked.o", flag) for x in sources]
    command = ["compile", path, *given(*plain, *checked)]
    if case == "archive":
        run_ingot(*command, "-o", tmp_path / "libmodel.a")
        inputs = [tmp_path / "libmodel.a"]
    else:
        inputs = [instrumented_code(command, tmp_path, sanitizer), *checked]
    (tmp_path / "main.c").write_text(PRELUDE + EIGHT_INSTANCES)
    program = tmp_path / "main"
    execute("clang-22", flag, "-w", tmp_path / "main.c", *inputs, "-lm", "-o", program)
    code = execute("objdump", "-d", program)
    for function in ["average_plane"] + ["ingot_rt_compute"] * (case != "archive"):
        assert re.search(rf"<{function}>:\n(.+\n)*?.*<__[at]san_", code)
    execute(program, *tmp_path.glob("model.o.weights"), env={"ASAN_OPTIONS": "detect_leaks=1"})
