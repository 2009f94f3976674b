"""Whole models with seeded weights. Runs in an environment that has PaddlePaddle.

`models.py seed GRAPH PREFIX` copies a program that has no weights, and gives it some.
`models.py serve` answers each line that it reads. For `NAME FOLDER` it saves that model there, with
inputs and outputs of two runs, and prints its path. For `list` it prints the vision models' names.
"""

import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR, run, save_vision_model
from paddle import nn

FIXED_SIDES = {"LeNet": 28, "alexnet": 224, "googlenet": 224}


def parameter_shapes(graph):
    if IS_PIR:
        ops = json.loads(graph.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
        return {op["A"][3]: op["O"]["TT"]["D"][1] for op in ops if op["#"] == "p"}
    program = paddle.base.core.ProgramDesc(graph.read_bytes())
    variables = program.block(0).all_vars()  # These live only as long as the program.
    dense = paddle.base.core.VarDesc.VarType.LOD_TENSOR
    return {x.name(): x.shape() for x in variables if x.persistable() and x.type() == dense}


def seeded_weight(rng, name, shape):
    """Scaled so that the signal keeps about its size. Paddle's names tell a vector's role."""
    if len(shape) > 1:
        fan_in = shape[0] if name.startswith("linear") else np.prod(shape[1:])
        return rng.standard_normal(shape) * np.sqrt((2 if len(shape) > 2 else 1) / fan_in)
    is_offset = re.search(r"\.b_\d|\.w_1|bias|offset|mean", name)
    return rng.uniform(-0.1, 0.1, shape) if is_offset else rng.uniform(0.9, 1.3, shape)


def seed(graph, prefix):
    rng = np.random.default_rng(0)
    weights = io.BytesIO()
    for name, shape in sorted(parameter_shapes(graph).items()):
        tensor = paddle.to_tensor(seeded_weight(rng, name, shape), "float32")
        paddle.save(tensor.value().get_tensor(), weights, use_binary_format=True)
    Path(f"{prefix}{graph.suffix}").write_bytes(graph.read_bytes())
    Path(f"{prefix}.pdiparams").write_bytes(weights.getvalue())


class Tagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 24, padding_idx=0)
        self.lstm = nn.LSTM(24, 40, 2, "bidirect", dropout=0.2)
        self.head = nn.Linear(80, 7)

    def forward(self, x):
        return F.softmax(self.head(self.lstm(self.embedding(x))[0]) * 10)


class Attention(nn.Layer):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiHeadAttention(32, 4, dropout=0.1)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 48), 2)

    def forward(self, x):
        x = self.encoder(self.attention(x, x[:, 1:], x[:, 1:]) + x)
        if not IS_PIR:  # Paddle 2 has the function only for GPUs.
            return x
        heads = x.reshape([0, 0, 4, 8])
        return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True, training=False)


def save_model(name, folder):
    rng = np.random.default_rng(0)
    prefix = str(folder / name)
    paddle.seed(0)
    if name == "lstm":
        net, spec = Tagger(), ([None, None], "int64")
        inputs = [rng.integers(50, size=shape) for shape in [(2, 9), (3, 1)]]
    elif name == "attention":
        net, spec = Attention(), ([None, None, 32], "float32")
        inputs = [rng.standard_normal(shape, "float32") for shape in [(2, 9, 32), (3, 4, 32)]]
    else:
        # Paddle cannot save ShuffleNet's reshapes for an unknown height and width.
        net, resizable = None, name not in FIXED_SIDES and not name.startswith("shufflenet")
        side = FIXED_SIDES.get(name, 107 if name == "inception_v3" else 64)
        save_vision_model(name, prefix, side, resizable)
        channels = 1 if name == "LeNet" else 3
        shapes = [(2, channels, side, side), (3, channels, side - resizable, side + 7 * resizable)]
        inputs = [rng.standard_normal(shape, "float32") for shape in shapes]
        for x in inputs:
            x[0] *= 0.5  # Pooling makes noise of one strength look all alike.
    if net:
        net.eval()
        paddle.jit.save(net, prefix, [paddle.static.InputSpec(*spec, "x")])
    model = prefix + (".json" if IS_PIR else ".pdmodel")
    for number, x in enumerate(inputs):
        np.save(folder / f"x{number}.npy", x)
        np.savez(folder / f"outputs{number}.npz", **run(model, {"x": x}))
    return model


def vision_models():
    """The classes are what the functions call, but LeNet has no function."""
    names = paddle.vision.models.__all__
    return [name for name in names if name.islower() or name == "LeNet"]


def serve():
    # Paddle prints too, and that must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        name, _, folder = line.strip().partition(" ")
        answer = " ".join(vision_models()) if name == "list" else save_model(name, Path(folder))
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "seed":
        seed(Path(sys.argv[2]), sys.argv[3])
    else:
        serve()
