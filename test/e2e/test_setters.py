"""Replacing parameters in a compiled library."""

import re
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
from bench.exports import exported
from bench.inputs import images
from bench.models import MODELS
from layered_model import ALL, FIRST, check_layers, layer_weights, layers
from mxnet_files import FIXTURES as MXNET
from native import COUNTING_ALLOCATOR, build_program, execute
from onnx_text import parse
from paddle_files import FIXTURES as PADDLE
from paddle_files import check_runs
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    make_model,
    node,
    reference,
    refusal,
    run_ingot,
)

pytestmark = pytest.mark.any_target


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(layers(FIRST), tmp_path_factory.mktemp("setters"), *ALL)


def test_each_parameter_in_turn(library):
    net = ingot.load(library, threads=2)
    assert {name: x.shape for name, x in net.parameters.items()} == {
        name: value.shape for name, value in FIRST.items()
    }
    weights = dict(FIRST)
    check_layers(net, weights)
    for name, value in [*layer_weights(1).items(), *layer_weights(2).items()]:
        given = np.array(value)
        net.set_parameter(name, given)
        given[...] = np.nan
        weights[name] = value
        check_layers(net, weights)


def test_instances_keep_their_own_sets(library):
    first, other = ingot.load(library), ingot.load(library)
    second, third = layer_weights(1), layer_weights(2)
    for name, value in second.items():
        first.set_parameter(name, value)
    clone = first.clone()
    first.set_parameter("variance", third["variance"])
    clone.set_parameter("q", third["q"])
    check_layers(first, second | {"variance": third["variance"]})
    first.close()
    check_layers(clone, second | {"q": third["q"]})
    check_layers(other, FIRST)


def test_a_wrong_name_type_or_shape_changes_nothing(library):
    net = ingot.load(library)
    q = layer_weights(1)["q"]
    for name, value in [("Q", q), ("q", q.astype(np.complex64)), ("q", q.T), ("q", q.ravel())]:
        with pytest.raises((ingot.IngotError, TypeError, ValueError), match=f"'{name}'"):
            net.set_parameter(name, value)
    check_layers(net, FIRST)


@pytest.mark.cpu_only
def test_calls_run_the_kernels_of_a_frozen_library(library, tmp_path):
    def kernels(path):
        report = run_ingot("bench", path, "--runs", 1, "--profile", "--json").stdout
        return re.findall(r'"description": "([^"]*)"', report)

    frozen = kernels(compile_model(layers(layer_weights(1)), tmp_path))
    assert any("winograd" in kernel.lower() for kernel in frozen)
    assert kernels(library) == frozen


CALLS = """
#include "model.h"
static float x[4096], values[6144], y[3][384], before[3][384];
static const int64_t matrix[] = {256, 24}, vector[] = {16};
static ingot_status run(model_t *net, float (*to)[384]) {
  return model_run(net, x, to[0], to[1], to[2]);
}
static ingot_status set(model_t *net, const char *name) {
  return name[1] ? model_set_parameter(net, name, INGOT_F32, 1, vector, values)
                 : model_set_parameter(net, name, INGOT_F32, 2, matrix, values);
}
static void fill(void) {
  for (int i = 0; i < 6144; ++i) x[i % 4096] = values[i] = 1 + (float)(i % 7);
}
"""


def test_only_what_depends_on_a_parameter_is_derived_and_only_once(library, tmp_path):
    source = """
    /* How many blocks an instance no longer shares with its clone, after a set and a call. */
    static int unshared(model_t *net, const char *name) {
      model_t *clone;
      CHECK(model_clone(net, &clone) == INGOT_OK);
      int held = live;
      CHECK(set(net, name) == INGOT_OK && set(net, name) == INGOT_OK && run(net, y) == INGOT_OK);
      int added = live - held, made = calls;
      CHECK(run(net, y) == INGOT_OK && calls == made);
      model_destroy(clone);
      return added;
    }
    int main(void) {
      model_t *net, *clone;
      fill();
      CHECK(model_create(&options, &net) == INGOT_OK && run(net, y) == INGOT_OK);
      int start = calls;
      CHECK(model_clone(net, &clone) == INGOT_OK);
      int for_clone = calls - start;
      model_destroy(clone);

      CHECK(unshared(net, "mean") == 2);     /* itself and the folded bias */
      CHECK(unshared(net, "variance") == 3); /* the folded filter too */
      CHECK(unshared(net, "q") == 2);        /* itself and the merged matrix */
      int held = live;
      CHECK(unshared(net, "variance") == 3 && live == held);

      CHECK(set(net, "k") == INGOT_OK && model_reserve(net) == INGOT_OK);
      start = calls;
      CHECK(run(net, y) == INGOT_OK && calls == start);
      CHECK(model_clone(net, &clone) == INGOT_OK && calls == start + for_clone);
      model_destroy(net);
      CHECK(run(clone, before) == INGOT_OK && memcmp(y, before, sizeof y) == 0);
      model_destroy(clone);
      CHECK(live == 0);
    }"""
    execute(build_program(tmp_path, CALLS + COUNTING_ALLOCATOR + source, library))


