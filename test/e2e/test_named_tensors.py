"""Reaching states and settable parameters by name, from C and from Python."""

import numpy as np
import onnx
import pytest

import ingot
from custom_operators import EXAMPLES, build_operator
from native import COUNTING_ALLOCATOR, build_program, execute, scaling
from support import compile_model, make_model, node, run_ingot

pytestmark = pytest.mark.any_target

WIDTH = 4
X = np.array([[1, 2, 3, 4]], np.float32)
IDENTITY = np.eye(WIDTH, dtype=np.float32)
FLAGS = ["--state", "sum=next_sum", "--state", "past=present", "--dim", "rows=0:4:8"]
FLAGS += ["--settable", "weight", "--settable", "bias"]

START = r"""
#include "model.h"
#include <pthread.h>
#define REFUSED(call, status) CHECK((call) == INGOT_##status); puts(model_error(net))
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
static const float x[4] = {1, 2, 3, 4};
float values[64];
model_t *net;

/* The last element of y, or -1. */
float step(model_t *instance) {
  float y[4];
  return model_run(instance, x, y) == INGOT_OK ? y[3] : -1;
}

ingot_status set_weight(model_t *instance, float factor) {
  float weight[16] = {0};
  for (int i = 0; i < 4; ++i) weight[5 * i] = factor;
  return model_set_parameter(instance, "weight", INGOT_F32, 2, SHAPE(4, 4), weight);
}
"""


def summing():
    """With h = x @ weight + bias, y is twice the sum of every call's h: once by each state."""
    nodes = [
        node("MatMul", "x weight", "product"),
        node("Add", "product bias", "h"),
        node("Add", "sum h", "next_sum"),
        node("Concat", "past h", "present", axis=0),
        node("ReduceSum", "present axes", "total"),
        node("Add", "total next_sum", "y"),
    ]
    inputs = {"x": [1, WIDTH], "sum": [1, WIDTH], "past": ["rows", WIDTH]}
    weights = {"weight": IDENTITY, "bias": np.zeros(WIDTH, np.float32), "axes": [0]}
    return make_model(nodes, inputs, "y next_sum present", weights)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(summing(), tmp_path_factory.mktemp("library"), *FLAGS)


@pytest.fixture(scope="module")
def plain_library(tmp_path_factory):
    return compile_model(scaling(2), tmp_path_factory.mktemp("plain"))


@pytest.fixture
def net(library):
    return ingot.load(library, threads=1)


@pytest.fixture
def run_main(tmp_path, library):
    def run(body, declarations="", library=library):
        source = f"{START}{declarations}\nint main(void) {{\n{body}\nreturn 0;\n}}"
        return execute(build_program(tmp_path, source, library)).splitlines()

    return run


def step(net):
    return net.run({"x": X})["y"][0, -1]


