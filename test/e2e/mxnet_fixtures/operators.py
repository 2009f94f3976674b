"""Small graphs that hold each operator over its attributes. Each yields its outputs.

Where MXNet cannot run a form on a CPU, the output is a pair: that form, and an equivalent.
"""

import mxnet as mx

S = mx.sym


def unary(x):
    for name in [
        "abs", "negative", "sign", "relu", "floor", "ceil", "exp", "erf", "tanh", "sin", "cos",
        "sigmoid", "arctan", "sinh", "cosh", "arcsinh", "square", "reciprocal", "softsign",
        "identity", "BlockGrad", "zeros_like", "ones_like", "hard_sigmoid", "make_loss",
        "expm1", "smooth_l1",
    ]:  # fmt: skip
        yield getattr(S, name)(x)
    for function in (S.sqrt, S.rsqrt, S.log, S.arccosh, S.log1p, S.log2, S.log10):
        yield function(S.abs(x) + 1)
    for function in (S.tan, S.arcsin, S.arccos, S.arctanh):
        yield function(S.sin(x) * 0.9)
    halves = S.floor(x * 4) / 2
    for function in (S.round, S.rint, S.fix, S.trunc, S.logical_not):
        yield function(halves)
    yield S.hard_sigmoid(x, alpha=0.4, beta=0.3)
    yield S.smooth_l1(x, scalar=2)
    yield S.floor(S.log2(2 ** S.floor(x * 9)))
    yield S.clip(x, -0.5, 0.25)
    for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign"):
        yield S.Activation(x, act_type=kind)
    yield S.LeakyReLU(x)
    for kind in ("leaky", "elu", "selu", "gelu", "prelu"):
        yield S.LeakyReLU(x, act_type=kind, slope=0.1)


def binary(x):
    a, b = S.floor(x * 2), S.floor(S.flip(x, 1) * 2)
    for name in [
        "mod", "maximum", "minimum", "equal", "not_equal", "greater", "greater_equal", "lesser",
        "lesser_equal", "logical_and", "logical_or", "logical_xor",
    ]:  # fmt: skip
        yield getattr(S, f"broadcast_{name}")(a, S.slice_axis(b, axis=0, begin=0, end=1))
        yield getattr(S._internal, f"_{name}")(a, b)
        yield getattr(S._internal, f"_{name}_scalar")(a, scalar=-2)
    p, q = S.abs(x) + 0.5, S.cos(x) + 2
    yield from (p + q, p - q, p * q, p / q, p**q, p + 2, p - 2, 2 - p, p * 3, p / 3, 3 / p, p**1.5)
    yield from (S._internal._rpower_scalar(x, scalar=2), 5 % a, S.add_n(x, p, q))
    for name in ("add", "sub", "mul", "div", "power"):
        yield getattr(S, f"broadcast_{name}")(p, S.max(q, axis=1, keepdims=True))
    yield S.where(a, p, q)
    yield S.where(S.sum(x, axis=1) > 0, p, q)


def elementwise():
    x = S.var("x", shape=(3, 5))
    yield S.stack(*unary(x))
    yield S.stack(*binary(x))
    for dtype in ("int32", "int64", "float64"):
        yield S.cast(x * 3, dtype) * 2
    half = S.amp_cast(S.floor(x * 8), dtype="float16")
    for narrow in (False, True):
        yield S.amp_multicast(half, S.ceil(x), num_outputs=2, cast_narrow=narrow)


