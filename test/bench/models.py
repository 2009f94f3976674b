"""The benchmark's models, and the sizes they are timed at."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.exports import (
    EXPORTS,
    Source,
    converted_from_shared,
    exported,
    from_paddle_hub,
    from_paddle_vision,
    from_pytorch,
    from_shared,
)
from bench.generation import PAST, PRESENT
from bench.inputs import excerpts, images, lines, log_mel, pages, passage_ids, speech, tokens
from bench.quantise import dynamically_quantised, statically_quantised
from support import Tensors, onnxruntime_session, run_session

# Published as ONNX, so the demo and the default tests can use it without PyTorch.
MINILM = "Xenova/all-MiniLM-L6-v2"

SILERO, RATE = "silero-vad/silero_vad.onnx", np.array(16000)

ONNX_PEERS = ("onnxruntime", "openvino", "iree")
PADDLE_PEERS = ("paddle-3", "paddle-2")


@dataclass(frozen=True)
class Model:
    title: str
    source: Callable[[], Source]
    # Inputs of the given size, which has an extent for each dimension.
    inputs_at: Callable[..., Tensors]
    size: tuple[int, ...] = ()
    dimensions: tuple[str, ...] = ()
    # Flags that give the dimensions those names, if the model does not.
    naming_flags: tuple[str, ...] = ()
    # The first gives the outputs with which all others are compared.
    peers: tuple[str, ...] = ONNX_PEERS
    # Whether a call is a whole generation, as in bench.generation.
    generates: bool = False
    # For bench.accuracy, if ONNX Runtime's difference from itself varies with the input.
    similar_sizes: tuple[tuple[int, ...], ...] = ()

    def inputs(self) -> Tensors:
        return self.inputs_at(*self.size)

    @property
    def compile_flags(self) -> list[str]:
        fixed = zip(self.dimensions, self.size, strict=True)
        return [*self.naming_flags, *(f"--dim={name}={extent}" for name, extent in fixed)]


def encoder(title: str, name: str, batch: int = 1) -> Model:
    def inputs_at(batch: int, length: int) -> Tensors:
        return tokens(EXPORTS[name].repository, length, padding=length // 16, batch=batch)

    return Model(title, partial(from_pytorch, name), inputs_at, (batch, 128), ("batch", "sequence"))


def fixed_classifier(title: str, name: str) -> Model:
    return Model(title, partial(from_pytorch, name), lambda: {"image": images(1, 224, 224)})


def classifier(title: str, name: str, batch: int = 1, input_name: str = "image") -> Model:
    return Model(
        title,
        partial(from_pytorch, name),
        lambda *size: {input_name: images(*size)},
        (batch, 224, 224),
        ("batch", "height", "width"),
    )


def spectrograms(batch: int) -> Tensors:
    """Whisper's features of a few seconds of speech each, padded with silence to 30."""
    sounds = [speech(16000 * (7 + 9 * row % 23), 16000, seed=row) for row in range(batch)]
    padded = [np.pad(sound, (0, 16000 * 30 - len(sound))) for sound in sounds]
    return {"input_features": np.stack([log_mel(sound) for sound in padded])}


def decode_step(batch: int, sequence: int, past: int, total: int) -> Tensors:
    """distilgpt2's next tokens, with the cache that the text before them leaves."""
    ids = excerpts(passage_ids(EXPORTS["distilgpt2"].repository), batch, total)

    def step(start: int, count: int) -> dict[str, NDArray[Any]]:
        return {
            "input_ids": ids[:, start : start + count].copy(),
            "attention_mask": np.ones((batch, start + count), np.int64),
            "position_ids": np.tile(np.arange(start, start + count), (batch, 1)),
        }

    session = onnxruntime_session(exported("distilgpt2"))
    empty = {
        cache.name: np.zeros((batch, cache.shape[1], 0, cache.shape[3]), np.float32)
        for cache in session.get_inputs()
        if cache.name.startswith(PAST)
    }
    outputs = run_session(session, step(0, past) | empty)
    return step(past, sequence) | {name: outputs[name.replace(PAST, PRESENT)] for name in empty}


def paddle_resnet50(title: str, environment: str) -> Model:
    return Model(
        title,
        partial(from_paddle_vision, "resnet50", environment),
        lambda batch: {"x": images(batch, 224, 224)},
        (1,),
        ("batch",),
        ("--shape=x=batch,3,224,224",),
        PADDLE_PEERS if environment == "paddle-2" else (environment,),
    )


def page_model(title: str, source: Callable[[], Source], peers: tuple[str, ...]) -> Model:
    return Model(
        title,
        source,
        lambda *size: {"x": pages(*size)},
        (1, 640, 640),
        ("batch", "height", "width"),
        ("--shape=x=batch,3,height,width",),
        peers,
    )


def line_model(
    title: str, source: Callable[[], Source], height: int, width: int, peers: tuple[str, ...]
) -> Model:
    return Model(
        title,
        source,
        lambda batch, width: {"x": lines(batch, height, width)},
        (1, width),
        ("batch", "width"),
        (f"--shape=x=batch,3,{height},width",),
        peers,
    )


