"""One library for several processors, whole models for Arm, and bytes that never vary."""

import platform
import shutil

import numpy as np
import onnx
import pytest

import ingot
from bench.inputs import images, tokens
from bench.models import MINILM
from kernels import targets
from native import build_program, emulator, execute, two_layers
from support import assert_close, compile_model, reference, run_ingot, shared

X86 = ["--triple", "x86_64-linux-gnu"]

PROGRAM = """
#include "model.h"
int main(void) {
  static float x[50 * 96], y[50 * 96], v[384 * 96];
  model_t *net;
  CHECK(fread(x, sizeof x, 1, fopen("x", "rb")) && fread(v, sizeof v, 1, fopen("v", "rb")));
  if (model_create(&(ingot_options){sizeof(ingot_options), 2}, &net) != INGOT_OK) {
    CHECK(model_model()->chosen_cpu() == NULL);
    return printf("%s", model_error(NULL)) < 0;
  }
  CHECK(model_set_parameter(net, "v", INGOT_F32, 2, (int64_t[]){384, 96}, v) == INGOT_OK);
  CHECK(model_run(net, &(model_dims){50}, x, y) == INGOT_OK);
  CHECK(fwrite(y, sizeof y, 1, fopen("y", "wb")) == 1);
  model_destroy(net);
  return printf("%s", model_model()->chosen_cpu()) < 0;
}
"""


def without_warnings(*command, cwd):
    """qemu lists the features of a processor that it does not emulate."""
    return execute("sh", "-c", '"$@" 2>/dev/null', "sh", *command, cwd=cwd)


@pytest.mark.parametrize(
    ("cpus", "file", "choices"),
    [
        ("portable", "libmodel.so", {"Haswell": "x86-64-v3", "Nehalem": "x86-64"}),
        ("portable", "libmodel.a", {"Haswell": "x86-64-v3", "qemu64": "x86-64"}),
        (
            "x86-64-v2,skylake-avx512,x86-64-v3",
            "model.o",
            {"Haswell": "x86-64-v3", "Nehalem": "x86-64-v2", "qemu64": "this processor lacks"},
        ),
    ],
)
def test_the_best_version_runs(tmp_path, normal, cpus, file, choices):
    model = two_layers()
    onnx.save(model, tmp_path / "model.onnx")
    flags = [*X86, f"--cpu={cpus}", "--settable=v"]
    run_ingot("compile", tmp_path / "model.onnx", "-o", tmp_path / file, *flags)
    program = build_program(tmp_path, PROGRAM, tmp_path / file, architecture="x86_64")
    x, v = normal(50, 96), normal(384, 96)
    x.tofile(tmp_path / "x")
    v.tofile(tmp_path / "v")
    model.graph.initializer[2].CopyFrom(onnx.numpy_helper.from_array(v, "v"))
    for processor, chosen in choices.items():
        (tmp_path / "y").write_bytes(b"")
        printed = without_warnings(*emulator("x86_64", "-cpu", processor), program, cwd=tmp_path)
        if chosen.startswith("this"):
            assert printed.startswith(chosen)
            continue
        assert printed == chosen
        y = np.fromfile(tmp_path / "y", np.float32).reshape(x.shape)
        assert_close(y, reference(model, {"x": x})["y"])


@pytest.mark.skipif(not targets.INSTRUCTION_SETS[1].runs_here, reason="this machine has no AVX2")
def test_a_native_library_refuses_an_older_processor(tmp_path):
    library = compile_model(two_layers(), tmp_path, "--settable=v")
    program = build_program(tmp_path, PROGRAM, library)
    for name in "xv":
        (tmp_path / name).write_bytes(bytes(384 * 96 * 4))
    refusal = without_warnings(*emulator("x86_64", "-cpu", "Nehalem"), program, cwd=tmp_path)
    assert refusal.startswith("this processor lacks")
    assert "avx2" in refusal


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several levels")
def test_versions_share_the_weights_and_run_as_if_alone(tmp_path, minilm):
    model, inputs = minilm / "onnx" / "model.onnx", tokens(MINILM, 33, 2)
    portable = compile_model(model, tmp_path, "--cpu=portable", name="portable")
    net = ingot.load(portable)
    levels = [targets.AVX512, *targets.INSTRUCTION_SETS[1:3]]
    assert net.cpu == next(level.name for level in levels if level.runs_here)
    alone = compile_model(model, tmp_path, f"--cpu={net.cpu}", name="alone")
    assert portable.stat().st_size < 1.01 * alone.stat().st_size
    [y], [same] = net.run(inputs).values(), ingot.load(alone).run(inputs).values()
    np.testing.assert_array_equal(y, same)
    assert_close(y, *reference(model, inputs).values())


def check_on_arm(model, inputs, folder, expected):
    targets.NEON.require_running()
    library = compile_model(model, folder, *targets.NEON.flags)
    types = [(y.dtype, y.ndim) for y in expected]
    runner = targets.NEON.build_runner(folder)
    [outputs] = targets.call(runner, library, [list(inputs.values())], types, threads=2)
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_close(actual, wanted)


def test_minilm_on_arm(tmp_path, minilm):
    model, inputs = minilm / "onnx" / "model.onnx", tokens(MINILM, 9, 1)
    inputs = {value.name: inputs[value.name] for value in onnx.load(model).graph.input}
    check_on_arm(model, inputs, tmp_path, reference(model, inputs).values())


def test_paddle_classifier_on_arm(tmp_path):
    folder, inputs = shared("models", "ppocr-cls-v2"), {"x": images(1, 32, 100) / 2}
    expected = reference(folder / "ch_ppocr_mobile_v2.0_cls_infer.onnx", inputs).values()
    check_on_arm(folder / "inference.pdmodel", inputs, tmp_path, expected)


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("libnet.so", []),
        ("libnet.a", ["--cpu=portable", "--settable=*bias"]),
        ("libnet.so", ["--target=cuda", "--precision=f16", "--weights=external"]),
        ("net.o", ["--triple=aarch64-linux-gnu"]),
    ],
)
def test_bytes_depend_on_neither_folder_nor_jobs(tmp_path, minilm, file, flags):
    made = []
    for folder, jobs in [(tmp_path / "one", 1), (tmp_path / "another place", 7)]:
        (folder / "out").mkdir(parents=True)
        model = shutil.copy(minilm / "onnx" / "model.onnx", folder)
        run_ingot("compile", model, "-o", folder / "out" / file, f"-j{jobs}", *flags, cwd=folder)
        made.append({path.name: path.read_bytes() for path in (folder / "out").iterdir()})
    assert len(made[0]) >= 2
    assert [name for name in made[0] | made[1] if made[0][name] != made[1][name]] == []
