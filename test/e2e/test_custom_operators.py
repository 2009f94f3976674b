"""Custom operators: what they are told, when they run, and the examples in every format."""

import json
import os
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
from custom_operators import EXAMPLES, FIXTURES, TWO_AVERAGES, build_operator, check_averages
from native import execute
from onnx_text import parse
from support import INGOT, assert_close, make_model, node, refusal, run_ingot, shared

pytestmark = pytest.mark.any_target


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    return f"--custom-op={build_operator(FIXTURES / 'probes.c', folder / 'probes.o')}"


def load_example(model, folder):
    execute(EXAMPLES / "build.sh", model, folder, "--quiet",
            env=os.environ | {"INGOT": str(INGOT), "CC": "clang-22"})  # fmt: skip
    return ingot.load(folder / "libmodel.so", threads=3)


@pytest.mark.parametrize("file", ["onnx", "paddle.pdmodel", "paddle.json", "mxnet-symbol.json"])
def test_stateful_example(tmp_path, normal, file):
    model = FIXTURES / file
    if file == "onnx":
        onnx.save(make_model(TWO_AVERAGES, {"x": ["n", 3]}, "y"), model := tmp_path / "model.onnx")
    message = run_ingot("compile", model, "-o", tmp_path / "no.so", status=1).stderr
    assert re.search(r"--custom-op.*\n.*(moving_average|MovingAverage): node", message)

    net = load_example(model, tmp_path)
    check_averages(net, normal)
    check_averages(net.clone(), normal)
    with pytest.raises(
        ingot.IngotError, match=r"node '.+' \(.+\): the input has 3 elements, but had 6"
    ):
        net.run({"x": normal(1, 3)})
    net.reset_state()
    check_averages(net, normal)


def test_unread_paddle_op_runs_unless_it_trains(load, tmp_path, normal):
    operator = build_operator(EXAMPLES / "moving_average.c", tmp_path / "op.o")
    program = json.loads((FIXTURES / "paddle.json").read_text())
    ops = program["program"]["regions"][0]["blocks"][0]["ops"]
    # That it is there shows by its decay, which `create` refuses.
    attributes = [{"N": "decay", "AT": {"#": "0.a_f32", "D": 2.0}}]
    ops.insert(2, ops[1] | {"A": attributes, "O": [ops[1]["O"][0] | {"%": 9}]})

    def compiled(*flags):
        (tmp_path / "model.json").write_text(json.dumps(program))
        return load(tmp_path / "model.json", f"--custom-op={operator}", *flags)

    with pytest.raises(ingot.IngotError, match=r"node 'moving_average.9'.*from 0 to 1"):
        compiled()
    check_averages(compiled("--fetch=fetch_name_0"), normal)
    attributes.append({"N": "op_role", "AT": {"#": "0.a_i32", "D": 1}})
    check_averages(compiled(), normal)


def test_paddle_slots_go_by_name(load, tmp_path, normal):
    def declaring(inputs):
        source = (EXAMPLES / "moving_average.c").read_text().replace('"X"', f'"{inputs}"')
        (tmp_path / "op.c").write_text(source.replace("inputs[0]", "inputs[1]"))
        return f"--custom-op={build_operator(tmp_path / 'op.c', tmp_path / 'op.o')}"

    model = FIXTURES / "paddle.pdmodel"
    check_averages(load(model, declaring("Mask? X")), normal)
    result = run_ingot("compile", model, declaring("A B"), "-o", tmp_path / "m.so", status=1)
    assert "the slot 'X', but the operator declares only 'A B'" in result.stderr


def paddle_tensors(path, sizes):
    """Each follows 16 bytes, the length of its description, and that description."""
    content, end = path.read_bytes(), 0
    for size in sizes:
        start = end + 20 + int.from_bytes(content[end + 16 : end + 20], "little")
        end = start + 4 * size
        yield np.frombuffer(content[start:end], np.float32).astype(np.float64)


def test_gap_example(tmp_path, normal):
    model = shared("models", "paddle-custom-op")
    x = normal(32, 3, 7, 7)
    [y] = load_example(model, tmp_path).run({"x": x}).values()
    b0, w0, b1, w1, b2, w2 = paddle_tensors(model / "custom_gap.pdiparams", [6, 162, 3, 162, 1, 96])
    for weights, bias in [(w0, b0), (w1, b1)]:
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        x = np.einsum("nchwij,ocij->nohw", windows, weights.reshape(len(bias), -1, 3, 3))
        x += bias[:, None, None]
    assert_close(y, np.float32(x.mean((2, 3)).ravel() @ w2 + b2))


