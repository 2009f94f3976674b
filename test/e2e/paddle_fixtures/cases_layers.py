"""Convolution, pooling and resizing."""

import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from saving import normal, raw, save, weight


def windows(x):
    last = x.transpose([0, 2, 3, 1])
    filters, spread = weight(2, 4, 3, 2), weight(4, 1, 3, 2)
    yield "conv", F.conv2d(x, filters, weight(2), stride=[2, 1], padding=[1, 0, 2, 1])
    yield "conv same", F.conv2d(x, filters, stride=2, dilation=2, padding="SAME")
    yield "conv valid", F.conv2d(last, filters, dilation=2, padding="VALID", data_format="NHWC")
    yield "conv groups", F.conv2d(x, weight(2, 2, 1, 1), groups=2, stride=3)
    yield "depthwise", F.conv2d(x, spread, groups=4, stride=3, padding=[1, 2])
    transposed = F.conv2d_transpose
    yield "transposed", transposed(x, spread, stride=2, padding=[2, 1, 0, 1], output_padding=[1, 0])
    yield "transposed groups", transposed(last, spread, groups=2, dilation=2, data_format="NHWC")
    yield "transposed same", transposed(x, spread, stride=2, padding="SAME")
    yield "transposed size", transposed(x[:, :, :2, :2], spread, stride=2, output_size=[6, 4])
    yield "max", F.max_pool2d(x, 3, 2, 1)
    yield "max ceil", F.max_pool2d(last, [3, 2], 2, ceil_mode=True, data_format="NHWC")
    yield "max short", F.max_pool2d(x[:, :, :1], 2, 2)
    yield "mean", F.avg_pool2d(x, 2, 3)
    yield "mean same", F.avg_pool2d(x, 3, 2, "SAME")
    yield "mean ceil", F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)
    yield "mean with padding", F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False)
    yield "mean uneven padding", F.avg_pool2d(x, 3, 2, [0, 2, 2, 1], exclusive=False)
    yield "adaptive", F.adaptive_avg_pool2d(x, [3, 7])
    yield "adaptive even", F.adaptive_avg_pool2d(x[:, :, :4], [2, 1])
    yield "adaptive one", F.adaptive_avg_pool2d(x, 1)
    if not IS_PIR:
        yield (
            "global",
            raw("pool2d", {"X": x}, global_pooling=True, pooling_type="max", ksize=[2, 3]),
        )


def resizing(x):
    x = x + weight(1)  # Paddle Inference cannot load a program without weights.
    yield "nearest", F.interpolate(x, scale_factor=[2, 1.5])
    yield "nearest size", F.interpolate(x.transpose([0, 2, 3, 1]), [4, 8], data_format="NHWC")
    yield "nearest like", F.interpolate(x[:, :, :2, :2], paddle.shape(x)[2:])
    yield "edges", F.interpolate(x, scale_factor=1.5, mode="bilinear")
    yield "origin", F.interpolate(x, [3, 8], mode="bilinear", align_mode=1)
    yield "corners", F.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=True)
    yield "single", F.interpolate(x, [1, 3], mode="bilinear")
    if not IS_PIR:
        size = {"out_h": 4, "out_w": 6, "interp_method": "nearest"}
        yield "nearest corners", raw("nearest_interp_v2", {"X": x}, align_corners=True, **size)


def make():
    images = [{"x": normal(1, 4, 7, 6)}, {"x": normal(2, 4, 6, 5)}]
    save(windows, {"x": [None, 4, None, None]}, images)
    save(resizing, {"x": [None, 2, None, None]}, [{"x": x["x"][:, :2].copy()} for x in images])
