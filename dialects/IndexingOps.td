include "dialects/Base.td"

class Ingot_IndexingOp<string mnemonic, string syntax>
    : Ingot_TensorOp<mnemonic, syntax, [Ingot_Indexing]>;

def Ingot_ExtentsOp : Ingot_IndexingOp<"extents", "$values"> {
  let summary = "An integer tensor that holds extents, in row-major order";
  let arguments = (ins Ingot_ExtentsAttr:$values);
}

def Ingot_IotaOp : Ingot_IndexingOp<"iota", ""> {
  let summary = "The `i64` vector 0, 1, 2, ...";
}

def Ingot_ReshapeOp : Ingot_IndexingOp<"reshape", "$input"> {
  let summary = "The same elements in the result's shape";
  let description = [{ - (C1) The number of elements stays the same. }];
  let arguments = (ins AnyRankedTensor:$input);
  let hasFolder = 1;
}

def Ingot_TransposeOp : Ingot_IndexingOp<"transpose", "$input $perm"> {
  let summary = "Reorders the axes";
  let description = [{
    Axis `i` of the result is axis `perm[i]` of `input`.

    - (C1) `perm` names every axis exactly once.
  }];
  let arguments = (ins AnyRankedTensor:$input, DenseI64ArrayAttr:$perm);
  let hasFolder = 1;
}

def Ingot_BroadcastOp : Ingot_IndexingOp<"broadcast", "$input"> {
  let summary = "Repeats axes of extent 1";
  let description = [{ - (C1) The rank stays, and each input extent is 1 or the result's. }];
  let arguments = (ins AnyRankedTensor:$input);
  let hasFolder = 1;
}

def Ingot_SliceOp : Ingot_IndexingOp<"slice", "$input `from` $starts `by` $steps"> {
  let summary = "`result[i] = input[starts + i * steps]`; a step may be negative";
  let description = [{ - (C1) Every element that is read lies inside the input. }];
  let arguments = (ins AnyRankedTensor:$input, Ingot_ExtentsAttr:$starts, DenseI64ArrayAttr:$steps);
  let hasFolder = 1;
}

def Ingot_ConcatOp : Ingot_IndexingOp<"concat", "$inputs `along` $axis"> {
  let summary = "Joins tensors along an axis";
  let description = [{ - (C1) The inputs agree in element type and in every other extent. }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, I64Attr:$axis);
  let hasFolder = 1;
}

def Ingot_PadOp : Ingot_IndexingOp<"pad", "$input `with` $fill `low` $low `high` $high"> {
  let summary = "Surrounds a tensor with a scalar; a negative amount crops";
  let arguments = (ins AnyRankedTensor:$input, AnyRankedTensor:$fill, Ingot_ExtentsAttr:$low,
                       Ingot_ExtentsAttr:$high);
  let hasFolder = 1;
}

def Ingot_GatherOp : Ingot_IndexingOp<"gather", "$input `[` $indices `]` $sources"> {
  let summary = "Reads a tensor at indices that other tensors hold";
  let description = [{
    Axis `k` of `input` follows the result's axis `sources[k]`, or, where that is -1, the next of
    `indices`. Those broadcast to the result's shape. A negative index counts from the end, and one
    out of range fails the call.

    - (C1) There is one integer tensor of the result's rank for each -1.
    - (C2) An input axis is at least as long as the result axis that it follows.
  }];
  let arguments = (ins AnyRankedTensor:$input, Variadic<AnyRankedTensor>:$indices,
                       DenseI64ArrayAttr:$sources);
}

def Ingot_WindowsOp : Ingot_IndexingOp<"windows", "$input"> {
  let summary = "The sliding windows of `[N, spatial..., C]`, as `[N, positions..., taps..., C]`";
  let arguments = (ins AnyRankedTensor:$input, DenseI64ArrayAttr:$window,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations);
}
