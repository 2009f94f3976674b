"""`--state`: tensors that an instance keeps, against ONNX Runtime with the state passed by hand."""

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
    onnxruntime_session,
    refusal,
    run_ingot,
    run_session,
    shared,
)

pytestmark = pytest.mark.any_target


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
    flags = [word for pair in pairs.split() for word in ("--state", pair)]
    assert message in refusal(model, tmp_path, *flags, status=2)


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
