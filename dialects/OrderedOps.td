// Anchors whose elements depend on those before them.
include "dialects/AnchorOps.td"

def Ingot_CumulateOp : Ingot_AnchorOp<"cumulate", "$kind $input `along` $axis"> {
  let summary = "Each element combined with all those before it on an axis";
  let description = [{ - (C1) `kind` is `add`, `mul`, `min` or `max`, and the input has `axis`. }];
  let arguments = (ins Ingot_BinaryKind:$kind, AnyRankedTensor:$input, I64Attr:$axis);
}

def Ingot_ScatterOp : Ingot_AnchorOp<"scatter", "$kind $updates `into` $input `[` $indices `]` $sources"> {
  let summary = "A copy of `input`, with each of `updates` combined into the place that it indexes";
  let description = [{
    An update goes to the place that `gather` would read for it with the same `indices` and
    `sources`. They are applied in row-major order, so the last of several for one place wins.

    - (C1) The constraints of `gather` hold, with `updates` for its result.
  }];
  let arguments = (ins Ingot_ScatterKind:$kind, AnyRankedTensor:$input, AnyRankedTensor:$updates,
                       Variadic<AnyRankedTensor>:$indices, DenseI64ArrayAttr:$sources);
}

def Ingot_ArgSortOp : Ingot_AnchorOp<"argsort", "$input"> {
  let summary = "The `i64` positions of the first elements of each row, in sorted order";
  let description = [{
    The result's last extent says how many. Equal elements keep their order, and NaN is the largest.

    - (C1) No more positions are asked for than a row has.
  }];
  let arguments = (ins AnyRankedTensor:$input, UnitAttr:$descending);
}

def Ingot_SuppressOp : Ingot_AnchorOp<"suppress"> {
  let summary = "Which boxes non-maximum suppression keeps";
  let description = [{
    `boxes` is `[rows..., N, 4]`, best first, each with its two least and then its two greatest
    coordinates. In each row, a box is kept if it is `eligible`, if fewer than `limit` were kept
    before it, and if its intersection over union with none of those exceeds `threshold`.

    With `margin`, overlap is measured as Paddle does: boxes that touch overlap, each side is that
    much longer, a box that is inside out has no area, and 0 / 0 suppresses. Each box that is kept
    multiplies a threshold above 0.5 by `decay`.

    - (C1) `eligible` and the result are `[rows..., N]`.
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$boxes, RankedTensorOf<[I1]>:$eligible,
                       0DTensorOf<[F32]>:$threshold, 0DTensorOf<[I64]>:$limit,
                       OptionalAttr<F32Attr>:$margin, DefaultValuedAttr<F32Attr, "1.0">:$decay);
}
