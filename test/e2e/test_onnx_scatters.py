"""Scatters, and the windowed operators that spread elements out."""

import numpy as np
import pytest

import ingot
from kernels.steps import steps_of
from onnx_cases import Cases, ints

IMAGES = [{"N": 2, "H": 7, "W": 9}, {"N": 1, "H": 4, "W": 5}, {"N": 1, "H": 16, "W": 13}]


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatters(load, rng, reduction):
    c = Cases(rng)
    x = c.input("N", 6, 19)
    indices = c.given(rng.integers(-6, 6, (2, 9, 17)))
    c.ScatterElements(x, indices, c.input(2, 9, 17), axis=1, reduction=reduction)
    indices = rng.integers(0, 19, (1, 6, 30)).astype(np.int32)
    c.ScatterElements(x, indices, c.input(1, 6, 30), axis=-1, reduction=reduction)
    for width, rest in [(1, [6, 19]), (2, [19]), (3, [])]:
        tuples = c.given(rng.integers(0, 2, (3, 2, width)))
        c.ScatterND(x, tuples, c.input(3, 2, *rest), reduction=reduction)
    c.ScatterND(x, c.given(ints(-1, 2, -3)), c.input(), reduction=reduction)
    c.ScatterND(x, c.given(np.zeros((0, 2), np.int64)), c.input(0, 19), reduction=reduction)
    c.check(load, {"N": 2}, {"N": 11})


def test_the_first_scatter(load, rng):
    c = Cases(rng, opset=9)
    c.Scatter(c.input(4, 3), c.given(ints(3, 0, 1).reshape(1, 3)), c.input(1, 3))
    c.check(load)


def test_tensor_scatter(load, rng):
    c = Cases(rng, opset=24)
    cache, update = c.input(3, 2, 9, 20), c.input(3, 2, "S", 20)
    c.TensorScatter(cache, update)
    c.TensorScatter(cache, update, c.given(ints(0, 5, 2)))
    c.TensorScatter(cache, update, c.given(ints(8, 30, 2)), mode="circular")
    c.TensorScatter(cache, c.input(3, 2, 9, "S"), c.given(ints(16, 0, 7)), axis=-1)
    c.check(load, {"S": 1}, {"S": 4}, {"S": 0}, by_spec=True)


def test_writing_outside_a_linear_cache_is_a_status(load, rng):
    c = Cases(rng, opset=24)
    c.TensorScatter(c.input(1, 5, 2), c.input(1, 2, 2), c.given(ints(0)))
    net = load(c.model())
    for start in (4, -1):
        with pytest.raises(ingot.IngotError, match="write indices must lie from 0 to 3"):
            net.run({"x0": c.normal(1, 5, 2), "x1": c.normal(1, 2, 2), "x2": ints(start)})


def test_reverse_sequence(load, rng):
    c = Cases(rng)
    lengths = c.given(ints(1, 5, 3))
    c.ReverseSequence(c.input("T", 3, 17), lengths)
    c.ReverseSequence(c.input(3, "T"), lengths, batch_axis=0, time_axis=1)
    c.check(load, {"T": 5}, {"T": 12})


def test_transposed_convolution(load, rng):
    c = Cases(rng)
    x = c.input("N", 6, "H", "W")
    c.ConvTranspose(x, c.normal(6, 17, 4, 4), c.normal(17), strides=[2, 2], pads=[1, 1, 1, 1])
    c.ConvTranspose(x, c.normal(6, 5, 3, 2), group=2, strides=[3, 2], output_padding=[2, 1])
    c.ConvTranspose(x, c.normal(6, 1, 3, 3), group=6, dilations=[2, 3], pads=[0, 2, 3, 1])
    c.ConvTranspose(x, c.normal(6, 2, 1, 2), c.normal(12), group=6, strides=[2, 3])
    for mode in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        c.ConvTranspose(x, c.normal(6, 3, 3, 5), auto_pad=mode, strides=[2, 2])
    line = c.input(2, 3, 5)
    for size in (8, 9, 11, 12):
        c.ConvTranspose(line, c.input(3, 2, 3), strides=[2], output_shape=[size])
    c.ConvTranspose(c.input(1, 2, 3, "H", 2), c.normal(2, 3, 2, 3, 2), strides=[2, 1, 3])
    c.check(load, *IMAGES)


def test_transposed_convolution_and_einsum_run_on_the_register_tile(tmp_path, rng):
    c = Cases(rng)
    c.ConvTranspose(c.input("N", 6, "H", "W"), c.normal(6, 17, 4, 4), strides=[2, 2])
    c.Einsum(c.input("N", 3, "H", 5), c.input("N", 3, "W", 5), equation="bhqd,bhkd->bhqk")
    assert steps_of(c.model(), tmp_path).count("contraction") == 2


def test_indices_of_maxima(load, rng):
    c = Cases(rng)
    x = c.Round(c.input("N", 5, "H", "W"), inner=True)
    for order in (0, 1):
        c.MaxPool(x, results=2, kernel_shape=[3, 2], pads=[1, 1, 1, 0], storage_order=order)
    c.MaxPool(x, results=2, kernel_shape=[2, 2], strides=[2, 3], dilations=[2, 1], ceil_mode=1)
    c.MaxPool(x, results=2, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER")
    c.MaxPool(c.input(2, 17, "W"), results=2, kernel_shape=[3], strides=[2])
    c.MaxPool(c.input(1, 2, 3, "H", 4), results=2, kernel_shape=[2, 2, 3], storage_order=1)
    c.check(load, *IMAGES)


def test_unpooling(load, rng):
    c = Cases(rng)
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    pooled = c.MaxPool(c.input("N", 3, "H", 9), results=2, inner=True, **window)
    c.MaxUnpool(*pooled, **window)
    c.check(load, {"N": 2, "H": 6}, {"N": 1, "H": 2})


def test_columns_to_image(load, rng):
    c = Cases(rng)
    c.Col2Im(c.input("N", 3 * 6, 4 * 4), ints(5, 6), ints(2, 3))
    spread = {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 2, 1]}
    c.Col2Im(c.input("N", 19 * 4, 4 * 3), c.given(ints(6, 7)), c.given(ints(2, 2)), **spread)
    c.Col2Im(c.input(1, 2 * 3, 5), ints(7), ints(3))
    c.Col2Im(c.input(1, 4, 2 * 4 * 4), ints(3, 4, 5), ints(2, 1, 2))
    c.check(load, {"N": 1}, {"N": 3})
