"""`detectors.py NAME PREFIX` saves a detector, or its last stage, with seeded weights."""

import sys

import paddle
import paddle.nn.functional as F
from cases_detection import multiclass_nms
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import ops

CLASSES = 4


def stage(channels, outputs):
    normal = paddle.ParamAttr(initializer=nn.initializer.KaimingNormal())
    conv = nn.Conv2D(channels, outputs, 3, 2, 1, weight_attr=normal, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs), nn.LeakyReLU(0.1))


class Yolo(nn.Layer):
    inputs = (InputSpec([None, 3, None, None], name="x"), InputSpec([None, 2], "int32", "sizes"))

    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(stage(3, 8), stage(8, 16), stage(16, 16))
        self.coarse = stage(16, 32)
        self.coarse_head = nn.Conv2D(32, 2 * (5 + CLASSES), 1)
        self.fine_head = nn.Conv2D(48, 2 * (5 + CLASSES), 1)

    def forward(self, x, sizes):
        fine = self.fine(x)
        coarse = self.coarse(fine)
        fine = paddle.concat([fine, F.interpolate(coarse, scale_factor=2)], 1)
        large = ops.yolo_box(self.coarse_head(coarse), sizes, [30, 61, 62, 45], CLASSES, 0.3, 16)
        small = ops.yolo_box(self.fine_head(fine), sizes, [10, 13, 33, 23], CLASSES, 0.3, 8)
        boxes = paddle.concat([large[0], small[0]], 1)
        scores = paddle.concat([large[1], small[1]], 1).transpose([0, 2, 1])
        limits = {"score_threshold": 0.6, "nms_top_k": 100, "keep_top_k": 30, "normalized": False}
        return multiclass_nms(boxes, scores, nms_threshold=0.45, **limits)


class Greedy(nn.Layer):
    """With the settings of PP-YOLOE."""

    inputs = (InputSpec([None, None, 4], name="boxes"), InputSpec([None, 80, None], name="scores"))

    def __init__(self):
        super().__init__()
        self.scale = self.create_parameter([1], default_initializer=nn.initializer.Constant(2))

    def forward(self, boxes, scores):
        limits = {"score_threshold": 0.01, "nms_top_k": 1000, "keep_top_k": 300}
        return multiclass_nms(boxes * self.scale, scores, nms_threshold=0.7, **limits)


class Matrix(Greedy):
    """With the settings of PP-YOLO."""

    def forward(self, boxes, scores):
        options = {"background_label": -1, "normalized": False, "return_index": True}
        return ops.matrix_nms(boxes * self.scale, scores, 0.01, 0.01, -1, 100, **options)


if __name__ == "__main__":
    paddle.seed(0)
    net = {"yolo": Yolo, "greedy": Greedy, "matrix": Matrix}[sys.argv[1]]()
    net.eval()
    paddle.jit.save(paddle.jit.to_static(net, [*net.inputs], full_graph=True), sys.argv[2])
