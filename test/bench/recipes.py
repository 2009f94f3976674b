"""How each kind of model is presented to PyTorch's exporters: its tensors and their dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import timm
import torch
import transformers

from bench.inputs import images

# An example of the input, and the names of its dynamic axes.
Input = tuple[Any, dict[int, str]]

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}
TEXT_AXES = {0: "batch", 1: "sequence"}


@dataclass(frozen=True)
class Recipe:
    model: Any
    inputs: dict[str, Input]
    outputs: list[str]
    # Takes the inputs in order and gives the outputs in order.
    forward: Callable[..., Sequence[Any]]
    seeded: bool = False


def ones(*shape: int) -> Any:
    return torch.ones(shape, dtype=torch.int64)


def padding_mask(*shape: int) -> Any:
    """A mask that hides something, since a model may skip one that does not."""
    mask = ones(*shape)
    mask[-1, ..., -2:] = 0
    return mask


def seeded_classifier(architecture: str) -> Any:
    """Random weights, with batch norms that have measured them, as they would after training."""
    torch.manual_seed(0)
    model = timm.create_model(architecture)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, 0.5, 0.5)
            module.momentum = None
        # A layer scale starts near zero, which would hide any error in its block.
        if getattr(module, "gamma", None) is not None:
            torch.nn.init.uniform_(module.gamma, 0.2, 1)
    with torch.no_grad():
        model.train()(torch.from_numpy(images(16, 224, 224, seed=1)))
    return model


def classifier(repository: str, batch: int = 2, axes: dict[int, str] = IMAGE_AXES) -> Recipe:
    name = repository.removeprefix("timm/")
    try:
        model, seeded = timm.create_model(name, pretrained=True), False
    except OSError:
        print(f"{repository} cannot be downloaded, so its weights will be seeded")
        model, seeded = seeded_classifier(name), True
    inputs = {"image": (torch.zeros(batch, 3, 224, 224), axes)}
    return Recipe(model, inputs, ["logits"], lambda image: [model(image)], seeded)


def bert(repository: str) -> Recipe:
    model = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    inputs = {name: (padding_mask(2, 16), TEXT_AXES) for name in names}
    return Recipe(model, inputs, ["last_hidden_state"], lambda *given: model(*given)[:1])


def vit(repository: str) -> Recipe:
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    inputs = {"pixel_values": (torch.zeros(2, 3, 64, 96), IMAGE_AXES)}
    return Recipe(model, inputs, ["logits"], lambda x: model(x, interpolate_pos_encoding=True)[:1])


def detr(repository: str) -> Recipe:
    model = transformers.AutoModelForObjectDetection.from_pretrained(repository)
    inputs = {
        "pixel_values": (torch.zeros(2, 3, 160, 224), IMAGE_AXES),
        "pixel_mask": (padding_mask(2, 160, 224), {0: "batch", 1: "height", 2: "width"}),
    }
    return Recipe(model, inputs, ["logits", "pred_boxes"], lambda *given: model(*given)[:2])


def whisper_encoder(repository: str) -> Recipe:
    model = transformers.WhisperModel.from_pretrained(repository).get_encoder()
    features = torch.zeros(1, model.config.num_mel_bins, 2 * model.config.max_source_positions)
    inputs = {"input_features": (features, {0: "batch"})}
    return Recipe(model, inputs, ["last_hidden_state"], lambda given: model(given)[:1])


def whisper_decoder(repository: str) -> Recipe:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(repository)
    inputs = {
        "input_ids": (ones(2, 5), TEXT_AXES),
        "encoder_hidden_states": (
            torch.zeros(2, 30, model.config.d_model),
            {0: "batch", 1: "frames"},
        ),
    }

    def forward(ids: Any, encoded: Any) -> list[Any]:
        return [model(decoder_input_ids=ids, encoder_outputs=(encoded,), use_cache=False).logits]

    return Recipe(model, inputs, ["logits"], forward)


def gpt2(repository: str) -> Recipe:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository)
    heads, width = model.config.n_head, model.config.n_embd
    caches = [f"{i}.{part}" for i in range(model.config.n_layer) for part in ("key", "value")]
    inputs = {
        "input_ids": (ones(2, 3), TEXT_AXES),
        "attention_mask": (padding_mask(2, 8), {0: "batch", 1: "total"}),
        "position_ids": (ones(2, 3), TEXT_AXES),
    }
    for cache in caches:
        past = torch.zeros(2, heads, 5, width // heads)
        inputs[f"past_key_values.{cache}"] = (past, {0: "batch", 2: "past"})

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> list[Any]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        layers = result.past_key_values.layers
        return [result.logits, *(part for layer in layers for part in (layer.keys, layer.values))]

    return Recipe(model, inputs, ["logits", *(f"present.{cache}" for cache in caches)], forward)


RECIPES: dict[str, Callable[[str], Recipe]] = {
    "fixed_classifier": lambda repository: classifier(repository, batch=1, axes={}),
    "classifier": classifier,
    "bert": bert,
    "vit": vit,
    "detr": detr,
    "whisper_encoder": whisper_encoder,
    "whisper_decoder": whisper_decoder,
    "gpt2": gpt2,
}
