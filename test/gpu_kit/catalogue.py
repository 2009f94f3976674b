"""Which networks a kit holds, at which sizes and in which precisions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpu_kit.runner.samples import Arrays
from gpu_kit.runner.seeded import generator

ALL = ("f32", "tf32", "f16", "bf16")


def images(side: int) -> Arrays:
    """Blocks of colour under noise. Plain noise would look the same after global pooling."""
    random = generator("images")
    blocks = random.uniform(-1, 1, (3, 3, 4, 4)).repeat(side // 4, 2).repeat(side // 4, 3)
    tints = 1.5 * np.eye(3)[:, :, None, None] - 0.5
    pixels = tints + blocks + random.uniform(-0.5, 0.5, blocks.shape)
    # Few levels compress well, and these are not exact in any narrow type.
    return {"image": (np.round(pixels * 21) / 21).astype(np.float32)}


def sentences(vocabulary: int, length: int) -> Arrays:
    tokens = generator("sentences").randint(vocabulary, size=(3, length), dtype=np.int64)
    used = np.array([[length - length // 16], [length], [length // 2]])
    return {"tokens": tokens, "mask": (np.arange(length) < used).astype(np.int64)}


def vectors(length: int) -> Arrays:
    return {"rows": generator("vectors").uniform(-1, 1, (61, length)).astype(np.float32)}


@dataclass(frozen=True)
class Build:
    """A library for each precision. With several sizes, its extents are dynamic."""

    # The batch, and the length that the network's `inputs` takes.
    sizes: list[tuple[int, int]]
    precisions: tuple[str, ...] = ("f32",)


@dataclass(frozen=True)
class Network:
    # A few different rows, from which batches are drawn.
    inputs: Callable[[int], Arrays]
    builds: list[Build]
    # The names of the inputs' leading axes.
    dimensions: tuple[str, ...] = ("batch",)

    @property
    def lengths(self) -> list[int]:
        return sorted({length for build in self.builds for _, length in build.sizes})


def encoder(vocabulary: int, *builds: Build) -> Network:
    return Network(partial(sentences, vocabulary), list(builds), ("batch", "sequence"))


def is_small(network: str) -> bool:
    return network.startswith("small_")


HALF = ("f32", "f16")

# The keys are those of runner.networks.
CATALOGUE = {
    "small_resnet": Network(images, [Build([(2, 32)], HALF)]),
    "small_mobilenet": Network(images, [Build([(1, 32), (3, 32)])]),
    "small_encoder": encoder(100, Build([(2, 16)], ("f32", "bf16")), Build([(1, 7), (3, 16)])),
    "small_matmul": Network(vectors, [Build([(70, 96)], ALL)]),
    "resnet18": Network(images, [Build([(1, 224)]), Build([(32, 224)], HALF)]),
    "resnet50": Network(images, [Build([(1, 224)], HALF), Build([(32, 224)], ALL)]),
    "mobilenet_v2": Network(images, [Build([(1, 224)]), Build([(32, 224)], HALF)]),
    "minilm": encoder(
        30522,
        Build([(1, 128)]),
        Build([(32, 128)], HALF),
        Build([(1, 19), (5, 77), (32, 128)], HALF),
    ),
    "bert_base": encoder(30522, Build([(1, 128)], HALF), Build([(16, 128)], ALL)),
    "matmul": Network(vectors, [Build([(4096, 4096)], ALL)]),
}
