"""The semantic search example, built as its readers build it."""

import subprocess

import numpy as np
import pytest
from tokenizers import Tokenizer

from native import build_example
from support import ROOT, onnxruntime_session, run_session

EXAMPLE = ROOT / "docs" / "examples" / "search"


def test_search_finds_the_answer_with_the_right_scores(minilm, tmp_path):
    model = minilm / "onnx" / "model.onnx"
    build_example(EXAMPLE, model, tmp_path)

    tokenizer = Tokenizer.from_file(str(minilm / "tokenizer.json")).compile()
    session = onnxruntime_session(model)

    def embed(text):
        ids = np.array([[token for token in tokenizer.encode(text).ids if token != 0]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = run_session(session, inputs)["last_hidden_state"][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    for question, answer in [
        ("Which animal makes something sweet?", "Bees"),
        ("What's the HIGHEST peak, for mountaineers' purposes?", "Everest"),
    ]:
        command = [tmp_path / "search", minilm / "vocab.txt", EXAMPLE / "facts.txt", question]
        lines = subprocess.check_output(command, text=True).splitlines()
        ranking = [line.split(maxsplit=1) for line in lines if line.startswith("  ")]
        assert len(ranking) == 3
        assert answer in ranking[0][1]
        assert f"Answer:   {ranking[0][1]}" in lines
        for score, fact in ranking:
            # The program prints four decimals.
            assert float(score) == pytest.approx(embed(question) @ embed(fact), abs=1e-4)