def reductions():
    x = S.var("x", shape=(2, 3, 4))
    yield from (S.sum(x), S.mean(x, axis=(0, -1)), S.prod(x, axis=1, keepdims=True))
    yield from (S.max(x, axis=1, exclude=True), S.min(x, keepdims=True), S.sum(x, exclude=True))
    yield from (S.norm(x), S.norm(x, ord=1, axis=1, keepdims=True))
    yield from (S.argmax(x, axis=1), S.argmin(x, axis=-1, keepdims=True), S.topk(x))
    yield S.topk(x, k=2, axis=1, ret_typ="both", is_ascend=True, dtype="int32")
    yield from (S.topk(x, k=3, ret_typ="value"), S.sort(x), S.argsort(x, axis=1, is_ascend=False))
    yield from (S.argmax(x), S.argmin(x, keepdims=True), S.topk(x, axis=None, k=3))
    yield from (S.sort(x, axis=None), S.argsort(x, axis=None))
    y = S.cos(x)
    yield S.linalg_gemm2(x, y, transpose_b=True, alpha=0.5)
    yield S.linalg_gemm2(S.flatten(x), S.flatten(y), transpose_a=True)
    yield from (S.dot(x, S.transpose(y)), S.dot(x, y, transpose_a=True))
    yield from (S.dot(x, y, transpose_b=True), S.dot(x.reshape(-1), y.reshape(-1)))
    yield from (S.batch_dot(x, y, transpose_a=True), S.batch_dot(x, y, transpose_b=True))
    yield from (S.softmax(x), S.log_softmax(x, axis=1, temperature=2), S.softmin(x, axis=0))
    yield from (S.SoftmaxActivation(x), S.SoftmaxActivation(x, mode="channel"), S.SoftmaxOutput(x))
    yield from (S.SoftmaxOutput(x, multi_output=True), S.SoftmaxOutput(x, preserve_shape=True))
    yield from (S.LinearRegressionOutput(x), S.LogisticRegressionOutput(x), S.MakeLoss(x))
    yield from (S.MAERegressionOutput(x), S.SVMOutput(S.flatten(x)))


def shapes():
    x = S.var("x", shape=(2, 4, 2, 6))
    for shape in [(0, -1), (-3, -2), (0, -4, -1, 2, -3), (4, 0, -1)]:
        yield S.reshape(x, shape)
    yield from (S.reshape(x, (-1, 0), reverse=True), S.reshape_like(x, S.transpose(x)))
    yield from (S.transpose(x, (0, 2, 3, 1)), S.swapaxes(x, 1, 3), S.flatten(x), S.shape_array(x))
    part = S.slice(x, (1, None, 0, -2), (2, None, 1, None))
    yield from (part, S.squeeze(part), S.squeeze(part, axis=2), S.expand_dims(part, -1))
    yield S.slice(x, (None, 3, None, 1), (None, 0, None, 6), (-1, -2, None, 3))
    yield from (S.slice_axis(x, -1, -4, None), S.slice_axis(x, 1, 1, -1), S.slice_like(x, part))
    yield from (S.slice_like(x, part, axes=(0, -1)), S.Crop(x, part, offset=(1, 2)))
    yield S.Crop(x, h_w=(1, 3), center_crop=True)
    yield from (S.split(x, 2), S.split(x, 2, axis=2, squeeze_axis=True))
    yield from (S.concat(part, -part), S.concat(part, -part, dim=-1), S.stack(part, -part, axis=2))
    yield S.pad(x, "constant", (0, 0, 0, 0, 1, 0, 2, 1), constant_value=3)
    for mode in ("edge", "reflect"):
        yield S.pad(x, mode, (0, 0, 0, 0, 1, 0, 2, 1))
    yield from (S.tile(part, (2, 3)), S.tile(part, (2, 1, 1, 1, 2)), S.repeat(part, 2))
    yield from (S.repeat(part, 3, axis=1), S.flip(x, (1, 3)), S.broadcast_to(part, (3, 0, 2, 0)))
    yield S.broadcast_axis(part, axis=(0, 2), size=(2, 3))
    yield S.broadcast_like(S.slice_axis(x, 1, 0, 1), x)
    yield from (S.depth_to_space(x, 2), S.space_to_depth(x, 2))
    ids = S.floor(S.var("ids", shape=(2, 4)) * 3)
    yield from (S.take(x, ids, axis=3), S.take(part, ids, axis=1, mode="wrap"))
    yield from (S.Embedding(ids, input_dim=5, output_dim=3), S.one_hot(ids, 3))
    yield S.one_hot(ids, 4, on_value=5, off_value=-1, dtype="int32")
    rows = S.reshape(x, (0, 0, -1))
    yield from (S.pick(rows, ids), S.pick(rows, ids, axis=2, keepdims=True, mode="wrap"))
    yield S.zeros((2, 4)) + S.ones((2, 4)) + S.full((2, 4), 2.5) + ids


