"""The files that `ingot compile` writes, as a linker and a C compiler see them."""

import re
import shutil

import numpy as np
import onnx
import pytest

import ingot
from native import OTHER_ARCHITECTURE, build_program, execute, needed_libraries, scaling, two_layers
from support import assert_outputs_close, compile_model, make_model, node, reference, run_ingot

FUNCTIONS = ["clone", "create", "destroy", "error", "model", "reserve", "run", "shapes"]
FUNCTIONS += ["get_state", "reset_state", "set_parameter", "set_state"]


def compile_to(model, output, *flags):
    source = output.with_suffix(".onnx")
    onnx.save(model, source)
    run_ingot("compile", source, "-o", output, *flags)
    return output


def symbols(*arguments):
    lines = execute("llvm-nm-22", "--format=just-symbols", *arguments).split()
    return sorted(line for line in lines if not line.endswith(":"))


@pytest.mark.parametrize("flags", [[], ["--triple", f"{OTHER_ARCHITECTURE}-linux-gnu"]])
def test_needs_only_glibc_2_28(tmp_path, flags):
    nodes = [node("Sin", "x", "s"), node("Pow", "x s", "y")]
    model = make_model(nodes, {"x": (np.float64, [9])}, "y")
    library = compile_model(model, tmp_path, *flags)

    needed = needed_libraries(library)
    assert needed == {"libc.so.6", "libm.so.6", "libpthread.so.0"}
    imported = dict(name.split("@GLIBC_") for name in symbols("-D", "--undefined-only", library))
    assert {"pow", "sin", "pthread_create"} <= set(imported)
    assert max(tuple(map(int, version.split("."))) for version in imported.values()) <= (2, 28)
    assert not set(imported) & {"abort", "exit", "printf", "puts", "write", "fprintf"}


@pytest.mark.parametrize("file", ["libnet.so", "libnet.a", "net.o"])
def test_exports_only_its_own_names(tmp_path, file):
    library = compile_to(two_layers(), tmp_path / file)
    table = "-D" if file.endswith(".so") else "--extern-only"
    assert symbols(table, "--defined-only", library) == [
        f"net_{name}" for name in sorted(FUNCTIONS)
    ]


def test_one_op_takes_under_64_kb(tmp_path):
    model = make_model([node("Relu", "x", "y")], {"x": [1, 1000]}, "y")
    assert compile_model(model, tmp_path).stat().st_size < 64_000


def test_stack_is_not_executable(tmp_path):
    program = build_program(
        tmp_path,
        '#include "net.h"\nint main(void) { return !net_model(); }',
        compile_to(scaling(2), tmp_path / "net.o"),
    )
    for file in (program, compile_model(scaling(2), tmp_path)):
        assert re.search(r"GNU_STACK.* RW +0x", execute("llvm-readelf-22", "-l", file))


@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize("suffix", [".so", ".a", ".o"])
def test_two_models_in_one_program(tmp_path, language, suffix):
    libraries = [
        compile_to(scaling(2), tmp_path / f"libtwice{suffix}"),
        compile_to(scaling(3, ["n"]), tmp_path / f"libthrice{suffix}"),
    ]
    source = """
    #include "twice.h"
    #include "thrice.h"
    #include "twice.h"
    int main(void) {
      float x[4] = {1, 2, 3, 4}, y[4], z[4] = {0};
      twice_t *a;
      thrice_t *b;
      thrice_dims dims = {3};
      CHECK(twice_create(NULL, &a) == INGOT_OK && thrice_create(NULL, &b) == INGOT_OK);
      CHECK(twice_run(a, x, y) == INGOT_OK && thrice_run(b, &dims, y, z) == INGOT_OK);
      printf("%s %s %g %g %g %g", twice_model()->name, thrice_model()->name,
             z[0], z[1], z[2], z[3]);
      twice_destroy(a);
      thrice_destroy(b);
      return 0;
    }
    """
    program = build_program(tmp_path, source, *libraries, language=language)
    assert execute(program) == "twice thrice 6 12 18 0"


def test_archive_goes_into_a_users_shared_library(tmp_path, rng):
    model = two_layers()
    archive = compile_to(model, tmp_path / "libnet.a")
    plugin = tmp_path / "plugin.so"
    execute("clang-22", "-shared", "-Wl,-u,net_model", archive, "-lm", "-pthread", "-o", plugin)
    inputs = {"x": rng.standard_normal((5, 96), np.float32)}
    assert_outputs_close(ingot.load(plugin).run(inputs), reference(model, inputs))


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_header_survives_odd_names(tmp_path, language):
    names = ["input.1", "input_1", "class", "a*/b/*", "net", "größe", "int64_t", "7", "??/", "a\\"]
    model = make_model(
        [node("Sum", names, ["errno"])], {name: ["for", "a.b", "a_b"] for name in names}, ["errno"]
    )
    source = """
    #include <errno.h>
    #include "odd.h"
    int main(void) {
      float v[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, y;
      odd_t *net;
      odd_dims dims;
      dims.for_ = dims.a_b = dims.a_b_2 = 1;
      CHECK(odd_create(NULL, &net) == INGOT_OK);
      CHECK(!odd_run(net, &dims, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7, v + 8, v + 9,
                     &y));
      printf("%g %s", y, odd_model()->entries[0]->inputs[3]->name);
      odd_destroy(net);
      return 0;
    }
    """
    library = compile_model(model, tmp_path, name="odd")
    assert execute(build_program(tmp_path, source, library, language=language)) == "55 a*/b/*"


def test_header_stands_alone_and_documents_each_tensor(tmp_path):
    compile_model(two_layers(), tmp_path, "--dim", "rows=1:8:64")
    header = tmp_path / "model.h"
    execute("clang-22", "-std=c99", "-Wpedantic", "-Werror", "-fsyntax-only", "-xc", header)
    text = header.read_text()
    assert 'int64_t rows; /* "rows", from 1 to 64 */' in text
    assert 'input  x: "x", float32[rows, 96]' in text
    assert 'output y: "y", float32[rows, 96]' in text


@pytest.mark.parametrize("file", ["libnet.so", "libnet.a"])
def test_equal_inputs_give_equal_bytes(tmp_path, file):
    here, there = tmp_path / "here", tmp_path / "some 100% other place"
    here.mkdir()
    onnx.save(two_layers(), here / "net.onnx")
    shutil.copytree(here, there)
    run_ingot("compile", "net.onnx", "-o", file, cwd=here)
    run_ingot("compile", there / "net.onnx", "-o", there / file)
    for name in (file, "net.h"):
        assert (here / name).read_bytes() == (there / name).read_bytes()
