"""Libraries for other processors than this machine's, under qemu."""

import numpy as np
import onnx
import pytest

import ingot
from native import OTHER_ARCHITECTURE, build_program, emulator, execute, scaling, two_layers
from support import assert_close, compile_model, reference, run_ingot

PROGRAM = """
#include "model.h"
int main(int argc, char **argv) {
  static float x[50 * 96], y[50 * 96];
  model_t *net;
  CHECK(argc == 3 && fread(x, sizeof x, 1, fopen(argv[1], "rb")) == 1);
  ingot_status status = model_create(&(ingot_options){sizeof(ingot_options), 2}, &net);
  if (status != INGOT_OK) {
    CHECK(status == INGOT_UNSUPPORTED_CPU);
    printf("%s", model_error(NULL));
    return 0;
  }
  CHECK(model_run(net, &(model_dims){50}, x, y) == INGOT_OK);
  CHECK(fwrite(y, sizeof y, 1, fopen(argv[2], "wb")) == 1);
  model_destroy(net);
  return 0;
}
"""


@pytest.fixture
def emulate(tmp_path, rng):
    """Returns why `create` refused, or "" after checking the results."""

    def run(architecture, compiled_for, runs_on):
        model = two_layers()
        flags = ["--triple", f"{architecture}-linux-gnu", "--cpu", compiled_for]
        library = compile_model(model, tmp_path, *flags)
        program = build_program(tmp_path, PROGRAM, library, architecture=architecture)
        x = rng.standard_normal((50, 96), np.float32)
        x.tofile(tmp_path / "x")
        command = emulator(architecture, "-cpu", runs_on)
        refusal = execute(*command, program, tmp_path / "x", tmp_path / "y")
        if not refusal:
            y = np.fromfile(tmp_path / "y", np.float32).reshape(x.shape)
            assert_close(y, reference(model, {"x": x})["y"])
        return refusal

    return run


@pytest.mark.parametrize(
    ("architecture", "compiled_for", "runs_on"),
    [
        ("x86_64", "x86-64", "qemu64"),
        ("x86_64", "x86-64-v2", "Nehalem"),
        ("aarch64", "generic", "cortex-a53"),
        ("aarch64", "portable", "cortex-a53"),
        ("aarch64", "neoverse-n1", "neoverse-n1"),
    ],
)
def test_runs_on_a_processor_with_its_instructions(emulate, architecture, compiled_for, runs_on):
    assert emulate(architecture, compiled_for, runs_on) == ""


@pytest.mark.parametrize(
    ("architecture", "compiled_for", "runs_on", "missing"),
    [
        ("x86_64", "x86-64-v3", "Nehalem", "movbe, avx, f16c, fma, avx2, bmi, bmi2, lzcnt"),
        ("x86_64", "x86-64-v4", "max", "avx512f, avx512dq, avx512cd, avx512bw, avx512vl"),
        ("aarch64", "neoverse-n1", "cortex-a53", "fullfp16, rdm, dotprod"),
    ],
)
def test_create_names_the_missing_instructions(
    emulate, architecture, compiled_for, runs_on, missing
):
    assert emulate(architecture, compiled_for, runs_on).startswith(
        f"this processor lacks {missing}: the library was compiled for {compiled_for};"
    )


def test_loaders_name_a_foreign_architecture(tmp_path):
    library = compile_model(scaling(2), tmp_path, "--triple", f"{OTHER_ARCHITECTURE}-linux-gnu")
    assert f"compiled for {OTHER_ARCHITECTURE}" in run_ingot("bench", library, status=1).stderr
    with pytest.raises(OSError, match=f"compiled for {OTHER_ARCHITECTURE}"):
        ingot.load(library)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--triple", "riscv64-linux-gnu"], "cannot compile for 'riscv64-linux-gnu'"),
        (["--triple", "x86_64-linux-musl"], "cannot compile for 'x86_64-linux-musl'"),
        (["--triple", "arm64-apple-darwin"], "cannot compile for 'arm64-apple-darwin'"),
        (["--cpu", "quantum9"], "'quantum9' is not a known"),
        (["--triple", "x86_64-linux-gnu", "--cpu", "i386"], "'i386' is not a known x86_64"),
        (["--cpu", "portable,native"], "--cpu takes portable alone"),
        (["--cpu", "generic,"], "names with commas between them, not 'generic,'"),
        (["--cpu", "generic,quantum9"], "'quantum9' is not a known"),
        (["--triple", f"{OTHER_ARCHITECTURE}-linux", "--cpu", "native"], "means this machine"),
    ],
)
def test_unsupported_targets_are_refused_by_name(tmp_path, flags, message):
    onnx.save(scaling(2), tmp_path / "m.onnx")
    result = run_ingot("compile", "m.onnx", "-o", "m.so", *flags, status=2, cwd=tmp_path)
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
