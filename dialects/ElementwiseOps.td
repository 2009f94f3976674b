include "dialects/Base.td"

def Ingot_UnaryOp : Ingot_TensorOp<"unary", "$kind $input", [Ingot_Elementwise]> {
  let summary = "A function of each element";
  let description = [{
    `relu` passes NaN on, `round` takes halves to the even neighbour, `gelu` is the form with erf,
    and `not` flips every bit. `isnan` gives booleans.

    - (C1) `not` takes integers or booleans; `abs`, `neg`, `sign` and `relu` take any number; the
      rest take floats.
  }];
  let arguments = (ins Ingot_UnaryKind:$kind, AnyRankedTensor:$input);
}

def Ingot_BinaryOp : Ingot_TensorOp<"binary", "$kind $lhs `,` $rhs", [Ingot_Elementwise]> {
  let summary = "Arithmetic on pairs of elements";
  let description = [{
    Integers wrap, and their `div` rounds toward zero. `rem` has the dividend's sign and `mod` the
    divisor's. An integer divided by zero gives 0, and so does its remainder. `min` and `max` pass
    NaN on. A shift's amount counts as unsigned, and may exceed the width; `shr` keeps a sign.

    - (C1) The operands have one element type and broadcast together.
    - (C2) `and`, `or` and `xor` take integers or booleans, shifts take integers, and `pow` floats.
  }];
  let arguments = (ins Ingot_BinaryKind:$kind, AnyRankedTensor:$lhs, AnyRankedTensor:$rhs);
}

def Ingot_CompareOp : Ingot_TensorOp<"compare", "$kind $lhs `,` $rhs", [Ingot_Elementwise]> {
  let summary = "Compares pairs of elements; with a NaN, only `ne` holds";
  let arguments = (ins Ingot_CompareKind:$kind, AnyRankedTensor:$lhs, AnyRankedTensor:$rhs);
}

def Ingot_SelectOp : Ingot_TensorOp<"select", "operands", [Ingot_Elementwise]> {
  let summary = "Picks each element from one of two tensors";
  let arguments = (ins RankedTensorOf<[I1]>:$condition, AnyRankedTensor:$on_true,
                       AnyRankedTensor:$on_false);
}

def Ingot_CastOp : Ingot_TensorOp<"cast", "$input", [Ingot_Elementwise]> {
  let summary = "Converts each element to the result's type";
  let description = [{
    A float becomes an integer by rounding toward zero, saturating, with NaN as 0. Integers wrap.
    Anything but zero is true.
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let hasFolder = 1;
}

def Ingot_BitcastOp : Ingot_TensorOp<"bitcast", "$input", [Ingot_Elementwise]> {
  let summary = "Reads each element's bits as the result's type";
  let description = [{ - (C1) The two types are equally wide. }];
  let arguments = (ins AnyRankedTensor:$input);
}

class Ingot_TrainingOp<string mnemonic, string syntax>
    : Ingot_TensorOp<mnemonic, syntax, [DeclareOpInterfaceMethods<Ingot_IntermediateResults>]> {
  let results = (outs AnyRankedTensor:$result, Variadic<AnyRankedTensor>:$intermediates);
}

def Ingot_DropoutOp : Ingot_TrainingOp<"dropout", "$input"> {
  let summary = "In inference, its input. The intermediate result is the mask, which keeps all.";
  let arguments = (ins AnyRankedTensor:$input);
}

def Ingot_BatchNormOp : Ingot_TrainingOp<"batch_norm", "operands"> {
  let summary = "`(input - mean) / sqrt(variance + epsilon) * scale + bias`, along `axis`";
  let description = [{
    The intermediate results are the running mean and variance, which inference leaves as they are,
    and then the batch's own, which it never computes.

    - (C1) The four statistics are vectors as long as `axis`, of the input's element type.
  }];
  let arguments = (ins AnyRankedTensor:$input, AnyRankedTensor:$scale, AnyRankedTensor:$bias,
                       AnyRankedTensor:$mean, AnyRankedTensor:$variance, I64Attr:$axis,
                       F64Attr:$epsilon);
}
