"""Sequences and optional values inside a model, against ONNX Runtime."""

import numpy as np
import pytest

from ingot import IngotError
from onnx_text import check, parse


def test_lists_with_positions_from_inputs(load, normal):
    model = parse("""g (float[n, 2] x, float[m, 2] z, int64 i) => (picked, joined, rest, count) {
      w = Neg(x)
      two = SequenceConstruct(x, z)
      three = SequenceInsert(two, w)
      picked = SequenceAt(three, i)
      more = SequenceInsert(three, z, i)
      joined = ConcatFromSequence<axis = 0>(more)
      fewer = SequenceErase(three, i)
      rest = ConcatFromSequence<axis = -2>(fewer)
      count = SequenceLength(more) }""")
    sizes = ((1, 3), (4, 2), (2, 0))
    calls = [(normal(n, 2), normal(m, 2), i) for n, m in sizes for i in (-3, -1, 0, 1, 2)]
    net = check(load, model, *calls)
    with pytest.raises(IngotError, match="outside the sequence"):
        net.run({"x": normal(1, 2), "z": normal(1, 2), "i": np.array(3)})


def test_splits_whose_count_is_dynamic(load, normal):
    model = parse("""g (float[2, n] x, int64[k] parts) => (stacked, tail, count, second, whole)
        <int64 three = {3}, int64 last = {-1}, int64 one = {1}> {
      columns = SplitToSequence<axis = 1, keepdims = 0>(x)
      stacked = ConcatFromSequence<axis = 0, new_axis = 1>(columns)
      chunks = SplitToSequence<axis = -1>(x, three)
      tail = SequenceAt(chunks, last)
      count = SequenceLength(chunks)
      given = SplitToSequence<axis = 1>(x, parts)
      second = SequenceAt(given, one)
      negated = SequenceMap(given) <body = b (float[2, ?] a) => (float[2, ?] c) { c = Softmax(a) }>
      whole = ConcatFromSequence<axis = 1>(negated) }""")
    check(load, model, (normal(2, 2), [1, 1]), (normal(2, 6), [1, 3, 2]), (normal(2, 7), [5, 2]))


def test_loop_appends_to_sequences(load, normal):
    model = parse("""g (float[n, 3] x, int64 trips) => (rows, prefixes)
        <int64[1] zero = {0}, int64[1] one = {1}, int64 two = {2}, bool yes = {1}> {
      none = SequenceEmpty()
      alike, ragged = Loop(trips, yes, none, none) <body = b
          (int64 i, bool c, seq(float[]) s, seq(float[]) r)
          => (bool d, seq(float[]) s1, seq(float[]) r1) {
        d = Identity(c)
        row = Gather(x, i)
        s1 = SequenceInsert(s, row)
        end = Add(i, one)
        prefix = Slice(x, zero, end)
        odd = Mod(i, two)
        keep = Cast<to = 9>(odd)
        skip = Not(keep)
        r1 = If(skip) <then_branch = t () => (seq(float[]) u) { u = SequenceInsert(r, prefix) },
                       else_branch = e () => (seq(float[]) v) { v = Identity(r) }> }>
      rows = ConcatFromSequence<axis = 1, new_axis = 1>(alike)
      prefixes = ConcatFromSequence<axis = 0>(ragged) }""")
    net = check(load, model, (normal(1, 3), 1), (normal(6, 3), 5), (normal(4, 3), 4))
    with pytest.raises(IngotError, match="empty sequence"):
        net.run({"x": normal(2, 3), "trips": np.array(0)})


def test_optional_that_a_branch_decides(load, normal):
    model = parse("""g (bool p, float[n] x) => (y) {
      maybe = If(p) <then_branch = t () => (a) { e = Exp(x) a = Optional(e) },
                     else_branch = f () => (b) { b = Optional<type = float[n]>() }>
      has = OptionalHasElement(maybe)
      y = If(has) <then_branch = t2 () => (c) { c = OptionalGetElement(maybe) },
                   else_branch = f2 () => (d) { d = Neg(x) }> }""")
    check(load, model, (True, normal(3)), (False, normal(2)))
