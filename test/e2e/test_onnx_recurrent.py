"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest

import ingot
from kernels.steps import steps_of
from onnx_cases import Cases
from support import assert_close, emitted, reference

pytestmark = pytest.mark.any_target

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
SIZES = [{"T": 5, "N": 3}, {"T": 1, "N": 1}, {"T": 23, "N": 8}]


def lengths_input(c, steps, batch):
    def draw(dims):
        most, count = dims.get(steps, steps), dims.get(batch, batch)
        return c.rng.integers(0, most + 1, count).astype(np.int32)

    return c.made(np.int32, [batch], draw)


def layer(c, op, steps="T", batch="N", features=7, hidden=19, having="", **attributes):
    """`having` names the optional inputs, as ONNX does."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = GATES[op] * hidden
    state = [batch, directions] if attributes.get("layout") else [directions, batch]
    optional = {
        "B": lambda: c.normal(directions, 2 * rows),
        "sequence_lens": lambda: lengths_input(c, steps, batch),
        "initial_h": lambda: c.input(*state, hidden),
        "initial_c": lambda: c.input(*state, hidden),
        "P": lambda: c.normal(directions, 3 * hidden),
    }
    names = list(optional)[: 5 if op == "LSTM" else 3]
    return getattr(c, op)(
        c.input(*([batch, steps] if attributes.get("layout") else [steps, batch]), features),
        c.normal(directions, rows, features) * features**-0.5,
        c.normal(directions, rows, hidden) * hidden**-0.5 / 2,
        *(optional[name]() if name in having.split() else None for name in names),
        results=3 if op == "LSTM" else 2,
        hidden_size=hidden,
        **attributes,
    )


@pytest.mark.parametrize("op", GATES)
def test_directions_states_and_lengths(load, rng, op):
    c = Cases(rng)
    layer(c, op)
    layer(c, op, hidden=32, having="B initial_h", direction="reverse")
    everything = "B sequence_lens initial_h initial_c P"
    layer(c, op, having=everything, direction="bidirectional", clip=1.5)
    layer(c, op, steps=1, batch=1, features=1, hidden=1, having=everything)
    layer(c, op, steps=4, batch=2, hidden=5, having="sequence_lens initial_c", direction="reverse")
    c.check(load, *SIZES)


def test_variants_of_the_cells(load, rng):
    c = Cases(rng, opset=7)
    layer(c, "GRU", linear_before_reset=1)
    layer(c, "GRU", having="B initial_h", linear_before_reset=1, direction="bidirectional")
    layer(c, "LSTM", having="B P initial_c", input_forget=1)
    c.check(load, *SIZES)


def test_each_activation_takes_only_its_own_parameters(load, rng):
    c = Cases(rng)
    layer(
        c,
        "LSTM",
        direction="bidirectional",
        activations=["Sigmoid", "LeakyRelu", "ScaledTanh", "HardSigmoid", "Elu", "Softsign"],
        activation_alpha=[0.3, 0.9, 0.25, 0.7],
        activation_beta=[0.6, 0.4],
    )
    layer(c, "GRU", activations=["HardSigmoid", "Relu"])
    affine = {"activation_alpha": [0.5], "activation_beta": [0.1]}
    layer(c, "GRU", activations=["Sigmoid", "Affine"], **affine)
    layer(c, "GRU", activations=["Sigmoid", "ThresholdedRelu"], activation_alpha=[0.2])
    layer(c, "RNN", activations=["Softplus"])
    layer(c, "RNN", activations=["Tanh", "Tanh"])
    c.check(load, SIZES[0])


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats_and_weights_that_are_inputs(load, rng, dtype):
    c = Cases(rng)
    given = [(c.normal(*shape) / 3).astype(dtype) for shape in [(9, 2, 5), (1, 24, 5), (1, 24, 6)]]
    sequence = c.LSTM(*map(c.given, given), hidden_size=6)
    actual = load(c.model()).run(dict(zip(c.types, given, strict=True)))[sequence]

    c.types = {name: list(x.shape) for name, x in c.types.items()}
    wide = {name: x.astype(np.float32) for name, x in zip(c.types, given, strict=True)}
    expected = reference(c.model(), wide)[sequence]
    assert actual.dtype == dtype
    # Half precision is rounded once, at the end.
    np.testing.assert_allclose(actual, expected, rtol=np.finfo(dtype).eps, atol=1e-6)


def test_batch_first(load, rng):
    c = Cases(rng)
    layers = [
        layer(c, op, having="B initial_h initial_c", direction="bidirectional", layout=1)
        for op in GATES
    ]
    inputs = c.draw(SIZES[0])
    outputs = load(c.model()).run(inputs)

    # ONNX Runtime has only the other layout.
    for source in c.nodes:
        next(a for a in source.attribute if a.name == "layout").i = 0
    c.types = {name: [shape[1], shape[0], shape[2]] for name, shape in c.types.items()}
    expected = reference(c.model(), {name: x.swapaxes(0, 1) for name, x in inputs.items()})
    for sequence, *states in layers:
        assert_close(outputs[sequence], np.moveaxis(expected[sequence], 2, 0), sequence)
        for state in states:
            assert_close(outputs[state], expected[state].swapaxes(0, 1), state)


@pytest.mark.parametrize(("steps", "batch"), [("T", "N"), (0, 2), (3, 0)])
def test_no_steps_or_no_sequences(load, rng, steps, batch):
    c = Cases(rng)
    sequence, state = layer(c, "GRU", steps, batch, having="B initial_h")
    net = load(c.model())
    for dims in [{"T": 0, "N": 2}, {"T": 3, "N": 0}]:
        x, initial = (make(dims) for make in c.makers.values())
        outputs = net.run({"x0": x, "x1": initial})
        assert outputs[sequence].shape == (x.shape[0], 1, x.shape[1], 19)
        np.testing.assert_array_equal(outputs[state], initial, strict=True)


def test_a_length_beyond_the_sequence_is_a_status(load, rng):
    c = Cases(rng)
    layer(c, "RNN", having="sequence_lens")
    net = load(c.model())
    for length in (5, -1):
        with pytest.raises(ingot.IngotError, match="sequence lengths must lie from 0 to T"):
            net.run({"x0": c.normal(4, 2, 7), "x1": np.int32([4, length])})


@pytest.mark.parametrize(("op", "products"), [("RNN", 2), ("GRU", 3), ("LSTM", 2)])
@pytest.mark.cpu_only
def test_products_run_on_the_register_tile_with_weights_packed_ahead(tmp_path, rng, op, products):
    c = Cases(rng)
    layer(c, op, having="B")
    assert steps_of(c.model(), tmp_path).count("contraction") == products
    assert "ingot.transpose" not in emitted(c.model(), tmp_path, "optimized")
