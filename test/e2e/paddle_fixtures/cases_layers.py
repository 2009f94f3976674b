"""Convolution, pooling, normalisation and losses."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import _C_ops
from saving import normal, raw, raw_outputs, save, weight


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
    yield "transposed depthwise", transposed(x, spread, groups=4, stride=2, padding=1)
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
    ties = x.round()
    for case, (y, mask) in {
        "max with index": F.max_pool2d(ties, 3, 2, 1, return_mask=True, ceil_mode=IS_PIR),
        "adaptive max": F.adaptive_max_pool2d(ties, [4, 2], return_mask=True),
        "adaptive max one": F.adaptive_max_pool2d(ties, 1, return_mask=True),
    }.items():
        yield from {case: y, f"{case} mask": mask}.items()
    if not IS_PIR:
        yield (
            "global",
            raw("pool2d", {"X": x}, global_pooling=True, pooling_type="max", ksize=[2, 3]),
        )


def volumes(x):
    last = x.transpose([0, 2, 3, 4, 1])
    filters, ndhwc = weight(2, 2, 2, 3, 1), {"data_format": "NDHWC"}
    yield "conv", F.conv3d(x, filters, weight(2), [1, 2, 3], padding=[1, 0, 0, 1, 2, 1])
    yield "conv same", F.conv3d(last, weight(2, 1, 2, 2, 3), None, 2, "SAME", groups=2, **ndhwc)
    yield "transposed", F.conv3d_transpose(x, filters, None, [2, 1, 1], [1, 2, 0], [1, 0, 0])
    yield "transposed last", F.conv3d_transpose(last, filters, padding=1, dilation=2, **ndhwc)
    yield "max", F.max_pool3d(last, [2, 3, 2], 2, ceil_mode=True, **ndhwc)
    yield "mean", F.avg_pool3d(x, 3, 2, [1, 0, 1])
    yield "mean with padding", F.avg_pool3d(x, 3, 2, 1, ceil_mode=True, exclusive=False)
    yield "adaptive", F.adaptive_avg_pool3d(x, [2, 3, 1])
    for case, (y, mask) in {
        "max with index": F.max_pool3d(x, 2, 2, 1, return_mask=True),
        "adaptive max": F.adaptive_max_pool3d(x, [2, 3, 2], return_mask=True),
    }.items():
        yield from {case: y, f"{case} mask": mask}.items()


def normalised(x, channels, **options):
    statistics = weight(channels), weight(channels, positive=True)
    return F.batch_norm(x, *statistics, weight(channels), weight(channels), **options)


def norms(x):
    last = x.transpose([0, 2, 3, 1])
    affine = {"X": x, "Scale": weight(4), "Bias": weight(4)}
    rows = {"X": x[:, :, :2, :2], "Scale": weight(4), "Bias": weight(4)}
    groups = {"groups": 2, "epsilon": 0.1}
    if IS_PIR:
        layer = _C_ops.layer_norm(*rows.values(), 1e-3, 2)
        group = _C_ops.group_norm(*affine.values(), 0.1, 2, "NCHW")
        instance = _C_ops.instance_norm(*affine.values(), 0.1)
        layer, group, instance = (y.get_defining_op().results() for y in (layer, group, instance))
        yield "channels", _C_ops.affine_channel(*affine.values(), "NCHW")
    else:
        layer = raw_outputs("layer_norm", rows, "Y Mean Variance", epsilon=1e-3, begin_norm_axis=2)
        group = raw_outputs("group_norm", affine, "Y Mean Variance", **groups)
        instance = raw_outputs("instance_norm", affine, "Y SavedMean SavedVariance", epsilon=0.1)
        del instance[1:]  # Paddle 2 leaves them out of what it saves.
        yield "channels", raw("affine_channel", affine, data_layout="NCHW")
        yield "channels last", raw("affine_channel", affine | {"X": last}, data_layout="NHWC")
        yield "local", raw("lrn", {"X": x}, "Out MidOut", n=3, alpha=0.3, beta=0.6, k=1.5)
        yield "local last", raw("lrn", {"X": last}, "Out MidOut", alpha=0.5, data_format="NHWC")
    for case, results in {"layer": layer, "group": group, "instance": instance}.items():
        yield from zip([case, f"{case} mean", f"{case} variance"], results, strict=False)
    yield "group last", paddle.nn.GroupNorm(2, 4, bias_attr=False, data_format="NHWC")(last)
    yield "instance plain", F.instance_norm(x[:, :, 0])
    yield "batch last", normalised(last, 4, epsilon=1e-3, data_format="NHWC")
    yield "batch plain", F.batch_norm(x, weight(4), weight(4, positive=True), None, None)
    for mode in ("upscale_in_train", "downscale_in_infer"):
        yield mode, F.dropout(x, 0.3, training=False, mode=mode)


def folding(x):
    """Each of the four batch norms can become part of weights that another op uses too."""
    filters, matrix, pixel = weight(4, 4, 2, 2), weight(4, 3), x[:, :, 0, 0]
    yield "conv", normalised(F.conv2d(x, filters, weight(4)), 4)
    yield "conv again", normalised(F.conv2d(x, filters, stride=2), 4)
    yield "transposed", normalised(F.conv2d_transpose(x, filters, weight(8), groups=2), 8)
    yield "matmul", normalised(F.linear(pixel, matrix, weight(3)), 3)
    yield "conv alone", F.conv2d(x, filters, stride=3)
    yield "matmul alone", paddle.matmul(x[:, :, 1, 1], matrix)


def losses(x, labels):
    x = x * weight(1, positive=True)
    loss, soft = F.softmax_with_cross_entropy, F.softmax(x.sin())
    across, column = x.transpose([0, 2, 1]), labels.unsqueeze(2)
    for case, results in {
        "hard": loss(x, column, ignore_index=2, return_softmax=True),
        "steep": loss(x * 100, column, return_softmax=True),
        "soft": loss(x, soft, soft_label=True, return_softmax=True),
        "across": loss(across, labels.unsqueeze(1), axis=1, return_softmax=True),
    }.items():
        yield from zip([case, f"{case} softmax"], results, strict=True)
    yield "given", F.cross_entropy(soft, column, reduction="none", use_softmax=False)
    if not IS_PIR:
        yield "old", raw("cross_entropy", {"X": soft, "Label": column}, "Y", ignore_index=1)
        yield "old soft", raw("cross_entropy", {"X": soft, "Label": soft}, "Y", soft_label=True)
        yield "second", raw("cross_entropy2", {"X": soft, "Label": labels}, "Y XShape MatchX")


def make():
    images = {"x": [None, 4, None, None]}
    save(windows, images, [{"x": normal(1, 4, 7, 6)}, {"x": normal(2, 4, 6, 5)}])
    blocks = [{"x": normal(1, 2, 3, 4, 5)}, {"x": normal(2, 2, 4, 3, 3)}]
    save(volumes, {"x": [None, 2, None, None, None]}, blocks)
    for cases in (norms, folding):
        save(cases, images, [{"x": normal(1, 4, 2, 3)}, {"x": normal(2, 4, 3, 2)}])
    labelled = [{"x": normal(2, 3, 4), "labels": np.int64([[0, 2, 3], [1, 1, 2]])}]
    save(losses, {"x": [None, None, 4], "labels": [None, None]}, labelled)
