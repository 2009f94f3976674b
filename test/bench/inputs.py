"""Realistic inputs, since both rounding error and speed depend on the values."""

import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from tokenizers import Tokenizer

from bench.cache import download

PASSAGE = (
    "The foundry opens before dawn, when the furnaces have held their heat all night and the yard "
    "is still cold. Scrap copper arrives by barge, is sorted by hand, and goes into the crucible "
    "with a measure of tin. By seven the melt is ready. Two workers tip it into iron moulds, skim "
    "off the slag, and leave each ingot to cool under a layer of dry sand. In the afternoon an "
    "inspector weighs the bars, stamps a number on every one, and sends them by train to a town "
    "where church bells have been cast since 1642. Few of those who hear the bells on a Sunday "
    "know how far the metal has travelled, or how many kettles and cables it has been before."
)


def images(count: int, height: int, width: int, seed: int = 0) -> NDArray[np.float32]:
    """NCHW noise with a photograph's 1/f spectrum and related channels, at unit variance."""
    rng = np.random.default_rng(seed)
    brightness = rng.standard_normal((count, 1, height, width))
    noise = brightness + 0.5 * rng.standard_normal((count, 3, height, width))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    spectrum = np.fft.rfft2(noise) / np.maximum(frequency, 1 / max(height, width))
    pixels = np.fft.irfft2(spectrum, s=(height, width))
    normalised: NDArray[np.float32] = (pixels / pixels.std()).astype(np.float32)
    return normalised


def rendered(text: str, size: int) -> Image.Image:
    """Dark blue text on cream paper, with a margin, in the font that comes with Pillow."""
    font, margin = ImageFont.load_default(size), size // 5
    box = ImageDraw.Draw(Image.new("L", (0, 0))).textbbox((0, 0), text, font, spacing=size)
    left, top, right, bottom = map(int, box)
    paper = Image.new("RGB", (right - left + 2 * margin, bottom - top + 2 * margin), "ivory")
    ImageDraw.Draw(paper).text((margin - left, margin - top), text, "navy", font, spacing=size)
    return paper


def planes(pictures: list[Image.Image], height: int, width: int) -> NDArray[np.float32]:
    """The top left of each picture, which repeats if it is too small, as NCHW from -1 to 1."""
    pixels = [
        np.asarray(picture).take(range(height), 0, mode="wrap").take(range(width), 1, mode="wrap")
        for picture in pictures
    ]
    # A scan has grain. Without it, rounding errors in a sum over the paper would all have one sign.
    grain = np.random.default_rng(0).uniform(0.94, 1, (len(pictures), 3, height, width))
    return np.ascontiguousarray(np.transpose(pixels, (0, 3, 1, 2)) * grain / 127.5 - 1, np.float32)


def lines(count: int, height: int, width: int) -> NDArray[np.float32]:
    """Images that are each filled by another line of text."""
    texts = [PASSAGE[7 * row % 500 :][:100] for row in range(count)]
    return planes([rendered(text, height * 3 // 4) for text in texts], height, width)


def pages(count: int, height: int, width: int) -> NDArray[np.float32]:
    """Images of a paragraph, each in larger type."""
    return planes(
        [rendered(textwrap.fill(PASSAGE, 60), 18 + 4 * i) for i in range(count)], height, width
    )


def passage_ids(repository: str) -> list[int]:
    tokenizer = Tokenizer.from_file(str(download(repository, "tokenizer.json"))).compile()
    return [token for token in tokenizer.encode(PASSAGE).ids if token != 0]


def excerpts(ids: list[int], batch: int, length: int) -> NDArray[np.int64]:
    """Rows that each start further into the text, which repeats if it is too short."""
    places = 7 * np.arange(batch)[:, None] + np.arange(length)
    return np.array(ids, np.int64)[places % len(ids)]


def tokens(
    repository: str, length: int, padding: int = 0, batch: int = 1
) -> dict[str, NDArray[Any]]:
    """A BERT model's inputs. The first row ends in `padding` masked tokens, and others in more."""
    start, *words, separator = passage_ids(repository)
    ids = np.hstack([np.full((batch, 1), start), excerpts(words, batch, length - 1)])
    for index, row in enumerate(ids):
        used = max((length - padding) * (batch - index) // batch, 1)
        row[used - 1], row[used:] = separator, 0
    return {
        "input_ids": ids,
        "attention_mask": (ids != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def speech(samples: int, rate: int, seed: int = 0) -> NDArray[np.float32]:
    """Syllables of a voice, as harmonics of a gliding pitch under moving formants."""
    rng = np.random.default_rng(seed)
    time = np.arange(samples) / rate + seed
    pitch = 130 + 30 * np.sin(5 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = [550 + 200 * np.sin(11 * time), 1500 + 500 * np.sin(7 * time), 2600]
    voice = sum(
        np.sin(harmonic * phase) / harmonic / (1 + ((harmonic * pitch - formant) / 90) ** 2)
        for harmonic in range(1, 24)
        for formant in formants
    )
    signal = np.maximum(np.sin(12 * time), 0) * voice + 0.002 * rng.standard_normal(samples)
    return np.asarray(signal, np.float32)


def log_mel(sound: NDArray[np.float32]) -> NDArray[np.float32]:
    """80 mel bands for each 10 ms of sound at 16 kHz, on the scale that Whisper uses."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, 200), 400)[:-1:160]
    power = np.abs(np.fft.rfft(frames * np.hanning(400))) ** 2
    # The mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
    mels = np.linspace(0, 45.25, 82)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(400, 1 / 16000)
    bands = [
        np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(80)
    ]
    level = np.log10(np.maximum(np.array(bands) @ power.T, 1e-10))
    return np.asarray(np.maximum(level, level.max() - 8) / 4 + 1, np.float32)
