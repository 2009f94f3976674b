"""Exports Whisper as two models that share caches, and transcribes speech as their reference.

This needs PyTorch, and runs in an environment of its own.
"""

import argparse
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bench.export import export
from bench.recipes import Recipe, ones

REPOSITORY = "openai/whisper-tiny"
# Start of transcript, English, transcribe, no timestamps.
PROMPT = [50258, 50259, 50359, 50363]


def cache_names(model: Any, prefix: str, side: str) -> list[str]:
    layers = range(model.config.decoder_layers)
    return [f"{prefix}.{i}.{side}.{part}" for i in layers for part in ("key", "value")]


def encoder(model: Any) -> Recipe:
    """Gives the keys and values that each of the decoder's layers attends to."""
    config = model.config

    def forward(features: Any) -> list[Any]:
        encoded = model.get_encoder()(features)[0]
        return [
            projection(encoded).unflatten(2, (config.decoder_attention_heads, -1)).transpose(1, 2)
            for layer in model.get_decoder().layers
            for projection in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        ]

    features = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    outputs = cache_names(model, "present", "encoder")
    return Recipe(model, {"input_features": (features, {})}, outputs, forward)


def decoder(model: Any) -> Recipe:
    config = model.config
    heads, frames = config.decoder_attention_heads, config.max_source_positions
    inputs = {"input_ids": (ones(1, 3), {1: "sequence"})}
    for side, length, axes in [("decoder", 5, {2: "past"}), ("encoder", frames, {})]:
        for name in cache_names(model, "past", side):
            inputs[name] = (torch.zeros(1, heads, length, config.d_model // heads), axes)

    def forward(ids: Any, *past: Any) -> list[Any]:
        pairs = list(zip(past[::2], past[1::2], strict=True))
        own = transformers.DynamicCache(pairs[: config.decoder_layers])
        crossed = transformers.DynamicCache(pairs[config.decoder_layers :])
        result = model(
            decoder_input_ids=ids,
            # With its keys and values in the cache, this is never read.
            encoder_outputs=(torch.zeros(1, frames, config.d_model),),
            past_key_values=transformers.EncoderDecoderCache(own, crossed),
        )
        layers = result.past_key_values.self_attention_cache.layers
        return [result.logits, *(part for layer in layers for part in (layer.keys, layer.values))]

    return Recipe(model, inputs, ["logits", *cache_names(model, "present", "decoder")], forward)


def features_of(speech: Path) -> Any:
    extractor = transformers.WhisperFeatureExtractor()
    with wave.open(str(speech)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        count = len(samples) * extractor.sampling_rate // file.getframerate()
    resampled = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    features = extractor(resampled, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    return features.input_features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="each NAME.wav in it gets a NAME.npz")
    folder = parser.parse_args().folder

    transformers.logging.set_verbosity_error()
    model = transformers.WhisperForConditionalGeneration.from_pretrained(REPOSITORY).eval()
    for speech in folder.glob("*.wav"):
        features = features_of(speech)
        tokens = model.generate(
            features, language="en", task="transcribe", return_dict_in_generate=True
        ).sequences
        settings = model.generation_config
        np.savez(
            speech.with_suffix(".npz"),
            features=features.numpy(),
            prompt=PROMPT,
            tokens=tokens[0].numpy(),
            suppressed=settings.suppress_tokens,
            suppressed_at_first=settings.begin_suppress_tokens,
        )
    export(encoder(model), folder / "encoder.onnx", "torchscript")
    export(decoder(model), folder / "decoder.onnx", "dynamo")


if __name__ == "__main__":
    main()
