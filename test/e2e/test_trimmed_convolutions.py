"""A convolution skips the positions that the pool after it never reads."""

import re

import numpy as np
import pytest

from support import assert_outputs_close, emitted, make_model, node, reference


@pytest.mark.parametrize(
    ("taps", "conv", "kind", "pool", "bias_rows", "computed"),
    [
        (5, {"pads": [2] * 4}, "MaxPool", {}, 1, "12x15"),
        (3, {"pads": [1] * 4}, "AveragePool", {}, 1, "13x15"),
        (3, {"pads": [1, 1, 3, 2], "strides": [2, 2]}, "MaxPool", {}, 1, "7x9"),
        (5, {"pads": [2] * 4}, "AveragePool", {"pads": [2, 1, 0, 0]}, 1, "13x14"),
        (5, {"pads": [2] * 4}, "MaxPool", {"ceil_mode": 1}, 1, "14x16"),
        (5, {"pads": [2] * 4}, "MaxPool", {}, 14, "14x16"),
    ],
)
def test_trimming_keeps_the_numbers(
    load, tmp_path, rng, taps, conv, kind, pool, bias_rows, computed
):
    shapes = {"w": (19, 16, taps, taps), "b": (19, bias_rows, 1)}
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    nodes = [
        node("Conv", "x w", "c", **conv),
        node("Add", "b c", "s"),
        node("Relu", "s", "r"),
        node(kind, "r", "y", kernel_shape=[3, 3], strides=[3, 3], **pool),
    ]
    model = make_model(nodes, {"x": ["n", 16, 14, 16]}, "y", weights)
    inputs = {"x": rng.standard_normal((2, 16, 14, 16), np.float32)}
    assert_outputs_close(load(model).run(inputs), reference(model, inputs))

    assert re.search(
        rf"ingot\.pool .*\(tensor<\?x{computed}x19x", emitted(model, tmp_path, "optimized")
    )
