"""The custom operators that tests link, and a model of the stateful example."""

from pathlib import Path

import numpy as np

from native import STRICT, execute
from support import ROOT, assert_close, node

EXAMPLES = ROOT / "docs/examples/custom"
FIXTURES = Path(__file__).parent / "custom_ops"

TWO_AVERAGES = [
    node("MovingAverage", "x", "once", domain="example", decay=0.5, name="first"),
    node("MovingAverage", "once", "y", domain="example", decay=0.75),
]


def build_operator(source, output, *flags):
    flags = flags if "-shared" in flags else ("-c", *flags)
    include = f"-I{ROOT / 'runtime'}"
    execute("clang-22", "-std=c99", "-O1", "-fPIC", *STRICT, include, *flags, source, "-o", output)
    return output


def check_averages(net, normal):
    """Five calls of `TWO_AVERAGES` from a fresh state."""
    once = twice = 0.0
    for x in normal(5, 2, 3):
        once = 0.5 * once + 0.5 * x.astype(np.float64)
        twice = 0.75 * twice + 0.25 * once
        [y] = net.run({"x": x}).values()
        assert_close(y, np.float32(twice))
