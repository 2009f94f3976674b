"""A model whose weights the compiler folds, merges and packs, for tests that replace them."""

import numpy as np

from support import assert_outputs_close, make_model, node, reference

ALL = ["--settable", "*"]

IMAGE = {"x": np.sin(np.arange(16 * 16 * 16, dtype=np.float32)).reshape(1, 16, 16, 16)}


def layer_weights(seed):
    rng = np.random.default_rng(seed)
    shapes = {"filter": (16, 16, 3, 3), "q": (256, 24), "k": (256, 24), "v": (24, 256)}
    shapes |= dict.fromkeys(["scale", "shift", "mean", "variance"], (16,))
    shapes |= {"bias": (24,), "gain": (), "power": (), "last": (1,)}
    weights = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    return weights | {name: np.asarray(weights[name] + 2) for name in ("variance", "power")}


def layers(weights):
    """Winograd with a folded batch norm, products that merge, and scalars that would fold."""
    nodes = [
        node("Conv", "x filter", "c", pads=[1, 1, 1, 1]),
        node("BatchNormalization", "c scale shift mean variance", "n"),
        node("Constant", "", "rows", value_ints=[16]),
        node("Concat", "rows rest", "shape", axis=0),
        node("Reshape", "n shape", "flat"),
        node("MatMul", "flat q", "fq"),
        node("MatMul", "flat k", "fk"),
        node("Gemm", "flat v bias", "fv", transB=1),
        node("Constant", "", "gain", value_float=float(weights["gain"])),
        node("Mul", "fq gain", "scaled"),
        node("Abs", "fk", "size"),
        node("Pow", "size power", "raised"),
        node("Add", "fv last", "moved"),
    ]
    stored = {name: value for name, value in weights.items() if name != "gain"}
    return make_model(nodes, IMAGE, "scaled raised moved", stored | {"rest": [-1]})


# Values that a frozen model's code would take in: all equal, neutral, or a small power.
FIRST = layer_weights(0) | {"gain": np.float32(1), "power": np.float32(2)}
FIRST |= {"k": FIRST["q"], "scale": np.ones(16, np.float32), "bias": np.zeros(24, np.float32)}


def check_layers(net, weights):
    assert_outputs_close(net.run(IMAGE), reference(layers(weights), IMAGE))
