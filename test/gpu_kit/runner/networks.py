"""The kit's models, in nothing but torch.nn. `seeded` scales a weight by words in its name."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .seeded import parameter


class Module(nn.Module):  # type: ignore[misc]
    """PyTorch is not installed where types are checked."""


def chain(**layers: Any) -> Any:
    return nn.Sequential(OrderedDict(layers))


def convolution(before: int, after: int, size: int, stride: int = 1, groups: int = 1) -> Any:
    conv = nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)
    return chain(conv=conv, norm=nn.BatchNorm2d(after))


def classifier(layers: Sequence[Any], channels: int, classes: int) -> Any:
    return chain(
        layers=nn.Sequential(*layers),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        head=nn.Linear(channels, classes),
    )


class ResidualBlock(Module):
    def __init__(self, before: int, width: int, after: int, stride: int) -> None:
        super().__init__()
        is_bottleneck = after != width
        layers = [convolution(before, width, 1), nn.ReLU(True)] if is_bottleneck else []
        layers += [convolution(width if is_bottleneck else before, width, 3, stride), nn.ReLU(True)]
        self.opening = nn.Sequential(*layers)
        self.residual = convolution(width, after, 1 if is_bottleneck else 3)
        keeps_shape = (before, stride) == (after, 1)
        self.linear = nn.Identity() if keeps_shape else convolution(before, after, 1, stride)

    def forward(self, x: Any) -> Any:
        return self.residual(self.opening(x)).add_(self.linear(x)).relu_()


def resnet(depths: Sequence[int], expansion: int, stem: int = 64, classes: int = 1000) -> Any:
    layers = [convolution(3, stem, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    channels = stem
    for stage, depth in enumerate(depths):
        width = stem << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            layers.append(ResidualBlock(channels, width, width * expansion, stride))
            channels = width * expansion
    return classifier(layers, channels, classes)


class InvertedBlock(Module):
    def __init__(self, before: int, after: int, expansion: int, stride: int) -> None:
        super().__init__()
        width = before * expansion
        layers = [convolution(before, width, 1), nn.ReLU6(True)] if expansion > 1 else []
        layers += [convolution(width, width, 3, stride, groups=width), nn.ReLU6(True)]
        self.opening = nn.Sequential(*layers)
        self.adds = (before, stride) == (after, 1)
        self.closing = chain(
            **{"residual" if self.adds else "linear": convolution(width, after, 1)}
        )

    def forward(self, x: Any) -> Any:
        y = self.closing(self.opening(x))
        return x + y if self.adds else y


# Each stage's expansion, channels, blocks and stride.
MOBILENET_V2 = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def mobilenet(stages: Sequence[tuple[int, int, int, int]], features: int, classes: int) -> Any:
    channels = 32
    layers = [convolution(3, channels, 3, 2), nn.ReLU6(True)]
    for expansion, after, blocks, stride in stages:
        for block in range(blocks):
            layers.append(InvertedBlock(channels, after, expansion, stride if block == 0 else 1))
            channels = after
    layers += [convolution(channels, features, 1), nn.ReLU6(True)]
    return classifier(layers, features, classes)


class EncoderLayer(Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.split = (heads, width // heads)
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.attention_residual = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, 1e-12)
        self.expand = nn.Linear(width, 4 * width)
        self.feed_residual = nn.Linear(4 * width, width)
        self.feed_norm = nn.LayerNorm(width, 1e-12)

    def forward(self, x: Any, mask: Any) -> Any:
        batch, length, width = x.shape
        query, key, value = (
            project(x).view(batch, length, *self.split).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, mask)
        mixed = mixed.transpose(1, 2).reshape(batch, length, width)
        x = self.attention_norm(x + self.attention_residual(mixed))
        return self.feed_norm(x + self.feed_residual(functional.gelu(self.expand(x))))


class Encoder(Module):
    def __init__(self, depth: int, width: int, heads: int, vocabulary: int = 30522) -> None:
        super().__init__()
        self.word_embedding = nn.Embedding(vocabulary, width)
        self.position_embedding = nn.Embedding(512, width)
        self.norm = nn.LayerNorm(width, 1e-12)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, tokens: Any, mask: Any) -> Any:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.norm(self.word_embedding(tokens) + self.position_embedding(positions))
        penalty = (1 - mask[:, None, None, :].to(x.dtype)) * -10000
        for layer in self.layers:
            x = layer(x, penalty)
        return x


NETWORKS: dict[str, Callable[[], Any]] = {
    "small_resnet": lambda: resnet([1, 1], 2, stem=8, classes=10),
    "small_mobilenet": lambda: mobilenet([(1, 8, 1, 2), (3, 12, 2, 2)], 32, 10),
    "small_encoder": lambda: Encoder(2, 64, 2, vocabulary=100),
    "small_matmul": lambda: chain(product=nn.Linear(96, 96, bias=False)),
    "resnet18": lambda: resnet([2, 2, 2, 2], 1),
    "resnet50": lambda: resnet([3, 4, 6, 3], 4),
    "mobilenet_v2": lambda: mobilenet(MOBILENET_V2, 1280, 1000),
    "minilm": lambda: Encoder(6, 384, 12),
    "bert_base": lambda: Encoder(12, 768, 12),
    "matmul": lambda: chain(product=nn.Linear(4096, 4096, bias=False)),
}


def build(network: str) -> Any:
    """In float32 on the CPU, with its seeded weights."""
    module = NETWORKS[network]().eval().requires_grad_(False)
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.from_numpy(parameter(name, tuple(tensor.shape))))
    return module