def test_refusals_say_why_and_change_nothing(run_main):
    printed = run_main(r"""
    #define SET(what, ...) model_set_##what(net, __VA_ARGS__)
    ingot_shape shape = {0};
    CHECK(model_create(NULL, &net) == INGOT_OK && step(net) == 8);
    REFUSED(SET(parameter, NULL, INGOT_F32, 1, SHAPE(4), x), INVALID_ARGUMENT);
    REFUSED(SET(parameter, "sum", INGOT_F32, 2, SHAPE(1, 4), x), INVALID_ARGUMENT);
    REFUSED(SET(parameter, "bias", INGOT_I32, 1, SHAPE(4), x), INVALID_ARGUMENT);
    REFUSED(SET(parameter, "bias", -1, 1, SHAPE(4), x), INVALID_ARGUMENT);
    REFUSED(SET(parameter, "bias", INGOT_F32, 2, SHAPE(1, 4), x), INVALID_SHAPE);
    REFUSED(SET(parameter, "weight", INGOT_F32, 2, SHAPE(2, 8), values), INVALID_SHAPE);
    REFUSED(SET(parameter, "bias", INGOT_F32, 1, NULL, x), INVALID_ARGUMENT);
    REFUSED(SET(parameter, "bias", INGOT_F32, 1, SHAPE(4), NULL), INVALID_ARGUMENT);
    REFUSED(SET(state, "bias", INGOT_F32, 1, SHAPE(4), x), INVALID_ARGUMENT);
    REFUSED(SET(state, "past", INGOT_F32, 2, SHAPE(9, 4), values), INVALID_SHAPE);
    REFUSED(SET(state, "past", INGOT_F32, 2, SHAPE(-1, 4), values), INVALID_SHAPE);
    REFUSED(model_reset_state(net, ""), INVALID_ARGUMENT);
    REFUSED(model_get_state(net, NULL, &shape, NULL, 0), INVALID_ARGUMENT);
    REFUSED(model_get_state(net, "past", &shape, values, 15), INVALID_ARGUMENT);
    CHECK(shape.rank == 2 && shape.extents[0] == 1 && shape.extents[1] == 4 && values[0] == 0);
    CHECK(step(net) == 16);
    model_destroy(net);
    net = NULL;
    CHECK(set_weight(NULL, 1) == INGOT_INVALID_ARGUMENT);
    CHECK(SET(state, "sum", INGOT_F32, 2, SHAPE(1, 4), x) == INGOT_INVALID_ARGUMENT);
    CHECK(model_get_state(NULL, "sum", NULL, NULL, 0) == INGOT_INVALID_ARGUMENT);
    REFUSED(model_reset_state(NULL, NULL), INVALID_ARGUMENT);
    """)
    assert printed == [
        "the settable parameter's name is null",
        "there is no settable parameter 'sum'; the library has 'weight', 'bias'",
        "settable parameter 'bias' is float32, but int32 was given",
        "settable parameter 'bias' is float32, but an unknown type was given",
        "settable parameter 'bias' has rank 1, but rank 2 was given",
        "settable parameter 'weight' has the extent 4 on axis 0, but 2 was given",
        "the shape for settable parameter 'bias' is null",
        "the data for settable parameter 'bias' is null",
        "there is no state 'bias'; the library has 'sum', 'past'",
        "state 'past' takes an extent of 0 to 8 on axis 0 (rows), but 9 was given",
        "state 'past' takes an extent of 0 to 8 on axis 0 (rows), but -1 was given",
        "there is no state ''; the library has 'sum', 'past'",
        "the state's name is null",
        "state 'past' has 16 bytes, but there is room for 15",
        "the instance is null",
    ]


def test_values_are_copied_at_any_alignment(run_main):
    run_main("""
    char *odd = (char *)values + 1;
    CHECK(model_create(NULL, &net) == INGOT_OK);
    memcpy(odd, x, sizeof x);
    CHECK(model_set_parameter(net, "bias", INGOT_F32, 1, SHAPE(4), odd) == INGOT_OK);
    CHECK(model_set_state(net, "past", INGOT_F32, 2, SHAPE(1, 4), odd) == INGOT_OK);
    memset(values, 0, sizeof values);
    CHECK(step(net) == 4 + 8 + 8);
    CHECK(model_get_state(net, "past", NULL, odd, 2 * sizeof x) == INGOT_OK);
    CHECK(memcmp(odd, (float[]){1, 2, 3, 4, 2, 4, 6, 8}, 2 * sizeof x) == 0 && odd[32] == 0);
    CHECK(model_set_state(net, "past", INGOT_F32, 2, SHAPE(0, 4), NULL) == INGOT_OK);
    CHECK(step(net) == 8 + 16);
    model_destroy(net);
    """)


def test_plain_library_says_what_it_lacks(run_main, plain_library):
    body = """
    CHECK(model_model()->version == 3);
    CHECK(model_model()->state_count == 0 && model_model()->parameter_count == 0);
    CHECK(model_create(NULL, &net) == INGOT_OK);
    REFUSED(set_weight(net, 1), INVALID_ARGUMENT);
    REFUSED(model_set_state(net, "sum", INGOT_F32, 1, SHAPE(4), x), INVALID_ARGUMENT);
    REFUSED(model_get_state(net, "sum", NULL, NULL, 0), INVALID_ARGUMENT);
    REFUSED(model_reset_state(net, "sum"), INVALID_ARGUMENT);
    CHECK(model_reset_state(net, NULL) == INGOT_OK && step(net) == 8);
    model_destroy(net);
    """
    assert run_main(body, library=plain_library) == [
        "this library has no settable parameter; compile the model with --settable",
        *["this library has no state; compile the model with --state"] * 3,
    ]
    net = ingot.load(plain_library)
    assert (net.parameters, net.states, net.get_states()) == ({}, {}, {})
    with pytest.raises(ValueError, match="no settable parameter; compile it with --settable"):
        net.set_parameter("factor", 3.0)