def test_running_out_of_memory_loses_nothing(library, tmp_path):
    source = """
    #define TWICE(call) ((call) == INGOT_OK || (++failures, (call) == INGOT_OK))
    int main(void) {
      model_t *net, *clone;
      fill();
      CHECK(model_create(&options, &net) == INGOT_OK);
      CHECK(set(net, "variance") == INGOT_OK && set(net, "q") == INGOT_OK);
      CHECK(run(net, before) == INGOT_OK);
      model_destroy(net);
      for (int cloning = 0; cloning < 2; ++cloning)
        for (int failing = 0, failures = 1; failures > 0; ++failing) {
          CHECK(model_create(&options, &net) == INGOT_OK);
          failures = 0;
          fail_at = calls + failing;
          CHECK(TWICE(set(net, "variance")) && TWICE(set(net, "q")));
          if (cloning) {
            CHECK(TWICE(model_clone(net, &clone)));
            model_destroy(clone);
          }
          CHECK(TWICE(run(net, y)) && memcmp(y, before, sizeof y) == 0);
          CHECK(failures > 0 || failing >= 5);
          fail_at = -1;
          model_destroy(net);
          CHECK(live == 0);
        }
    }"""
    execute(build_program(tmp_path, CALLS + COUNTING_ALLOCATOR + source, library))


def test_threads_clone_one_instance_at_once(library, tmp_path):
    source = """
    #include <pthread.h>
    static void *serve(void *net) {
      model_t *clone;
      float mine[3][384];
      CHECK(model_clone(net, &clone) == INGOT_OK && run(clone, mine) == INGOT_OK);
      CHECK(memcmp(mine, before, sizeof mine) == 0);
      CHECK(set(clone, "mean") == INGOT_OK && run(clone, mine) == INGOT_OK);
      model_destroy(clone);
      return NULL;
    }
    int main(void) {
      model_t *net;
      pthread_t threads[8];
      fill();
      CHECK(model_create(NULL, &net) == INGOT_OK);
      CHECK(set(net, "variance") == INGOT_OK && run(net, before) == INGOT_OK);
      for (int round = 0; round < 10; ++round) {
        CHECK(set(net, "variance") == INGOT_OK);
        for (int i = 0; i < 8; ++i) CHECK(pthread_create(&threads[i], NULL, serve, net) == 0);
        for (int i = 0; i < 8; ++i) pthread_join(threads[i], NULL);
      }
      CHECK(run(net, y) == INGOT_OK && memcmp(y, before, sizeof y) == 0);
      model_destroy(net);
    }"""
    execute(build_program(tmp_path, CALLS + source, library))


def test_indices_that_fail_the_derivation_can_be_set_again(load, normal):
    table, x = normal(10, 8), normal(3, 8)
    nodes = [node("Gather", "table picks", "rows"), node("Add", "x rows", "y")]
    model = make_model(nodes, {"x": x}, "y", {"table": table, "picks": [1, 2, 3]})
    net = load(model, *ALL)
    net.set_parameter("table", 2 * table)
    net.set_parameter("picks", np.array([1, 10, 3]))
    for attempt in (lambda: net.run({"x": x}), net.clone):
        with pytest.raises(ingot.IngotError, match="an index is out of range"):
            attempt()
    net.set_parameter("picks", np.array([9, -2, 0]))
    assert_close(net.run({"x": x})["y"], x + 2 * table[[9, -2, 0]])


BRANCHES = """
g (float[2] x, bool c) => (float[2] y, float[2] z) <int64[1] two = {2}> {
  y = If(c) <
    then_branch = a () => (float[2] t) <float[2] w = {1, 2}, float[2] own = {5, 6}> {
      p = Mul(x, w)
      t = Add(p, own)
    },
    else_branch = b () => (float[2] e) <float[2] w = {3, 4}> { e = Mul(x, w) }>
  z = ConstantOfShape <value = float[1] {7}> (two)
}"""


