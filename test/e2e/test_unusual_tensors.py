"""Empty, scalar, boolean and 16-bit tensors, through Python, C and the command line."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper

import ingot
from native import build_program, execute
from support import assert_outputs_close, compile_model, make_model, node, run_ingot


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    nodes = [
        node("Cast", "half", "wide", to=TensorProto.FLOAT),
        node("Cast", "wide", "brain", to=TensorProto.BFLOAT16),
        node("Cast", "scale", "scalar", to=TensorProto.FLOAT16),
        node("Not", "mask", "others"),
        node("NonZero", "mask", "places"),
    ]
    bfloat16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    inputs = {"half": (np.float16, ["n"]), "scale": (bfloat16, []), "mask": (bool, ["n"])}
    model = make_model(nodes, inputs, "brain scalar others places")
    return compile_model(model, tmp_path_factory.mktemp("unusual"), "--dim", "n=0:2:4")


def bfloat16_bits(values):
    return np.asarray(np.asarray(values, np.float32).view(np.uint32) >> 16, np.uint16)


@pytest.mark.parametrize("mask", [[], [False], [True, False, True]], ids=str)
def test_unusual_tensors_through_python_run_and_bench(tmp_path, unusual, mask):
    mask = np.array(mask, bool)
    half = np.arange(len(mask), dtype=np.float16) - np.float16(0.5)
    inputs = {"half": half, "scale": bfloat16_bits(-1.5), "mask": mask}
    expected = {
        "brain": bfloat16_bits(half),
        "scalar": np.array(-1.5, np.float16),
        "others": ~mask,
        "places": np.array(np.nonzero(mask)),
    }
    assert_outputs_close(ingot.load(unusual).run(inputs), expected)

    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = [f"--input={name}={name}.npy" for name in inputs]
    run_ingot("run", unusual, *flags, "--output-dir", ".", cwd=tmp_path)
    assert_outputs_close({name: np.load(tmp_path / f"{name}.npy") for name in expected}, expected)
    for source in (flags, ["--dim", f"n={len(mask)}"]):
        timed = run_ingot(
            "bench", unusual, *source, "--runs=1", "--profile", "--json", cwd=tmp_path
        )
        assert json.loads(timed.stdout)["dims"] == {"n": len(mask)}


def test_unusual_tensors_through_c(tmp_path, unusual):
    source = """
    #include "model.h"
    int main(void) {
      const uint16_t half[] = {0x3C00, 0xC000}, scale = 0xBFC0;
      const uint8_t mask[] = {0, 1};
      uint16_t brain[2], scalar;
      uint8_t others[2];
      ingot_tensor places;
      model_t *net;
      CHECK(model_create(NULL, &net) == INGOT_OK);
      CHECK(!model_run(net, &(model_dims){0}, NULL, &scale, NULL, NULL, &scalar, NULL, &places));
      CHECK(places.rank == 2 && places.shape[0] == 1 && places.shape[1] == 0);
      CHECK(!model_run(net, &(model_dims){2}, half, &scale, mask, brain, &scalar, others, &places));
      printf("%X %X %X %d %d %d %d", brain[0], brain[1], scalar, others[0], others[1],
             (int)places.shape[1], (int)*(const int64_t *)places.data);
      model_destroy(net);
      return 0;
    }"""
    assert execute(build_program(tmp_path, source, unusual)) == "3F80 C000 BE00 1 0 1 1"


def test_commands_name_a_dimension_out_of_range(unusual):
    refusal = run_ingot("bench", unusual, "--dim", "n=5", status=1).stderr
    assert "dimension 'n' is 5, outside its range of 0 to 4" in refusal
