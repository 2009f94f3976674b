"""The float operators of com.microsoft, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import ingot
from onnx_cases import MICROSOFT, Cases, ints
from support import assert_outputs_close, emitted, reference, refusal

HEADS, SIZE = 4, 16
HIDDEN = HEADS * SIZE


def random_mask(cases, *shape):
    return cases.made(
        np.int32, shape, lambda dims: cases.normal(*(dims[size] for size in shape)) > -0.5
    )


def attention_ops(cases, directory):
    return emitted(cases.model(), directory, "optimized").count("ingot.attention")


def test_activations_and_products(load, rng):
    c = Cases(rng)
    x = c.input(2, "n", 24)
    c.each("Gelu FastGelu QuickGelu", x, **MICROSOFT)
    c.each("BiasGelu FastGelu", x, c.normal(24), **MICROSOFT)
    c.QuickGelu(x, alpha=1.0, **MICROSOFT)
    c.FusedMatMul(x, x, transB=1, alpha=0.25, **MICROSOFT)
    c.FusedMatMul(x, x, transA=1, **MICROSOFT)
    c.FusedMatMul(x, c.normal(24), **MICROSOFT)
    a, b = c.input(5, 2, 3, 7), c.input(4, 2, 3, 7)
    c.FusedMatMul(a, b, transBatchA=1, transBatchB=1, transB=1, **MICROSOFT)

    image, filters, bias = c.input(1, 3, "n", 6), c.normal(5, 3, 1, 3), c.normal(5)
    rows, weights = c.input("n", 9), c.normal(5, 9)
    activations = {
        "Relu": [],
        "Tanh": [],
        "Sigmoid": [],
        "LeakyRelu": [0.1],
        "HardSigmoid": [0.3, 0.4],
    }
    for name, values in activations.items():
        listed = {"activation_params": values} if values else {}
        c.FusedConv(image, filters, bias, activation=name, **listed, **MICROSOFT)
        named = dict(zip(["activation_alpha", "activation_beta"], values, strict=False))
        c.FusedGemm(rows, weights, bias, transB=1, alpha=0.7, activation=name, **named, **MICROSOFT)
    clip = {"activation": "Clip", "activation_params": [-1.0, 2.0], "pads": [0, 1, 0, 1]}
    c.FusedConv(image, filters, bias, c.input(1, 5, "n", 6), **clip, **MICROSOFT)
    c.check(load, {"n": 1}, {"n": 11})


def test_bias_split_gelu(load, rng):
    """ONNX Runtime has it only for GPUs, so this compares with the operators that it replaces."""
    x, bias = rng.standard_normal((2, 2, 5, 24)).astype(np.float32)[0], np.arange(24, dtype="f") / 9
    fused, plain = Cases(rng), Cases(rng)
    fused.BiasSplitGelu(fused.given(x), bias, **MICROSOFT)
    halves = plain.Split(plain.given(x + bias), axis=-1, num_outputs=2, results=2, inner=True)
    plain.Mul(halves[0], plain.Gelu(halves[1], inner=True))
    (expected,) = reference(plain.model(), {"x0": x + bias}).values()
    assert_outputs_close(load(fused.model()).run({"x0": x}), {fused.outputs[0]: expected})


def test_normalizations(load, rng):
    c = Cases(rng)
    x, scale, shift, bias = c.input("b", "s", 40), c.normal(40), c.normal(40), c.normal(40)
    for skip in (c.input("b", "s", 40), c.input("s", 40)):
        c.SkipLayerNormalization(x, skip, scale, **MICROSOFT)
        for names in (
            c.SkipLayerNormalization(
                x, skip, scale, shift, bias, results=4, inner=True, **MICROSOFT
            ),
            c.SkipSimplifiedLayerNormalization(
                x, skip, scale, bias, epsilon=0.1, results=4, inner=True, **MICROSOFT
            ),
        ):
            c.outputs += [names[0], names[3]]
    c.SimplifiedLayerNormalization(x, scale, epsilon=0.01)

    def ids(limit):
        return c.made(np.int32, ["b", "s"], lambda d: rng.integers(limit, size=(d["b"], d["s"])))

    def right_padded(dims):
        return np.arange(dims["s"]) < rng.integers(dims["s"] + 1, size=(dims["b"], 1))

    words, places, segments = c.normal(30, 40), c.normal(12, 40), c.normal(2, 40)
    mask = c.made(np.int32, ["b", "s"], right_padded)
    tables = words, places, segments, scale, shift
    c.EmbedLayerNormalization(ids(30), ids(2), *tables, mask, results=3, **MICROSOFT)
    tables = words, places, None, scale, shift
    c.EmbedLayerNormalization(ids(30), None, *tables, None, ids(12), results=2, **MICROSOFT)
    c.check(load, {"b": 1, "s": 1}, {"b": 3, "s": 12})


SIZES = [
    {"b": 1, "s": 1, "past": 0, "total": 1, "twice": 2},
    {"b": 3, "s": 7, "past": 0, "total": 7, "twice": 6},
    {"b": 2, "s": 1, "past": 20, "total": 21, "twice": 4},
    {"b": 2, "s": 5, "past": 3, "total": 8, "twice": 4},
]


def test_attention(load, rng, tmp_path):
    c = Cases(rng)
    x, common = c.input("b", "s", 24), {"num_heads": HEADS, **MICROSOFT}
    layer = x, c.normal(24, 3 * HIDDEN) / 5, c.normal(3 * HIDDEN)
    ends = c.made(np.int32, ["b"], lambda d: rng.integers(d["s"], size=d["b"]) + 1)
    spans = c.made(np.int32, ["twice"], lambda d: np.repeat([d["s"], d["s"] // 2], d["b"]))
    c.Attention(*layer, ends, scale=0.1, **common)
    c.Attention(*layer, spans, mask_filter_value=-2.0, **common)
    c.Attention(*layer, random_mask(c, "b", "s", "s"), None, c.input(1, HEADS, "s", "s"), **common)
    past, mask = c.input(2, "b", HEADS, "past", SIZE), random_mask(c, "b", "total")
    c.Attention(*layer, mask, past, unidirectional=1, mask_filter_value=-30.0, results=2, **common)
    c.Attention(x, c.normal(24, 84) / 5, c.normal(84), qkv_hidden_sizes=[32, 32, 20], **common)
    quantized, step, zero = c.DynamicQuantizeLinear(x, results=3, inner=True)
    weights = rng.integers(256, size=(24, 3 * HIDDEN), dtype=np.uint8)
    c.QAttention(
        quantized, weights, layer[2], step, np.float32(0.003), ends, zero, np.uint8(128), **common
    )
    c.check(load, *SIZES)
    assert attention_ops(c, tmp_path) == 6


def test_multi_head_attention(load, rng, tmp_path):
    c = Cases(rng)
    common = {"num_heads": HEADS, **MICROSOFT}
    query, key, value = (c.input("b", "s", HIDDEN) for _ in range(3))
    bias, mask = c.normal(3 * HIDDEN), random_mask(c, "b", "total")
    pasts = [c.input("b", HEADS, "past", SIZE) for _ in range(2)]
    scores = c.input("b", 1, "s", "total")
    c.MultiHeadAttention(
        query, key, value, bias, None, None, *pasts, unidirectional=1, results=3, **common
    )
    c.MultiHeadAttention(query, key, value, None, None, scores, *pasts, results=3, **common)
    other = c.input("b", "total", HIDDEN), c.input("b", "total", 20)
    c.MultiHeadAttention(query, *other, None, mask, scale=0.3, mask_filter_value=-30.0, **common)
    cached = [c.input("b", HEADS, "total", SIZE) for _ in range(2)]
    c.MultiHeadAttention(query, *cached, bias, **common)
    c.check(load, *SIZES)
    assert attention_ops(c, tmp_path) == 4


def test_rotary_embedding(load, rng):
    c = Cases(rng)
    flat, split = c.input("b", "s", HIDDEN), c.input("b", HEADS, "s", SIZE)
    places = c.made(np.int64, ["b", "s"], lambda d: rng.integers(30, size=(d["b"], d["s"])))
    whole, part = c.normal(2, 30, SIZE // 2), c.normal(2, 30, 3)
    for interleaved in (0, 1):
        common = {"interleaved": interleaved, **MICROSOFT}
        c.RotaryEmbedding(flat, places, *whole, **common)
        c.RotaryEmbedding(split, c.given(ints(9)), *whole, **common)
        c.RotaryEmbedding(flat, places, *part, rotary_embedding_dim=6, num_heads=HEADS, **common)
    c.check(load, *SIZES)


def grouped(c, total, packed=False, rotary=0, extra=(), **attributes):
    """GroupQueryAttention, where the dimension "lengths" lists the length of each sequence."""
    operands = [c.input("b", "s", width) for width in (2 * HIDDEN, HIDDEN, HIDDEN)]
    if packed:
        operands = [c.input("b", "s", 4 * HIDDEN), None, None]
    operands += [c.input("b", 2, "past", 2 * SIZE) for _ in range(2)]
    operands += [c.made(np.int32, ["b"], lambda d: np.array(d["lengths"]) - 1), total]
    operands += list(c.normal(2, 40, rotary // 2)) if rotary else [None, None]
    heads = {"num_heads": HEADS, "kv_num_heads": 2, "do_rotary": int(rotary > 0)}
    c.GroupQueryAttention(*operands, *extra, results=3, **heads, **attributes, **MICROSOFT)


GROUPED_SIZES = [
    {"b": 2, "s": 6, "past": 0, "total": 6, "lengths": [6, 6]},
    {"b": 3, "s": 1, "past": 19, "total": 20, "lengths": [20, 4, 11]},
    {"b": 1, "s": 4, "past": 5, "total": 9, "lengths": [9]},
    {"b": 2, "s": 1, "past": 16, "total": 8, "lengths": [8, 3]},
    {"b": 2, "s": 5, "past": 0, "total": 5, "lengths": [5, 3]},
]


def test_group_query_attention(load, rng, tmp_path):
    c = Cases(rng)
    length = c.Shape(c.input("b", "total"), start=1, inner=True)
    total = c.Cast(c.Squeeze(length, inner=True), to=onnx.TensorProto.INT32, inner=True)
    grouped(c, total, packed=True, rotary=32, scale=0.1)
    grouped(c, total, rotary=16, rotary_interleaved=1, local_window_size=3)
    grouped(c, total, extra=[None, c.input("b", 1, "s", "total")])
    assert attention_ops(c, tmp_path) == 3
    grouped(c, total, softcap=1.5, smooth_softmax=1)
    grouped(c, total, extra=[None, None, c.normal(HEADS)])
    c.check(load, *GROUPED_SIZES)


def test_group_query_attention_with_a_total_length_from_data(load, rng):
    c = Cases(rng)
    grouped(c, c.made(np.int32, [], lambda dims: dims["total"]))
    c.check(load, *GROUPED_SIZES)
    beyond_the_cache = {"b": 1, "s": 1, "past": 4, "total": 9, "lengths": [9]}
    with pytest.raises(ingot.IngotError, match="out of range"):
        load(c.model()).run(c.draw(beyond_the_cache))


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("Attention", [(1, 2, 8), (8, 24)], {"num_heads": 2, "do_rotary": 1}, "'do_rotary' is 1"),
        ("Attention", [(1, 2, 8), (8, 24)], {"num_heads": 0}, "'num_heads' is 0"),
        ("Attention", [(1, 2, 8), (8, 24)], {"num_heads": 3}, "modulo the number of heads"),
        ("MultiHeadAttention", [(1, 2, 2, 3, 4)], {"num_heads": 2}, "has rank 5"),
        ("FusedGemm", [(2, 2), (2, 2)], {"activation": "Selu"}, "'activation' is 'Selu'"),
        ("MatMulNBits", [(1, 16)], {"K": 16, "N": 1, "bits": 3, "block_size": 16}, "'bits' is 3"),
    ],
)
def test_refusals(rng, tmp_path, op, shapes, attributes, message):
    c = Cases(rng)
    getattr(c, op)(*(c.input(*shape) for shape in shapes), **attributes, **MICROSOFT)
    assert message in refusal(c.model(), tmp_path)
