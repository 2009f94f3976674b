"""Weights in a file beside the library."""

import os
import platform
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import ingot
from native import OTHER_ARCHITECTURE, build_program, emulator, execute, scaling, two_layers
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    inspect,
    make_model,
    node,
    reference,
    run_ingot,
)

pytestmark = pytest.mark.any_target

EXTERNAL = ["--weights", "external"]
X = {"x": np.linspace(-1, 1, 3 * 96, dtype=np.float32).reshape(3, 96)}


def beside(library):
    return Path(f"{library}.weights")


def product(weight, **attributes):
    return make_model([node("Gemm", "x w", "y", **attributes)], {"x": [3, 96]}, "y", {"w": weight})


def refusal(library, **options):
    with pytest.raises(ingot.IngotError) as caught:
        ingot.load(library, **options)
    assert caught.value.status == ingot.Status.INVALID_WEIGHTS
    return str(caught.value)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return compile_model(two_layers(), tmp_path_factory.mktemp("compiled"), *EXTERNAL)


@pytest.fixture
def library(tmp_path, compiled):
    """A copy under another name, which a test may damage."""
    copy = tmp_path / "copy of.so"
    shutil.copy(compiled, copy)
    shutil.copy(beside(compiled), beside(copy))
    return copy


@pytest.mark.cpu_only
def test_files_summary_and_depfile(tmp_path, compiled):
    flags = ["-o", "libmodel.so", "--depfile", "d", *EXTERNAL]
    printed = run_ingot("compile", compiled.with_name("model.onnx"), *flags, cwd=tmp_path).stdout
    assert "Wrote libmodel.so, libmodel.so.weights and model.h" in printed
    assert "kB of external weights" in printed
    assert sorted(os.listdir(tmp_path)) == ["d", "libmodel.so", "libmodel.so.weights", "model.h"]
    assert (tmp_path / "d").read_text().startswith("libmodel.so libmodel.so.weights:")
    assert beside(tmp_path / "libmodel.so").read_bytes() == beside(compiled).read_bytes()
    assert compiled.stat().st_size < 64_000 < beside(compiled).stat().st_size


def test_a_failed_compile_leaves_no_weights(tmp_path, compiled):
    (tmp_path / "m.h").mkdir()
    flags = ["-o", "m.so", *EXTERNAL]
    run_ingot("compile", compiled.with_name("model.onnx"), *flags, status=1, cwd=tmp_path)
    assert os.listdir(tmp_path) == ["m.h"]


def test_clones_share_one_mapping_that_ends_with_the_last(library):
    def mappings():
        return Path("/proc/self/maps").read_text().count(str(beside(library)))

    with ingot.load(library, verify_weights=True) as net:
        copy = net.clone()
        assert mappings() == 1
    assert_outputs_close(copy.run(X), reference(two_layers(), X))
    copy.close()
    assert mappings() == 0


def test_another_path(tmp_path, library):
    moved = beside(library).rename(tmp_path / "moved")
    assert f"{beside(library)}: No such file" in refusal(library)
    assert "Is a directory" in refusal(library, weights=tmp_path)
    expected = reference(two_layers(), X)
    assert_outputs_close(ingot.load(library, weights=moved).run(X), expected)

    np.save(tmp_path / "x.npy", X["x"])
    flags = ["--weights-file", "moved", "--verify-weights", "--input", "x=x.npy"]
    run_ingot("run", library, *flags, "--output-dir", ".", cwd=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), expected["y"])
    run_ingot("bench", library, *flags, "--runs", 1, cwd=tmp_path)
    assert "No such file" in run_ingot("bench", library, status=1).stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is not a weights file"),
        (lambda data: data[:20], "is truncated"),
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data + b"\0", "is too long"),
        (lambda data: data[:8] + b"\2" + data[9:], "is in format 2"),
    ],
)
def test_damage_that_every_load_finds(library, damage, message):
    beside(library).write_bytes(damage(beside(library).read_bytes()))
    assert message in refusal(library)


@pytest.mark.parametrize("position", [4096, 150_001, -100, -1])
def test_checksum_finds_one_wrong_bit(library, position):
    assert "checksum is right" in run_ingot("inspect", library, "--verify-weights").stdout
    data = bytearray(beside(library).read_bytes())
    data[position] ^= 4
    beside(library).write_bytes(data)
    assert "is damaged" in refusal(library, verify_weights=True)
    assert "is damaged" in run_ingot("inspect", library, "--verify-weights", status=1).stderr


def test_fingerprint_follows_the_layout_and_not_the_values(tmp_path, rng):
    first, second = rng.standard_normal((2, 96, 96), np.float32)
    shifted = make_model([node("Add", "x w", "y")], {"x": [96, 96]}, "y", {"w": first})
    old = compile_model(product(first), tmp_path, *EXTERNAL, name="old")
    new = compile_model(product(second), tmp_path, *EXTERNAL, name="new")
    other = compile_model(shifted, tmp_path, *EXTERNAL, name="other")
    assert_close(ingot.load(old, weights=beside(new)).run(X)["y"], X["x"] @ second)

    assert beside(other).stat().st_size == beside(old).stat().st_size
    message = refusal(old, weights=beside(other))
    assert "is for another model" in message
    assert inspect(old)["weights_fingerprint"] in message


