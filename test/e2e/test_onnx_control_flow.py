"""If, Loop, Scan and model-local functions, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from ingot import IngotError
from onnx_text import check, parse
from support import assert_close, refusal

pytestmark = pytest.mark.any_target


def test_nested_branches_with_captures_and_extents_that_differ(load, normal):
    model = parse("""g (bool p, bool[1] q, float[n, 3] x) => (y, same) <float[3] w = {1, 2, 3}> {
      a = Relu(x)
      b, same = If(p) <
        then_branch = t () => (r, s) {
          r = If(q) <then_branch = tt () => (u) { u = Concat<axis = 0>(a, x) },
                     else_branch = te () => (v) { v = Mul(a, w) }>
          s = Add(x, w) },
        else_branch = e () => (r2, s2) { r2 = Transpose(a) s2 = Identity(x) }>
      y = Softmax(b) }""")
    calls = [(p, [q], normal(n, 3)) for p in (True, False) for q in (True, False) for n in (1, 5)]
    check(load, model, *calls, (True, [True], normal(0, 3)))


def test_a_branch_that_shapes_rule_out_is_not_imported(load, normal):
    model = parse("""g (float[n, 3] x) => (y) <int64[1] three = {3}> {
      width = Shape<start = 1>(x)
      fits = Equal(width, three)
      y = If(fits) <then_branch = t () => (a) { a = Neg(x) },
                    else_branch = e () => (b) { b = local.Unheard(x) }> }""")
    x = normal(2, 3)
    assert_close(load(model).run({"x": x})["y"], -x)


SQUEEZE_IF_ONE = """
  last = Shape<start = -1>(x)
  single = Equal(last, one)
  s = If(single) <then_branch = t () => (a) { a = Squeeze(x, one) },
                  else_branch = e () => (b) { b = Identity(x) }>"""


def test_what_follows_branches_of_two_ranks_serves_both(load, normal):
    model = parse(f"""g (float[n, m] x) => (y, shape) <int64[1] one = {{1}}> {{ {SQUEEZE_IF_ONE}
      shape = Shape(s)
      soft = Softmax(s)
      y = Flatten<axis = 0>(soft) }}""")
    check(load, model, (normal(4, 1),), (normal(4, 3),), (normal(1, 1),))


def test_a_path_that_cannot_work_fails_the_call(load, normal):
    model = parse(f"""g (float[n, m] x) => (y) <int64[1] one = {{1}}> {{ {SQUEEZE_IF_ONE}
      y = Gemm<transB = 1>(s, x) }}""")
    net = load(model)
    x = normal(4, 3)
    assert_close(net.run({"x": x})["y"], x @ x.T)
    with pytest.raises(IngotError, match=r"cannot work.*Gemm"):
        net.run({"x": normal(4, 1)})


def test_a_branch_that_fixed_shapes_make_impossible_fails_the_call(load, normal):
    model = parse(f"""g (bool square, float[4, 1] x) => (y) <int64[1] one = {{1}}> {{
      y = If(square) <then_branch = p () => (c) {{ {SQUEEZE_IF_ONE}
                        c = Gemm<transB = 1>(s, x) }},
                      else_branch = q () => (d) {{ d = Neg(x) }}> }}""")
    net = load(model)
    x = normal(4, 1)
    assert_close(net.run({"square": np.array(False), "x": x})["y"], -x)
    with pytest.raises(IngotError, match=r"cannot work.*Gemm"):
        net.run({"square": np.array(True), "x": x})


def test_an_output_whose_rank_is_open_is_refused(tmp_path):
    model = parse(f"g (float[n, m] x) => (s) <int64[1] one = {{1}}> {{ {SQUEEZE_IF_ONE} }}")
    assert "float32 of rank 1 or float32 of rank 2" in refusal(model, tmp_path)


def test_loop_that_grows_stacks_and_stops_early(load, normal):
    model = parse("""g (int64 trips, bool go, float[n] x, float most) => (grown, total, rounds) {
      zero = Constant<value = float {0}>()
      grown, total, rounds = Loop(trips, go, x, zero) <body = b
          (int64 i, bool c, float[?] acc, float sum)
          => (bool more, float[?] longer, float next, float seen) {
        f = Cast<to = 1>(i)
        scaled = Mul(x, f)
        longer = Concat<axis = 0>(acc, scaled)
        next = Add(sum, f)
        seen = ReduceSum<keepdims = 0>(longer)
        more = Less(next, most) }> }""")
    most = np.float32(9)
    counts = (-1, 0, 1, 3, 2**63 - 1)
    calls = [(trips, True, normal(n), most) for trips in counts for n in (1, 4)]
    check(load, model, *calls, (5, False, normal(2), most))


def test_loop_without_a_condition_runs_every_round(load):
    model = parse("""g (int64 trips) => (y) {
      y = Loop(trips, "") <body = b (i, c) => (never, square) {
        never = Not(c)
        square = Mul(i, i) }> }""")
    assert_close(load(model).run({"trips": np.array(4)})["y"], np.array([0, 1, 4, 9]))


def test_a_carried_value_cannot_change_rank(tmp_path):
    model = parse("""g (bool go, float[2] x) => (y) {
      y = Loop("", go, x) <body = b (i, c, v) => (c, flat) { flat = Flatten(v) }> }""")
    assert "starts as float32 of rank 1 and becomes float32 of rank 2" in refusal(model, tmp_path)


def test_nested_loops_over_a_dimension(load, normal):
    model = parse("""g (float[n, 4] x) => (y) {
      size = Shape<end = 1>(x)
      n = Squeeze(size)
      yes = Constant<value = bool {1}>()
      y = Loop(n, yes) <body = outer (int64 i, bool c) => (bool c1, float[4] out) {
        c1 = Identity(c)
        row = Gather(x, i)
        out = Loop(i, yes, row) <body = inner
            (int64 j, bool d, float[4] a) => (bool d1, float[4] b) {
          d1 = Identity(d)
          other = Gather(x, j)
          early = Constant<value = int64 {2}>()
          first = Less(j, early)
          b = If(first) <then_branch = t () => (u) { u = Add(a, other) },
                         else_branch = e () => (v) { v = Mul(a, other) }> }> }> }""")
    check(load, model, (normal(1, 4),), (normal(6, 4),))


def test_scan_with_axes_and_directions(load, normal):
    model = parse("""g (float[n] h0, float[t, n] x, float[n, t] z) => (h, ys, zs) {
      h, ys, zs = Scan(h0, x, z) <num_scan_inputs = 2, scan_input_axes = [0, -1],
          scan_input_directions = [0, 1], scan_output_axes = [1, 0],
          scan_output_directions = [0, 1],
          body = b (float[n] s, float[n] a, float[n] c) => (float[n] s1, float[n] y, float[n] w) {
        p = Mul(s, c)
        s1 = Add(p, a)
        y = Tanh(s1)
        w = Neg(p) }> }""")
    sizes = ((1, 1), (5, 3), (2, 17))
    net = check(load, model, *[(normal(n), normal(t, n), normal(n, t)) for t, n in sizes])
    h0 = normal(2)
    outputs = net.run({"h0": h0, "x": normal(0, 2), "z": normal(2, 0)})
    assert_close(outputs["h"], h0)
    assert (outputs["ys"].shape, outputs["zs"].shape) == ((2, 0), (0, 2))


def test_scan_of_opset_8_has_a_batch_and_lengths(load, normal):
    text = """g (int64[b] lengths, float[b, 2] h0, float[b, t, 2] x) => (h, ys) {
      h, ys = Scan(lengths, h0, x) <num_scan_inputs = 1, directions = [1],
          body = b (float[2] s, float[2] a) => (float[2] s1, float[2] y) {
        s1 = Add(s, a)
        y = Neg(s1) }> }"""
    calls = [([3], normal(1, 2), normal(1, 3, 2)), ([4, 1, 2], normal(3, 2), normal(3, 4, 2))]
    check(load, parse(text, opset=8), *calls)


def test_functions_nest_and_take_attributes(load, normal):
    model = parse("""g (float[n, 2, 3] x) => (a, b, c, d) {
        a = local.Twice<slope = 0.5>(x)
        b = local.Twice(x)
        top = Constant<value = float {0.25}>()
        c = local.Limit(x, top)
        d = local.Limit(x) }
      <domain: "local", opset_import: ["": 20, "local": 1]>
      Twice <slope: float = 0.125> (x) => (y) {
        t = local.Leak<alpha = @slope>(x)
        y = local.Leak(t) }
      <domain: "local", opset_import: ["": 20]>
      Leak <alpha> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }
      <domain: "local", opset_import: ["": 20]>
      Limit (x, most) => (y) { y = Clip(x, "", most) }""")
    model.functions[0].node[0].attribute[0].type = onnx.AttributeProto.FLOAT
    net, x = load(model), normal(3, 2, 3)
    leaked = [np.where(x < 0, x * np.float32(slope * 0.01), x) for slope in (0.5, 0.125)]
    for actual, expected in zip(
        net.run({"x": x}).values(), [*leaked, np.minimum(x, 0.25), x], strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_overloads_have_their_own_opsets(load, normal):
    model = parse("""g (float[2, 2, 3] x) => (old, new) {
        old = local.Soft:old(x)
        new = local.Soft:new(x) }
      <domain: "local", overload: "old", opset_import: ["": 11]>
      Soft (x) => (y) { y = Softmax(x) }
      <domain: "local", overload: "new", opset_import: ["": 13]>
      Soft (x) => (y) { y = Softmax(x) }""")
    x = normal(2, 2, 3)
    outputs, e = load(model).run({"x": x}), np.exp(x)
    assert_close(outputs["old"], e / e.sum((1, 2), keepdims=True))
    assert_close(outputs["new"], e / e.sum(2, keepdims=True))


def test_recursion_is_refused(tmp_path):
    model = parse("""g (float[2] x) => (y) { y = local.Again(x) }
      <domain: "local", opset_import: ["local": 1]> Again (x) => (y) { y = local.Again(x) }""")
    assert "calls itself" in refusal(model, tmp_path)
