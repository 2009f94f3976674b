"""`--state`: tensors that an instance keeps, against ONNX Runtime with the state passed by hand."""

import re
from pathlib import Path

import numpy as np
import pytest

import ingot
from bench.inputs import speech
from native import COUNTING_ALLOCATOR, build_program, execute
from onnx_text import parse
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    make_model,
    node,
    onnxruntime_session,
    run_ingot,
    run_session,
    shared,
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


def test_caches_are_appended_to(library, tmp_path):
    text = tmp_path / "decoder.mlir"
    model = library.with_name("model.onnx")
    run_ingot("compile", model, "--emit", "optimized", "-o", text, *DECODER_FLAGS)
    lines = text.read_text()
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

    text = tmp_path / "imported.mlir"
    flags = ["--state", "past_*=next_*", "--emit", "imported", "-o", text]
    run_ingot("compile", tmp_path / "model0.onnx", *flags)
    assert re.findall(r"ingot.append @past_(\w+)", text.read_text()) == ["k", "v", "s"]


def test_states_that_feed_each_other(load, normal):
    model = parse("""
    g (float[n] x, float[n] a, float[n] b, float[n] twin, float count, float[p] log, float[q] old,
       float[r] recent)
        => (float[] y, float[] all, float[] sum, float[] same_a, float[] more, float[] longer,
            float[] same_log, float[] window) <int64[1] start = {-5}, int64[1] end = {1000}> {
      sum = Add (x, b)
      same_a = Identity (a)
      y = Add (sum, twin)
      seen = ReduceSum <keepdims = 0> (log)
      more = Add (count, seen)
      scaled = Mul (x, more)
      tail = Sin (scaled)
      longer = Concat <axis = 0> (log, tail, x)
      same_log = Identity (log)
      joined = Concat <axis = 0> (recent, x)
      window = Slice (joined, start, end)
      all = Concat <axis = 0> (old, longer, recent)
    }""")
    pairs = {"a": "sum", "b": "same_a", "twin": "sum", "count": "more", "log": "longer"}
    pairs |= {"old": "same_log", "recent": "window"}
    net = load(model, *(f"--state={state}={output}" for state, output in pairs.items()))
    session = onnxruntime_session(model)
    shapes = {"a": 2, "b": 2, "twin": 2, "count": (), "log": 0, "old": 0, "recent": 0}
    states = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    for _ in range(8):
        inputs = {"x": normal(2) / 4}
        expected = run_session(session, inputs | states)
        states = {state: expected[output] for state, output in pairs.items()}
        assert_outputs_close(net.run(inputs), {name: expected[name] for name in ("y", "all")})
        assert_outputs_close(net.get_states(), states)


WINDOW = parse("""
window (float[n] x, float[w] held, float[2] sum) => (float[] y, float[] rest, float[] total)
    <int64[1] end = {1000}> {
  all = Concat <axis = 0> (held, x)
  start = Shape (x)
  rest = Slice (all, start, end)
  y = Neg (all)
  total = Add (sum, sum)
}""")


def test_given_start_is_what_reset_returns_to(load, tmp_path):
    starts = {"held": np.float32([1, 2, 3]), "sum": np.float32([5, 7])}
    flags = ["--state", "held=rest", "--state", "sum=total"]
    for name, value in starts.items():
        np.save(tmp_path / f"{name}.npy", value)
        flags += ["--const", f"{name}={tmp_path / name}.npy"]
    net = load(WINDOW, *flags)
    for _ in range(2):
        np.testing.assert_equal(net.get_states(), starts)
        assert net.run({"x": np.float32([4, 5])})["y"].tolist() == [-1, -2, -3, -4, -5]
        assert net.shapes({"n": 1}) == {"y": (4,)}
        assert net.run({"x": np.float32([6])})["y"].tolist() == [-3, -4, -5, -6]
        net.reset_state("held")
        assert net.get_state("sum").tolist() == [20, 28]
        net.reset_state()


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("helt=rest", "no input is named 'helt'; the nearest names are held"),
        ("held=nothing", "no output is named 'nothing'"),
        ("h*=rest", "both sides need one '*', or none"),
        ("h*=r*", "it is 'eld' in 'held', but 'est' in 'rest'"),
        ("held=rest held=y", "both 'rest' and 'y'"),
        ("held=wide", "is float32 [w], but output 'wide' of entry 'main' is float64 [w]"),
        ("sum=twice", "is float32 [2], but output 'twice' of entry 'main' is float32 [4]"),
        ("held=rest", "how large dimension 'w' of the state 'held' is at first"),
    ],
)
def test_pairs_that_cannot_work_are_refused(tmp_path, pairs, message):
    model = parse("""
    g (float[w] held, float[2] sum) => (float[] rest, float[] y, double[] wide, float[] twice) {
      rest = Neg (held)
      y = Abs (held)
      wide = Cast <to = 11> (held)
      twice = Concat <axis = 0> (sum, sum)
    }""")
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    flags = [word for pair in pairs.split() for word in ("--state", pair)]
    result = run_ingot("compile", path, "-o", tmp_path / "libx.so", *flags, status=2)
    assert message in result.stderr


