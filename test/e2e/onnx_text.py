"""Models written in ONNX's own text format, which suits nested graphs."""

import numpy as np
import onnx.parser

from support import assert_outputs_close, onnxruntime_session, run_session


def parse(text, opset=20):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def check(load, model, *calls):
    """Compiles once, and compares with ONNX Runtime on each tuple of inputs."""
    net, session = load(model), onnxruntime_session(model)
    for call in calls:
        inputs = {x.name: np.asarray(v) for x, v in zip(model.graph.input, call, strict=True)}
        assert_outputs_close(net.run(inputs), run_session(session, inputs))
    return net
