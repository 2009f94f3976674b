"""Large models from both of PyTorch's exporters. One library of each serves every size."""

import numpy as np
import pytest

from agreement import Agreement
from bench.exports import EXPORTS, exported
from bench.inputs import excerpts, images, passage_ids, tokens
from bench.models import MODELS, spectrograms
from support import reference

pytestmark = pytest.mark.full


def text(name, batch, length):
    return excerpts(passage_ids(EXPORTS[name].repository), batch, length)


@pytest.mark.parametrize("name", MODELS)
def test_benchmark_model(load, name):
    model = MODELS[name]
    Agreement(load, model.source().file, *model.compile_flags).check(model.inputs())


@pytest.mark.parametrize("name", ["minilm", "bert_base"])
def test_sentence_encoder(load, name):
    sizes = [(1, 1, 0), (1, 7, 0), (3, 33, 4), (1, 128, 8), (8, 512, 0), (2, 2, 0)]
    repository = EXPORTS[name].repository
    runs = [tokens(repository, length, padding, batch) for batch, length, padding in sizes]
    Agreement(load, exported(name)).check(*runs)


def test_resnet(load):
    sizes = [(1, 224, 224), (3, 97, 161), (1, 1, 1), (2, 32, 320)]
    Agreement(load, exported("resnet50_dynamic")).check(*({"image": images(*s)} for s in sizes))


def test_vit(load):
    sizes = [(1, 224, 224), (3, 64, 112), (2, 16, 16), (1, 250, 135)]
    Agreement(load, exported("vit_base")).check(*({"pixel_values": images(*s)} for s in sizes))


def test_detr(load):
    def padded(batch, height, width):
        """Images of falling size, padded to that of the first."""
        mask = np.zeros((batch, height, width), np.int64)
        for index, image in enumerate(mask):
            image[: height - 21 * index, : width - 37 * index] = 1
        pixels = images(batch, height, width) * mask[:, None].astype(np.float32)
        return {"pixel_values": pixels, "pixel_mask": mask}

    sizes = [(1, 480, 640), (2, 199, 301), (3, 128, 160), (1, 32, 32)]
    Agreement(load, exported("detr")).check(*(padded(*size) for size in sizes))


def test_whisper_encoder(load):
    Agreement(load, exported("whisper_encoder")).check(*map(spectrograms, [1, 3, 2]))


def test_whisper_decoder(load):
    encoded = reference(exported("whisper_encoder"), spectrograms(2))["last_hidden_state"]
    runs = [
        {
            "input_ids": text("whisper_decoder", batch, length),
            "encoder_hidden_states": encoded[:batch, :frames].copy(),
        }
        for batch, length, frames in [(1, 1, 1500), (2, 19, 1500), (1, 448, 301), (2, 4, 1)]
    ]
    Agreement(load, exported("whisper_decoder")).check(*runs)


@pytest.mark.parametrize("name", ["distilgpt2", "distilgpt2_traced"])
def test_gpt2_from_an_empty_cache(load, name):
    model = Agreement(load, exported(name))
    caches = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    carried = {f"past_key_values.{cache}": f"present.{cache}" for cache in caches}
    for batch, lengths in [(1, [1, 1, 1]), (1, [70, 1, 1, 5]), (3, [9, 1, 18])]:
        ids = text(name, batch, sum(lengths))
        # Later rows are padded on the left, as for generation.
        mask = (np.arange(sum(lengths)) >= 2 * np.arange(batch)[:, None]).astype(np.int64)
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)
        chunks = [
            {
                "input_ids": ids[:, end - length : end].copy(),
                "attention_mask": mask[:, :end].copy(),
                "position_ids": positions[:, end - length : end].copy(),
            }
            for length, end in zip(lengths, np.cumsum(lengths), strict=True)
        ]
        empty = dict.fromkeys(carried, np.zeros((batch, 12, 0, 64), np.float32))
        model.check_stream(empty, chunks, carried)