def test_entries_share_states(tmp_path, normal):
    texts = {
        "start": """g (float[b, n] x) => (float[] next_memory, float[] next_seen) {
            next_memory = Exp (x)
            next_seen = Neg (x) }""",
        "step": """g (float[b, 1] x, float[b, m] past_memory, float[b, p] past_seen)
                => (float[] y, float[] next_seen) {
            y = Mul (x, past_memory)
            next_seen = Concat <axis = 1> (past_seen, x) }""",
        "peek": "g (float[rows, length] past_seen) => (float[] y) { y = Abs (past_seen) }",
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.onnx").write_bytes(parse(text).SerializeToString())
    entries = [f"{name}={tmp_path / name}.onnx" for name in texts]
    library = tmp_path / "libshared.so"
    run_ingot("compile", *entries, "-o", library, "--state", "past_*=next_*", "--dim", "p=0:4:9")
    net = ingot.load(library, threads=1)
    with pytest.raises(ingot.IngotError, match="state 'past_memory' has no value yet"):
        net.run({"x": normal(2, 1)}, entry="step")
    for batch, length in [(2, 3), (3, 5)]:
        first = normal(batch, length)
        assert net.run({"x": first}, entry="start") == {}
        seen = -first
        for _ in range(4):
            x = normal(batch, 1)
            seen = np.concatenate([seen, x], 1)
            assert_close(net.run({"x": x}, entry="step")["y"], x * np.exp(first))
            assert_close(net.run({}, entry="peek")["y"], np.abs(seen))
    with pytest.raises(ingot.IngotError, match="maximum of dimension 'p'"):
        net.run({"x": normal(1, 10)}, entry="start")
    np.testing.assert_equal(net.get_state("past_seen"), seen)

    source = f"""
    #include "shared.h"
    {COUNTING_ALLOCATOR}
    int main(void) {{
      const ingot_model *model = shared_model();
      ingot_instance *net;
      int64_t start[] = {{8, 1}}, step[] = {{8}};
      float x[8] = {{0}}, y[8];
      const void *inputs[] = {{x}};
      void *outputs[] = {{y}};
      CHECK(model->create(&options, &net) == INGOT_OK);
      CHECK(model->reserve(net, 1, step) == INGOT_OK && model->reserve(net, 0, start) == INGOT_OK);
      int reserved = calls;
      for (int call = 0; call < 18; ++call)
        CHECK(model->run(net, call % 9 > 0, call % 9 ? step : start, inputs, outputs) == INGOT_OK);
      CHECK(calls == reserved);
      model->destroy(net);
    }}"""
    execute(build_program(tmp_path, source, library))


def test_writes_keep_their_order_in_loops_and_branches(load):
    net = load(Path(__file__).parent / "control_flow" / "journal.mlir")
    journal, last = np.zeros((2, 0), np.float32), np.zeros((2, 1), np.float32)
    for rounds, doubles in [(2, True), (0, False), (30, False), (1, True)]:
        x = np.float32([[rounds], [-1]])
        inputs = {"x": x, "rounds": np.zeros(rounds, np.float32), "doubles": np.array(doubles)}
        with pytest.raises(ingot.IngotError, match="out of range"):
            net.run(inputs | {"pick": np.array([[2]])})
        expected = {"before": journal}
        for _ in range(rounds):
            journal, last = np.concatenate([journal, last], 1), last + x
        expected["between"] = last
        last = last * 2 if doubles else last
        expected["picked"] = last[1:]
        assert_outputs_close(net.run(inputs | {"pick": np.array([[1]])}), expected)
        np.testing.assert_equal(net.get_states(), {"journal": journal, "last": last})


@pytest.mark.cpu_only
def test_silero_keeps_two_interleaved_streams(load):
    model = shared("models", "silero-vad", "silero_vad.onnx")
    session = onnxruntime_session(model)
    first = load(model, "--state", "state=stateN")
    nets = [first, first.clone()]
    count, step, context = 1000, 512, 64
    sounds = [speech(context + count * step, 16000, seed)[None] for seed in range(2)]
    states = [np.zeros((2, 1, 128), np.float32)] * 2
    heard, expected = np.zeros((2, 2, count), np.float32)
    for chunk in range(count):
        for stream, (net, sound) in enumerate(zip(nets, sounds, strict=True)):
            samples = sound[:, chunk * step : (chunk + 1) * step + context].copy()
            inputs = {"input": samples, "sr": np.array(16000)}
            outputs = run_session(session, inputs | {"state": states[stream]})
            states[stream], expected[stream, chunk] = outputs["stateN"], outputs["output"].item()
            heard[stream, chunk] = net.run(inputs)["output"].item()
    for stream, net in enumerate(nets):
        assert np.ptp(expected[stream]) > 0.5
        assert_close(heard[stream], expected[stream])
        assert_close(net.get_state("state"), states[stream])

    pair = inputs | {"input": np.repeat(samples, 2, 0)}
    with pytest.raises(ingot.IngotError, match="state 'state' keeps state_1 until it is reset"):
        first.run(pair)
    first.reset_state()
    assert first.run(pair)["output"].shape == (2, 1)
