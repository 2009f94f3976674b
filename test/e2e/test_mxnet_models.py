"""Whole MXNet models with dynamic extents, against MXNet in an environment of its own."""

import subprocess

import numpy as np
import pytest

from bench.environments import python_of
from mxnet_files import FIXTURES
from support import assert_outputs_close, shared

pytestmark = pytest.mark.full


@pytest.fixture(scope="session")
def mxnet():
    """`mxnet(*arguments)` runs the fixtures' script."""
    script = FIXTURES / "make.py"
    return lambda *arguments: subprocess.run([python_of("mxnet"), script, *arguments], check=True)


@pytest.fixture
def compare(load, mxnet, normal, tmp_path):
    def compile_and_compare(parameters, shapes):
        model = load(parameters)
        inputs, outputs = tmp_path / "inputs.npz", tmp_path / "outputs.npz"
        for shape in shapes:
            data = normal(*shape)
            np.savez(inputs, data=data)
            mxnet("run", parameters, inputs, outputs)
            assert_outputs_close(model.run({"data": data}), dict(np.load(outputs)))

    return compile_and_compare


@pytest.mark.parametrize(
    ("file", "shapes"),
    [
        ("mtcnn/det1-0001", [(1, 3, 12, 12), (2, 3, 57, 40)]),
        ("mtcnn/det2-0001", [(1, 3, 24, 24), (5, 3, 24, 24)]),
        ("mtcnn/det3-0001", [(1, 3, 48, 48), (3, 3, 48, 48)]),
        ("mobileface/MobileFace_Identification_V1-0000", [(1, 1, 100, 100), (2, 1, 100, 100)]),
        ("mobileface/MobileFace_Identification_V3-0000", [(1, 3, 112, 112), (2, 3, 112, 112)]),
    ],
)
def test_published_model(compare, file, shapes):
    compare(shared("models", f"{file}.params"), shapes)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("alexnet", 96),
        ("densenet121", 224),
        ("inceptionv3", 299),
        ("mobilenet0.25", 96),
        ("mobilenetv2_0.25", 96),
        ("resnet18_v1", 64),
        ("resnet18_v2", 64),
        ("squeezenet1.1", 224),
        ("vgg11_bn", 32),
    ],
)
def test_vision_zoo(compare, mxnet, tmp_path, name, size):
    mxnet("zoo", name, str(size), tmp_path / "net")
    compare(tmp_path / "net-0000.params", [(2, 3, size, size)])