def test_plain_library_holds_no_code_for_names(library, plain_library):
    assert b"there is no %s" in library.read_bytes()
    assert b"there is no %s" not in plain_library.read_bytes()


def test_each_allocation_may_fail_and_the_step_be_tried_again(tmp_path, run_main):
    model = summing()
    model.graph.node.append(node("MovingAverage", "h", "unused", domain="example", decay=0.5))
    model.opset_import.append(onnx.helper.make_opsetid("example", 1))
    operator = build_operator(EXAMPLES / "moving_average.c", tmp_path / "operator.o")
    library = compile_model(model, tmp_path, *FLAGS, "--weights=external", "--custom-op", operator)
    body = """
    #define RETRY(call) if ((status = (call)) != INGOT_OK) { \\
        CHECK(status == INGOT_OUT_OF_MEMORY); CHECK((call) == INGOT_OK); ++failures; }
    for (fail_at = 0;; ++fail_at) {
      model_t *copy;
      ingot_status status;
      float y[4];
      int failures = calls = 0;
      RETRY(model_create(&options, &net));
      RETRY(model_run(net, x, y)); CHECK(y[3] == 8);
      RETRY(set_weight(net, 2));
      RETRY(model_clone(net, &copy));
      RETRY(set_weight(net, 3));
      RETRY(model_run(net, x, y)); CHECK(y[3] == 8 + 24);
      RETRY(model_set_state(net, "past", INGOT_F32, 2, SHAPE(7, 4), values));
      RETRY(model_run(net, x, y)); CHECK(y[3] == 12 + 28);
      model_destroy(net);
      for (int i = 1; i <= 6; ++i) {
        RETRY(model_run(copy, x, y)); CHECK(y[3] == 8 + 16 * i);
      }
      RETRY(model_reset_state(copy, NULL));
      RETRY(model_run(copy, x, y)); CHECK(y[3] == 16);
      model_destroy(copy);
      CHECK(live == 0 && failures == (calls > fail_at));
      if (!failures) break;
    }
    CHECK(fail_at > 8);
    """
    run_main(body, COUNTING_ALLOCATOR, library)


def test_warm_stream_allocates_nothing(run_main):
    body = """
    CHECK(model_create(&options, &net) == INGOT_OK && set_weight(net, 2) == INGOT_OK);
    for (int stream = 0; stream < 2; ++stream) {
      calls = 0;
      for (int i = 1; i <= 8; ++i) CHECK(step(net) == 16 * i);
      CHECK(model_get_state(net, "past", NULL, values, sizeof values) == INGOT_OK);
      CHECK(model_reset_state(net, NULL) == INGOT_OK);
      CHECK((calls == 0) == (stream == 1));
    }
    model_destroy(net);
    """
    run_main(body, COUNTING_ALLOCATOR)


def test_weights_are_swapped_while_clones_run(run_main):
    declarations = """
    struct job { model_t *instance; float factor; };
    static void *serve(void *argument) {
      struct job *job = argument;
      for (int i = 0; i < 200; ++i)
        CHECK(step(job->instance) == 8 * job->factor && !model_reset_state(job->instance, NULL));
      model_destroy(job->instance);
      return NULL;
    }
    """
    body = """
    pthread_t threads[32];
    struct job jobs[32];
    CHECK(model_create(NULL, &net) == INGOT_OK);
    for (int i = 0; i < 32; ++i) {
      jobs[i].factor = i + 2;
      CHECK(set_weight(net, jobs[i].factor) == INGOT_OK);
      if (i % 2) CHECK(step(net) > 0 && model_reset_state(net, NULL) == INGOT_OK);
      CHECK(model_clone(net, &jobs[i].instance) == INGOT_OK);
      CHECK(pthread_create(&threads[i], NULL, serve, &jobs[i]) == 0);
    }
    model_destroy(net);
    for (int i = 0; i < 32; ++i) pthread_join(threads[i], NULL);
    """
    run_main(body, declarations)


