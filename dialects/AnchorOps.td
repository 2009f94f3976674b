#ifndef INGOT_ANCHOR_OPS
#define INGOT_ANCHOR_OPS

include "dialects/Base.td"

class Ingot_AnchorOp<string mnemonic, string syntax = "operands", list<Trait> traits = []>
    : Ingot_TensorOp<mnemonic, syntax, traits # [Ingot_Anchor]>;

def Ingot_MatMulOp : Ingot_AnchorOp<"matmul"> {
  let summary = "`[batch..., M, K]` times `[batch..., K, N]`";
  let description = [{
    - (C1) The operands have one element type and one rank, 2 or more, and their batches broadcast.
    - (C2) They agree on K.
  }];
  let arguments = (ins AnyRankedTensor:$lhs, AnyRankedTensor:$rhs);
}

def Ingot_ConvOp : Ingot_AnchorOp<"conv"> {
  let summary = "Convolves `[N, spatial..., C]` with `[taps..., C / groups, O]`, channels last";
  let description = [{
    The input is padded with `low` and `high` zeros on each spatial axis.

    - (C1) The filter's shape is static, and `groups` divides both C and O.
    - (C2) The window fits in the padded input.
  }];
  let arguments = (ins AnyRankedTensor:$input, AnyRankedTensor:$filter, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, Ingot_ExtentsAttr:$low, Ingot_ExtentsAttr:$high,
                       I64Attr:$groups);
  let extraClassDeclaration = [{ ::ingot::Window window(); }];
}

def Ingot_ConvTransposeOp : Ingot_AnchorOp<"conv_transpose"> {
  let summary = "Spreads each element of `[N, spatial..., C]` over a window of the result";
  let description = [{
    The filter is `[taps..., C / groups, O]`. Input position `i` adds to the result at
    `i * stride + tap * dilation - low`. So `low` and `high` crop the result, and where negative they
    extend it with zeros.

    - (C1) The filter's shape is static, and `groups` divides both C and O.
  }];
  let arguments = (ins AnyRankedTensor:$input, AnyRankedTensor:$filter, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, Ingot_ExtentsAttr:$low, Ingot_ExtentsAttr:$high,
                       I64Attr:$groups);
  let extraClassDeclaration = [{ ::ingot::Window window(); }];
}

def Ingot_PoolOp : Ingot_AnchorOp<"pool", "$kind $input"> {
  let summary = "Reduces each window of `[N, spatial..., C]`; padding takes no part";
  let description = [{
    For `max`, a padded input that is shorter than the window by less than a stride still has one
    window. Runtimes divide toward zero there, and published models count on it.
  }];
  let arguments = (ins Ingot_PoolKind:$kind, AnyRankedTensor:$input, DenseI64ArrayAttr:$taps,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       Ingot_ExtentsAttr:$low, Ingot_ExtentsAttr:$high);
  let extraClassDeclaration = [{ ::ingot::Window window(); }];
}

def Ingot_ReduceOp : Ingot_AnchorOp<"reduce", "$kind $input $axes"> {
  let summary = "Reduces `axes` to extent 1";
  let description = [{
    `min` and `max` pass NaN on. Over no elements the result is the operation's identity.

    - (C1) `axes` are distinct axes of the input, in rising order.
  }];
  let arguments = (ins Ingot_ReduceKind:$kind, AnyRankedTensor:$input, DenseI64ArrayAttr:$axes);
}

def Ingot_SoftmaxOp : Ingot_AnchorOp<"softmax"> {
  let summary = "Softmax, or its logarithm, over the last axis";
  let arguments = (ins RankedTensorOf<[AnyFloat]>:$input, UnitAttr:$log);
}

def Ingot_LayerNormOp : Ingot_AnchorOp<"layer_norm"> {
  let summary = "`(input - mean) / sqrt(variance + epsilon)` over the last axis";
  let description = [{ Scale and bias are ordinary ops after it. }];
  let arguments = (ins RankedTensorOf<[AnyFloat]>:$input, F64Attr:$epsilon);
}

def Ingot_AttentionOp : Ingot_AnchorOp<"attention",
    "$query `,` $key `,` $value (`bias` $bias^)? (`keep` $keep^)?", [AttrSizedOperandSegments]> {
  let summary = "`matmul(softmax(select(keep, matmul(query, key) * scale + bias, fill)), value)`";
  let description = [{
    The shapes are `[batch..., M, D]`, `[batch..., D, N]` and `[batch..., N, E]`. With `zero_nan`,
    probabilities that are NaN, as in a row that is wholly masked, count as 0.

    - (C1) All operands have one rank, and their batches broadcast.
    - (C2) `bias` and `keep` broadcast to the scores, `[batch..., M, N]`.
  }];
  let arguments = (ins RankedTensorOf<[AnyFloat]>:$query, AnyRankedTensor:$key,
                       AnyRankedTensor:$value, Optional<AnyRankedTensor>:$bias,
                       Optional<RankedTensorOf<[I1]>>:$keep, F64Attr:$scale,
                       DefaultValuedAttr<F64Attr, "0.0">:$fill, UnitAttr:$zero_nan);
}

def Ingot_PackedMatMulOp : Ingot_AnchorOp<"packed_matmul"> {
  let summary = "A product whose right side is packed into panels of 16 columns";
  let description = [{
    `lhs` is `[batch..., rows..., depth...]`, with `depth_rank` axes that are summed over. `panels`
    is `[batch..., ceil(N / 16), K, 16]`, where K runs over those axes in row-major order. The result
    is `[batch..., rows..., N]`.

    For a dot instruction that takes G narrow elements of a column at once, those lie side by side:
    `panels` is `[batch..., ceil(N / 16), K / G, 16 * G]`, and the result has the wider type of the
    sums.
  }];
  let arguments = (ins AnyRankedTensor:$lhs, AnyRankedTensor:$panels, I64Attr:$depth_rank);
}

def Ingot_PairAttr
    : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;

def Ingot_WinogradConvOp : Ingot_AnchorOp<"winograd_conv"> {
  let summary = "A convolution by Winograd's method, `tiles` outputs at a time along each axis";
  let description = [{
    Takes `[N, H, W, C]` to the result's `[N, H', W', O]`. The first tile starts `low` before the
    input, and all that lies outside the input is zero.

    `panels` is the transformed filter, `[planes, ceil(O / 16), C, 16]`. With `plain_filter` it is
    the filter itself, `[1, ceil(O / 16), C * taps, 16]`. lowering/cpu/WinogradPlan.h has the
    algorithms.

    Operands of `i16` give exact sums in `i32`. The panels then hold two channels of a column side
    by side, as those of `packed_matmul` do.

    - (C1) `tiles`, `taps`, `strides`, `dilations` and `low` have two items each.
  }];
  let arguments = (ins 4DTensorOf<[F32, I16]>:$input, 4DTensorOf<[F32, I16]>:$panels,
                       Ingot_PairAttr:$tiles, Ingot_PairAttr:$taps, Ingot_PairAttr:$strides,
                       Ingot_PairAttr:$dilations, Ingot_ExtentsAttr:$low, UnitAttr:$plain_filter);
}

#endif
