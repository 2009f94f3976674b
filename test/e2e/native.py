"""Builds and runs the C programs with which tests use compiled libraries."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np

from support import INGOT, make_model, node

PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define CHECK(condition) \
  do { if (!(condition)) { printf("failed: %s\n", #condition); exit(1); } } while (0)
"""

COUNTING_ALLOCATOR = """
static int calls, live, fail_at = -1;
static void *allocate(void *context, size_t bytes, size_t alignment) {
  void *memory;
  CHECK(context == &calls);
  if (calls++ == fail_at) return NULL;
  CHECK(posix_memalign(&memory, alignment, bytes) == 0);
  ++live;
  return memset(memory, 0xff, bytes);
}
static void release(void *context, void *memory) {
  CHECK(context == &calls && memory);
  --live;
  free(memory);
}
static ingot_options options = {.size = sizeof options, .threads = 2, .allocate = allocate,
                                .release = release, .allocator_context = &calls};
"""

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-missing-field-initializers"]
OTHER_ARCHITECTURE = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def execute(*command, **options):
    """Returns what a command prints; it must succeed and leave standard error empty."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


def build_program(folder, source, *inputs, language="c", architecture=None):
    """Compiles `source` strictly, with the headers beside `inputs`, and links it with them."""
    path = folder / f"program.{language}"
    path.write_text("#define _GNU_SOURCE 1\n" + PRELUDE + source)
    command = ["clang++-22", "-std=c++11"] if language == "cpp" else ["clang-22", "-std=c99"]
    libraries = ["-lm", "-pthread"]
    if architecture not in (None, platform.machine()):
        root = Path(f"/usr/{architecture}-linux-gnu")
        command += [f"--target={architecture}-linux-gnu", "-fuse-ld=lld", "-nostdlib"]
        command += ["-nostdlibinc", "-isystem", root / "include", "-Wl,--allow-shlib-undefined"]
        libraries = [root / "lib" / name for name in ("Scrt1.o", "libc.so.6", "libm.so.6")]
    for parent in {Path(item).parent for item in inputs}:
        command += [f"-I{parent}", f"-Wl,-rpath,{parent}"]
    execute(*command, *STRICT, path, *inputs, *libraries, "-o", folder / "program")
    return folder / "program"


def build_example(example, model, folder):
    """Runs the build.sh of a folder in docs/examples."""
    environment = os.environ | {"CC": "clang-22", "INGOT": str(INGOT)}
    subprocess.run([example / "build.sh", model, folder], env=environment, check=True)


def needed_libraries(path):
    return set(re.findall(r"NEEDED.*\[(.*)\]", execute("llvm-readelf-22", "-d", path)))


def emulator(architecture, *options):
    """The start of a command that runs a program under qemu."""
    root = [] if architecture == platform.machine() else ["-L", f"/usr/{architecture}-linux-gnu"]
    return [f"qemu-{architecture}", *root, *options]


def two_layers(width=96):
    """relu(x @ w + b) @ v for any number of rows, which needs an arena and several tasks."""
    rng = np.random.default_rng(1)
    weights = {
        "w": rng.standard_normal((width, 4 * width), np.float32),
        "b": rng.standard_normal(4 * width, np.float32),
        "v": rng.standard_normal((4 * width, width), np.float32),
    }
    nodes = [
        node("MatMul", "x w", "xw", name="first"),
        node("Add", "xw b", "sum", name="bias"),
        node("Relu", "sum", "hidden", name="relu"),
        node("MatMul", "hidden v", "y", name="second"),
    ]
    return make_model(nodes, {"x": ["rows", width]}, "y", weights)


def scaling(factor, shape=(4,)):
    weights = {"factor": np.float32(factor)}
    return make_model([node("Mul", "x factor", "y")], {"x": list(shape)}, "y", weights)


# `total` adds to a parameter that lasts, `prefix` has an output whose length depends on data.
TWO_ENTRIES = """
!pair = tensor<2xf32>
!x = tensor<?xf32, #ingot.extents<n>>
!prefix = tensor<?xf32, #ingot.extents<count>>

ingot.global mutable @sum : !pair

func.func @total(%x: !pair {ingot.name = "x"}) -> (!pair {ingot.name = "sum"}) {
  %before = ingot.parameter mutable @sum : !pair
  %after = ingot.binary add %before, %x : (!pair, !pair) -> !pair
  ingot.set_parameter @sum, %after : !pair
  return %after : !pair
}

func.func @prefix(%x: !x {ingot.name = "x"}, %count: tensor<i64> {ingot.name = "count"})
    -> (!prefix {ingot.name = "negated"}) {
  ingot.bind_dimension "count" = %count : tensor<i64>
  ingot.require <max(count - n, 0)>, "the prefix must lie inside x"
  %prefix = ingot.slice %x from <0> by [1] : (!x) -> !prefix
  %negated = ingot.unary neg %prefix : (!prefix) -> !prefix
  return %negated : !prefix
}
"""


def two_entries(folder):
    path = folder / "entries.mlir"
    path.write_text(TWO_ENTRIES)
    return path