def test_constants_in_the_code_are_never_taken_for_those_in_a_file(tmp_path):
    twice, thrice = (compile_model(scaling(k), tmp_path, *EXTERNAL, name=f"m{k}") for k in (2, 3))
    assert "is for another model" in refusal(twice, weights=beside(thrice))


def test_embedded_weights_take_no_file(tmp_path, compiled):
    library = compile_model(scaling(2), tmp_path, "--weights", "embed")
    assert not beside(library).exists()
    with pytest.raises(ingot.IngotError, match="holds its weights"):
        ingot.load(library, weights=beside(compiled))
    assert "holds its weights" in run_ingot("inspect", library, "--verify-weights", status=2).stderr
    flags = ["-o", "m.so", "--weights", "both"]
    assert "embed or external" in run_ingot("compile", "m.onnx", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("file", "architecture"),
    [("libm.a", platform.machine()), ("m.o", OTHER_ARCHITECTURE), ("m.so", OTHER_ARCHITECTURE)],
)
@pytest.mark.cpu_only
def test_programs_find_the_file_from_any_folder(tmp_path, file, architecture):
    weights = {"w": np.arange(2000, dtype=np.float32)}
    model = make_model([node("Add", "x w", "y")], {"x": [2000]}, "y", weights)
    onnx.save(model, tmp_path / "m.onnx")
    flags = ["--triple", f"{architecture}-linux-gnu", *EXTERNAL]
    run_ingot("compile", "m.onnx", "-o", file, *flags, cwd=tmp_path)
    source = """
    #include <unistd.h>
    #include "m.h"
    float x[2000], y[2000];
    int main(void) {
      ingot_options options = {.size = sizeof options, .threads = 1, .verify_weights = 1};
      m_t *net;
      CHECK(chdir("/") == 0);
      CHECK(m_create(&options, &net) == INGOT_OK && m_run(net, x, y) == INGOT_OK);
      printf("%g", y[1999]);
      m_destroy(net);
      return 0;
    }"""
    build_program(tmp_path, source, tmp_path / file, architecture=architecture)
    start = [] if architecture == platform.machine() else emulator(architecture)
    assert execute(*start, "./program", cwd=tmp_path) == "1999"


def add_external_tensor(model, folder, name, shape):
    """Returns the tensor's elements, in a sparse file of zeros."""
    tensor = model.graph.initializer.add(
        name=name, data_type=TensorProto.FLOAT, dims=shape, data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value=name)
    return np.memmap(folder / name, np.float32, "w+", shape=shape)


@pytest.mark.full
@pytest.mark.cpu_only
def test_weights_past_2_gib(tmp_path, rng):
    """One tensor alone passes 2 GiB, and the product's weight lies behind it."""
    rows, width = 2**19 + 2**12, 1024
    nodes = [node("Gather", "table ids", "rows"), node("MatMul", "rows w", "y")]
    model = make_model(nodes, {"ids": (np.int64, ["n"])}, "y")
    table = add_external_tensor(model, tmp_path, "table", (rows, width))
    w = add_external_tensor(model, tmp_path, "w", (width, 512))
    ids = np.array([0, 2**19 - 1, 2**19, rows - 1])
    table[ids] = rng.standard_normal((len(ids), width))
    w[:] = rng.standard_normal(w.shape)
    onnx.save(model, tmp_path / "m.onnx")

    refused = run_ingot(
        "compile", "m.onnx", "-o", "m.so", "--weights=embed", status=1, cwd=tmp_path
    )
    assert "use --weights external" in refused.stderr
    library = compile_model(tmp_path / "m.onnx", tmp_path)
    assert library.stat().st_size < 2**20
    assert beside(library).stat().st_size > 2**31
    with ingot.load(library, verify_weights=True) as net:
        assert_close(net.run({"ids": ids})["y"], table[ids] @ np.asarray(w))


@pytest.mark.full
@pytest.mark.cpu_only
def test_product_with_one_weight_past_2_gib(tmp_path, rng):
    depth, columns = 4096, 2**17 + 1000
    model = make_model([node("MatMul", "x w", "y")], {"x": ["n", depth]}, "y")
    w = add_external_tensor(model, tmp_path, "w", (depth, columns))
    filled = [0, depth // 2, depth - 1]
    w[filled] = rng.standard_normal((len(filled), columns))
    onnx.save(model, tmp_path / "m.onnx")
    x = rng.standard_normal((3, depth), np.float32)
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "y.npz", y=x[:, filled] @ w[filled])
    run_ingot("check", "m.onnx", "--input", "x=x.npy", "--expect", "y.npz", cwd=tmp_path)