def scalars(outputs):
    return [int(value) for value in outputs.values()]


ORDER = """
g (float[2] x, bool go, int64 rounds) => (int64 a, int64 b, int64 last, int64[?] owns) {
  a_own, a = local.Tick(x)
  b_own, b = local.Tick(x)
  unused = local.Tick()
  ignored = If(go) <
    then_branch = t () => (float[2] r) { also_unused = local.Tick()  r = Neg(x) },
    else_branch = e () => (float[2] r) { r = Abs(x) }>
  owns = Loop(rounds, "") <body = l (int64 i, bool c) => (bool d, int64 own) {
    own = local.Tick()
    d = Identity(c)
  }>
  called = local.Twice(x)
  last_own, last = local.Tick(x)
}
<domain: "local", opset_import: ["": 20, "local": 1]>
Twice (x) => (y) { p = local.Tick()  q = local.Tick()  y = Neg(x) }
"""


def test_stateful_nodes_all_run_in_order(load, probes):
    inputs = {"x": np.ones(2, np.float32), "go": np.array(True), "rounds": np.array(3)}
    net = load(parse(ORDER), probes)
    *clocks, owns = net.run(inputs).values()
    assert (clocks, owns.tolist()) == ([1, 2, 10], [1, 2, 3])
    *clocks, owns = net.run(inputs | {"go": np.array(False), "rounds": np.array(2)}).values()
    assert (clocks, owns.tolist()) == ([11, 12, 18], [4, 5])
    # A cut keeps only what its outputs need.
    assert load(parse(ORDER), probes, "--fetch=last").run(inputs)["last"] == 1


def test_stateful_ops_in_paddle_blocks_that_give_nothing(load, tmp_path, probes):
    def op(tag, inputs=(), outputs=(), blocks=(), **attributes):
        scalar = {"#": "0.t_dtensor", "D": [{"#": "0.t_bool"}, []]}
        return {
            "#": tag,
            "I": [{"%": x} for x in inputs],
            "O": [{"%": x, "TT": scalar} for x in outputs],
            "A": [{"N": key, "AT": {"#": "", "D": x}} for key, x in attributes.items()],
            "regions": [{"blocks": [{"ops": ops}]} for ops in blocks],
        }

    tick = op("3.local.Tick")
    ops = [
        op("1.data", [], [1], name="go"),
        op("1.logical_not", [1], [2]),
        op("1.while", [1], blocks=[[tick, op("2.yield", [2])]]),
        op("1.if", [1], blocks=[[tick, tick, op("2.yield")], [op("2.yield")]]),
        op("3.local.Tick", [], [3, 4]),
        op("1.fetch", [4], name="all", col=0),
    ]
    program = {"base_code": {"magic": "pir", "version": 4}, "program": op("", blocks=[ops])}
    (tmp_path / "model.json").write_text(json.dumps(program))
    net = load(tmp_path / "model.json", probes)
    assert [net.run({"go": np.array(go)})["all"] for go in (True, False)] == [4, 5]


def test_mxnet_operator_with_several_outputs(load, tmp_path, probes):
    tick = {"op": "Custom", "attrs": {"op_type": "local.Tick"}}
    nodes = [tick | {"name": "a", "inputs": []}, tick | {"name": "b", "inputs": [[0, 2, 0]]}]
    symbol = {"nodes": nodes, "arg_nodes": [], "heads": [[1, 1, 0], [1, 0, 0]]}
    (tmp_path / "model-symbol.json").write_text(json.dumps(symbol))
    assert load(tmp_path / "model-symbol.json", probes).run({}) == {"b_output1": 2, "b_output": 1}


def test_node_after_branches_of_two_ranks_has_one_state(load, probes):
    text = """g (float[2] x, bool go) => (int64 own) {
      y = If(go) <then_branch = t () => (r) { r = ReduceSum<keepdims = 0>(x) },
                  else_branch = e () => (r) { r = Abs(x) }>
      own = local.Count(y)
    }
    <domain: "local", opset_import: ["local": 1]>
    Count (x) => (y) { y = local.Tick(x) }"""
    net = load(parse(text), probes)
    x = np.ones(2, np.float32)
    assert [net.run({"x": x, "go": np.array(go)})["own"] for go in (True, False, True)] == [1, 2, 3]