def test_header_says_which_entry_uses_what(tmp_path):
    onnx.save(summing(), tmp_path / "add.onnx")
    peek = make_model([node("Add", "sum bias", "y")], {"sum": [1, 4]}, "y", {"bias": 0 * X[0]})
    onnx.save(peek, tmp_path / "peek.onnx")
    run_ingot("compile", "add=add.onnx", "peek=peek.onnx", "-o", "libtwo.so", *FLAGS, cwd=tmp_path)
    header = (tmp_path / "two.h").read_text()
    for line in [
        'float32[4, 4]; read by run_add: "weight"',
        'float32[4]; read by run_add, run_peek: "bias"',
        'float32[1, 4]; read by run_add, run_peek; written by run_add: "sum"',
        'float32[rows, 4]; read by run_add; written by run_add: "past"',
        '"rows" is at most 8.',
    ]:
        assert line in header

    net = ingot.load(tmp_path / "libtwo.so")
    net.set_parameter("bias", X[0])
    net.run({"x": X}, entry="add")
    np.testing.assert_array_equal(net.run({}, entry="peek")["y"], 3 * X)


def test_among_many_names_the_nearest_is_shown(tmp_path, run_main):
    names = [f"layer.{i}.*/bias" for i in range(30)]
    weights = {name: np.full(4, i, np.float32) for i, name in enumerate(names)}
    model = make_model([node("Sum", ["x", *names], "y")], {"x": [4]}, "y", weights)
    library = compile_model(model, tmp_path, "--settable", "*")
    lines = [line for line in (tmp_path / "model.h").read_text().splitlines() if "layer." in line]
    assert sum(line.count("layer.") for line in lines) == 30
    assert len(lines) < 10
    body = """
    CHECK(model_create(NULL, &net) == INGOT_OK);
    REFUSED(model_set_parameter(net, "layer.17.*/bais", INGOT_F32, 1, SHAPE(4), x),
            INVALID_ARGUMENT);
    model_destroy(net);
    """
    assert run_main(body, library=library) == [
        "there is no settable parameter 'layer.17.*/bais'; "
        "the nearest of the library's 30 is 'layer.17.*/bias'"
    ]
    with pytest.raises(ValueError, match=r"nearest of the model's 30 are \['layer.17"):
        ingot.load(library).set_parameter("layer.17.*/bais", X[0])


def test_python_lists_what_it_can_reach(net):
    assert {name: tensor.shape for name, tensor in net.parameters.items()} == {
        "weight": (4, 4),
        "bias": (4,),
    }
    assert {name: tensor.shape for name, tensor in net.states.items()} == {
        "sum": (1, 4),
        "past": ("rows", 4),
    }
    assert net.state_dimensions == (ingot.Dimension("rows", 0, 4, 8),)
    assert net.entries["main"].dimensions == ()


def test_python_sets_any_layout_and_clones_go_their_own_way(net):
    weight = np.arange(16, dtype=np.float32).reshape(4, 4).T
    earlier = net.clone()
    net.set_parameter("weight", weight)
    net.set_parameter("bias", [0, 0, 0, 1])
    expected = 2 * ((X @ weight)[0, -1] + 1)
    assert (step(net), step(net.clone()), step(earlier)) == (expected, 2 * expected, 8)
    assert step(net) == 2 * expected


def test_python_saves_and_resumes_a_stream(net, library, tmp_path):
    fresh = net.get_states()
    assert [step(net), step(net)] == [8, 16]
    np.savez(tmp_path / "stream.npz", **net.get_states())
    np.testing.assert_array_equal(net.get_state("past"), np.concatenate([X, X]), strict=True)
    other = ingot.load(library)
    other.set_states(np.load(tmp_path / "stream.npz"))
    assert step(other) == 24
    other.reset_state("past")
    assert step(other) == 4 + 16
    net.set_states(fresh)
    assert step(net) == 8


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("set_parameter", ("w", IDENTITY), ValueError, "no settable parameter 'w'; the model has"),
        ("set_parameter", ("weight", np.eye(4)), TypeError, "is float32, but float64 was given"),
        ("set_parameter", ("bias", X), ValueError, r"has the shape \[4\], but \[1, 4\] was given"),
        ("set_state", ("sum", None), TypeError, "state 'sum' is float32, but object was given"),
        ("get_state", ("sum\0",), ValueError, "there is no state"),
        ("reset_state", ("",), ValueError, "there is no state ''"),
        ("set_states", ({"sum": 0 * X},), ValueError, r"these states need a value: \['past'\]"),
        ("set_states", ({"sum": 0 * X, "past": X.repeat(9, 0)},), ValueError, "at most 8, but 9"),
    ],
)
def test_python_refusals_change_nothing(net, method, arguments, error, message):
    step(net)
    with pytest.raises(error, match=message):
        getattr(net, method)(*arguments)
    assert step(net) == 16
