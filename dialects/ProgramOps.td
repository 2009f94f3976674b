// Parameters, constants, run-time checks and control flow.
include "dialects/Base.td"

def Ingot_GlobalOp : Ingot_Op<"global", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares a parameter";
  let description = [{
    A frozen parameter never changes, a settable one changes only between calls, and a mutable one
    is written by the program and keeps its value from call to call.

    Without an `initial` value, a mutable parameter starts as zeros, and any other is written by
    the startup function. A settable one that the startup function writes is derived, and its
    `initial` value is what the first values give.

    A mutable parameter may have dimensions. It then takes the shape of each value written to it,
    and until the first it is zeros of whatever shape its reader asks for, or empty.

    - (C1) The shape is static, unless the parameter is mutable. One with dimensions and an
      `initial` value gives that value's shape in `ingot.start_shape`.
    - (C2) `initial` is as long as the tensor.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Ingot_ParameterKind:$kind,
                       TypeAttrOf<AnyRankedTensor>:$type, OptionalAttr<Ingot_BytesAttr>:$initial);
  let assemblyFormat = "$kind $sym_name (`=` $initial^)? attr-dict `:` $type";
  let hasVerifier = 1;
}

def Ingot_ParameterOp : Ingot_Op<"parameter", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Reads a parameter";
  let description = [{
    The read is pure unless it says `mutable`. Then it keeps its place among the writes, and a later
    write does not change the value it gave.

    - (C1) The result has the parameter's type. For a mutable one the dimensions may have other
      names, and the call fails if the extents differ.
    - (C2) It says `mutable` exactly if the parameter is.
  }];
  let arguments = (ins FlatSymbolRefAttr:$symbol, UnitAttr:$is_mutable);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "(`mutable` $is_mutable^)? $symbol attr-dict `:` type($result)";
}

def Ingot_SetParameterOp : Ingot_Op<"set_parameter", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Writes a parameter";
  let description = [{
    - (C1) The value has the parameter's type, but for the extents that are dimensions there.
    - (C2) Only the startup function, which is private, writes a parameter that is not mutable.
  }];
  let arguments = (ins Arg<FlatSymbolRefAttr, "", [MemWrite]>:$symbol, AnyRankedTensor:$value);
  let assemblyFormat = "$symbol `,` $value attr-dict `:` type($value)";
}

def Ingot_AppendOp : Ingot_Op<"append", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Makes a mutable parameter longer, without copying what it holds";
  let description = [{
    `value` goes after the parameter's first `start` elements along `axis`. The result is the
    parameter's memory. It has room to spare along that axis, where its extent is a new dimension,
    and only its first elements have a meaning. If that dimension already has a value, the memory
    gets exactly that room, so that layers share kernels.

    - (C1) The value suits the parameter, whose extent along `axis` is a dimension. The result has
      the value's type, but for a dimension there.
  }];
  let arguments = (ins Arg<FlatSymbolRefAttr, "", [MemRead, MemWrite]>:$symbol,
                       AnyRankedTensor:$value, I64Attr:$axis, Ingot_ExtentAttr:$start);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $symbol `,` $value `along` $axis `at` $start attr-dict `:` functional-type(operands, results)
  }];
}

def Ingot_CustomOp : Ingot_Op<"custom", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a user's operator";
  let description = [{
    Each op has a state of its own in each instance, which a call may change. So it is never merged,
    folded, reordered or dropped, unless it says `pure`. Ops with an equal `identity` are copies of
    one node, and share its state.

    `settings` are the node's attributes: tensors, or arrays of integers, floats or strings. `absent`
    lists the positions of inputs that are left out. A result's extent that is a new dimension is
    bound by the op, which is then never `pure`.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyRankedTensor>:$inputs, DictionaryAttr:$settings,
                       UnitAttr:$is_pure);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    (`pure` $is_pure^)? $callee `(` $inputs `)` $settings attr-dict `:`
    functional-type(operands, results)
  }];
}

def Ingot_ConstantOp : Ingot_Op<"constant", [ConstantLike, Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A small tensor, such as a shape or a scalar. Weights are parameters.";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Ingot_RequireOp : Ingot_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless an extent is zero";
  let description = [{
    The status gives `message` and the values of the dimensions in `zero`. A check that needs only
    the caller's dimensions, and is outside any branch or loop, runs before anything is computed.
  }];
  let arguments = (ins Ingot_ExtentAttr:$zero, StrAttr:$message);
  let assemblyFormat = "$zero `,` $message attr-dict";
}

def Ingot_BindDimensionOp : Ingot_Op<"bind_dimension", [MemoryEffects<[MemWrite]>]> {
  let summary = "Names a size that is computed from data";
  let description = [{ The call fails if the value is negative or too large for a dimension. }];
  let arguments = (ins StrAttr:$dimension, 0DTensorOf<[I64]>:$value);
  let assemblyFormat = "$dimension `=` $value attr-dict `:` type($value)";
}

def Ingot_YieldOp : Ingot_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends a region with its results";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// `if` and `while` declare no effects, so upstream passes never drop one: a dimension that it binds
// can be in use although its results are not.

def Ingot_IfOp : Ingot_Op<"if", [SingleBlock, NoRegionArguments]> {
  let summary = "Runs one of two regions";
  let description = [{
    A result whose extent differs between the branches has a new dimension there.

    - (C1) Each branch yields one value for each result, of its rank and element type.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = [{
    $condition attr-dict `:` functional-type(operands, results) $then_region `else` $else_region
  }];
  let hasVerifier = 1;
}

def Ingot_WhileOp : Ingot_Op<"while", [SingleBlock]> {
  let summary = "Repeats a region while a condition holds";
  let description = [{
    The body runs if `condition` is true, and at most `limit` times. In it, the dimension named
    `round` counts the rounds from 0. It takes the carried values, and yields the next condition
    followed by their next values. A value that grows has a new dimension in the body's argument,
    and another in the result.

    Whatever the body yields beyond those is stacked: the result has one for each round, along a new
    first axis. Their extents must be the same in all rounds. After no round, a dimension that only
    they could have bound is 0.

    - (C1) Initial values, arguments, yielded values and results agree in number, rank and element
      type, but for the stacked ones and their new axis.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition, Variadic<AnyRankedTensor>:$initial,
                       OptionalAttr<Ingot_ExtentAttr>:$limit, OptionalAttr<StrAttr>:$round);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $condition `(` $initial `)` (`limit` $limit^)? (`round` $round^)? attr-dict `:`
    functional-type(operands, results) $region
  }];
  let extraClassDeclaration = [{
    ::mlir::ResultRange carriedResults() { return getResults().take_front(getInitial().size()); }
    ::mlir::ResultRange stackedResults() { return getResults().drop_front(getInitial().size()); }
  }];
  let hasVerifier = 1;
}
