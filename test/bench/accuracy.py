"""Whether an engine's outputs are right, which is settled before it is timed."""

import statistics
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from support import Tensors, assert_close, onnxruntime_session, reference, run_session

# Beyond this share of the largest output, an answer in bfloat16 is wrong and not merely rounded.
LARGEST_APPROXIMATION = 0.1


def difference(actual: Tensors, expected: Tensors, name: str) -> float:
    return float(np.max(np.abs(actual[name].astype(np.float64) - expected[name]), initial=0))


class Reference:
    def __init__(self, expected: Tensors) -> None:
        self.expected = expected

    def slack(self, name: str) -> float:
        """A difference in an output that is allowed whatever the usual tolerance."""
        return 0

    def check(self, actual: Tensors, approximates: bool = False) -> float:
        """Raises AssertionError, or gives the largest max|a - b| / max|b| of any output."""
        if missing := set(self.expected) - set(actual):
            raise AssertionError(f"it gives no {min(missing)}")
        errors = []
        for name, wanted in self.expected.items():
            largest = float(np.max(np.abs(wanted), initial=0))
            try:
                assert_close(actual[name], wanted, name)
            except AssertionError:
                if (actual[name].shape, actual[name].dtype) != (wanted.shape, wanted.dtype):
                    raise
                allowed = LARGEST_APPROXIMATION * largest if approximates else self.slack(name)
                if not difference(actual, self.expected, name) <= allowed:
                    raise
            errors.append(difference(actual, self.expected, name) / (largest or 1))
        return max(errors)


class OnnxReference(Reference):
    """ONNX Runtime without its rewrites. Four times the difference that they make is allowed.

    Where a model quantises as it runs, that difference is by chance: nothing if no value rounds the
    other way, and large if an early one does. It is then a median that takes in `similar` inputs.
    """

    def __init__(self, model: Path, inputs: Tensors, similar: Sequence[Tensors] = ()) -> None:
        super().__init__(reference(model, inputs))
        self._model, self._examples = model, [inputs, *similar]

    @cached_property
    def _pairs(self) -> list[list[Tensors]]:
        sessions = [onnxruntime_session(self._model, optimise=on) for on in (True, False)]
        return [[run_session(each, inputs) for each in sessions] for inputs in self._examples]

    def slack(self, name: str) -> float:
        return 4 * statistics.median(difference(a, b, name) for a, b in self._pairs)
