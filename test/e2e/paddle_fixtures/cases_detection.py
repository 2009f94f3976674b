"""Anchors, boxes, their suppression, and reading images inside them."""

import numpy as np
import paddle
import saving
from framework import IS_PIR
from paddle.base.layer_helper import LayerHelper
from paddle.vision import ops
from saving import normal, save, weight

VARIANCES = [0.1, 0.15, 0.2, 0.25]


def unwrapped(kind, inputs, outputs, **attributes):
    """An op that paddle.vision lacks. Inputs and attributes come in the order of PIR's."""
    if IS_PIR:
        return getattr(paddle._C_ops, kind)(*inputs.values(), *attributes.values())
    helper = LayerHelper(kind)
    made = {
        slot: helper.create_variable_for_type_inference(
            "int32" if slot.endswith(("Index", "Num")) else "float32"
        )
        for slot in outputs.split()
    }
    given = {slot: x for slot, x in inputs.items() if x is not None}
    helper.append_op(type=kind, inputs=given, outputs=made, attrs=attributes)
    return [*made.values()] if len(made) > 1 else made[outputs]


def multiclass_nms(boxes, scores, counts=None, version="3", **changed):
    attributes = {"score_threshold": 0.25, "nms_top_k": -1, "keep_top_k": -1, "nms_threshold": 0.3}
    attributes |= {"normalized": True, "nms_eta": 1.0, "background_label": -1} | changed
    outputs = {"": "Out", "2": "Out Index", "3": "Out Index NmsRoisNum"}[version]
    inputs = {"BBoxes": boxes, "Scores": scores, "RoisNum": counts}
    return unwrapped(f"multiclass_nms{version}", inputs, outputs, **attributes)


def each(case, results):
    return ((f"{case} {number}", y) for number, y in enumerate(results))


def box_decoding(x, sizes, priors, deltas):
    priors = priors + weight(1)
    anchors = [10, 13, 33, 23]
    yield from each("yolo", ops.yolo_box(x[:, :14], sizes, anchors, 2, 0.4, 32))
    loose = {"clip_bbox": False, "scale_x_y": 1.2, "iou_aware": True, "iou_aware_factor": 0.3}
    yield from each("yolo iou", ops.yolo_box(x, sizes, anchors, 2, 0.45, 8, **loose))

    image = paddle.tile(x, [1, 1, 7, 10])
    yield from each("prior", ops.prior_box(x, image, [4.0], [9.0], [2.0, 1.0], VARIANCES, True))
    fixed = {"clip": True, "steps": [8.0, 6.0], "offset": 0.3, "min_max_aspect_ratios_order": True}
    yield "prior order", ops.prior_box(x, image, [4.0, 8.0], [9.0, 20.0], [3.0], **fixed)[0]
    yield "prior plain", ops.prior_box(x, image, [5.0])[0]
    shapes = {"anchor_sizes": [32.0, 50.0], "aspect_ratios": [0.5, 1.7], "variances": VARIANCES}
    shapes |= {"stride": [16.0, 12.0], "offset": 0.4}
    yield from each(
        "anchors", unwrapped("anchor_generator", {"Input": x}, "Anchors Variances", **shapes)
    )

    def coded(variances, targets, kind, **options):
        return ops.box_coder(priors, variances, targets, f"{kind}_center_size", **options)

    spread = paddle.abs(deltas[0]) + 0.5
    yield "decode", coded(spread, deltas, "decode")
    turned = deltas.transpose([1, 0, 2])
    yield "decode rows", coded(VARIANCES, turned, "decode", box_normalized=False, axis=1)
    yield "encode", coded(VARIANCES, priors[:2] * 1.5, "encode")
    yield "encode pixels", coded(spread, priors[:2] * 1.5, "encode", box_normalized=False)
    if IS_PIR:
        return
    dense = {"variances": VARIANCES, "fixed_sizes": [6.0, 15.0], "densities": [3, 1]}
    for case, options in {
        "density": {"fixed_ratios": [1.0], "clip": False, "flatten_to_2d": True},
        "density steps": {"fixed_ratios": [0.5, 1.0, 2.0, 3.0], "step_w": 9.0, "step_h": 14.0},
    }.items():
        inputs = {"Input": x[:, :, :2], "Image": image}
        made = unwrapped("density_prior_box", inputs, "Boxes Variances", **dense, **options)
        yield from each(case, made)
    for flag in (False, True):
        inputs = {"X": priors, "Y": priors[:3] + 0.7}
        yield f"iou {flag}", unwrapped("iou_similarity", inputs, "Out", box_normalized=flag)


def box_suppression(boxes, scores, counts):
    # Paddle Inference cannot load a program without weights.
    yield "weight", weight(1) + boxes[0, 0]
    tied = paddle.floor(scores * 8) / 8
    limits = {"nms_top_k": 9, "keep_top_k": 7, "background_label": 1, "normalized": False}
    yield from each("all", multiclass_nms(boxes, tied))
    yield from each("limits", multiclass_nms(boxes, tied, **limits))
    decaying = {"nms_threshold": 0.9, "nms_eta": 0.6, "normalized": False}
    yield "eta", multiclass_nms(boxes, scores, **decaying)[1]
    rows = boxes.reshape([-1, 1, 4]) * paddle.to_tensor([[1.0], [0.5], [2.0]])
    per_class = tied.transpose([0, 2, 1]).reshape([-1, 3])
    yield from each("per class", multiclass_nms(rows, per_class, counts, **limits))
    if not IS_PIR:
        yield "first", multiclass_nms(boxes, tied, version="", keep_top_k=4)
        yield from each("second", multiclass_nms(boxes, tied, version="2", keep_top_k=4))
    linear = ops.matrix_nms(boxes, scores, 0.25, 0.2, -1, -1, return_index=True)
    yield from each("matrix", linear)
    smooth = {"use_gaussian": True, "gaussian_sigma": 1.5, "background_label": -1}
    yield "gaussian", ops.matrix_nms(boxes, scores, 0.25, 0.4, 6, 12, normalized=False, **smooth)[0]
    yield "nms", ops.nms(boxes[0, 4:], 0.2)


