"""PyTorch's side of the comparison, in the precision that a library was compiled for."""

import copy
import functools
from typing import Any

import torch

from .accuracy import relative_error
from .networks import build
from .samples import Sample
from .timing import WARM_UP_CALLS, Contender

TYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

# The cases of one network follow each other.
original = functools.lru_cache(1)(build)


def version() -> str:
    return str(torch.__version__)


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


class Engine:
    """Weights and inputs are converted beforehand, which is faster than autocast."""

    def __init__(
        self, network: str, precision: str, sample: Sample, device: str, layout: Any
    ) -> None:
        def placed(array: Any) -> Any:
            tensor = torch.from_numpy(array).to(device)
            if tensor.is_floating_point():
                tensor = tensor.to(TYPES[precision])
            return tensor.contiguous(memory_format=layout) if tensor.ndim == 4 else tensor

        module = copy.deepcopy(original(network))
        self.module = module.to(device, TYPES[precision], memory_format=layout)
        self.inputs = [placed(array) for array in sample.inputs.values()]
        self.graph: Any = None
        self.output: Any = None

    def call(self) -> None:
        with torch.inference_mode():
            self.output = self.module(*self.inputs)

    def captured(self) -> "Engine":
        """A twin whose graph, when replayed, fills its output."""
        twin = copy.copy(self)
        # Libraries choose algorithms and allocate in their first calls, which cannot be captured.
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):
                twin.call()
        torch.cuda.synchronize()
        twin.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(twin.graph, stream=stream):
            twin.call()
        return twin

    def replay(self) -> None:
        self.graph.replay()


def contenders(
    network: str, precision: str, sample: Sample, device: str
) -> tuple[dict[str, Contender], dict[str, float]]:
    """Each way to run the network, and its error. Names start with "eager" or "graph"."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
    layouts = {"": torch.contiguous_format}
    if any(array.ndim == 4 for array in sample.inputs.values()):
        layouts[" channels last"] = torch.channels_last

    (expected,) = sample.expected.values()
    ways, errors = {}, {}

    def enter(name: str, engine: Engine, call: Any) -> None:
        call()
        ways[name] = Contender(call, wait)
        errors[name] = relative_error(engine.output.float().cpu().numpy(), expected)

    for suffix, layout in layouts.items():
        eager = Engine(network, precision, sample, device, layout)
        enter(f"eager{suffix}", eager, eager.call)
        if device == "cuda":
            graph = eager.captured()
            enter(f"graph{suffix}", graph, graph.replay)
    return ways, errors