def indexing():
    x = S.var("x", shape=(2, 3, 4))
    ids = S.floor(S.sin(S.var("ids", shape=(2, 3, 2)) * 3) * 2)
    yield from (S.gather_nd(x, ids), S.gather_nd(x, S.max(ids, axis=(0, 2), keepdims=True)))
    yield S.batch_take(S.flatten(x), S.cast(S.sum(ids, axis=(1, 2)) + 4, "int32"))
    yield from (S.arange(4), S.arange(1, 2.2, 0.25, repeat=2), S.arange(5, 0, -2, dtype="int32"))
    yield from (S.contrib.arange_like(x, repeat=2), S.contrib.arange_like(x, 1, 0.5, axis=-1))
    yield from (S.linspace(1, 2, 5), S.linspace(1, -2, 4, endpoint=False), S.size_array(x))
    yield from (S.split_v2(x, 2, axis=2), S.split_v2(x, (1, 3), axis=2))
    yield S.split_v2(x, 3, axis=1, squeeze_axis=True)
    yield from (S.reshape(x, target_shape=(0, 4)), S.zeros_like(x, dtype="int64"))
    yield S.reshape(x, target_shape=(5, 0, 2), keep_highest=True), S.reshape(x, (2, 6, 2))
    yield S.reshape_like(S.reshape(x, (-3, 0)), ids, lhs_end=1, rhs_begin=0, rhs_end=-1)
    yield S.broadcast_like(S.max(x, axis=2, keepdims=True), ids, lhs_axes=(2,), rhs_axes=(1,))


def windows():
    x = S.var("x", shape=(1, 4, 6, 7))
    line, volume = S.reshape(x, (0, 0, -1)), S.reshape(x, (0, 2, 2, 6, 7))
    yield S.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), num_filter=3)
    yield S.Convolution(x, kernel=(2, 2), dilate=(2, 3), num_group=2, num_filter=4, no_bias=True)
    yield S.Convolution(line, kernel=(3,), stride=(2,), num_filter=2)
    yield S.Convolution(volume, kernel=(2, 3, 3), num_filter=2)
    up = {"kernel": (3, 3), "stride": (2, 2), "num_filter": 2}
    yield S.Deconvolution(x, pad=(1, 1), adj=(1, 0), no_bias=False, num_group=2, **up)
    yield S.Deconvolution(x, target_shape=(12, 13), **up)
    for kind in ("max", "avg", "sum"):
        yield S.Pooling(x, kernel=(1, 1), pool_type=kind, global_pool=True)
        for convention in ("valid", "full"):
            window = {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}
            yield S.Pooling(x, pool_type=kind, pooling_convention=convention, **window)
    yield S.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=False)
    yield S.Pooling(line, kernel=(4,), stride=(4,), pooling_convention="full")
    yield S.contrib.AdaptiveAvgPooling2D(x, output_size=1)
    yield S.contrib.AdaptiveAvgPooling2D(x, output_size=(3, 1))
    yield S.contrib.AdaptiveAvgPooling2D(x, output_size=(4, 9))
    for p in (1, 2):
        yield S.Pooling(x, kernel=(2, 3), stride=(2, 2), pool_type="lp", p_value=p)
    yield tuple(
        S.Pooling(line, kernel=(5,), stride=(4,), pooling_convention=x) for x in ("same", "full")
    )
    last = S.transpose(x, (0, 2, 3, 1))
    yield S.Pooling(last, kernel=(3, 2), stride=(2, 2), pad=(1, 0), pool_type="avg", layout="NHWC")
    yield S.Pooling(last, global_pool=True, layout="NHWC")
    for name, shape in (("Convolution", (2, 4, 3, 2)), ("Deconvolution", (4, 2, 3, 2))):
        layer, weight = getattr(S, name), S.var(f"{name}_weight", shape=shape)
        common = {"kernel": (3, 2), "stride": (1, 2), "num_filter": 2, "no_bias": True}
        yield (
            layer(last, S.transpose(weight, (0, 2, 3, 1)), layout="NHWC", **common),
            S.transpose(layer(x, weight, **common), (0, 2, 3, 1)),
        )


