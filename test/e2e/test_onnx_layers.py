"""ONNX's convolution, pooling, resizing, normalisation and attention."""

import itertools

import numpy as np
import pytest

from onnx_cases import Cases, floats, ints
from support import assert_outputs_close, make_model, node

SIZES = [{"h": 7, "w": 10}, {"h": 8, "w": 5}]


def test_convolution(load, rng):
    c = Cases(rng)
    x = c.input(2, 4, "h", "w")
    c.Conv(x, c.normal(6, 2, 3, 2), c.normal(6), group=2, pads=[2, 0, 1, 1], dilations=[2, 1])
    for mode in ["VALID", "SAME_UPPER", "SAME_LOWER"]:
        c.Conv(x, c.normal(3, 4, 2, 3), auto_pad=mode, strides=[3, 2])
    c.Conv(c.input(1, 2, 9), c.input(3, 2, 4), kernel_shape=[4], pads=[1, 2])
    c.Conv(c.input(1, 2, 3, 4, 5), c.normal(3, 2, 2, 1, 3), strides=[1, 2, 1])
    c.check(load, *SIZES)


@pytest.mark.parametrize("shape", [(7, 10), ("h", "w")])
def test_pooling(load, rng, shape):
    c = Cases(rng)
    x = c.input(2, 3, *shape)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 0, 1]}
    for ceil in [0, 1]:
        c.MaxPool(x, ceil_mode=ceil, **window)
        c.AveragePool(x, ceil_mode=ceil, **window)
        c.AveragePool(x, ceil_mode=ceil, count_include_pad=1, **window)
    c.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 3])
    c.MaxPool(x, kernel_shape=[2, 3], strides=[2, 1], auto_pad="SAME_LOWER")
    c.AveragePool(x, kernel_shape=[2, 3], strides=[2, 1], auto_pad="SAME_UPPER")
    c.AveragePool(x, kernel_shape=[2, 2])
    c.LpPool(x, p=3, **window)
    c.each("GlobalAveragePool GlobalMaxPool GlobalLpPool", x)
    c.check(load, *SIZES)


def test_nearest_resize(load, rng):
    c = Cases(rng, opset=19)
    x = c.input(1, 1, 2, "w")
    transformations = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    for transformation, rounding in itertools.product(transformations, roundings):
        modes = {"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
        c.Resize(x, None, floats(1, 1, 2, 0.5), **modes)
    c.Resize(x, None, None, ints(16), axes=[-1])
    c.Resize(x, None, floats(1, 1, 1, 0.7), coordinate_transformation_mode="asymmetric")
    c.check(load, {"w": 4}, {"w": 10})


def test_interpolating_resize(load, rng):
    c = Cases(rng, opset=19)
    x = c.input(1, 2, "h", "w")
    for transformation in ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]:
        modes = {"mode": "linear", "coordinate_transformation_mode": transformation}
        c.Resize(x, None, floats(1, 1, 1.5, 0.75), **modes)
    modes = {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"}
    c.Resize(x, None, None, ints(1, 2, 1, 13), **modes)
    c.Resize(x, None, None, ints(1, 2, 11, 4), mode="cubic")
    c.Resize(x, None, floats(1, 1, 2, 2), mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    for policy in ["not_larger", "not_smaller"]:
        modes = {"mode": "linear", "keep_aspect_ratio_policy": policy}
        c.Resize(c.input(1, 1, 4, 7), None, None, ints(6, 6), axes=[2, 3], **modes)
    c.check(load, *SIZES)


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_early_resize(load, rng, opset):
    c = Cases(rng, opset)
    x = c.input(1, 2, 4, 6)
    for mode in ["nearest", "linear"]:
        if opset == 7:
            c.Upsample(x, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        elif opset == 9:
            c.Upsample(x, floats(1, 1, 2, 1.5), mode=mode)
        else:
            c.Resize(x, floats(1, 1, 0.75, 1.5), mode=mode)
    c.check(load)


def test_normalization(load, rng):
    c = Cases(rng, opset=23)
    x = c.input(2, 6, "h", "w")
    scale, bias = c.normal(6), c.normal(6)
    c.BatchNormalization(x, scale, bias, c.normal(6), np.abs(c.normal(6)), epsilon=0.1)
    c.InstanceNormalization(x, scale, bias, epsilon=0.1)
    c.GroupNormalization(x, scale, bias, num_groups=3)
    c.LRN(x, size=3, alpha=0.5, beta=0.6, bias=2.0)
    c.MeanVarianceNormalization(x)
    c.LpNormalization(x, axis=1, p=1)
    c.LpNormalization(c.given(floats(0, 0, 3, 4).reshape(2, 2)))
    rows = c.input(3, 4, 5)
    c.LayerNormalization(rows, c.normal(5))
    c.LayerNormalization(rows, c.normal(4, 5), c.normal(4, 5), axis=1, epsilon=0.1, results=3)
    c.RMSNormalization(rows, c.normal(4, 5), axis=-2, epsilon=0.1)
    c.Dropout(rows, np.float32(0.5), np.bool_(False), results=2)
    c.check(load, *SIZES)


def test_group_normalization_once_scaled_by_group(load, rng):
    c = Cases(rng, opset=18)
    c.GroupNormalization(c.input(2, 6, 5), c.normal(3), c.normal(3), num_groups=3)
    c.check(load)


def test_training_outputs_take_their_inference_values(load, rng):
    x = rng.standard_normal((4, 2), np.float32)
    stored = {"s": floats(2, 3), "b": floats(1, -1), "m": floats(0.5, 4), "v": floats(4, 9)}
    nodes = [
        node("BatchNormalization", "x s b m v", "n mean var saved_mean saved_var", epsilon=0.0),
        node("Dropout", "n", "y mask", ratio=0.9),
    ]
    net = load(make_model(nodes, {"x": x}, "y mask var", stored, opset=9))
    expected = {"y": x + floats(0.5, -5), "mask": np.ones_like(x), "var": stored["v"]}
    assert_outputs_close(net.run({"x": x}), expected)


def test_attention(load, rng):
    c = Cases(rng, opset=24)
    q, k, v = c.input(2, 4, "n", 8), c.input(2, 2, 6, 8), c.input(2, 2, 6, 5)
    c.Attention(q, k, v, c.input("n", 6), scale=0.2)
    c.Attention(q, k, v, c.given(np.array([[[[True, False, True, True, False]]]])))
    c.Attention(q, k, v, c.input(2, 1, "n", 6), None, None, c.given(ints(2, 5)))
    past = [c.input(2, 2, 3, 8), c.input(2, 2, 3, 5)]
    c.Attention(q, k, v, None, *past, is_causal=1, softcap=2.0, qk_matmul_output_mode=3, results=4)
    c.Attention(*(c.input(2, "n", 12) for _ in "qkv"), q_num_heads=3, kv_num_heads=3, is_causal=1)
    c.check(load, {"n": 6}, {"n": 1}, by_spec=True)


def test_rotary_embedding(load, rng):
    c = Cases(rng, opset=23)
    x, positions = c.input(2, 3, 4, 8), c.given(rng.integers(0, 20, (2, 4)))
    c.RotaryEmbedding(x, c.normal(20, 4), c.normal(20, 4), positions)
    c.RotaryEmbedding(x, c.input(2, 4, 2), c.input(2, 4, 2), interleaved=1, rotary_embedding_dim=4)
    c.RotaryEmbedding(c.input(2, 4, 12), c.normal(20, 2), c.normal(20, 2), positions, num_heads=3)
    c.check(load)
