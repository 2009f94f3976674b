"""Models as ONNX Runtime's own quantiser and transformer optimiser leave them."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from agreement import Agreement
from onnx_cases import Cases, ints

# isort: split
# These load ONNX Runtime, which `support` has to configure first.
from onnxruntime import quantization
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def small_classifier(c):
    """Only the last node's result is an output."""
    x = c.Conv(c.input("n", 3, 12, 12), c.normal(16, 3, 3, 3) / 5, c.normal(16), pads=[1] * 4)
    x = c.MaxPool(c.Relu(x), kernel_shape=[2, 2], strides=[2, 2])
    branch = c.Conv(x, c.normal(16, 1, 3, 3) / 3, group=16, pads=[1] * 4)
    x = c.Concat(c.Add(x, c.LeakyRelu(branch)), c.Mul(branch, c.Sigmoid(branch)), axis=1)
    x = c.Reshape(c.GlobalAveragePool(x), ints(-1, 32))
    x = c.MatMul(c.Gemm(x, c.normal(24, 32) / 5, c.normal(24), transB=1), c.normal(24, 10) / 5)
    c.outputs = [x]
    return c.model()


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("QDQ", {"QuantizeLinear", "DequantizeLinear"}),
        ("QOperator", {"QLinearConv", "QLinearAdd", "QLinearConcat", "QGemm", "QLinearMatMul"}),
        ("dynamic", {"DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"}),
    ],
)
def test_quantized_classifier(load, rng, tmp_path, form, expected):
    c = Cases(rng, opset=17)
    plain, path = tmp_path / "plain.onnx", tmp_path / "quantized.onnx"
    onnx.save(small_classifier(c), plain)
    # With signed weights, ONNX Runtime's sums saturate on some CPUs.
    unsigned = quantization.QuantType.QUInt8
    if form == "dynamic":
        quantization.quantize_dynamic(plain, path, weight_type=unsigned)
    else:
        samples = iter([{"x0": c.normal(16, 3, 12, 12)}, None])
        quantization.quantize_static(
            plain,
            path,
            SimpleNamespace(get_next=lambda: next(samples)),
            quantization.QuantFormat[form],
            activation_type=unsigned,
            weight_type=unsigned,
        )
    assert expected <= operators(path)
    runs = [{"x0": c.normal(batch, 3, 12, 12)} for batch in (1, 3, 8)]
    Agreement(load, path).check_quantised(*runs)


def test_optimized_transformer(load, rng, tmp_path, minilm):
    path = tmp_path / "fused.onnx"
    options = FusionOptions("bert")
    # That would need SymPy.
    options.enable_shape_inference = False
    fused = optimize_model(
        str(minilm / "onnx" / "model.onnx"), "bert", 12, 384, options, opt_level=0
    )
    fused.save_model_to_file(str(path))
    assert {
        "Attention",
        "EmbedLayerNormalization",
        "SkipLayerNormalization",
        "BiasGelu",
    } <= operators(path)

    def sentences(batch, length):
        mask = np.arange(length) <= rng.integers(length, size=(batch, 1))
        return {
            "input_ids": rng.integers(1000, 30000, (batch, length)),
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros((batch, length), np.int64),
        }

    Agreement(load, path).check(sentences(1, 1), sentences(3, 17), sentences(2, 70))
