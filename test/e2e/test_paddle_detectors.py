"""Detectors against PaddlePaddle itself, which has an environment for each format."""

import numpy as np
import pytest

from paddle_files import ENVIRONMENTS, framework, run_paddle
from support import assert_outputs_close

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("suffix", ENVIRONMENTS, ids=ENVIRONMENTS.get),
]


@pytest.fixture
def detector(load, tmp_path, suffix):
    """`detector(name)` gives a function that checks a run, and returns the counts of boxes."""

    def build(name):
        model = tmp_path / f"{name}{suffix}"
        framework(model, name, tmp_path / name, script="detectors.py")
        net = load(model, threads=2)

        def check(**inputs):
            expected = run_paddle(model, inputs, tmp_path)
            assert_outputs_close(net.run(inputs), expected)
            [counts] = [y for y in expected.values() if y.ndim == 1]
            return counts

        return check

    return build


def test_whole_detector(detector, normal):
    check = detector("yolo")
    x = normal(3, 3, 96, 128)
    x[1] = 0
    counts = check(x=x, sizes=np.int32([[480, 640], [96, 128], [333, 500]]))
    assert (counts > 5).tolist() == [True, False, True]
    assert check(x=np.zeros((1, 3, 32, 48), np.float32), sizes=np.int32([[32, 48]])) == 0


@pytest.mark.parametrize(("name", "count", "most"), [("greedy", 8400, 300), ("matrix", 22743, 100)])
def test_suppression_at_full_size(detector, name, count, most):
    rng = np.random.default_rng(0)
    least = rng.uniform(0, 250, (2, count, 2))
    boxes = np.concatenate([least, least + rng.uniform(40, 70, least.shape)], 2)
    # One class is common, and the rest are rare.
    powers = np.where(np.arange(80) == 3, 30, 1000)[:, None]
    scores = rng.random((2, 80, count)) ** powers
    assert all(detector(name)(boxes=np.float32(boxes), scores=np.float32(scores)) == most)