def test_failed_create_leaves_no_state_behind(load, probes):
    text = """g (float[1] x) => (int64 own, int64 live) {
      first = local.Tick(x)
      own, all, live = local.Tick<refuse = 0>()
    }"""
    net, inputs = load(parse(text), probes), {"x": np.ones(1, np.float32)}
    assert scalars(net.run(inputs)) == [1, 2]
    for calls, attempt in enumerate([net.clone, net.reset_state], 2):
        with pytest.raises(ingot.IngotError, match=r"node 'own' \(local.Tick\): no more states"):
            attempt()
        assert scalars(net.run(inputs)) == [calls, 2]


def test_symbolic_extents_and_absent_input(load, probes, normal):
    text = """g (float[n] a, float[m] c) => (float[?] y) {
      s = local.Seconds(a, "", c)
      y = Neg(s)
    }"""
    net = load(parse(text), probes)
    assert net.shapes({"n": 9, "m": 9}) == {"y": (4,)}
    for n in (9, 1, 40):
        a, c = normal(2, n)
        assert_close(net.run({"a": a, "c": c})["y"], -np.hypot(a, c)[1::2])
    with pytest.raises(ingot.IngotError, match="the lengths of A and C"):
        net.run({"a": normal(4), "c": normal(2)})


def test_extent_that_data_decides(load, probes, normal):
    text = """g (float[n] x, int64 how) => (float[?] y, float[?] twice, int64[1] count) {
      once, twice = local.Positive(x, how)
      y = Sqrt(once)
      other = local.Positive(x)
      count = Shape(other)
    }"""
    net = load(parse(text), probes)
    for x in (normal(7), -np.ones(3, np.float32), normal(500)):
        y, twice, count = net.run({"x": x, "how": np.array(0)}).values()
        assert_close(y, np.sqrt(x[x > 0]))
        assert_close(twice, np.tile(x[x > 0], 2))
        assert count == np.sum(x > 0)
    for how, message in enumerate(["did not allocate", "negative", "another shape"], 1):
        with pytest.raises(ingot.IngotError, match=f"node 'once'.*{message}"):
            net.run({"x": x, "how": np.array(how)})


def test_attributes_come_in_every_form_that_fits(load, probes):
    table = np.arange(300, dtype=np.int16)
    cases = {  # the value; then its integers, floats, bytes and elements
        "a": (2**40, [2**40], [2**40], b"", []),
        "b": ([0.5, 2.0], [], [0.5, 2], b"", []),
        "c": ("(3, 4)", [3, 4], [3, 4], b"(3, 4)\0", []),
        "d": ("1e-3", [], [1e-3], b"1e-3\0", []),
        "e": (["7", "a\0b"], [], [], b"7\0a\0b\0", []),
        "f": ("True", [1], [1], b"True\0", []),
        "g": (numpy_helper.from_array(table), [], [], b"", table),
    }
    attributes = {name: case[0] for name, case in cases.items()}
    model = make_model([node("Spelled", [], "y", domain="local", **attributes)], {}, "y")
    expected = [x for case in cases.values() for form in case[1:] for x in (*form, -1)]
    assert load(model, probes).run({})["y"].tolist() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "local.Seconds(x, x, x)",
            "node 'y' (Seconds on float32[2], float32[2], float32[2]): B is",
        ),
        ("local.Seconds(x)", "input 2 ('C') is missing"),
        ('local.Seconds(x, "", z)', "the lengths of A and C"),
        ("local.Positive(x, x, x)", "it has 3 inputs, but the operator declares only 'X How'"),
    ],
)
def test_node_that_does_not_fit(tmp_path, probes, call, message):
    model = parse(f"g (float[2] x, float[3] z) => (y) {{ y = {call} }}")
    assert message in refusal(model, tmp_path, probes)


def test_printed_graph_compiles_again(load, tmp_path, probes):
    onnx.save(parse(ORDER), tmp_path / "m.onnx")
    text = tmp_path / "m.mlir"
    run_ingot("compile", tmp_path / "m.onnx", probes, "--emit=optimized", "-o", text)
    inputs = {"x": np.ones(2, np.float32), "go": np.array(True), "rounds": np.array(3)}
    assert load(text, probes).run(inputs)["last"] == 10
    result = run_ingot("compile", text, "-o", tmp_path / "m.so", status=1)
    assert "'local.Tick', which --custom-op has to supply" in result.stderr
