#ifndef INGOT_INTERFACES
#define INGOT_INTERFACES

include "mlir/IR/OpBase.td"

def Ingot_ShapeRule : OpInterface<"ShapeRule"> {
  let cppNamespace = "::ingot";
  let description = [{ One rule gives the builder an op's result type and gives the verifier its checks. }];
  let methods = [
    InterfaceMethod<[{
      The first result's type. Throws `ShapeError` for operands that can never fit, and adds what
      only run time can tell to `conditions`.
    }], "::mlir::RankedTensorType", "inferType", (ins "::ingot::Conditions &":$conditions)>];
  let verify = [{ return ::ingot::verifyShapeRule($_op); }];
}

def Ingot_IntermediateResults : OpInterface<"IntermediateResults"> {
  let cppNamespace = "::ingot";
  let description = [{
    An op whose results after the first are ones that only training needs. They cost nothing unless
    something uses them.
  }];
  let methods = [
    InterfaceMethod<"What result `number` holds in inference, or null if it has no value there.",
      "::mlir::Value", "buildInferenceValue",
      (ins "::ingot::GraphBuilder &":$builder, "unsigned":$number)>];
}

#endif
