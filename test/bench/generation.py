"""Greedy generation with a key-value cache, in each engine's fastest way.

A runner takes a prompt as `input_ids`, starts from an empty cache, and gives `tokens`.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.engines import Runner, Tensors

NEW_TOKENS = 64
PAST, PRESENT = "past_key_values.", "present."


def generate(logits_of: Callable[[Tensors], NDArray[np.float32]], inputs: Tensors) -> Tensors:
    tokens = inputs["input_ids"][0].tolist()
    seen = 0
    for _ in range(NEW_TOKENS):
        step = {
            "input_ids": np.array([tokens[seen:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(seen, len(tokens))[None],
        }
        seen = len(tokens)
        tokens.append(int(logits_of(step)[0, -1].argmax()))
    return {"tokens": np.array(tokens[-NEW_TOKENS:])}


def with_ingot(file: Path, threads: int, _: Tensors) -> Runner:
    import ingot

    net = ingot.load(file, threads=threads)

    def run(inputs: Tensors) -> Tensors:
        net.reset_state()
        return generate(lambda step: net.run(step)["logits"], inputs)

    return run


def with_onnxruntime(file: Path, threads: int, _: Tensors) -> Runner:
    """Through I/O binding, so that the cache stays in ONNX Runtime's own memory."""
    from support import onnxruntime_session

    session = onnxruntime_session(file, threads, optimise=True)
    caches = [tensor for tensor in session.get_inputs() if tensor.name.startswith(PAST)]
    outputs = ["logits", *(cache.name.replace(PAST, PRESENT) for cache in caches)]
    binding = session.io_binding()

    def logits_of(step: Tensors) -> NDArray[np.float32]:
        for name, value in step.items():
            binding.bind_cpu_input(name, value)
        for name in outputs:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        logits, *presents = binding.get_outputs()
        for cache, present in zip(caches, presents, strict=True):
            binding.bind_ortvalue_input(cache.name, present)
        return np.asarray(logits.numpy())

    def run(inputs: Tensors) -> Tensors:
        for cache in caches:
            _, heads, _, width = cache.shape
            binding.bind_cpu_input(cache.name, np.zeros((1, heads, 0, width), np.float32))
        return generate(logits_of, inputs)

    return run


GENERATORS = {"ingot": with_ingot, "onnxruntime": with_onnxruntime}
