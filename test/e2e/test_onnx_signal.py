"""Fourier transforms against NumPy, windows against ONNX Runtime, and noise by its statistics."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from onnx_cases import Cases
from support import assert_outputs_close, make_model, node


def as_parts(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [1, 7, 37, 400, 2048, "given"])
def test_dft(load, rng, length):
    c = Cases(rng)
    n = 12 if length == "given" else length
    operands = c.given(np.int64(n)) if length == "given" else np.int64(n), np.int64(1)
    real, pairs = c.normal(2, 30, 3, 1), c.normal(2, 30, 3, 2)
    x, z = real[..., 0].astype(np.float64), pairs.astype(np.float64) @ [1, 1j]
    real, pairs = c.given(real), c.given(pairs)
    expected = {
        c.DFT(pairs, *operands): as_parts(np.fft.fft(z, n, 1)),
        c.DFT(pairs, *operands, inverse=1): as_parts(np.fft.ifft(z, n, 1)),
        c.DFT(real, *operands, onesided=1): as_parts(np.fft.rfft(x, n, 1)),
        c.DFT(pairs, *operands, inverse=1, onesided=1): as_parts(np.fft.irfft(z, n, 1))[..., :1],
    }
    inputs = c.draw({})
    assert_outputs_close(load(c.model()).run(inputs), expected)


def test_stft(load, rng):
    c = Cases(rng)
    x = c.input(2, "samples", 1)
    c.STFT(x, np.int64(16), c.normal(64))
    c.STFT(x, c.given(np.int64(5)), None, c.given(np.int64(12)), onesided=0)
    c.check(load, {"samples": 64}, {"samples": 203})


def test_windows(load, rng):
    c = Cases(rng)
    for size in (np.int64(9), c.given(np.int32(400))):
        for periodic in (0, 1):
            c.each("BlackmanWindow HammingWindow HannWindow", size, periodic=periodic)
    c.HannWindow(np.int64(5), output_datatype=TensorProto.DOUBLE)
    for bands, length in [(8, 16), (40, 400)]:
        sizes = c.given(np.int64(bands)), np.int64(length), np.int64(16000)
        c.MelWeightMatrix(*sizes, np.float32(20), c.given(np.float32(7600)))
    c.check(load)


def noise_model():
    nodes = [
        node("RandomNormalLike", "x", "a"),
        node("RandomNormalLike", "x", "b"),
        node("RandomNormal", "", "c", shape=[400, 500], mean=3.0, scale=0.5, seed=1.0, dtype=11),
    ]
    return make_model(nodes, {"x": ["n", 500]}, "a b c")


def test_noise_is_normal_and_independent(load):
    net = load(noise_model())
    first, second = (net.run({"x": np.zeros((400, 500), np.float32)}) for _ in range(2))
    assert (first["a"].dtype, first["c"].dtype) == (np.float32, np.float64)
    draws = [x.ravel() for r in (first, second) for x in (r["a"], r["b"], (r["c"] - 3) / 0.5)]
    error = 1 / math.sqrt(draws[0].size)
    for draw in draws:
        assert abs(draw.var() - 1) < 5 * math.sqrt(2) * error
        for bound in np.linspace(-3.5, 3.5, 15):
            share = (1 + math.erf(bound / math.sqrt(2))) / 2
            assert abs(np.mean(draw < bound) - share) < 5 * math.sqrt(share * (1 - share)) * error
    correlations = np.corrcoef([*draws, np.roll(draws[0], 1), np.roll(draws[0], 500)])
    assert np.abs(correlations - np.eye(8)).max() < 5 * error


def test_noise_repeats_in_a_new_instance_with_any_thread_count(load):
    inputs = {"x": np.zeros((300, 500), np.float32)}
    one, two = (load(noise_model(), threads=threads).run(inputs) for threads in (1, 2))
    for name in one:
        np.testing.assert_array_equal(one[name], two[name])
