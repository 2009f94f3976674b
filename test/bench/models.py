"""The benchmark's models, under their names in `bench.exports`, and the sizes they are timed at."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.exports import EXPORTS
from bench.inputs import images, tokens
from support import Tensors

# Published as ONNX, so the demo and the default tests can use it without PyTorch.
MINILM = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Model:
    # Inputs of the given size, which has an extent for each dimension.
    inputs_at: Callable[..., Tensors]
    size: tuple[int, ...] = ()
    dimensions: tuple[str, ...] = ()

    def inputs(self) -> Tensors:
        return self.inputs_at(*self.size)

    @property
    def compile_flags(self) -> list[str]:
        fixed = zip(self.dimensions, self.size, strict=True)
        return [f"--dim={name}={extent}" for name, extent in fixed]


def encoder(name: str) -> Model:
    def inputs_at(batch: int, length: int) -> Tensors:
        return tokens(EXPORTS[name].repository, length, padding=length // 16, batch=batch)

    return Model(inputs_at, (1, 128), ("batch", "sequence"))


FIXED_CLASSIFIER = Model(lambda: {"image": images(1, 224, 224)})

MODELS = {
    "resnet18": FIXED_CLASSIFIER,
    "resnet50": FIXED_CLASSIFIER,
    "mobilenet_v2": FIXED_CLASSIFIER,
    "minilm": encoder("minilm"),
    "bert_base": encoder("bert_base"),
}

DYNAMIC_MODELS = {
    "resnet50_dynamic": Model(
        lambda *size: {"image": images(*size)}, (1, 224, 224), ("batch", "height", "width")
    ),
    "minilm": MODELS["minilm"],
}
