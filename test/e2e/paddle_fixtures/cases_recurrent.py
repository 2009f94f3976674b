"""Recurrent layers."""

import numpy as np
import paddle
from saving import normal, save


# Paddle 3 cannot load a program with two recurrent layers that it saved in static mode.
def lstm(x):
    y, (state, memory) = paddle.nn.LSTM(4, 3, 2, "bidirect")(x)
    yield from {"lstm": y, "lstm state": state, "lstm memory": memory}.items()


def gru(x, lengths):
    y, state = paddle.nn.GRU(4, 2, 1, "bidirect")(x, sequence_length=lengths)
    yield from {"gru": y, "gru state": state}.items()


def make():
    sequences = [{"x": normal(len(n), max(n), 4), "lengths": np.int32(n)} for n in ([1], [5, 2, 3])]
    save(lstm, {"x": [None, None, 4]}, [{"x": given["x"]} for given in sequences])
    save(gru, {"x": [None, None, 4], "lengths": [None]}, sequences)
