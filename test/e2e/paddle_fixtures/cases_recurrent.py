"""Embeddings, recurrent layers and the decoding of tags."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from saving import normal, raw, save, weight


# Paddle 3 cannot load a program with two recurrent layers that it saved in static mode.
def lstm(x):
    y, (state, memory) = paddle.nn.LSTM(4, 3, 2, "bidirect")(x)
    yield from {"lstm": y, "lstm state": state, "lstm memory": memory}.items()


def gru(x, lengths):
    y, state = paddle.nn.GRU(4, 2, 1, "bidirect")(x, sequence_length=lengths)
    yield from {"gru": y, "gru state": state}.items()


def simple_tanh(x, lengths):
    y, state = paddle.nn.SimpleRNN(4, 3, 2, "bidirect")(x, sequence_length=lengths)
    yield from {"tanh": y, "tanh state": state}.items()


def simple_relu(x):
    y, state = paddle.nn.SimpleRNN(4, 3, time_major=True, activation="relu")(x)
    yield from {"relu": y, "relu state": state}.items()


def tagging(ids, lengths):
    table, transitions = weight(6, 4), weight(4, 4)
    x = F.embedding(ids, table)
    yield "embedding", x
    yield "padded", F.embedding(ids.astype("int32"), table, padding_idx=-2, sparse=True)
    for case, arguments in {
        "viterbi": (x, transitions, lengths, False),
        "viterbi with ends": (x, transitions, lengths, True),
        "viterbi ties": (x.round(), transitions.round(), lengths, True),
    }.items():
        results = paddle.text.viterbi_decode(*arguments)
        yield from zip([f"{case} scores", case], results, strict=True)
    if not IS_PIR:
        yield "old", raw("lookup_table", {"W": table, "Ids": ids.unsqueeze(2)}, padding_idx=1)
        chain = {"Emission": x, "Transition": weight(6, 4), "Length": lengths}
        yield "crf", raw("crf_decoding", chain, "ViterbiPath", "int64")


def make():
    sequences = [{"x": normal(len(n), max(n), 4), "lengths": np.int32(n)} for n in ([1], [5, 2, 3])]
    save(lstm, {"x": [None, None, 4]}, [{"x": given["x"]} for given in sequences])
    save(gru, {"x": [None, None, 4], "lengths": [None]}, sequences)
    save(simple_tanh, {"x": [None, None, 4], "lengths": [None]}, sequences)
    save(simple_relu, {"x": [None, None, 4]}, [{"x": given["x"]} for given in sequences])
    ids = np.random.default_rng(0).integers(6, size=(5, 7))
    texts = [{"ids": ids[: len(n)], "lengths": np.int64(n)} for n in ([1], [6, 2, 1, 0, 5], [7, 7])]
    save(tagging, {"ids": [None, None], "lengths": [None]}, texts)
