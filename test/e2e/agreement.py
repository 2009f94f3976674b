"""Comparing one library of a real model with ONNX Runtime, at one size after another."""

import numpy as np

from support import assert_close, assert_outputs_close, onnxruntime_session, run_session


def describe(inputs):
    return " ".join("x".join(map(str, x.shape)) or str(x) for x in list(inputs.values())[:3])


class Agreement:
    """Both engines, with the model loaded once. `pytest -s` shows how closely they agree."""

    def __init__(self, load, model, *flags, reference=None):
        self.net = load(model, *flags, threads=2)
        self.reference = reference or model
        self.session = onnxruntime_session(self.reference)

    def expected(self, inputs):
        return run_session(self.session, inputs)

    def check(self, *runs):
        """Compares the engines on each set of inputs, and gives the last expected outputs."""
        for inputs in runs:
            expected = self.expected(inputs)
            self.compare(self.net.run(inputs), expected, describe(inputs))
        return expected

    def check_quantised(self, *runs):
        """Also allows four times what optimising changes in ONNX Runtime's own answer."""
        optimised = onnxruntime_session(self.reference, optimise=True)
        for inputs in runs:
            [actual] = self.net.run(inputs).values()
            [expected] = self.expected(inputs).values()
            [rewritten] = run_session(optimised, inputs).values()
            assert actual.shape == expected.shape
            if not np.abs(actual - expected).max() <= 4 * np.abs(rewritten - expected).max():
                assert_close(actual, expected)

    def check_stream(self, state, chunks, carried):
        """Each engine feeds itself the outputs that `carried` maps inputs to."""

        def stream(run):
            steps, kept = [], state
            for chunk in chunks:
                steps.append({name: y.copy() for name, y in run(chunk | kept).items()})
                kept = {name: steps[-1][output] for name, output in carried.items()}
            return {name: np.concatenate([s[name].ravel() for s in steps]) for name in steps[0]}

        expected = stream(self.expected)
        self.compare(stream(self.net.run), expected, f"a stream of {len(chunks)}")
        return expected

    @staticmethod
    def compare(actual, expected, title):
        print(f"{title}: {assert_outputs_close(actual, expected):.1%} of the tolerance")
