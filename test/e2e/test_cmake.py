"""`ingot_add_model`, in projects whose paths have spaces."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

from native import OTHER_ARCHITECTURE
from projects import BUILD, Project, installation, run
from support import ROOT, make_model, node, run_ingot

GENERATORS = ["Ninja", "Unix Makefiles"]

# Prints the sum of `model`'s outputs for an input of ones.
SUM = r"""
#include "model.h"
#include <stdio.h>
int main(void) {
  float x[256], y[256] = {0}, sum = 0;
  for (int i = 0; i < 256; ++i) x[i] = 1;
  model_t *net;
  if (model_create(NULL, &net) || model_run(net, x, y)) return puts(model_error(net)), 1;
  for (int i = 0; i < 256; ++i) sum += y[i];
  printf("%g", sum);
}
"""


@pytest.fixture
def prefix(tmp_path_factory):
    return installation(tmp_path_factory)


def save_scaling(project):
    """x * (0, 1, ... 255), with the factors in a file of their own."""
    weights = {"w": np.arange(256, dtype=np.float32)}
    model = make_model([node("Mul", "x w", "y")], {"x": ["n", 256]}, "y", weights)
    path = project.source / "the model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="the weights", size_threshold=0)


@pytest.mark.parametrize("generator", GENERATORS)
def test_rebuilds_when_something_changes_and_only_then(tmp_path, prefix, generator):
    prefix = shutil.copytree(prefix, tmp_path / "own prefix", ignore=shutil.ignore_patterns("doc"))
    project = Project(
        tmp_path,
        """
        ingot_add_model(model MODEL "the model.onnx" DIM n=1 WEIGHTS external ${options})
        add_executable(app main.c)
        target_link_libraries(app PRIVATE model)
        ingot_copy_weights(app model)""",
    )
    project.write("main.c", SUM)
    save_scaling(project)

    def compiles_once():
        return ["Compiling model" in project.build() for _ in range(2)] == [True, False]

    project.configure(prefix, generator=generator)
    assert compiles_once()
    assert run(project.binary / "app") == "32640"
    (project.source / "CMakeLists.txt").touch()
    (project.source / "main.c").touch()
    assert "Compiling model" not in project.build()

    np.full(256, 2, np.float32).tofile(project.source / "the weights")
    assert compiles_once()
    assert run(project.binary / "app") == "512"
    for path in (project.source / "the model.onnx", prefix / "bin/ingot"):
        path.touch()
        assert compiles_once(), path
    project.configure(prefix, "-Doptions=NO_WINOGRAD", generator=generator)
    assert compiles_once()
    for name in ("libmodel.a.weights", "model.h"):
        (project.binary / "model.ingot" / name).unlink()
        assert compiles_once(), name

    # An upgrade whose files are all older than the build.
    [identity] = prefix.glob("share/cmake/Ingot/compiler-*.id")
    identity.rename(identity.with_name("compiler-other.id"))
    os.utime(prefix / "bin/ingot", (1e9, 1e9))
    assert compiles_once()


@pytest.mark.parametrize("generator", GENERATORS)
def test_each_kind_links_and_installs_from_another_directory(tmp_path, prefix, generator):
    kinds = ["SHARED", "STATIC", "OBJECT"]
    project = Project(
        tmp_path,
        """
        add_subdirectory(models)
        foreach(kind SHARED STATIC OBJECT)
          add_executable(${kind} main.c)
          target_link_libraries(${kind} PRIVATE model_${kind})
          ingot_copy_weights(${kind} model_${kind})
          set_target_properties(${kind} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
          install(TARGETS ${kind})
          ingot_install_model(model_${kind})
        endforeach()
        ingot_install_model(model_STATIC HEADER_DESTINATION include)""",
    )
    project.write(
        "models/CMakeLists.txt",
        """
        find_package(Ingot REQUIRED)
        add_custom_command(OUTPUT made.mlir DEPENDS "../the model.onnx" VERBATIM
          COMMAND Ingot::ingot compile "${PROJECT_SOURCE_DIR}/the model.onnx" --emit imported
                  -o made.mlir)
        set(options NAME model DIM n=1 WEIGHTS external CPU generic)
        ingot_add_model(model_SHARED SHARED ${options}
                        MODEL "${CMAKE_CURRENT_BINARY_DIR}/made.mlir")
        ingot_add_model(model_STATIC MODEL "../the model.onnx" ${options})
        ingot_add_model(model_OBJECT OBJECT MODEL "../the model.onnx" ${options})""",
    )
    project.write("main.c", SUM)
    save_scaling(project)
    project.configure(prefix, "-DCMAKE_INSTALL_LIBDIR=lib", generator=generator)
    project.build("-j2", "--target", *kinds)
    assert [run(project.binary / kind) for kind in kinds] == ["32640"] * 3
    shipped = tmp_path / "shipped"
    run("cmake", "--install", project.binary, "--prefix", shipped)
    shutil.rmtree(project.binary)
    assert [run(shipped / "bin" / kind) for kind in kinds] == ["32640"] * 3
    assert (shipped / "include/model.h").exists()
    assert (shipped / "lib/libmodel_STATIC.a").exists()


@pytest.mark.parametrize("generator", GENERATORS)
def test_custom_operators(tmp_path, prefix, generator):
    operators = ["gap_OBJECT", "gap_STATIC", "gap_SHARED", "gap.c", "built.o"]
    project = Project(
        tmp_path,
        f"""
        foreach(kind OBJECT STATIC SHARED)
          add_library(gap_${{kind}} ${{kind}} gap.c)
          target_link_libraries(gap_${{kind}} PRIVATE Ingot::op)
        endforeach()
        target_sources(gap_OBJECT PRIVATE average.c)
        foreach(op {" ".join(operators)})
          ingot_add_model(model_${{op}} NAME model MODEL gap.onnx CUSTOM_OP ${{op}} CPU generic)
          add_executable(with_${{op}} main.c)
          target_link_libraries(with_${{op}} PRIVATE model_${{op}})
        endforeach()""",
    )
    project.write("main.c", SUM)
    source = (ROOT / "docs/examples/custom/gap.c").read_text()
    project.write("gap.c", source)
    project.write("average.c", (ROOT / "docs/examples/custom/moving_average.c").read_text())
    run("clang-22", "-fPIC", f"-I{prefix}/include", "-c", "gap.c", "-obuilt.o", cwd=project.source)
    model = make_model([node("Gap", "x", "y", domain="example")], {"x": [1, 3, 2, 2]}, "y")
    onnx.save(model, project.source / "gap.onnx")
    project.configure(prefix, generator=generator)

    def sums():
        project.build("-j2")
        return [run(project.binary / f"with_{op}") for op in operators]

    assert sums() == ["3"] * 5
    project.write("gap.c", source.replace("double sum = 0", "double sum = 4"))
    assert sums() == ["6", "6", "6", "6", "3"]


def test_options_give_what_the_command_line_gives(tmp_path, prefix):
    cases = {
        "libdefault.so": ("MODEL m.onnx", "m.onnx --cpu portable"),
        "libtwo.so": (
            "MODEL a=m.onnx b=m.onnx DIM a:n=2 b:n=1:2:4 STATE a:s=Y SETTABLE w* CPU generic",
            "a=m.onnx b=m.onnx --dim a:n=2 --dim b:n=1:2:4 --state a:s=Y --settable w* "
            "--cpu generic",
        ),
        "libcut.a": (
            "MODEL m.onnx FETCH Y FETCH STATE FEED p SHAPE p=2,4 CONST s=s.npy NAME n JOBS 1 QUIET",
            "m.onnx --fetch Y --fetch STATE --feed p --shape p=2,4 --const s=s.npy --name n "
            "--cpu portable",
        ),
        "gpu.o": (
            "MODEL m.onnx TARGET cuda GPU_ARCH sm_90 PRECISION f16 NO_WINOGRAD DEPFILE deps/gpu.d",
            "m.onnx --target cuda --gpu-arch sm_90 --precision f16 --no-winograd --cpu portable",
        ),
        "text.mlir": ("MODEL m.onnx EMIT imported", "m.onnx --emit imported"),
    }
    calls = [
        f"ingot_add_model({name.split('.')[0].removeprefix('lib')} OUTPUT {name} {keywords})"
        for name, (keywords, _) in cases.items()
    ]
    calls.append(
        'get_property(links TARGET gpu PROPERTY INTERFACE_LINK_LIBRARIES)\nmessage("${links}")'
    )
    project = Project(tmp_path, "\n".join(calls))
    nodes = [node("MatMul", "x w", "p"), node("Add", "p s", "Y"), node("Relu", "Y", "STATE")]
    weights = {"w": np.eye(4, dtype=np.float32)}
    model = make_model(nodes, {"x": ["n", 4], "s": ["n", 4]}, "Y STATE", weights)
    onnx.save(model, project.source / "m.onnx")
    np.save(project.source / "s.npy", np.ones((2, 4), np.float32))
    assert "m;pthread;dl" in project.configure(prefix)
    project.build("-j2")
    for name, (_, flags) in cases.items():
        run(prefix / "bin/ingot", "compile", *flags.split(), "-o", name, cwd=project.source)
        assert (project.binary / name).read_bytes() == (project.source / name).read_bytes(), name
    assert (project.binary / "deps/gpu.d").exists()


def configure_script(tmp_path, arguments):
    """The message of a call that fails before it needs a project."""
    script = tmp_path / "call.cmake"
    script.write_text(f'include("{BUILD}/IngotModels.cmake")\ningot_add_model(m {arguments})')
    return " ".join(run("cmake", "-P", script, succeeds=False).split())


def test_every_option_has_a_keyword(tmp_path):
    options = re.findall(r"^  (?:-\w,)?--([\w-]+)", run_ingot("compile", "--help").stdout, re.M)
    keywords = configure_script(tmp_path, "WRONG").split("The keywords are:")[1].split()
    assert {o.upper().replace("-", "_") for o in options} - set(keywords) == {"HELP"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("MODEL m.onnx PRECISON bf16", "unknown keyword 'PRECISON'"),
        ("MODEL m.onnx FETCH y SHARD", "unknown keyword 'SHARD'"),
        ("MODEL m.onnx --cpu native", "unknown keyword '--cpu'"),
        ("m.onnx", "unknown keyword 'm.onnx'"),
        ("SHARED", "MODEL is missing"),
        ("MODEL m.onnx DIM SHARED", "DIM needs a value"),
        ("MODEL m.onnx CPU", "CPU needs a value"),
        ("MODEL m.onnx CPU a CPU b", "CPU is given twice"),
        ("MODEL m.onnx SHARED STATIC", "both SHARED and STATIC"),
        ("MODEL m.onnx SHARED OUTPUT libm.a", "both SHARED and STATIC"),
        ("MODEL m.onnx OUTPUT m.dll", "OUTPUT must end in"),
        ("MODEL m.onnx CONST x.npy", "CONST takes NAME=FILE.npy"),
    ],
)
def test_wrong_call(tmp_path, arguments, message):
    assert message in configure_script(tmp_path, arguments)


def test_later_version_is_not_found(tmp_path, prefix):
    project = Project(tmp_path, "", find="find_package(Ingot 99 REQUIRED)")
    assert 'requested version "99"' in " ".join(project.configure(prefix, succeeds=False).split())


@pytest.mark.parametrize(
    "setting",
    [
        f"CMAKE_SYSTEM_PROCESSOR {OTHER_ARCHITECTURE}",
        f"CMAKE_C_COMPILER_TARGET {OTHER_ARCHITECTURE}-linux-gnu",
    ],
)
def test_follows_a_cross_toolchain(tmp_path, prefix, setting):
    project = Project(tmp_path, 'ingot_add_model(model SHARED MODEL "the model.onnx")')
    project.write(
        "toolchain.cmake",
        f"""
        set(CMAKE_SYSTEM_NAME Linux)
        set({setting})
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)""",
    )
    save_scaling(project)
    project.configure(prefix, "--toolchain", project.source / "toolchain.cmake")
    project.build()
    machine = {"aarch64": "AArch64", "x86_64": "X86-64"}[OTHER_ARCHITECTURE]
    assert machine in run("readelf", "-h", project.binary / "model.ingot/libmodel.so")
