"""Saves a transformer encoder with a greedy decoder, written with Python's own control flow."""

import numpy as np
import paddle
import saving
from paddle import nn


class Decoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 48), 2)
        self.embedding = nn.Embedding(20, 32)
        self.cell = nn.GRUCell(32, 32)
        self.head = nn.Linear(32, 20)

    def forward(self, x, limit):
        memory = self.encoder(x)
        if x.mean() > 0:
            memory = paddle.concat([memory, memory * 2], 1)
        state = memory.mean(1)
        tokens = paddle.argmax(self.head(state), -1, keepdim=True)
        scores, step = [], paddle.zeros([1], "int64")
        while step < limit:
            weights = nn.functional.softmax(memory @ state.unsqueeze(2), 1)
            context = (weights * memory).sum(1)
            state = self.cell(context + self.embedding(tokens[:, -1]), state)[0]
            logits = self.head(state)
            scores.append(logits)
            tokens = paddle.concat([tokens, paddle.argmax(logits, -1, keepdim=True)], 1)
            step += 1
        return tokens, paddle.stack(scores, 1), logits


if __name__ == "__main__":
    paddle.seed(0)
    saving.FOLDER.mkdir(parents=True, exist_ok=True)
    net = Decoder()
    net.eval()
    runs = [
        {"x": saving.normal(*shape, 32) + shift, "limit": np.array([limit])}
        for shape, shift, limit in [((2, 9), 0.5, 6), ((3, 4), -0.5, 1)]
    ]
    shapes = {"x": [None, None, 32], "limit": [1]}
    saving.save_layer("decoder", net, shapes, runs, ["tokens", "scores", "last"])
