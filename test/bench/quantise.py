"""int8 forms of the benchmark's models, made by ONNX Runtime's quantiser as a user would."""

from collections.abc import Iterator
from pathlib import Path

from bench.exports import Source, from_pytorch, made
from bench.inputs import images
from support import Tensors

CALIBRATION_IMAGES = 8


class Calibration:
    def __init__(self) -> None:
        self._batches: Iterator[Tensors] = (
            {"image": images(1, 224, 224, seed)} for seed in range(1, 1 + CALIBRATION_IMAGES)
        )

    def get_next(self) -> Tensors | None:
        return next(self._batches, None)


def statically_quantised(name: str) -> Source:
    """An image classifier as QDQ, per channel, with unsigned activations as x86 engines prefer."""
    original = from_pytorch(name)

    def quantise(folder: Path) -> None:
        from onnxruntime import quantization

        quantization.quantize_static(
            original.file,
            folder / "model.onnx",
            Calibration(),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )

    return Source(made(f"{name}_int8", quantise) / "model.onnx", original.weights)


def dynamically_quantised(name: str) -> Source:
    original = from_pytorch(name)

    def quantise(folder: Path) -> None:
        from onnxruntime import quantization

        quantization.quantize_dynamic(original.file, folder / "model.onnx", per_channel=True)

    return Source(made(f"{name}_int8", quantise) / "model.onnx", original.weights)
