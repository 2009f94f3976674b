"""What comparing a program's outputs does not show of Paddle's layers."""

import json

import numpy as np
import pytest

import ingot
from paddle_files import FIXTURES, edited
from support import assert_close, emitted, refusal


@pytest.mark.parametrize("folder", ["program_desc", "pir"])
def test_batch_norms_fold_into_shared_weights(folder, tmp_path):
    imported = emitted(FIXTURES / folder / "folding", tmp_path, "imported")
    assert imported.count("ingot.batch_norm") == 4
    # One that stayed would subtract its mean from an input of dynamic shape.
    lines = emitted(tmp_path / "imported.mlir", tmp_path, "optimized").splitlines()
    assert any("binary add" in line and "?" in line for line in lines)
    assert not [line for line in lines if "binary sub" in line and "?" in line]


def test_synchronised_batch_norm_is_batch_norm(load, tmp_path):
    """Paddle has the op only for GPUs, so the plain one's outputs stand in."""
    net = load(edited("folding", '"1.batch_norm_"', '"1.sync_batch_norm_"', tmp_path))
    arrays = np.load(FIXTURES / "pir" / "folding.npz")
    assert_close(next(iter(net.run({"x": arrays["0/in/x"]}).values())), arrays["0/out/conv"])


def test_batch_norm_has_running_statistics_but_none_of_the_batch(load, tmp_path):
    model = FIXTURES / "pir" / "folding.json"
    ops = json.loads(model.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
    parameters = {op["O"]["%"]: op["A"][3] for op in ops if op["#"] == "p"}
    norm = next(op for op in ops if op["#"] == "1.batch_norm_")
    stored = [parameters[operand["%"]] for operand in norm["I"][1:3]]
    _, *running, saved, _, _ = (f"batch_norm_.{result['%']}" for result in norm["O"])
    net = load(model, *(flag for name in stored + running for flag in ("--fetch", name)))
    outputs = net.run({"x": np.ones((1, 4, 2, 2), np.float32)})
    for before, after in zip(stored, running, strict=True):
        np.testing.assert_array_equal(outputs[after], outputs[before])
    assert f"'{saved}'" in refusal(model, tmp_path, "--fetch", saved)


def test_ids_and_lengths_out_of_range_fail_the_call(load):
    net = load(FIXTURES / "pir" / "tagging")
    for ids, length, words in [(-1, 1, "range"), (6, 1, "range"), (0, 2, "sequence lengths")]:
        with pytest.raises(ingot.IngotError, match=words):
            net.run({"ids": np.int64([[ids]]), "lengths": np.int64([length])})


def test_scale_that_leaves_nothing_fails_the_call(load):
    net = load(FIXTURES / "pir" / "nearest_ties")
    with pytest.raises(ingot.IngotError, match="output size must be positive"):
        net.run({"x": np.ones((1, 1, 1, 1), np.float32)})


def test_float8_quantisation_is_refused(tmp_path):
    model = edited("quantized", '"D":7}', '"D":448}', tmp_path)
    assert "float8" in refusal(model, tmp_path)
