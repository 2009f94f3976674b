#ifndef INGOT_BASE
#define INGOT_BASE

include "dialects/Interfaces.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Ingot_Dialect : Dialect {
  let name = "ingot";
  let cppNamespace = "::ingot";
  let summary = "Models as tensor programs with symbolic extents";
  let description = [{
    Values are ranked tensors, dense and row-major. A tensor with a dynamic axis spells out all its
    extents: `tensor<?x3xf32, #ingot.extents<batch, 3>>`. Signless integers are signed, and `i1` is
    a boolean that takes a byte.

    A dimension is bound by the first value that has it as a whole extent: a function's argument, a
    loop's argument, or a result of `if`, `while` or `bind_dimension`.

    Arguments and results carry the model's names in `ingot.name`. A function may give
    `ingot.ranges = {seq = array<i64: min, opt, max>}`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

class Ingot_Attr<string name, string attrMnemonic> : AttrDef<Ingot_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Ingot_ExtentAttr : Ingot_Attr<"Extent", "extent"> {
  let summary = "A polynomial over dimensions and the indices `i0`, `i1`, ...";
  let parameters = (ins AttrOrTypeParameter<"::ingot::Extent", "", "const ::ingot::Extent &">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::ingot::Extent";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::ingot::ExtentAttr::get($_builder.getContext(), $0)";
}

def Ingot_ExtentsAttr : Ingot_Attr<"Extents", "extents"> {
  let summary = "A list of extents";
  let parameters = (ins
    AttrOrTypeParameter<"::ingot::Shape", "", "::llvm::ArrayRef<::ingot::Extent>">:$values);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::ingot::Extent>";
  let convertFromStorage = "$_self.getValues()";
  let constBuilderCall = "::ingot::ExtentsAttr::get($_builder.getContext(), ::ingot::Shape($0))";
}

def Ingot_BytesAttr : Ingot_Attr<"Bytes", "bytes"> {
  let summary = "Where a tensor's little-endian elements lie in a file, at any alignment";
  let parameters = (ins StringRefParameter<>:$file, "int64_t":$offset, "int64_t":$length);
  let assemblyFormat = "`<` $file `,` $offset `,` $length `>`";
}

/// Cases are listed by their C++ names, and printed in lower case.
class Ingot_Enum<string name, list<string> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
                                       I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::ingot";
}

def Ingot_ParameterKind : Ingot_Enum<"ParameterKind", ["Frozen", "Settable", "Mutable"]>;
def Ingot_UnaryKind : Ingot_Enum<"UnaryKind", [
  "Abs", "Neg", "Sign", "Not", "Relu", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Erf", "Tanh",
  "Sigmoid", "Gelu", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh",
  "Atanh", "IsNaN"]>;
def Ingot_BinaryKind : Ingot_Enum<"BinaryKind", [
  "Add", "Sub", "Mul", "Div", "Rem", "Mod", "Pow", "Min", "Max", "And", "Or", "Xor", "Shl", "Shr"]>;
def Ingot_CompareKind : Ingot_Enum<"CompareKind", ["Eq", "Ne", "Lt", "Le", "Gt", "Ge"]>;
def Ingot_ReduceKind : Ingot_Enum<"ReduceKind", ["Sum", "Mean", "Product", "Min", "Max"]>;
def Ingot_ScatterKind : Ingot_Enum<"ScatterKind", ["Replace", "Add", "Mul", "Min", "Max"]>;
def Ingot_PoolKind : Ingot_Enum<"PoolKind", ["Sum", "Max"]>;

/// Each element comes from the operands' elements at the same place. Operands have the result's
/// rank, and an axis of extent 1 is repeated, even if only run time shows it to be 1.
def Ingot_Elementwise : NativeOpTrait<"Elementwise"> { let cppNamespace = "::ingot"; }
/// Moves or makes elements and computes none.
def Ingot_Indexing : NativeOpTrait<"Indexing"> { let cppNamespace = "::ingot"; }
/// Has a schedule of its own, which the ops around it fuse into.
def Ingot_Anchor : NativeOpTrait<"Anchor"> { let cppNamespace = "::ingot"; }

class Ingot_Op<string mnemonic, list<Trait> traits = []> : Op<Ingot_Dialect, mnemonic, traits>;

/// A pure op on tensors. `syntax` is all that precedes the types.
class Ingot_TensorOp<string mnemonic, string syntax, list<Trait> traits = []>
    : Ingot_Op<mnemonic, traits # [Pure, DeclareOpInterfaceMethods<Ingot_ShapeRule>]> {
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = syntax # " attr-dict `:` functional-type(operands, results)";
}

#endif
