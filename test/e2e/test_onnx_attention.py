"""The default domain's attention and its kin, with dynamic extents."""

import numpy as np
import pytest

from onnx_cases import Cases

pytestmark = pytest.mark.any_target

SIZES = [
    {"b": 1, "s": 1, "past": 0, "total": 1},
    {"b": 3, "s": 7, "past": 4, "total": 11},
    {"b": 2, "s": 1, "past": 20, "total": 21},
]


def test_attention_with_a_past(load, rng):
    c = Cases(rng, opset=23)
    query, key, value = c.input("b", "s", 32), c.input("b", "s", 16), c.input("b", "s", 6)
    pasts = c.input("b", 2, "past", 8), c.input("b", 2, "past", 3)
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "results": 3}
    c.Attention(query, key, value, None, *pasts, is_causal=1, **heads)
    c.Attention(query, key, value, c.input("s", "total"), *pasts, softcap=2.0, **heads)
    c.check(load, *SIZES, by_spec=True)


def test_linear_attention(load, rng):
    c = Cases(rng, opset=27)
    query, value = c.input("b", "s", 32), c.input("b", "s", 10)
    key = c.Mul(c.input("b", "s", 16), np.float32(0.3), inner=True)
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "results": 2}
    state, decay, rate = c.input("b", 2, 8, 5), c.input("b", "s", 16), c.input("b", "s", 1)
    c.LinearAttention(query, key, value, update_rule="linear", **heads)
    c.LinearAttention(query, key, value, state, decay, rate, scale=0.5, **heads)
    c.check(load, *SIZES, by_spec=True)


def test_causal_convolution(load, rng):
    c = Cases(rng, opset=27)
    x, filters = c.input("b", 20, "s"), c.normal(20, 1, 4)
    c.CausalConvWithState(x, filters, results=2)
    state = c.input("b", 20, 3)
    c.CausalConvWithState(x, filters, c.normal(20), state, activation="silu", results=2)
    c.check(load, *SIZES, by_spec=True)
