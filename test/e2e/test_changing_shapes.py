"""One library across many shapes: its memory, and unusual tensors through each interface."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import ingot
from native import build_program, execute
from support import (
    assert_outputs_close,
    compile_model,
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
    (entry,) = json.loads(run_ingot("inspect", tmp_path / "m.so", "--json").stdout)["entries"]
    bound = entry["max_arena_bytes"]
    assert bound == ingot.load(tmp_path / "m.so").entries["main"].max_arena_bytes
    if flags == RANGES:
        assert f"{bound / 1000:.1f} kB at most" in summary
        assert f"No call needs more than {bound / 1000:.1f} kB" in text
    else:
        assert bound is None
        assert "at most" not in summary
        assert "No call" not in text


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    nodes = [
        node("Cast", "half", "wide", to=TensorProto.FLOAT),
        node("Cast", "wide", "brain", to=TensorProto.BFLOAT16),
        node("Cast", "scale", "scalar", to=TensorProto.FLOAT16),
        node("Not", "mask", "others"),
        node("NonZero", "mask", "places"),
    ]
    bfloat16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    inputs = {"half": (np.float16, ["n"]), "scale": (bfloat16, []), "mask": (bool, ["n"])}
    model = make_model(nodes, inputs, "brain scalar others places")
    return compile_model(model, tmp_path_factory.mktemp("unusual"), "--dim", "n=0:2:4")


def bfloat16_bits(values):
    return np.asarray(np.asarray(values, np.float32).view(np.uint32) >> 16, np.uint16)


@pytest.mark.parametrize("mask", [[], [False], [True, False, True]], ids=str)
def test_unusual_tensors_through_python_run_and_bench(tmp_path, unusual, mask):
    mask = np.array(mask, bool)
    half = np.arange(len(mask), dtype=np.float16) - np.float16(0.5)
    inputs = {"half": half, "scale": bfloat16_bits(-1.5), "mask": mask}
    expected = {
        "brain": bfloat16_bits(half),
        "scalar": np.array(-1.5, np.float16),
        "others": ~mask,
        "places": np.array(np.nonzero(mask)),
    }
    assert_outputs_close(ingot.load(unusual).run(inputs), expected)

    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = [f"--input={name}={name}.npy" for name in inputs]
    run_ingot("run", unusual, *flags, "--output-dir", ".", cwd=tmp_path)
    assert_outputs_close({name: np.load(tmp_path / f"{name}.npy") for name in expected}, expected)
    for source in (flags, ["--dim", f"n={len(mask)}"]):
        timed = run_ingot(
            "bench", unusual, *source, "--runs=1", "--profile", "--json", cwd=tmp_path
        )
        assert json.loads(timed.stdout)["dims"] == {"n": len(mask)}


def test_unusual_tensors_through_c(tmp_path, unusual):
    source = """
    #include "model.h"
    int main(void) {
      const uint16_t half[] = {0x3C00, 0xC000}, scale = 0xBFC0;
      const uint8_t mask[] = {0, 1};
      uint16_t brain[2], scalar;
      uint8_t others[2];
      ingot_tensor places;
      model_t *net;
      CHECK(model_create(NULL, &net) == INGOT_OK);
      CHECK(!model_run(net, &(model_dims){0}, NULL, &scale, NULL, NULL, &scalar, NULL, &places));
      CHECK(places.rank == 2 && places.shape[0] == 1 && places.shape[1] == 0);
      CHECK(!model_run(net, &(model_dims){2}, half, &scale, mask, brain, &scalar, others, &places));
      printf("%X %X %X %d %d %d %d", brain[0], brain[1], scalar, others[0], others[1],
             (int)places.shape[1], (int)*(const int64_t *)places.data);
      model_destroy(net);
      return 0;
    }"""
    assert execute(build_program(tmp_path, source, unusual)) == "3F80 C000 BE00 1 0 1 1"


def test_commands_name_a_dimension_out_of_range(unusual):
    refusal = run_ingot("bench", unusual, "--dim", "n=5", status=1).stderr
    assert "dimension 'n' is 5, outside its range of 0 to 4" in refusal