def layers():
    x = S.var("x", shape=(2, 3, 2, 4))
    yield S.FullyConnected(x, num_hidden=5)
    yield S.FullyConnected(x, num_hidden=3, flatten=False, no_bias=True)
    yield from (S.BatchNorm(x), S.BatchNorm(x, fix_gamma=False, eps=0.1, axis=3), S.Dropout(x))
    yield from (S.BatchNorm_v1(x), S.contrib.SyncBatchNorm(x, key="k", fix_gamma=False))
    yield S.Convolution_v1(x, kernel=(2, 2), num_filter=2)
    yield from (S.LayerNorm(x), S.LayerNorm(x, axis=1, eps=0.1), S.InstanceNorm(x))
    for mode in ("instance", "channel", "spatial"):
        yield S.L2Normalization(x, mode=mode)
    yield from (S.LRN(x, nsize=3), S.LRN(x, nsize=3, alpha=0.5, beta=0.6, knorm=1))
    yield S.LeakyReLU(x, act_type="prelu")
    twice = S.UpSampling(x, scale=2, sample_type="nearest")
    for mode in ("concat", "sum"):
        yield S.UpSampling(twice, x, scale=1, sample_type="nearest", multi_input_mode=mode)
    for scale in (2, 3):
        weight = S.var(f"up{scale}_weight")
        yield S.UpSampling(x, weight, scale=scale, sample_type="bilinear", num_filter=3, num_args=2)
    yield S.contrib.BilinearResize2D(x, height=3, width=7)
    yield S.contrib.BilinearResize2D(x, height=5, width=3, align_corners=False)
    yield S.contrib.BilinearResize2D(x, scale_height=1.5, scale_width=2)
    yield S.contrib.BilinearResize2D(x, twice, mode="like")
    odd = S.slice_axis(x, 3, 0, 3)
    yield S.contrib.BilinearResize2D(odd, scale_height=2, scale_width=3, mode="odd_scale")
    for mode in ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up"):
        yield S.contrib.BilinearResize2D(odd, mode=mode)
    yield from (S.BatchNorm(x, output_mean_var=True), S.LayerNorm(x, axis=1, output_mean_var=True))
    yield S.GroupNorm(S.concat(x, S.sin(x)), num_groups=2, eps=0.1, output_mean_var=True)
    yield S.GroupNorm(x)


def rnn(x, mode, **attributes):
    names = ["parameters", "state", "state_cell"] if mode == "lstm" else ["parameters", "state"]
    return S.RNN(x, *(S.var(f"{mode}_{name}") for name in names), mode=mode, **attributes)


def recurrent():
    x = S.var("x", shape=(4, 2, 3))
    both = {"num_layers": 2, "bidirectional": True, "state_outputs": True}
    yield rnn(x, mode="lstm", state_size=3, **both)
    yield rnn(x, mode="gru", state_size=2, num_layers=2, state_outputs=True)
    yield rnn(x, mode="rnn_tanh", state_size=2, num_layers=1, bidirectional=True)
    yield rnn(x, mode="rnn_relu", state_size=2, num_layers=1)
    layer = mx.gluon.rnn.LSTM(2, input_size=3, prefix="gluon_")
    yield layer(x)
    yield mx.gluon.rnn.LSTM(3, 2, input_size=3, projection_size=2, prefix="projected_")(x)


