"""Each rewrite fires on an ONNX model, and leaves its numbers as ONNX Runtime computes them."""

import re

import numpy as np
import pytest

from support import assert_outputs_close, emitted, make_model, node, reference, refusal

f32 = np.float32


@pytest.fixture
def check(load, tmp_path):
    """`check(model, inputs, ...)` compares the outputs and returns the optimised IR."""

    def run(model, *calls):
        net = load(model)
        for inputs in calls:
            assert_outputs_close(net.run(inputs), reference(model, inputs))
        return emitted(model, tmp_path, "optimized")

    return run


def count(ir, op):
    return len(re.findall(rf"= ingot\.{op}\b", ir))


def statistics(normal, channels):
    values = {name: normal(channels) for name in ("scale", "bias", "mean")}
    return values | {"variance": normal(channels) ** 2 + f32(0.01)}


def batch_norm(source, result):
    return node("BatchNormalization", f"{source} scale bias mean variance", result, epsilon=1e-2)


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_batch_norm_folds_into_a_convolution(check, normal, groups):
    nodes = [node("Conv", "x w b", "c", group=groups, pads=[1, 0, 1, 2]), batch_norm("c", "y")]
    weights = {"w": normal(6, 6 // groups, 3, 3), "b": normal(6)} | statistics(normal, 6)
    ir = check(make_model(nodes, {"x": ["n", 6, 7, 5]}, "y", weights), {"x": normal(2, 6, 7, 5)})
    assert count(ir, "binary") == count(ir, "binary add") == 1


def test_batch_norm_leaves_a_shared_weight_as_it_was(check, normal):
    nodes = [node("Gemm", "x w b", "p", transB=1), batch_norm("p", "q"), node("MatMul", "q w", "y")]
    weights = {"w": normal(5, 5), "b": normal(5)} | statistics(normal, 5)
    ir = check(make_model(nodes, {"x": [3, 5]}, "y", weights), {"x": normal(3, 5)})
    assert count(ir, "binary") == 1


def test_batch_norm_folds_into_weights_on_the_left(check, normal):
    nodes = [node("MatMul", "w x", "p"), batch_norm("p", "y")]
    weights = {"w": normal(4, 3)} | statistics(normal, 4)
    ir = check(make_model(nodes, {"x": [2, 3, 4]}, "y", weights), {"x": normal(2, 3, 4)})
    assert count(ir, "binary") == 1


def test_batch_norm_after_an_output_stays_apart(check, normal):
    nodes = [node("Conv", "x w", "c"), batch_norm("c", "y")]
    weights = {"w": normal(4, 3, 1, 1)} | statistics(normal, 4)
    ir = check(make_model(nodes, {"x": [1, 3, 4, 4]}, "y c", weights), {"x": normal(1, 3, 4, 4)})
    assert count(ir, "binary mul") == 1


@pytest.mark.parametrize("axes", [[-1], [1], [1, 2]], ids=str)
def test_layer_norm(check, normal, axes):
    nodes = [
        node("ReduceMean", "x axes", "mean"),
        node("Sub", "x mean", "d"),
        node("Pow", "d two", "square"),
        node("ReduceMean", "square axes", "variance"),
        node("Add", "variance epsilon", "sum"),
        node("Sqrt", "sum", "root"),
        node("Div", "d root", "y"),
    ]
    constants = {"axes": np.int64(axes), "two": f32(2), "epsilon": f32(0.1)}
    model = make_model(nodes, {"x": ["n", 5, 19]}, "y mean", constants)
    assert count(check(model, {"x": normal(3, 5, 19) + 10}), "layer_norm") == 1


def test_gelu(check, normal):
    nodes = [
        node("Div", "x root", "u"),
        node("Erf", "u", "erf"),
        node("Add", "erf one", "gate"),
        node("Mul", "x gate", "p"),
        node("Mul", "p half", "y"),
    ]
    constants = {"root": f32(2**0.5), "one": f32(1), "half": f32(0.5)}
    ir = check(make_model(nodes, {"x": [99]}, "y", constants), {"x": 3 * normal(99)})
    assert (count(ir, "unary gelu"), count(ir, "binary")) == (1, 0)


MASKS = {
    "none": [node("Identity", "scaled", "masked")],
    "added": [node("Where", "keep zero fill", "bias"), node("Add", "bias scaled", "masked")],
    "twice": [
        node("Where", "keep three fill", "bias"),
        node("Add", "scaled bias", "once"),
        node("Add", "bias once", "masked"),
    ],
    "kept": [node("Where", "keep scaled fill", "masked")],
    "filled": [node("Not", "keep", "hide"), node("Where", "hide fill scaled", "masked")],
}


@pytest.mark.parametrize(
    ("mask", "fill", "zero_nan"),
    [
        ("none", 0, False),
        ("added", -np.inf, True),
        ("added", np.finfo(f32).min, False),
        ("twice", 2, False),
        ("kept", -2, False),
        ("filled", -np.inf, True),
    ],
)
def test_attention(check, normal, rng, mask, fill, zero_nan):
    nodes = [
        node("MatMul", "q k", "scores"),
        node("Div", "scores three", "scaled"),
        *MASKS[mask],
        node("Softmax", "masked", "p"),
        node("Dropout", "p", "dropped"),
        node("IsNaN", "dropped", "nan"),
        node("Where", "nan zero dropped", "safe"),
        node("MatMul", "safe v" if zero_nan else "dropped v", "y"),
    ]
    declared = {"q": [2, 3, "m", 9], "k": [2, 3, 9, "n"], "v": [2, 3, "n", 5]}
    declared["keep"] = (np.bool_, [2, 1, 1, "n"])
    model = make_model(nodes, declared, "y", {"three": f32(3), "zero": f32(0), "fill": f32(fill)})
    keep = rng.random((2, 1, 1, 21)) < 0.6
    keep[1] = False
    inputs = {"q": normal(2, 3, 7, 9), "k": normal(2, 3, 9, 21), "v": normal(2, 3, 21, 5)}
    ir = check(model, inputs | {"keep": keep})
    assert (count(ir, "attention"), count(ir, "softmax")) == (1, 0)


def test_attention_with_heads_in_the_batch(check, normal):
    nodes = [
        node("MatMul", "q k", "scores"),
        node("Reshape", "scores split", "heads"),
        node("Add", "heads bias", "sum"),
        node("Reshape", "sum joined", "flat"),
        node("Softmax", "flat", "p"),
        node("MatMul", "p v", "y"),
    ]
    inputs = {"q": normal(6, 4, 8), "k": normal(6, 8, 5), "v": normal(6, 5, 8)}
    inputs["bias"] = normal(2, 1, 4, 5)
    shapes = {"split": np.int64([2, 3, 4, 5]), "joined": np.int64([6, 4, 5])}
    assert count(check(make_model(nodes, inputs, "y", shapes), inputs), "attention") == 1


@pytest.mark.parametrize("biased", ["qkv", "qv"])
def test_products_of_one_input_merge(check, normal, biased):
    nodes, weights = [], {}
    for name, width in zip("qkv", (20, 7, 33), strict=True):
        weights |= {f"w{name}": normal(11, width), f"b{name}": normal(width)}
        nodes.append(node("MatMul", f"x w{name}", f"p{name}"))
        if name in biased:
            nodes.append(node("Add", f"p{name} b{name}", name))
        else:
            nodes.append(node("Relu", f"p{name}", name))
    ir = check(make_model(nodes, {"x": [2, "n", 11]}, "q k v", weights), {"x": normal(2, 5, 11)})
    assert count(ir, "packed_matmul") == 1


@pytest.mark.parametrize(("batch", "declared"), [(1, 1), (2, "n")])
def test_a_cnn_changes_layout_only_at_its_edges(check, normal, batch, declared):
    nodes = [
        node("Conv", "x w", "a"),
        node("PRelu", "a slope", "b"),
        node("GlobalAveragePool", "b", "squeezed"),
        node("Conv", "squeezed excite", "logits"),
        node("Sigmoid", "logits", "gate"),
        node("Mul", "b gate", "c"),
        node("Pad", "c pads fill", "d"),
        node("MaxPool", "d", "e", kernel_shape=[2, 4]),
        node("Slice", "e starts ends axes steps", "f"),
        node("Concat", "f a", "g", axis=1),
        node("Gather", "g rows", "h", axis=2),
        node("Conv", "h last", "y"),
    ]
    weights = {
        "w": normal(8, 3, 1, 1),
        "slope": normal(8, 1, 1),
        "excite": normal(8, 8, 1, 1),
        "last": normal(4, 11, 1, 1),
        "pads": np.int64([0, 0, 1, 2, 0, 0, 0, 1]),
        "fill": f32(0.5),
        "starts": np.int64([6]),
        "ends": np.int64([0]),
        "axes": np.int64([1]),
        "steps": np.int64([-2]),
        "rows": np.int64([4, 0, -1, 2]),
    }
    model = make_model(nodes, {"x": [declared, 3, 5, 6]}, "y", weights)
    assert count(check(model, {"x": normal(batch, 3, 5, 6)}), "transpose") == 2


def test_a_feature_pyramid_stays_channels_last(check, normal):
    nodes = [
        node("Conv", "x w", "fine"),
        node("Conv", "fine down", "a", strides=[2, 3]),
        node("Relu", "a", "coarse"),
        node("Resize", ["coarse", "", "scales"], "wide", mode="nearest"),
        node("Add", "fine wide", "sum"),
        node("Conv", "sum w", "y"),
    ]
    weights = {"w": normal(4, 4, 1, 1), "down": normal(4, 4, 2, 3), "scales": f32([1, 1, 2, 3])}
    model = make_model(nodes, {"x": ["n", 4, 6, 12]}, "y", weights)
    assert count(check(model, {"x": normal(2, 4, 6, 12)}), "transpose") == 2


@pytest.mark.parametrize("seed", range(8))
def test_layout_of_random_graphs(check, seed):
    """All extents are equal, so only values show a wrong axis. Whole numbers keep sums exact."""
    rng = np.random.default_rng(seed)
    constants = {"w": rng.integers(-99, 99, (3, 1, 3, 3)).astype(f32)}
    nodes, values = [], ["x", "y"]

    def integers(*numbers):
        name = f"c{len(constants)}"
        constants[name] = np.int64(numbers)
        return name

    for step in range(14):
        a, b = values[-1], rng.choice([*values, "w"])
        axis = int(rng.integers(4))
        t, u, result = f"t{step}", f"u{step}", f"v{step}"
        nodes.append(node("Transpose", a, t, perm=rng.permutation(4).tolist()))
        t = rng.choice([a, t])
        choices = [
            [node("Sub", [t, b], result)],
            [node("ReduceMax", [t, integers(axis)], u), node("Sub", [u, a], result)],
            [node("Gather", [t, integers(2, 0, 0)], result, axis=axis)],
            [
                node("Concat", [t, a], u, axis=axis),
                node("Slice", [u, integers(1), integers(6), integers(axis), integers(2)], result),
            ],
            [
                node("ReduceSum", [t, integers(axis)], u, keepdims=0),
                node("Unsqueeze", [u, integers(rng.integers(4))], f"{u}_wide"),
                node("Add", [f"{u}_wide", a], result),
            ],
        ]
        nodes += choices[rng.integers(len(choices))]
        values.append(result)
    inputs = {name: rng.integers(-99, 99, (3, 3, 3, 3)).astype(f32) for name in "xy"}
    check(make_model(nodes, inputs, [values[8], values[-1]], constants), inputs)


@pytest.mark.parametrize(("fill", "pads_left"), [(0, 0), (1, 1)])
def test_only_zero_padding_merges_into_a_convolution(check, normal, fill, pads_left):
    nodes = [node("Pad", "x pads fill", "p"), node("Conv", "p w", "y", strides=[2, 2])]
    weights = {"pads": np.int64([0, 0, 0, 3, 0, 0, 1, 2]), "fill": f32(fill)}
    model = make_model(nodes, {"x": [1, 4, 6, 7]}, "y", weights | {"w": normal(5, 4, 2, 2)})
    ir = check(model, {"x": normal(1, 4, 6, 7)})
    assert len(re.findall(r"ingot\.pad .*low <0, 0, 0, 3>", ir)) == pads_left


def test_broadcasts_sink_also_where_run_time_finds_an_extent_of_one(check, normal):
    nodes = [
        node("Shape", "x", "shape"),
        node("Expand", "row shape", "wide"),
        node("Exp", "wide", "e"),
        node("Mul", "e one", "p"),
        node("Add", "p other", "y"),
    ]
    declared = {"x": ["m", "n"], "row": [1, "n"], "other": ["k", 1]}
    calls = [
        {"x": normal(m, 5), "row": normal(1, 5), "other": normal(k, 1)}
        for m, k in [(3, 3), (1, 3), (3, 1)]
    ]
    assert count(check(make_model(nodes, declared, "y", {"one": f32(1)}), *calls), "binary") == 1


def test_work_on_weights_is_done_by_the_compiler(check, normal):
    nodes = [
        node("MatMul", "a b", "update"),
        node("Add", "w update", "sum"),
        node("Tanh", "sum", "merged"),
        node("MatMul", "x merged", "y"),
    ]
    weights = {"w": normal(40, 50), "a": normal(40, 3), "b": normal(3, 50), "unread": normal(99)}
    ir = check(make_model(nodes, {"x": [2, 40]}, "y merged", weights), {"x": normal(2, 40)})
    assert (count(ir, "packed_matmul"), count(ir, "unary"), ir.count("ingot.global")) == (1, 0, 2)
    assert "startup" not in ir


def test_an_outer_product_of_weights_is_not_stored(check, normal):
    nodes = [node("Mul", "column row", "outer"), node("Add", "x outer", "y")]
    model = make_model(nodes, {"x": [1]}, "y", {"column": normal(300, 1), "row": normal(300)})
    assert count(check(model, {"x": normal(1)}), "binary mul") == 1


def test_a_constant_index_out_of_range_fails_the_compile(normal, tmp_path):
    nodes = [node("Gather", "table indices", "rows"), node("Add", "x rows", "y")]
    weights = {"table": normal(99), "indices": np.arange(100)}
    assert "out of range" in refusal(make_model(nodes, {"x": [100]}, "y", weights), tmp_path)


@pytest.mark.parametrize("token", [0, -1])
def test_only_the_token_that_is_read_is_computed(check, normal, token):
    nodes = [
        *(node("MatMul", f"x w{name}", name) for name in "qkv"),
        *(node("Reshape", f"{name} heads", f"{name}s") for name in "qkv"),
        *(node("Transpose", f"{name}s", f"{name}t", perm=[0, 2, 1, 3]) for name in "qv"),
        node("Transpose", "ks", "kt", perm=[0, 2, 3, 1]),
        node("MatMul", "qt kt", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights vt", "mixed"),
        node("Transpose", "mixed", "back", perm=[0, 2, 1, 3]),
        node("Reshape", "back tokens", "joined"),
        node("Add", "joined x", "sum"),
        node("LayerNormalization", "sum scale", "normal"),
        node("MatMul", "normal wo", "out"),
        node("Add", "out sum", "all"),
        node("Gather", "all token", "y", axis=1),
    ]
    weights = {f"w{name}": normal(12, 12) / 4 for name in "qkvo"} | {"scale": normal(12)}
    shapes = {"heads": [0, 0, 3, 4], "tokens": [0, 0, 12], "token": token}
    weights |= {name: np.array(value, np.int64) for name, value in shapes.items()}
    model = make_model(nodes, {"x": ["b", "n", 12], "mask": ["b", 1, "n", "n"]}, "y", weights)
    calls = ({"x": normal(b, n, 12), "mask": normal(b, 1, n, n)} for b, n in [(2, 7), (1, 1)])
    ir = check(model, *calls)
    assert re.search(r"ingot\.attention .* -> tensor<\?x3x1x4xf32", ir)
    assert len(re.findall(r"ingot\.packed_matmul .* -> tensor<\?x1x12xf32", ir)) == 2


def test_maps_and_tokens_share_one_layout(check, normal):
    nodes = [
        node("Conv", "x w", "map"),
        node("Reshape", "map flat", "rows"),
        node("Transpose", "rows", "tokens", perm=[0, 2, 1]),
        node("MatMul", "tokens m", "mixed"),
        node("Transpose", "mixed", "columns", perm=[0, 2, 1]),
        node("Reshape", "columns square", "again"),
        node("Conv", "again w", "y"),
    ]
    weights = {"w": normal(4, 4, 1, 1), "m": normal(4, 4)}
    weights |= {"flat": np.array([0, 4, 15]), "square": np.array([0, 4, 5, 3])}
    ir = check(make_model(nodes, {"x": ["n", 4, 3, 5]}, "y", weights), {"x": normal(2, 4, 3, 5)})
    assert count(ir, "transpose") == 2
