"""Small graphs that hold each operator over its attributes. Each yields its outputs."""

import mxnet as mx

S = mx.sym


def unary(x):
    for name in [
        "abs", "negative", "sign", "relu", "floor", "ceil", "exp", "erf", "tanh", "sin", "cos",
        "sigmoid", "arctan", "sinh", "cosh", "arcsinh", "square", "reciprocal", "softsign",
        "identity", "BlockGrad", "zeros_like", "ones_like", "hard_sigmoid", "make_loss",
    ]:  # fmt: skip
        yield getattr(S, name)(x)
    for function in (S.sqrt, S.rsqrt, S.log, S.arccosh):
        yield function(S.abs(x) + 1)
    for function in (S.tan, S.arcsin, S.arccos, S.arctanh):
        yield function(S.sin(x) * 0.9)
    halves = S.floor(x * 4) / 2
    for function in (S.round, S.rint, S.fix, S.trunc, S.logical_not):
        yield function(halves)
    yield S.hard_sigmoid(x, alpha=0.4, beta=0.3)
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


def reductions():
    x = S.var("x", shape=(2, 3, 4))
    yield from (S.sum(x), S.mean(x, axis=(0, -1)), S.prod(x, axis=1, keepdims=True))
    yield from (S.max(x, axis=1, exclude=True), S.min(x, keepdims=True), S.sum(x, exclude=True))
    yield from (S.norm(x), S.norm(x, ord=1, axis=1, keepdims=True))
    yield from (S.argmax(x, axis=1), S.argmin(x, axis=-1, keepdims=True), S.topk(x))
    yield S.topk(x, k=2, axis=1, ret_typ="both", is_ascend=True, dtype="int32")
    yield from (S.topk(x, k=3, ret_typ="value"), S.sort(x), S.argsort(x, axis=1, is_ascend=False))
    y = S.cos(x)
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


GRAPHS = [elementwise, reductions, shapes, windows, layers, recurrent]
