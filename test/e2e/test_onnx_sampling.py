"""Resizing with run-time operands, and reading images at coordinates, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import ingot
from onnx_cases import Cases, floats, ints

SIZES = {"h": 7, "w": 10}, {"h": 12, "w": 5}
ALIGNMENTS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_by_run_time_operands(load, rng, mode):
    c = Cases(rng)
    x = c.input(2, 3, "h", "w")
    scales = c.Concat(floats(1, 1), c.given(floats(1.75, 0.625)), axis=0, inner=True)
    for alignment in ALIGNMENTS:
        c.Resize(x, None, scales, mode=mode, coordinate_transformation_mode=alignment)
    sizes = c.given(ints(2, 3, 9, 4))
    c.Resize(x, None, None, sizes, mode=mode, coordinate_transformation_mode="align_corners")
    c.check(load, *SIZES)


def test_resize_keeps_the_aspect_ratio(load, rng):
    c = Cases(rng)
    x = c.input(1, 2, "h", "w")
    for policy in ("not_larger", "not_smaller"):
        for sizes in (ints(9, 8), c.given(ints(4, 15))):
            c.Resize(
                x, None, None, sizes, mode="linear", axes=[2, 3], keep_aspect_ratio_policy=policy
            )
    c.check(load, *SIZES, by_spec=True)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing(load, rng, mode):
    c = Cases(rng)
    x = c.input(1, 2, "h", "w")
    for exclude in (0, 1):
        options = {"mode": mode, "antialias": 1, "exclude_outside": exclude}
        c.Resize(x, None, None, ints(1, 2, 3, 7), **options)
        c.Resize(x, None, c.given(floats(1, 1, 0.375, 1.5)), **options)
    c.check(load, *SIZES)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_crop_and_resize(load, rng, mode):
    c = Cases(rng)
    x = c.input(1, 2, "h", "w")
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    for region in (floats(0.13, 0.21, 0.9, 0.68), c.given(floats(-0.23, 0.92, 0.71, 1.33))):
        for sizes in (ints(7, 4), ints(1, 6)):
            c.Resize(x, region, None, sizes, mode=mode, axes=[2, 3], **options)
    c.check(load, *SIZES, by_spec=True)


def test_run_time_scales_that_cannot_work_fail_the_call(load, rng):
    c = Cases(rng)
    x, scale = c.input(4), c.given(floats(1))
    c.Resize(x, None, scale, mode="linear", coordinate_transformation_mode="align_corners")
    net = load(c.model())
    for value, cause in [
        (0, "positive"),
        (-1, "positive"),
        (np.nan, "positive"),
        (0.6, "fractional"),
    ]:
        with pytest.raises(ingot.IngotError, match=cause):
            net.run({x: c.normal(4), scale: floats(value)})


def test_a_run_time_scale_of_one_keeps_a_nan_in_its_image(load, rng):
    c = Cases(rng)
    inputs = [np.float32([[1, 3], [np.nan, 0]]), floats(1, 2)]
    y = c.Resize(c.given(inputs[0]), None, c.given(inputs[1]), mode="linear")
    result = load(c.model()).run(dict(zip(c.types, inputs, strict=True)))[y]
    np.testing.assert_array_equal(result[0], [1, 1.5, 2.5, 3])


def test_center_crop_pad(load, rng):
    c = Cases(rng)
    x = c.input("h", "w", 3)
    c.CenterCropPad(x, ints(10, 8, 2))
    c.CenterCropPad(x, c.given(ints(7, 9)), axes=[-2, 0])
    c.check(load, *SIZES, by_spec=True)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(load, rng, mode):
    c = Cases(rng)
    operands = [(c.input(2, 3, "h", "w"), c.input(2, "w", 6, 2))]
    if mode == "linear":
        operands.append((c.input(1, 2, 3, "h", 4), c.input(1, 2, 3, 5, 3)))
    for (x, grid), padding, corners in itertools.product(
        operands, ["zeros", "border", "reflection"], [0, 1]
    ):
        c.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=corners)
    c.check(load, *SIZES)


def test_affine_grid(load, rng):
    c = Cases(rng)
    for corners in (0, 1):
        c.AffineGrid(c.input(2, 2, 3), c.given(ints(2, 3, 5, 4)), align_corners=corners)
        c.AffineGrid(c.input(3, 3, 4), ints(3, 1, 2, 5, 4), align_corners=corners)
    c.check(load)


@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(load, rng, opset):
    c = Cases(rng, opset)
    x = c.input(2, 3, "h", "w")
    regions = c.given(
        np.float32([[1, 2, 9.5, 8], [-5, -3.3, 30, 21], [3, 3, 3.4, 3.2], [4, 4, 4, 4]])
    )
    owners = c.given(ints(1, 0, 1, 0))
    for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
        bins = {"output_height": 2, "output_width": 3}
        c.RoiAlign(x, regions, owners, mode=mode, sampling_ratio=ratio, spatial_scale=0.7, **bins)
    c.check(load, *SIZES, by_spec=opset == 16)


def test_deform_conv(load, rng):
    c = Cases(rng)
    x = c.input(2, 4, 7, 6)
    c.DeformConv(x, c.normal(5, 4, 2, 3), c.input(2, 12, 6, 4))
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    operands = c.normal(6, 2, 3, 2), c.input(2, 24, 4, 5), c.normal(6), c.input(2, 12, 4, 5)
    c.DeformConv(x, *operands, group=2, offset_group=2, **window)
    c.check(load)