def sequences():
    x = S.var("x", shape=(4, 2, 12))
    lengths = S.arange(2, 4)
    rows = S.swapaxes(x, 0, 1)
    for operator in (S.SequenceMask, S.SequenceLast, S.SequenceReverse):
        yield from (operator(x), operator(x, lengths, use_sequence_length=True))
    yield S.SequenceMask(rows, lengths, use_sequence_length=True, axis=1, value=-3)
    yield S.SequenceLast(rows, lengths, use_sequence_length=True, axis=1)
    counts = S.cast(S.floor(S.abs(S.sum(x, axis=1)) * 2) % 3, "int32")
    yield S.softmax(x, counts, axis=1, use_length=True, temperature=2)

    yield S.contrib.div_sqrt_dim(x)
    scores = S.contrib.interleaved_matmul_selfatt_qk(x, heads=2)
    yield from (scores, S.contrib.interleaved_matmul_selfatt_valatt(x, scores, heads=2))
    queries = S.slice(S.cos(x), (0, 0, 0), (3, 2, 6))
    scores = S.contrib.interleaved_matmul_encdec_qk(queries, x, heads=3)
    yield from (scores, S.contrib.interleaved_matmul_encdec_valatt(x, scores, heads=3))

    # An unrolled cell starts from zeros whose batch size is left open.
    yield mx.rnn.LSTMCell(2, prefix="cell_").unroll(4, x, layout="TNC", merge_outputs=True)[0]

    # Only cuDNN heeds the lengths, so the reference runs each sequence alone.
    def layer(data, batch, **attributes):
        state = S.zeros((2, batch, 2))
        common = {"mode": "gru", "state_size": 2, "num_layers": 1, "bidirectional": True}
        return S.RNN(data, weights, state, **common, **attributes)

    weights = S.var("gru_parameters", shape=(192,))
    alone = [layer(S.slice(x, (0, i), (2 + i, i + 1)), 1) for i in range(2)]
    padded = [S.concat(y, S.zeros((2 - i, 1, 4)), dim=0) for i, y in enumerate(alone)]
    yield layer(x, 2, sequence_length=lengths, use_sequence_length=True), S.concat(*padded)


def boxes():
    x = S.var("x", shape=(2, 12, 3, 4))
    anchors = S.contrib.MultiBoxPrior(x, sizes=(0.5, 0.7), ratios=(1, 2))
    yield from (anchors, S.contrib.MultiBoxPrior(x))
    yield S.contrib.MultiBoxPrior(x, (0.4,), (3, 0.5), True, (0.3, 0.2), (0.1, 0.6))
    deltas = S.flatten(S.sin(x * 5))
    scores = S.softmax(S.reshape(x, (0, 4, -1)), axis=1)
    for attributes in (
        {},
        {"threshold": 0.4, "nms_topk": 9, "nms_threshold": 0.2, "clip": False},
        {"force_suppress": True, "variances": (0.2, 0.1, 0.4, 0.3)},
        {"threshold": 0.5, "nms_threshold": 0},
    ):
        yield S.contrib.MultiBoxDetection(scores, deltas, anchors, **attributes)

    deltas = S.reshape(deltas, (0, -1, 4))
    corners = S.contrib.box_decode(deltas, anchors, 0.1, 0.2, 0.3, 0.4, clip=0.2, format="corner")
    yield from (corners, S.contrib.box_decode(deltas, anchors))
    few = S.slice_axis(corners, 1, 0, 3)
    yield from (S.contrib.box_iou(few, anchors), S.contrib.box_iou(few + 1, few + 2, "center"))
    score, kind = (S.slice_axis(S.reshape(x, (0, -1, 4)), 2, i, i + 1) for i in range(2))
    rows = S.concat(S.floor(kind), score, corners, dim=2)
    yield S.contrib.box_nms(rows, overlap_thresh=0.3)
    yield S.contrib.box_nms(rows, 0.2, -0.5, topk=12, id_index=0, out_format="center")
    yield S.contrib.box_nms(rows, 0.2, id_index=0, background_id=0, force_suppress=True)
    yield S.contrib.box_nms(rows, valid_thresh=9, id_index=0)
    rows = S.reshape(S.concat(corners + 0.2, score, dim=2), (-3, 0))
    yield S.contrib.box_nms(rows, 0.3, coord_start=0, score_index=4, in_format="center")


