"""PP-OCRv5's mobile detector and recogniser at several sizes, against Paddle on rendered text."""

import numpy as np
import pytest

from bench.exports import from_paddle_hub
from bench.inputs import lines, pages
from paddle_files import run_paddle, seeded
from support import assert_outputs_close, shared

pytestmark = pytest.mark.full

INPUTS = {
    "det": (pages, [(1, 320, 480), (2, 96, 64), (3, 32, 160)]),
    "rec": (lines, [(1, 48, 320), (3, 48, 57), (2, 48, 1001)]),
}


@pytest.mark.parametrize("weights", ["published", "seeded"])
@pytest.mark.parametrize("task", INPUTS)
def test_v5(load, tmp_path, task, weights):
    if weights == "published":
        model = from_paddle_hub(f"PP-OCRv5_mobile_{task}").file
    else:
        model = seeded(shared("models", "paddle-graphs", f"ppocr-{task}-v5.json"), tmp_path)
        # Seeded, the detector's logits reach the hundreds, so its last op would hide most of them.
        model.write_text(model.read_text().replace('"1.sigmoid"', '"1.assign"'))
    net = load(model, threads=2)
    render, sizes = INPUTS[task]
    for size in sizes:
        x = render(*size)
        expected = run_paddle(model, {"x": x}, tmp_path)
        actual = net.run({"x": x})
        print(f"{size}: {assert_outputs_close(actual, expected):.1%} of the tolerance")
        # A match would prove little if the text were lost on the way.
        [y], [mirrored] = actual.values(), net.run({"x": x[..., ::-1].copy()}).values()
        assert np.abs(y - mirrored).max() > 0.01 * y.max()
