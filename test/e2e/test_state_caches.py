"""A decoder's caches as states, against ONNX Runtime with the state passed by hand."""

import re

import numpy as np
import pytest

import ingot
from native import COUNTING_ALLOCATOR, build_program, execute
from onnx_text import parse
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    emitted,
    make_model,
    node,
    onnxruntime_session,
    run_session,
)

pytestmark = pytest.mark.any_target

# Caches that grow directly, and through transposes, reshapes and casts; and a state that is
# replaced. `pick` can fail the call after all of them have been written.
DECODER = parse("""
decoder (float[batch, 2, fresh, 4] x, float[batch, 1, 1, total] mask, int64[1] pick,
         float[batch, 2, past, 4] past_k, float[batch, past, 2, 4] past_t,
         float[batch, 2, past, 4] past_r, float16[batch, 2, past, 4] past_c,
         float[batch, 2, 1, 4] past_h)
    => (float[] y, float[] scores, float[] picked, float[] next_k, float[] next_t,
        float[] next_r, float16[] next_c, float[] next_h)
    <int64[1] axis = {2}, int64[1] first = {0}, int64[1] two = {2}, int64[3] heads = {2, -1, 4},
     int64[1] one = {1}, int64[1] four = {4}> {
  next_k = Concat <axis = 2> (past_k, x)
  v = Tanh (x)
  before = Transpose <perm = [0, 2, 1, 3]> (past_t)
  values = Concat <axis = 2> (before, v)
  next_t = Transpose <perm = [0, 2, 1, 3]> (values)

  b = Shape <end = 1> (x)
  rows = Mul (b, two)
  p = Shape <start = 2, end = 3> (past_r)
  n = Shape <start = 2, end = 3> (x)
  old_shape = Concat <axis = 0> (rows, p, four)
  new_shape = Concat <axis = 0> (rows, n, four)
  all_shape = Concat <axis = 0> (b, heads)
  old_rows = Reshape <allowzero = 1> (past_r, old_shape)
  new_rows = Reshape (v, new_shape)
  all_rows = Concat <axis = 1> (old_rows, new_rows)
  next_r = Reshape (all_rows, all_shape)

  wide = Cast <to = 1> (past_c)
  joined = Concat <axis = 2> (wide, x)
  next_c = Cast <to = 10> (joined)

  keys = Transpose <perm = [0, 1, 3, 2]> (next_k)
  raw = MatMul (x, keys)
  scores = Add (raw, mask)
  weights = Softmax (scores)
  mixed = MatMul (weights, values)
  both = Add (next_r, joined)
  mean = ReduceMean (both, axis)
  sum = Add (mean, past_h)
  next_h = Tanh (sum)
  y = Add (mixed, next_h)
  picked = Gather <axis = 2> (y, pick)
}""")
DECODER_FLAGS = ("--state", "past_*=next_*", "--dim", "past=0:8:60")


class Stream:
    """The decoder on ONNX Runtime."""

    session = None

    def __init__(self, batch):
        Stream.session = Stream.session or onnxruntime_session(DECODER)
        empty = np.zeros((batch, 2, 0, 4), np.float32)
        self.states = {
            "past_k": empty,
            "past_t": empty.transpose(0, 2, 1, 3),
            "past_r": empty,
            "past_c": empty.astype(np.float16),
            "past_h": np.zeros((batch, 2, 1, 4), np.float32),
        }

    def inputs(self, normal, fresh):
        batch, _, past, _ = self.states["past_k"].shape
        mask = normal(batch, 1, 1, past + fresh)
        return {"x": normal(batch, 2, fresh, 4), "mask": mask, "pick": np.array([0])}

    def check_step(self, net, inputs):
        expected = run_session(self.session, inputs | self.states)
        self.states = {name: expected.pop(name.replace("past", "next")) for name in self.states}
        assert_outputs_close(net.run(inputs), expected)
        assert_outputs_close(net.get_states(), self.states)

    def check(self, net, normal, *lengths):
        for fresh in lengths:
            self.check_step(net, self.inputs(normal, fresh))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(DECODER, tmp_path_factory.mktemp("state"), *DECODER_FLAGS)


@pytest.fixture
def net(library):
    return ingot.load(library, threads=1)


def test_caches_grow_and_reset(net, normal):
    assert [tensor.name for tensor in net.inputs] == ["x", "mask", "pick"]
    Stream(2).check(net, normal, 3, *[1] * 25, 30, 2)
    net.reset_state()
    Stream(3).check(net, normal, 1, 1, 5)


def test_caches_are_appended_to(tmp_path):
    lines = emitted(DECODER, tmp_path, "optimized", *DECODER_FLAGS)
    assert [lines.count(f"ingot.append @past_{name}") for name in "ktrch"] == [1, 1, 1, 1, 0]
    # Only the layer that reads the cache before it is rounded needs a copy.
    assert [lines.count(f"parameter mutable @past_{name}") for name in "ktrch"] == [0, 0, 0, 1, 1]


