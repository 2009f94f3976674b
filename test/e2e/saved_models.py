"""A small model in each format, as files in memory, with an input and the output to expect."""

import json
from dataclasses import dataclass

import numpy as np
from onnx import external_data_helper

from mxnet_files import op, parameters
from paddle_files import FIXTURES
from support import make_model, node

FORMATS = ["onnx", "pdmodel", "pir", "mxnet"]


@dataclass
class Saved:
    graph_name: str
    graph: bytes
    weights_name: str
    weights: bytes
    x: np.ndarray
    y: np.ndarray

    def write(self, folder):
        """Returns the path of the graph."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.weights_name).write_bytes(self.weights)
        (folder / self.graph_name).write_bytes(self.graph)
        return folder / self.graph_name


def saved(kind, location="net.data"):
    """The input is called x. `location` is where an ONNX model says that its weights are."""
    if kind in ("pdmodel", "pir"):
        folder, suffix = ("pir", ".json") if kind == "pir" else ("program_desc", ".pdmodel")
        prefix = FIXTURES / folder / "simple_relu"
        graph, weights = (prefix.with_suffix(end).read_bytes() for end in (suffix, ".pdiparams"))
        arrays = np.load(prefix.with_suffix(".npz"))
        x, y = arrays["1/in/x"], arrays["1/out/relu"]
        return Saved(f"net{suffix}", graph, "net.pdiparams", weights, x, y)

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    w = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
    if kind == "mxnet":
        dense = op("FullyConnected", "y", 0, 1, num_hidden="2", no_bias="True")
        graph = json.dumps({"nodes": [op("null", "x"), op("null", "w"), dense], "heads": [[2, 0]]})
        weights = parameters({"arg:w": w})
        return Saved("net-symbol.json", graph.encode(), "net-0000.params", weights, x, x @ w.T)
    model = make_model([node("Mul", "x w", "y")], {"x": x}, "y", {"w": w})
    external_data_helper.set_external_data(model.graph.initializer[0], location, 0, w.nbytes)
    model.graph.initializer[0].ClearField("raw_data")
    return Saved("net.onnx", model.SerializeToString(), location, w.tobytes(), x, x * w)