def handwritten_seven() -> Tensors:
    image = np.zeros((1, 1, 28, 28), np.float32)
    image[..., 5:8, 6:22] = 255
    for row in range(8, 24):
        image[..., row, 23 - row // 2 : 26 - row // 2] = 255
    return {"Input3": image}


def voiced_chunk() -> Tensors:
    """32 ms of speech after 4 ms of context, and the state that the chunks before it leave."""
    session = onnxruntime_session(from_shared(SILERO).file)
    sound, state = speech(64 + 5 * 512, 16000)[None], np.zeros((2, 1, 128), np.float32)
    for start in range(0, 5 * 512, 512):
        inputs = {"input": sound[:, start : start + 576].copy(), "state": state, "sr": RATE}
        state = run_session(session, inputs)["stateN"]
    return inputs


MODELS = {
    "resnet18": fixed_classifier("ResNet-18", "resnet18"),
    "resnet50": fixed_classifier("ResNet-50", "resnet50"),
    "resnet50_batch8": classifier("ResNet-50, batch 8", "resnet50_dynamic", batch=8),
    "mobilenet_v2": fixed_classifier("MobileNetV2", "mobilenet_v2"),
    "efficientnet_b0": fixed_classifier("EfficientNet-B0", "efficientnet_b0"),
    "convnext_tiny": fixed_classifier("ConvNeXt-tiny", "convnext_tiny"),
    "ocr_det": page_model(
        "PP-OCRv3 detector", partial(converted_from_shared, "ppocr-det-v3"), ONNX_PEERS
    ),
    "ocr_rec": line_model(
        "PP-OCRv2 recogniser",
        partial(converted_from_shared, "ppocr-rec-v2-en"),
        32,
        320,
        ONNX_PEERS,
    ),
    "minilm": encoder("MiniLM", "minilm"),
    "minilm_batch8": encoder("MiniLM, batch 8", "minilm", batch=8),
    "bert_base": encoder("BERT-base", "bert_base"),
    "vit_base": classifier("ViT-base", "vit_base", input_name="pixel_values"),
    "whisper_encoder": Model(
        "Whisper-tiny encoder",
        partial(from_pytorch, "whisper_encoder"),
        spectrograms,
        (1,),
        ("batch",),
    ),
    "distilgpt2_step": Model(
        "distilgpt2 decode step",
        partial(from_pytorch, "distilgpt2"),
        decode_step,
        (1, 1, 127, 128),
        ("batch", "sequence", "past", "total"),
    ),
}

INT8_MODELS = {
    "resnet50_int8": replace(
        MODELS["resnet50"],
        title="ResNet-50, QDQ",
        source=partial(statically_quantised, "resnet50"),
    ),
    "minilm_int8": replace(
        MODELS["minilm"],
        title="MiniLM, dynamic",
        source=partial(dynamically_quantised, "minilm"),
        similar_sizes=tuple((1, length) for length in range(121, 128)),
    ),
}

SMALL_MODELS = {
    "silero_vad": Model(
        "Silero VAD",
        partial(from_shared, SILERO),
        voiced_chunk,
        naming_flags=("--shape=input=1,576", "--shape=state=2,1,128"),
    ),
    "mnist": Model("MNIST", partial(from_shared, "mnist/mnist.onnx"), handwritten_seven),
}

PADDLE_MODELS = {
    "paddle_resnet50": paddle_resnet50("ResNet-50, .pdmodel", "paddle-2"),
    "paddle_resnet50_pir": paddle_resnet50("ResNet-50, .json", "paddle-3"),
    "ocr_det_v3": page_model(
        "PP-OCRv3 detector", partial(from_shared, "ppocr-det-v3/inference.pdmodel"), PADDLE_PEERS
    ),
    "ocr_rec_v2": line_model(
        "PP-OCRv2 recogniser",
        partial(from_shared, "ppocr-rec-v2-en/inference.pdmodel"),
        32,
        320,
        PADDLE_PEERS,
    ),
    "ocr_cls_v2": line_model(
        "PP-OCRv2 direction",
        partial(from_shared, "ppocr-cls-v2/inference.pdmodel"),
        48,
        192,
        PADDLE_PEERS,
    ),
    "ocr_orientation": line_model(
        "PP-LCNet orientation",
        partial(from_shared, "pplcnet-textline-ori/inference.json"),
        80,
        160,
        ("paddle-3",),
    ),
    # Paddle 3.3 fails on this one's nearest_interp when oneDNN is on.
    "ocr_det_v5": page_model(
        "PP-OCRv5 detector", partial(from_paddle_hub, "PP-OCRv5_mobile_det"), ("paddle-3.2",)
    ),
    "ocr_rec_v5": line_model(
        "PP-OCRv5 recogniser",
        partial(from_paddle_hub, "PP-OCRv5_mobile_rec"),
        48,
        320,
        ("paddle-3",),
    ),
}

GENERATING_MODELS = {
    name: Model(
        title,
        partial(from_pytorch, name),
        # "The secret of a good compiler is"
        lambda: {"input_ids": np.array([[464, 3200, 286, 257, 922, 17050, 318]])},
        naming_flags=(f"--state={PAST}*={PRESENT}*", "--dim=batch=1", "--dim=sequence=1:16:1024"),
        peers=("onnxruntime",),
        generates=True,
    )
    for name, title in [("distilgpt2", "distilgpt2"), ("distilgpt2_traced", "distilgpt2, traced")]
}

DYNAMIC_MODELS = {
    "resnet50_dynamic": classifier("ResNet-50", "resnet50_dynamic"),
    "minilm": MODELS["minilm"],
}
