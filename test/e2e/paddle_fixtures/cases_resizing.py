"""Resizing and sampling."""

import numpy as np
import paddle
import paddle.nn.functional as F
from framework import IS_PIR
from paddle import _C_ops
from saving import normal, raw, save, weight


def resizing(x, sizes, scales):
    x = x + weight(1)  # Paddle Inference cannot load a program without weights.
    yield "nearest", F.interpolate(x, scale_factor=[2, 1.5])
    yield "nearest size", F.interpolate(x.transpose([0, 2, 3, 1]), [4, 8], data_format="NHWC")
    yield "nearest like", F.interpolate(x[:, :, :2, :2], paddle.shape(x)[2:])
    yield "edges", F.interpolate(x, scale_factor=1.5, mode="bilinear")
    yield "origin", F.interpolate(x, [3, 8], mode="bilinear", align_mode=1)
    yield "corners", F.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=True)
    yield "single", F.interpolate(x, [1, 3], mode="bilinear")
    yield "too small to enlarge", F.interpolate(x, scale_factor=1.15, mode="bilinear")
    yield "cubic", F.interpolate(x, scale_factor=[0.7, 1.3], mode="bicubic")
    yield "cubic single", F.interpolate(x, [1, 3], mode="bicubic")
    yield "cubic corners", F.interpolate(x, [3, 8], mode="bicubic", align_corners=True)
    yield "given sizes", F.interpolate(x, sizes, mode="bilinear")
    yield "given scales", F.interpolate(x, scale_factor=scales)
    yield "given scale", F.interpolate(x, scale_factor=scales[:1], mode="bilinear")
    line, block = x[:, :, 0], x.unsqueeze(1)
    yield "linear", F.interpolate(line, scale_factor=1.7, mode="linear", data_format="NCW")
    yield "linear last", F.interpolate(line, [5], mode="linear", data_format="NWC")
    yield "trilinear", F.interpolate(block, [3, 2, 4], mode="trilinear", data_format="NCDHW")
    yield "nearest block", F.interpolate(block, [3, 2, 4], data_format="NCDHW")
    if IS_PIR:
        return
    plain = {"align_corners": False, "align_mode": 0}
    for method, given in {"bilinear": x, "nearest": x, "bicubic": x, "linear": line}.items():
        old = raw(f"{method}_interp", {"X": given}, interp_method=method, scale=1.3, **plain)
        yield f"old {method}", old
    size = {"out_d": 3, "out_h": 2, "out_w": 4}
    yield "old trilinear", raw("trilinear_interp", {"X": block}, interp_method="trilinear", **size)
    yield "old given sizes", raw("bilinear_interp", {"X": x, "OutSize": sizes}, scale=2.0)
    yield "old given scale", raw("bilinear_interp", {"X": x, "Scale": scales[:1]}, **plain)


def nearest_ties(x):
    """Sizes at which rounding to float32 decides the element, or the size."""
    x = x + weight(1)
    for size in (22, 82):
        yield f"to {size}", F.interpolate(x, [1, size])
    for scale in (0.7, 1.1, 1.2, 2.3, 3):
        yield f"by {scale}", F.interpolate(x, scale_factor=[1.5, scale])
    yield "by 41", F.interpolate(x[..., :2], scale_factor=[1, 41])
    if IS_PIR:
        corners = _C_ops.nearest_interp(
            x, None, None, None, "NCHW", -1, 1, 45, [], "nearest", True, 1
        )
    else:
        corners = raw("nearest_interp_v2", {"X": x}, out_h=1, out_w=45, interp_method="nearest")
    yield "corners", corners


def sampling(x, grid):
    for mode in ("bilinear", "nearest"):
        for padding in ("zeros", "border", "reflection"):
            for corners in (False, True):
                yield f"{mode} {padding} {corners}", F.grid_sample(x, grid, mode, padding, corners)
    points = F.affine_grid(weight(1, 3, 4), [1, 1, 2, 1, 3], align_corners=False)
    yield "affine block", points
    yield "block", F.grid_sample(x[:1].unsqueeze(1), points, align_corners=False)
    yield "affine", F.affine_grid(x[:, 0, :2, :3].reshape([-1, 2, 3]), paddle.shape(x))


def make():
    given = [
        {"x": normal(1, 2, 7, 6), "sizes": np.int32([3, 9]), "scales": np.float32([0.6, 1.5])},
        {"x": normal(2, 2, 6, 5), "sizes": np.int32([6, 5]), "scales": np.float32([1.1, 1.4])},
    ]
    save(resizing, {"x": [None, 2, None, None], "sizes": [2], "scales": [2]}, given)
    rows = [{"x": np.arange(n, dtype="f").reshape(1, 1, 1, n)} for n in (2, 10, 14, 26, 50, 90)]
    save(nearest_ties, {"x": [1, 1, 1, None]}, rows)
    halves = np.float32(np.mgrid[-1:2:2, -9:10] / 4).transpose(1, 2, 0)[None, ..., ::-1].copy()
    grids = [{"x": normal(1, 2, 2, 4), "grid": halves}]
    grids.append({"x": normal(2, 2, 3, 5), "grid": normal(2, 2, 3, 2) * 2})
    save(sampling, {"x": [None, 2, None, None], "grid": [None, None, None, 2]}, grids)
