// What fusion makes: the work of one kernel launch.
include "dialects/Base.td"

def Ingot_GroupOp : Ingot_Op<"group", [IsolatedFromAbove, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "An anchor, or none, with the elementwise and indexing work around it";
  let description = [{
    The body takes `inputs` as its arguments. It holds a `map` for each operand of the anchor, the
    anchor, and a last `map`, which it yields. Element `(i0, i1, ...)` of that lands at the row-major
    offset `store` of the result. With `into`, the result is that tensor with those elements
    replaced, and takes over its memory.

    Anchors may be chained: the map for an operand can have an earlier anchor for its source.
    lowering/ChainGroups.h says which chains there are. A `concat` along the last axis can stand as
    the anchor.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, Optional<AnyRankedTensor>:$into,
                       Ingot_ExtentAttr:$store);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` (`into` $into^)? `store` $store attr-dict `:` functional-type(operands, results)
    $region
  }];
  let extraClassDeclaration = [{
    /// The last map.
    ::ingot::MapOp epilogue();
    /// Null if there is none.
    ::mlir::Operation *anchor();
  }];
  let hasVerifier = 1;
}

def Ingot_MapOp : Ingot_Op<"map", [SingleBlock, RecursiveMemoryEffects, HasParent<"GroupOp">]> {
  let summary = "A tensor given by a formula for its element `(i0, i1, ...)`";
  let description = [{
    The body is `arith` and `math` on signless scalars. Its argument, if the map has a `source`, is
    that tensor's element at the same place.
  }];
  let arguments = (ins Optional<AnyRankedTensor>:$source);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "($source^)? attr-dict `:` functional-type(operands, results) $region";
}

def Ingot_LoadOp : Ingot_Op<"load", [NoMemoryEffect, AttrSizedOperandSegments, HasParent<"MapOp">]> {
  let summary = "The element at row-major `offset + shift`; 0, unread, where `guard` is false";
  let arguments = (ins AnyRankedTensor:$tensor, Ingot_ExtentAttr:$offset, Optional<I64>:$shift,
                       Optional<I1>:$guard);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $tensor `at` $offset (`plus` $shift^)? (`if` $guard^)? attr-dict `:` type($tensor) `->`
    type($result)
  }];
}

def Ingot_IndexOp : Ingot_Op<"index", [NoMemoryEffect, HasParent<"MapOp">]> {
  let summary = "The value of an extent at this element";
  let arguments = (ins Ingot_ExtentAttr:$value);
  let results = (outs I64:$result);
  let assemblyFormat = "$value attr-dict";
}

def Ingot_CheckIndexOp : Ingot_Op<"check_index", [MemoryEffects<[MemWrite]>, HasParent<"MapOp">]> {
  let summary = "Fails the call, once the kernel has ended, if an index was out of range";
  let arguments = (ins I1:$in_range);
  let assemblyFormat = "$in_range attr-dict";
}

def Ingot_ViewOp : Ingot_Op<"view", [Pure]> {
  let summary = "The run of a tensor's elements that starts at `offset`, sharing its memory";
  let arguments = (ins AnyRankedTensor:$input, Ingot_ExtentAttr:$offset);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input `at` $offset attr-dict `:` functional-type(operands, results)";
}