def test_a_wildcard_passes_over_what_cannot_be_set(load):
    net = load(parse(BRANCHES), *ALL)
    assert list(net.parameters) == ["own"]
    net.set_parameter("own", np.float32([10, 20]))
    for taken, expected in [(True, [11, 22]), (False, [3, 4])]:
        outputs = net.run({"x": np.ones(2, np.float32), "c": np.array(taken)})
        assert (outputs["y"].tolist(), outputs["z"].tolist()) == (expected, [7, 7])


@pytest.mark.parametrize(
    ("model", "pattern", "message"),
    [
        (layers(FIRST), "rest", "'rest' cannot be settable, since node .* for a shape"),
        (layers(FIRST), "rows", "'rows' cannot be settable"),
        (layers(FIRST), "varience", "varience.* variance"),
        (parse(BRANCHES), "w", "several different tensors have that name"),
    ],
    ids=["initializer", "constant", "unknown", "ambiguous"],
)
def test_refused_names(tmp_path, model, pattern, message):
    assert re.search(message, refusal(model, tmp_path, *ALL, "--settable", pattern, status=2))


@pytest.mark.parametrize(("stage", "early"), [("imported", []), ("optimized", ["--settable=q"])])
def test_mlir_text(load, tmp_path, stage, early):
    onnx.save(layers(FIRST), tmp_path / "m.onnx")
    run_ingot("compile", tmp_path / "m.onnx", "--emit", stage, "-o", tmp_path / "m.mlir", *early)
    net = load(tmp_path / "m.mlir", "--settable=q")
    assert list(net.parameters) == ["q"]
    net.set_parameter("q", layer_weights(1)["q"])
    check_layers(net, FIRST | {"q": layer_weights(1)["q"]})


def load_blank_and_set(load, folder, prefix):
    """Compiles a copy of a model whose float weights are zeros, and then sets the real ones."""
    for file in prefix.parent.glob(f"{prefix.name}[.-]*"):
        shutil.copy(file, folder)
    text = folder / "imported.txt"
    run_ingot("compile", folder / prefix.name, "--emit", "imported", "-o", text, *ALL)
    places = r'settable .* = <"(.*)", (\d+), (\d+)> .*public_name = "(.*)".*xf32>'
    weights = {}
    for file, offset, length, name in re.findall(places, text.read_text()):
        stored = np.memmap(file, np.uint8, "r+", int(offset), int(length))
        weights[name] = np.array(stored).view(np.float32)
        stored[:] = 0
        stored.flush()
    assert len(weights) > 3
    net = load(folder / prefix.name, *ALL)
    for name, parameter in net.parameters.items():
        if name in weights:
            net.set_parameter(name, weights[name].reshape(parameter.shape))
    return net


@pytest.mark.parametrize(
    "program", ["pir/lstm", pytest.param("program_desc/folding", marks=pytest.mark.full)]
)
def test_paddle(load, tmp_path, program):
    check_runs(load_blank_and_set(load, tmp_path, PADDLE / program), PADDLE / program)


@pytest.mark.parametrize("name", ["layers", pytest.param("recurrent", marks=pytest.mark.full)])
def test_mxnet(load, tmp_path, name):
    net = load_blank_and_set(load, tmp_path, MXNET / name)
    outputs = net.run(dict(np.load(MXNET / f"{name}-inputs.npz")))
    assert_outputs_close(outputs, dict(np.load(MXNET / f"{name}-outputs.npz")))


@pytest.mark.full
def test_resnet50_matches_a_fresh_compile(load, rng):
    model = onnx.load(exported("resnet50_unfolded"))
    net = load(model, *ALL)
    inputs = {"image": images(1, 224, 224)}
    [before] = net.run(inputs).values()
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for name in ("layer2.1.conv2.weight", "layer3.0.bn1.running_var"):
        [tensor] = [tensor for key, tensor in stored.items() if key.endswith(name)]
        value = numpy_helper.to_array(tensor)
        value = value * rng.uniform(0.5, 2, value.shape).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
        net.set_parameter(tensor.name, value)
    outputs = net.run(inputs)
    assert_outputs_close(outputs, load(model).run(inputs))
    assert_outputs_close(outputs, reference(model, inputs))
    [after] = outputs.values()
    assert np.abs(after - before).max() > 0.01 * np.abs(before).max()


@pytest.mark.full
@pytest.mark.parametrize("name", ["minilm", "vit_base"])
def test_wildcard_on_exported_transformers(load, name):
    path = exported(name)
    net = load(path, *ALL)
    inputs = MODELS[name].inputs() if name in MODELS else {net.inputs[0].name: images(1, 224, 224)}
    for tensor in onnx.load(path).graph.initializer:
        if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT:
            net.set_parameter(tensor.name, numpy_helper.to_array(tensor))
    assert_outputs_close(net.run(inputs), reference(path, inputs))
