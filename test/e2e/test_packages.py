"""From each way of getting Ingot, a new project runs an ONNX and a Paddle model in one program."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

from native import needed_libraries, two_layers
from projects import BUILD, Project, installation, made_once, run
from support import INGOT, ROOT, assert_close, reference

PADDLE = ROOT / "test/e2e/paddle_fixtures/pir"

PROGRAM = r"""
#include "dense.h"
#include "recurrent.h"
#include <stdio.h>
int main(void) {
  float x[3][5][4], dense_y[15][4], recurrent_y[3][5][6], state[4][3][3];
  int32_t lengths[3];
  dense_t *dense;
  recurrent_t *recurrent;
  if (!fread(x, sizeof x, 1, stdin) || !fread(lengths, sizeof lengths, 1, stdin) ||
      dense_create(NULL, &dense) || recurrent_create(NULL, &recurrent) ||
      dense_run(dense, **x, *dense_y) ||
      recurrent_run(recurrent, **x, lengths, **recurrent_y, **state))
    return 1;
  for (int i = 0; i < 60; ++i) printf("%.9g ", ((float *)dense_y)[i]);
  for (int i = 0; i < 90; ++i) printf("%.9g ", ((float *)recurrent_y)[i]);
}
"""

TARGETS = """
foreach(kind STATIC SHARED)
  ingot_add_model(dense_${kind} ${kind} NAME dense MODEL dense.onnx SHAPE x=15,4)
  ingot_add_model(recurrent_${kind} ${kind} NAME recurrent MODEL paddle SHAPE x=3,5,4 lengths=3)
  add_executable(${kind} main.c)
  target_link_libraries(${kind} PRIVATE dense_${kind} recurrent_${kind})
endforeach()
"""


def check_both_models(folder, prefix, *options, **find):
    project = Project(folder, TARGETS, **find)
    project.write("main.c", PROGRAM)
    model = two_layers(4)
    onnx.save(model, project.source / "dense.onnx")
    (project.source / "paddle").mkdir()
    for suffix in ("json", "pdiparams"):
        shutil.copy(PADDLE / f"simple_tanh.{suffix}", project.source / "paddle")
    project.configure(prefix, *options)
    project.build("-j2")

    paddle = np.load(PADDLE / "simple_tanh.npz")
    x = paddle["1/in/x"]
    [dense] = reference(model, {"x": x.reshape(15, 4)}).values()
    (folder / "input").write_bytes(x.tobytes() + paddle["1/in/lengths"].tobytes())
    for kind in ("STATIC", "SHARED"):
        with open(folder / "input") as file:
            values = np.array(run(project.binary / kind, stdin=file).split(), np.float32)
        assert_close(values[:60].reshape(15, 4), dense)
        assert_close(values[60:].reshape(3, 5, 6), paddle["1/out/tanh"])
        assert (f"libdense_{kind}.so" in needed_libraries(project.binary / kind)) == (
            kind == "SHARED"
        )
    return project


def check_found_in(project, prefix):
    assert f"Ingot_DIR:PATH={prefix}" in (project.binary / "CMakeCache.txt").read_text()


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    def pack(folder):
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
        shutil.rmtree(folder / "_CPack_Packages")
        [tarball], [deb] = folder.glob("*.tar.gz"), folder.glob("*.deb")
        (folder / "from the tarball").mkdir()
        run("tar", "-xf", tarball, "-C", folder / "from the tarball", "--strip-components=1")
        run("dpkg-deb", "--extract", deb, folder / "deb")

    return made_once(tmp_path_factory, "packages", pack)


@pytest.mark.parametrize("place", ["from the tarball", "deb/usr"])
def test_package(packages, tmp_path, place):
    prefix = packages / place
    for tool in ("ingot", "ingot-opt"):
        assert all(
            re.match(r"lib[cm]\.so|ld-linux", name)
            for name in needed_libraries(prefix / "bin" / tool)
        )
    assert run(prefix / "bin/ingot", "--version") == run(INGOT, "--version")
    assert "ingot.softmax" in run(prefix / "bin/ingot-opt", ROOT / "docs/examples/classifier.mlir")
    check_contents(prefix)
    check_found_in(check_both_models(tmp_path, prefix), prefix)


def test_deb_needs_only_glibc(packages):
    [deb] = packages.glob("*.deb")
    assert re.fullmatch(r"libc6 \(>= [\d.]+\)\n", run("dpkg-deb", "--field", deb, "Depends"))


def check_contents(prefix):
    ingot = prefix / "bin/ingot"
    for path, command in {
        "include/ingot_op.h": "header op",
        "share/man/man1/ingot.1": "manual",
        "share/bash-completion/completions/ingot": "completion bash",
        "share/zsh/vendor-completions/_ingot": "completion zsh",
        "share/fish/vendor_completions.d/ingot.fish": "completion fish",
    }.items():
        assert (prefix / path).read_text() == run(ingot, *command.split())
    assert (prefix / "share/doc/ingot/docs/cmake.md").is_file()
    assert len(list(prefix.glob("share/cmake/Ingot/compiler-*.id"))) == 1
    notices = (prefix / "share/doc/ingot/copyright").read_text()
    for words in ("LLVM Exceptions", "Google", "Mark Adler", "zstd", "CLI11", "END OF TERMS"):
        assert words in notices


def test_installation(tmp_path_factory):
    check_contents(installation(tmp_path_factory))


def test_build_tree(tmp_path):
    check_found_in(check_both_models(tmp_path, BUILD), BUILD)


@pytest.fixture
def url():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return ROOT.as_uri()


@pytest.mark.full
def test_clone(tmp_path, url):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", url, clone)
    run(clone / "dev", "build")
    run("cmake", "--install", clone / "build", "--prefix", prefix)
    check_found_in(check_both_models(tmp_path / "built", clone / "build"), clone / "build")
    shutil.rmtree(clone)
    check_found_in(check_both_models(tmp_path / "installed", prefix), prefix)


@pytest.mark.full
def test_fetch_content(tmp_path, url):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    find = f"""
        include(FetchContent)
        FetchContent_Declare(Ingot GIT_REPOSITORY "{url}" GIT_TAG {commit})
        FetchContent_MakeAvailable(Ingot)"""
    check_both_models(tmp_path, os.devnull, "-DCMAKE_CXX_COMPILER=clang++-22", find=find)
