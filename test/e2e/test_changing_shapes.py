"""One library's memory across many shapes."""

import numpy as np
import onnx
import pytest
from onnx import helper

import ingot
from native import build_program, execute
from support import (
    assert_outputs_close,
    compile_model,
    inspect,
    make_model,
    node,
    reference,
    run_ingot,
    value_info,
)

WIDTH = 32
RANGES = ["--dim", "batch=1:2:4", "--dim", "seq=1:16:48"]
INPUT = {"x": ["batch", "seq", WIDTH]}


def transformer_layer():
    rng = np.random.default_rng(1)
    weights = {name: rng.standard_normal((WIDTH, WIDTH), np.float32) / 8 for name in "qkvf"}
    weights |= {"gain": np.ones(WIDTH, np.float32), "split": [0, 0, 2, -1], "join": [0, 0, -1]}
    nodes = []
    for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])):
        nodes += [
            node("MatMul", f"x {name}", f"{name}1"),
            node("Reshape", f"{name}1 split", f"{name}2"),
            node("Transpose", f"{name}2", f"{name}3", perm=order),
        ]
    nodes += [
        node("MatMul", "q3 k3", "scores"),
        node("Softmax", "scores", "shares"),
        node("MatMul", "shares v3", "heads"),
        node("Transpose", "heads", "tokens", perm=[0, 2, 1, 3]),
        node("Reshape", "tokens join", "mixed"),
        node("Add", "mixed x", "sum"),
        node("LayerNormalization", "sum gain", "normal"),
        node("MatMul", "normal f", "y"),
    ]
    return make_model(nodes, INPUT, "y", weights)


def padded_to_a_fixed_length():
    """Its arena is largest where `seq` is smallest."""
    nodes = [
        node("Shape", "x", "seq", start=1, end=2),
        node("Sub", "length seq", "missing"),
        node("Concat", "missing width", "shape", axis=0),
        node("ReduceMean", "x axes", "mean", keepdims=0),
        node("Expand", "mean shape", "padding"),
        node("MatMul", "padding w", "hidden"),
        node("MatMul", "hidden w", "deeper"),
        node("ReduceSum", "deeper", "y"),
    ]
    w = np.random.default_rng(1).standard_normal((WIDTH, WIDTH), np.float32)
    return make_model(nodes, INPUT, "y", {"length": [50], "width": [WIDTH], "axes": [0, 1], "w": w})


def recurrent_layer():
    """A loop whose rounds and shapes follow from the dimensions."""
    rng = np.random.default_rng(1)
    weights = {name: rng.standard_normal((1, WIDTH, WIDTH), np.float32) / 8 for name in "wr"}
    return make_model([node("RNN", "x w r", "y", hidden_size=WIDTH)], INPUT, "y", weights)


def filter_and_loop():
    """Finds the positive elements, then joins them to a list once for each of the batch."""
    body = helper.make_graph(
        [node("Identity", "go", "again"), node("Concat", "list kept", "longer", axis=0)],
        "body",
        [value_info("i", (np.int64, [])), value_info("go", (bool, [])), value_info("list", [None])],
        [value_info("again", (bool, [])), value_info("longer", [None])],
    )
    nodes = [
        node("Greater", "x zero", "positive"),
        node("NonZero", "positive", "places"),
        node("Transpose", "places", "indices"),
        node("GatherND", "x indices", "kept"),
        node("Shape", "x", "shape"),
        node("Gather", "shape first", "rounds"),
        node("Loop", ["rounds", "", "kept"], "y", body=body),
    ]
    return make_model(nodes, INPUT, "y", {"zero": np.float32(0), "first": 0})


MANY_CALLS = r"""
#include "model.h"
static long allocations;
static void *allocate(void *context, size_t bytes, size_t alignment) {
  void *memory;
  ++*(long *)context;
  CHECK(posix_memalign(&memory, alignment, bytes) == 0);
  return memset(memory, 0xff, bytes);
}
static void release(void *context, void *memory) { (void)context, free(memory); }
static long resident_pages(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages;
}
float x[4 * 48 * 32];
union { float values[4 * 48 * 32]; ingot_tensor tensor; } y;

int main(void) {
  ingot_options options = {.size = sizeof options, .threads = 2, .allocate = allocate,
                           .release = release, .allocator_context = &allocations};
  model_t *net;
  int64_t arena, largest = 0;
  long pages = 0;
  CHECK(model_create(&options, &net) == INGOT_OK);
  CHECK(model_reserve(net, &(model_dims){4, 48}) == INGOT_OK);
  for (int i = 0; i < 4 * 48 * 32; ++i) x[i] = 1;
  if (model_model()->entries[0]->outputs[0]->owned_by_instance)
    CHECK(model_run(net, &(model_dims){4, 48}, x, (void *)&y) == INGOT_OK);
  allocations = 0;
  for (int call = -1000; call < 10000; ++call) {
    model_dims dims = {1 + rand() % 4, 1 + rand() % 48};
    if (call == -500 || call == 0) pages = resident_pages();
    x[rand() % (4 * 48 * 32)] *= -1;
    CHECK(model_shapes(net, &dims, NULL, &arena) == INGOT_OK);
    CHECK(model_run(net, &dims, x, (void *)&y) == INGOT_OK);
    largest = arena > largest ? arena : largest;
  }
  pages = resident_pages() - pages;
  CHECK(model_run(net, &(model_dims){1, 49}, x, (void *)&y) == INGOT_INVALID_SHAPE);
  printf("%ld\n%ld\n%ld\n%s", allocations, pages, (long)largest, model_error(net));
  model_destroy(net);
  return 0;
}
"""


@pytest.mark.parametrize(
    "make", [transformer_layer, padded_to_a_fixed_length, recurrent_layer, filter_and_loop]
)
def test_memory_stays_flat_over_10000_calls(tmp_path, rng, make):
    library = compile_model(make(), tmp_path, *RANGES)
    net = ingot.load(library)
    for shape in ((1, 1), (4, 48), (3, 7)):
        inputs = {"x": rng.standard_normal((*shape, WIDTH), np.float32)}
        assert_outputs_close(net.run(inputs), reference(make(), inputs))

    printed = execute(build_program(tmp_path, MANY_CALLS, library))
    allocations, pages, arena, refusal = printed.splitlines()
    assert int(allocations) == 0
    # A worker may first touch its stack late. A leak of 16 bytes a call would take 39 pages.
    assert int(pages) <= 32
    assert 0 < int(arena) == net.entries["main"].max_arena_bytes
    assert refusal == "dimension 'seq' is 49, outside its range of 1 to 48"


@pytest.mark.parametrize("flags", [RANGES, RANGES[:2]], ids=["bounded", "unbounded"])
def test_the_arenas_bound_is_reported(tmp_path, flags):
    onnx.save(transformer_layer(), tmp_path / "m.onnx")
    summary = run_ingot("compile", "m.onnx", "-o", "m.so", *flags, cwd=tmp_path).stdout
    text = run_ingot("inspect", tmp_path / "m.so").stdout
    (entry,) = inspect(tmp_path / "m.so")["entries"]
    bound = entry["max_arena_bytes"]
    assert bound == ingot.load(tmp_path / "m.so").entries["main"].max_arena_bytes
    if flags == RANGES:
        assert f"{bound / 1000:.1f} kB at most" in summary
        assert f"No call needs more than {bound / 1000:.1f} kB" in text
    else:
        assert bound is None
        assert "at most" not in summary
        assert "No call" not in text
