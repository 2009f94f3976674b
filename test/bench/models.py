"""The benchmark's models, and the sizes they are timed at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bench.exports import (
    EXPORTS,
    Source,
    from_paddle_hub,
    from_paddle_vision,
    from_pytorch,
    from_shared,
)
from bench.generation import PAST, PRESENT
from bench.inputs import images, lines, pages, tokens
from support import Tensors

# Published as ONNX, so the demo and the default tests can use it without PyTorch.
MINILM = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Model:
    source: Callable[[], Source]
    # Inputs of the given size, which has an extent for each dimension.
    inputs_at: Callable[..., Tensors]
    size: tuple[int, ...] = ()
    dimensions: tuple[str, ...] = ()
    # Flags that give the dimensions those names, if the model does not.
    naming_flags: tuple[str, ...] = ()
    # By default, all that read its format.
    peers: tuple[str, ...] = ()
    # Whether a call is a whole generation, as in bench.generation.
    generates: bool = False

    def inputs(self) -> Tensors:
        return self.inputs_at(*self.size)

    @property
    def compile_flags(self) -> list[str]:
        fixed = zip(self.dimensions, self.size, strict=True)
        return [*self.naming_flags, *(f"--dim={name}={extent}" for name, extent in fixed)]


def encoder(name: str) -> Model:
    def inputs_at(batch: int, length: int) -> Tensors:
        return tokens(EXPORTS[name].repository, length, padding=length // 16, batch=batch)

    return Model(partial(from_pytorch, name), inputs_at, (1, 128), ("batch", "sequence"))


def fixed_classifier(name: str) -> Model:
    return Model(partial(from_pytorch, name), lambda: {"image": images(1, 224, 224)})


def paddle_resnet50(environment: str) -> Model:
    return Model(
        partial(from_paddle_vision, "resnet50", environment),
        lambda batch: {"x": images(batch, 224, 224)},
        (1,),
        ("batch",),
        ("--shape=x=batch,3,224,224",),
    )


def page_model(source: Callable[[], Source], *peers: str) -> Model:
    return Model(
        source,
        lambda *size: {"x": pages(*size)},
        (1, 640, 640),
        ("batch", "height", "width"),
        ("--shape=x=batch,3,height,width",),
        peers,
    )


def line_model(source: Callable[[], Source], height: int, width: int) -> Model:
    return Model(
        source,
        lambda batch, width: {"x": lines(batch, height, width)},
        (1, width),
        ("batch", "width"),
        (f"--shape=x=batch,3,{height},width",),
    )


MODELS = {
    "resnet18": fixed_classifier("resnet18"),
    "resnet50": fixed_classifier("resnet50"),
    "mobilenet_v2": fixed_classifier("mobilenet_v2"),
    "minilm": encoder("minilm"),
    "bert_base": encoder("bert_base"),
    "paddle_resnet50": paddle_resnet50("paddle-2"),
    "paddle_resnet50_pir": paddle_resnet50("paddle-3"),
    "ocr_det_v3": page_model(partial(from_shared, "ppocr-det-v3/inference.pdmodel")),
    "ocr_rec_v2": line_model(partial(from_shared, "ppocr-rec-v2-en/inference.pdmodel"), 32, 320),
    "ocr_cls_v2": line_model(partial(from_shared, "ppocr-cls-v2/inference.pdmodel"), 48, 192),
    "ocr_orientation": line_model(
        partial(from_shared, "pplcnet-textline-ori/inference.json"), 80, 160
    ),
    # Paddle 3.3 fails on this one's nearest_interp when oneDNN is on.
    "ocr_det_v5": page_model(partial(from_paddle_hub, "PP-OCRv5_mobile_det"), "paddle-3.2"),
    "ocr_rec_v5": line_model(partial(from_paddle_hub, "PP-OCRv5_mobile_rec"), 48, 320),
}

GENERATING_MODELS = {
    name: Model(
        partial(from_pytorch, name),
        # "The secret of a good compiler is"
        lambda: {"input_ids": np.array([[464, 3200, 286, 257, 922, 17050, 318]])},
        naming_flags=(f"--state={PAST}*={PRESENT}*", "--dim=batch=1", "--dim=sequence=1:16:1024"),
        generates=True,
    )
    for name in ("distilgpt2", "distilgpt2_traced")
}

DYNAMIC_MODELS = {
    "resnet50_dynamic": Model(
        partial(from_pytorch, "resnet50_dynamic"),
        lambda *size: {"image": images(*size)},
        (1, 224, 224),
        ("batch", "height", "width"),
    ),
    "minilm": MODELS["minilm"],
}