def regions():
    x = S.var("x", shape=(2, 4, 5, 6))
    moves = S.concat(S.sin(x * 3), S.cos(x * 7)) / 2
    image = S.broadcast_add(S.reshape(S.arange(2), (2, 1)) / 9, S.concat(*map(number, (20, 23, 1))))
    common = {"feature_stride": 4, "scales": (2,), "ratios": (0.5, 2), "rpn_min_size": 5}
    first = [S.slice_axis(y, 0, 0, 1) for y in (x, moves, image)]
    yield S.contrib.Proposal(*first, 9, 12, 0.3, output_score=True, **common)
    yield S.contrib.Proposal(*first, 20, 4, iou_loss=True, **common)
    found = S.contrib.MultiProposal(x, moves, image, 30, 3, **common)
    yield found
    more = S.concat(found, S.concat(*map(number, (-1, 0, 0, 9, 9))), dim=0)
    yield from (S.ROIPooling(x, more, (2, 3), 0.25), S.ROIPooling(x, more, (2, 2), 0.6))
    yield S.contrib.ROIAlign(x, found, (2, 2), 0.4, sample_ratio=2, aligned=True)
    # MXNet's manual promises zeros for a negative image number, but its CPU code leaves them unset.
    zeros = S.zeros((1, 4, 2, 3))
    yield (
        S.contrib.ROIAlign(x, more, (2, 3), 0.25),
        S.concat(S.contrib.ROIAlign(x, found, (2, 3), 0.25), zeros, dim=0),
    )

    matrices = S.sum(x, axis=(1, 2)) / 5
    affine = S.GridGenerator(matrices, "affine", (3, 4))
    warp = S.GridGenerator(S.slice_axis(moves, 1, 0, 2) * 3, "warp")
    yield from (affine, warp, S.BilinearSampler(x, affine), S.BilinearSampler(x, warp))
    yield S.SpatialTransformer(x, matrices, (4, 3), "affine", "bilinear")

    window = {"kernel": (2, 2), "pad": (1, 1), "dilate": (2, 2), "num_filter": 2}
    yield S.contrib.DeformableConvolution(x, moves * 4, **window)
    grouped = {"num_group": 2, "num_deformable_group": 2, "no_bias": True, **window}
    offsets = S.concat(moves, -3 * moves)
    yield S.contrib.DeformableConvolution(x, offsets, **grouped)
    yield S.contrib.ModulatedDeformableConvolution(x, moves * 4, S.sigmoid(x), **window)
    yield S.contrib.ModulatedDeformableConvolution(x, offsets, S.sigmoid(moves), **grouped)


def control():
    x = S.var("x", shape=(4, 3))
    weight = S.var("weight", shape=(3,))

    def step(rows, states):
        state = S.tanh(states[0] * weight + rows[0])
        return [state - rows[1]], [state, states[1] + 1]

    stacked, states = S.contrib.foreach(step, [x, S.cos(x)], [S.max(x, axis=0), S.zeros(1)])
    yield from (*stacked, *states)
    for sign in (1, -1):
        positive = S.sum(x) * sign > 0
        yield S.contrib.cond(positive, lambda: S.exp(x), lambda: S.broadcast_mul(x, weight))
    for most in (2, 9):
        stacked, states = S.contrib.while_loop(
            lambda count, _: count < 3,
            lambda count, total: ([total * weight], [count + 1, S.sin(total) + weight]),
            [S.zeros(1), S.sum(x, axis=0)],
            max_iterations=most,
        )
        # MXNet leaves the rows past the last round unset.
        yield from (S.slice_axis(stacked[0], 0, 0, min(most, 3)), *states)


def number(value):
    return S.full((1, 1), value)


GRAPHS = [
    elementwise, reductions, shapes, indexing, windows, layers, recurrent, sequences, boxes,
    regions, control,
]  # fmt: skip
