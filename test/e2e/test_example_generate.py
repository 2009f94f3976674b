"""The text generation example, built as its readers build it."""

import re
import subprocess

import numpy as np
import pytest
from tokenizers import Tokenizer

from bench.cache import download
from bench.exports import exported
from bench.generation import with_onnxruntime
from native import build_example
from support import ROOT

EXAMPLE = ROOT / "docs" / "examples" / "generate"
PROMPTS = [
    "The secret of a good compiler is",
    "Once",
    "It's 1969,  and we'll   land (naïvely?)...\n\n\tNeil said: \"aaaaa 日本語 was",
]


@pytest.mark.full
@pytest.mark.parametrize("export", ["distilgpt2", "distilgpt2_traced"])
def test_generates_the_same_64_tokens_as_onnx_runtime(export, tmp_path):
    model = exported(export)
    merges, definition = (
        download("distilbert/distilgpt2", file) for file in ("merges.txt", "tokenizer.json")
    )
    build_example(EXAMPLE, model, tmp_path)

    tokenizer = Tokenizer.from_file(str(definition)).compile()
    reference = with_onnxruntime(model, 1, {})
    for prompt in PROMPTS:
        expected = reference({"input_ids": np.array([tokenizer.encode(prompt).ids])})["tokens"]
        output = subprocess.check_output([tmp_path / "generate", merges, prompt], errors="replace")
        text, tokens = re.fullmatch(r"(?s)(.*)\n\n64 tokens, \S+ a second:(.*)\n", output).groups()
        assert list(map(int, tokens.split())) == expected.tolist()
        assert text == prompt + tokenizer.decode(expected.tolist())
