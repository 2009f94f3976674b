"""Indexing as well-known models write it, saved through paddle.jit."""

import paddle
import paddle.nn.functional as F
from paddle import nn
from saving import normal, save_layer


class ShiftedWindows(nn.Layer):
    """Swin's padding, mask, roll and partition into windows, and the way back."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        height, width = paddle.shape(x)[1], paddle.shape(x)[2]
        zero = paddle.zeros_like(height)
        amounts = paddle.stack([zero, (2 - width % 2) % 2, zero, (2 - height % 2) % 2])
        x = F.pad(x, amounts.astype("int32"), data_format="NHWC")
        rows, columns = paddle.shape(x)[1], paddle.shape(x)[2]
        mask = paddle.zeros([1, rows, columns, 1])
        mask[:, -2:-1, :-2, :] = 1
        mask[:, -1:, -1:, :] = 2
        x = paddle.roll(x, (-1, -1), (1, 2)) + mask
        x = x.reshape([-1, rows // 2, 2, columns // 2, 2, 4]).transpose([0, 1, 3, 2, 4, 5])
        x = F.softmax(self.mix(x.reshape([-1, 4, 4])), 1)
        x = x.reshape([-1, rows // 2, columns // 2, 2, 2, 4]).transpose([0, 1, 3, 2, 4, 5])
        x = paddle.roll(x.reshape([-1, rows, columns, 4]), (1, 1), (1, 2))
        return x[:, :height, :width, :]


class Heads(nn.Layer):
    """YOLO's grid and decoding, RT-DETR's choice of queries and ERNIE's positions."""

    def __init__(self):
        super().__init__()
        self.score = nn.Linear(4, 3)
        self.position = nn.Embedding(8, 4)

    def forward(self, x):
        batch, height, width = (paddle.shape(x)[axis] for axis in range(3))
        rows, columns = paddle.meshgrid(paddle.arange(height), paddle.arange(width))
        grid = paddle.stack([columns, rows], -1).astype("float32")
        boxes = F.sigmoid(x)
        boxes[..., 0:2] = (boxes[..., 0:2] + grid) * 8
        boxes = boxes.flatten(1, 2)
        scores, index = paddle.topk(self.score(x).flatten(1), 5, axis=-1)
        image = paddle.arange(batch).unsqueeze(-1).tile([1, 5]).astype("int64")
        chosen = paddle.gather_nd(boxes, paddle.stack([image, index // 3], -1))
        ones = paddle.ones_like(index)
        positions = self.position(paddle.cumsum(ones, 1) - ones)
        return chosen + positions, index % 3, chosen[scores > scores.mean()]


def make():
    runs = [{"x": normal(*shape, 4)} for shape in ((1, 4, 6), (2, 5, 3))]
    declared = {"x": [None, None, None, 4]}
    for name, net, cases in (
        ("shifted_windows", ShiftedWindows, ["windows"]),
        ("heads", Heads, ["boxes", "labels", "kept"]),
    ):
        paddle.disable_static()
        save_layer(name, net(), declared, runs, cases)