def box_regions(x, boxes, counts, info):
    yield "align", ops.roi_align(x[:, :2], boxes, counts, (2, 3), 0.25)
    yield "align corners", ops.roi_align(x[:, :2], boxes, counts, 2, 0.3, 2, aligned=False)
    yield "pool", ops.roi_pool(x[:, :2], boxes, counts, (3, 2), 0.25)
    for flag in (False, True):
        parts, order, numbers = ops.distribute_fpn_proposals(boxes, 2, 4, 3, 8, flag, counts)
        yield from each(f"levels {flag}", [*parts, order, *numbers])

    taps = paddle.tile(x, [1, 2, 1, 1]) * 1.5
    yield "deformed", ops.deform_conv2d(x, taps[:, :6], weight(2, 8, 3, 1), padding=[1, 0])
    taps = taps[:, :, ::2, 2:]
    options = {"stride": [2, 1], "dilation": [1, 2], "deformable_groups": 2, "groups": 2}
    masked = ops.deform_conv2d(x, taps[:, :8], weight(4, 4, 1, 2), mask=taps[:, 8:12], **options)
    yield "deformed mask", masked

    shapes = {"anchor_sizes": [6.0, 12.0], "aspect_ratios": [1.0], "variances": [0.5, 0.6, 0.7, 3]}
    shapes |= {"stride": [4.0, 4.0], "offset": 0.5}
    anchors = unwrapped("anchor_generator", {"Input": x}, "Anchors Variances", **shapes)
    operands = (x[:, 2:4], x, info[:, :2], *anchors)
    for case, options in {
        "proposals": (20, 6, 0.3, 3.0, 1.0, False),
        "proposals pixels": (0, 0, 0.8, 5.0, 0.7, True),
    }.items():
        yield from each(case, ops.generate_proposals(*operands, *options, return_rois_num=True))
    if not IS_PIR:
        slots = ("Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances")
        inputs = dict(zip(slots, operands, strict=True)) | {"ImInfo": info}
        options = {"pre_nms_topN": 20, "post_nms_topN": 6, "nms_thresh": 0.4, "min_size": 4.0}
        outputs = "RpnRois RpnRoiProbs RpnRoisNum"
        yield from each(
            "first", unwrapped("generate_proposals", inputs, outputs, eta=1.0, **options)
        )
    # Only boxes that have LoD can be clipped.
    total = paddle.sum(counts, keepdim=True).astype("int32")
    [ragged, _], _, _ = ops.distribute_fpn_proposals(boxes, 2, 3, 3, 900, False, total)
    yield "clip", unwrapped("box_clip", {"Input": ragged, "ImInfo": info[:1]}, "Output")


def some_boxes(*shape, reach, step=0.5):
    """On a grid, so that some touch and some lie less than a pixel apart."""
    least = saving.rng.integers(-2, reach, (*shape, 2))
    sides = saving.rng.integers(1, reach, (*shape, 2))
    return (np.concatenate([least, least + sides], -1) * step).astype(np.float32)


def make():
    runs = [
        {
            "x": normal(images, 16, rows, columns),
            "sizes": np.int32([[60, 90], [75, 41]][:images]),
            "priors": some_boxes(count, reach=8),
            "deltas": normal(images, count, 4),
        }
        for images, rows, columns, count in [(2, 2, 3, 5), (1, 3, 1, 3)]
    ]
    shapes = {"x": [None, 16, None, None], "sizes": [None, 2], "priors": [None, 4]}
    save(box_decoding, shapes | {"deltas": [None, None, 4]}, runs)

    runs = []
    for counts, strengths, count in [
        ([20, 0, 22], [1, 0.2, 1], 14),
        ([9], [0.2], 9),
        ([30], [1], 30),
    ]:
        boxes = some_boxes(len(counts), count, reach=6)
        # Two without an area, one inside out, and one twice.
        boxes[0, :4] = [[1, 1, 1, 1], [1, 1, 1, 1], [2, 2, 1.5, 3], boxes[0, 4]]
        scores = saving.rng.random((len(counts), 3, count)) * np.reshape(strengths, (-1, 1, 1))
        runs.append({"boxes": boxes, "scores": np.float32(scores), "counts": np.int32(counts)})
    shapes = {"boxes": [None, None, 4], "scores": [None, 3, None], "counts": [None]}
    save(box_suppression, shapes, runs)

    runs = [
        {
            "x": normal(len(counts), 8, rows, columns),
            "boxes": some_boxes(sum(counts), reach=9, step=2),
            "counts": np.int32(counts),
            "info": np.float32([[19, 15, 1.2], [2, 2, 1], [16, 14, 0.5]][: len(counts)]),
        }
        # Paddle 2 fails on an image without boxes.
        for counts, rows, columns in [([4, 0 if IS_PIR else 1, 5], 4, 4), ([1], 5, 3)]
    ]
    shapes = {"x": [None, 8, None, None], "boxes": [None, 4], "counts": [None], "info": [None, 3]}
    save(box_regions, shapes, runs)