def test_stream_is_resumed_and_forked(library, net, normal):
    other = ingot.load(library, threads=1)
    other.set_states(net.get_states())
    Stream(2).check(other, normal, 1)

    stream = Stream(1)
    stream.check(net, normal, 4, 1)
    other.set_states(net.get_states())
    saved = stream.states
    for copy in (other, net.clone(), net):
        stream.states = saved
        stream.check(copy, normal, 1, 20)


@pytest.mark.parametrize("history", [(), (5, 1)])
def test_failed_calls_leave_the_state(net, normal, history):
    stream = Stream(1)
    stream.check(net, normal, *history)
    before = net.get_states()
    faults = [
        (stream.inputs(normal, 30) | {"pick": np.array([30])}, "index is out of range"),
        (stream.inputs(normal, 61 - sum(history)), "maximum of dimension 'past'"),
        (stream.inputs(normal, 2) | {"mask": normal(1, 1, 1, 20)}, "total = 20"),
    ]
    if history:
        faults.append((Stream(2).inputs(normal, 1), r"\(batch\) of state 'past_k' is 1.*reset"))
    for inputs, message in faults:
        with pytest.raises(ingot.IngotError, match=message):
            net.run(inputs)
        np.testing.assert_equal(net.get_states(), before)
    stream.check(net, normal, 60 - sum(history))


def test_nothing_is_allocated_after_reserve(library, tmp_path):
    source = f"""
    #include "model.h"
    {COUNTING_ALLOCATOR}
    static float x[16], mask[120], y[16], scores[240], picked[16];
    static void stream(model_t *net, int batch) {{
      int64_t pick = 0;
      CHECK(model_reset_state(net, NULL) == INGOT_OK);
      for (int total = 1; total <= 60; ++total) {{
        model_dims dims = {{.batch = batch, .fresh = 1, .total = total}};
        CHECK(model_run(net, &dims, x, mask, &pick, y, scores, picked) == INGOT_OK);
        CHECK(y[0] == 0); /* The spare room holds NaNs. */
      }}
    }}
    int main(void) {{
      model_t *net;
      model_dims most = {{.batch = 2, .fresh = 1, .total = 60}};
      CHECK(model_create(&options, &net) == INGOT_OK);
      CHECK(model_reserve(net, &most) == INGOT_OK);
      int reserved = calls;
      stream(net, 2);
      stream(net, 1);
      CHECK(calls == reserved);
      model_destroy(net);

      /* Without it, each of the five states and the arena grows only a few times. */
      calls = 0;
      CHECK(model_create(&options, &net) == INGOT_OK);
      stream(net, 2);
      CHECK(calls < 40);
      model_destroy(net);
      CHECK(live == 0);
    }}"""
    execute(build_program(tmp_path, source, library))


def test_attention_operators_keep_their_caches(load, normal, tmp_path):
    layer = {"domain": "com.microsoft", "num_heads": 2}
    heads = {"q_num_heads": 2, "kv_num_heads": 2}
    grouped = "x x x past_gk past_gv last total"
    nodes = [
        node("Attention", ["x", "x", "x", "", "past_k", "past_v"], "y next_k next_v", **heads),
        node("Attention", ["x", "w", "bias", "", "past_s"], "z next_s", unidirectional=1, **layer),
        node("GroupQueryAttention", grouped, "g next_gk next_gv", kv_num_heads=2, **layer),
    ]
    states = {f"past_{name}": np.zeros((1, 2, 0, 8), np.float32) for name in ("k", "v", "gk", "gv")}
    states["past_s"] = np.zeros((2, 1, 2, 0, 8), np.float32)
    types = {name: [*value.shape[:-2], "past", 8] for name, value in states.items()}
    types |= {"x": [1, "fresh", 16], "last": (np.int32, [1]), "total": (np.int32, [])}
    outputs = ["y", "z", "g", *(name.replace("past", "next") for name in states)]
    weights = {"w": normal(16, 48) / 4, "bias": normal(48)}
    model = make_model(nodes, types, outputs, weights, opset=23)
    net, session = load(model, "--state", "past_*=next_*"), onnxruntime_session(model)
    for total in range(3, 30):
        inputs = {"x": normal(1, 3 if total == 3 else 1, 16), "last": np.int32([total - 1])}
        inputs["total"] = np.array(total, np.int32)
        expected = run_session(session, inputs | states)
        states = {name: expected.pop(name.replace("past", "next")) for name in states}
        assert_outputs_close(net.run(inputs), expected)
    for name, value in states.items():
        assert_close(net.get_state(name), value, name)

    text = emitted(model, tmp_path, "imported", "--state", "past_*=next_*")
    assert re.findall(r"ingot.append @past_(\w+)", text) == ["k", "v", "s"]
