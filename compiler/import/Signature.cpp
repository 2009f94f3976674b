#include "compiler/import/Signature.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

#include "lowering/Program.h"

using namespace mlir;

namespace ingot {
namespace {

/// Folding leaves the steps of each shape computation behind, and layers repeat their checks.
void removeLeftovers(Block &body) {
  std::set<Extent, Extent::Order> checked;
  for (RequireOp check : llvm::make_early_inc_range(body.getOps<RequireOp>()))
    if (!checked.insert(check.getZero()).second)
      check.erase();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    for (Region &region : op.getRegions())
      removeLeftovers(region.front());
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

} // namespace

DictionaryAttr naming(Builder builder, StringRef name) {
  return builder.getDictionaryAttr(NamedAttribute(nameAttribute, builder.getStringAttr(name)));
}

func::FuncOp startMain(OpBuilder &builder, ModuleOp module) {
  builder.setInsertionPointToStart(module.getBody());
  auto function =
      func::FuncOp::create(builder, module.getLoc(), "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

void finishMain(OpBuilder &builder, func::FuncOp function, ValueRange results,
                ArrayRef<std::string> names) {
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(), results.getTypes()));
  if (!names.empty())
    function.setAllResultAttrs(
        llvm::map_to_vector(names, [&](StringRef name) { return naming(builder, name); }));
  removeLeftovers(function.front());
}

Type elementCalled(StringRef name, MLIRContext *context) {
  Builder types(context);
  SmallVector<Type> all{types.getI1Type(), types.getF16Type(), types.getBF16Type(),
                        types.getF32Type(), types.getF64Type()};
  for (unsigned bits : {8, 16, 32, 64})
    all.append({types.getIntegerType(bits), types.getIntegerType(bits, /*isSigned=*/false)});
  const auto *found = llvm::find_if(all, [&](Type type) { return elementName(type) == name; });
  return found == all.end() ? Type() : *found;
}

std::string describeOperands(ArrayRef<Value> operands) {
  SmallVector<std::string> types;
  for (Value operand : operands)
    if (operand && isa<RankedTensorType>(operand.getType()))
      types.push_back(elementName(elementOf(operand)) + toString(shapeOf(operand)));
  return types.empty() ? "" : " on " + llvm::join(types, ", ");
}

SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                [](func::FuncOp function) { return function.isPublic(); });
}

void describeSignature(ModuleOp module, ModelReport &report) {
  describeEntrySignature(module, "", report);
}

void describeEntrySignature(ModuleOp module, StringRef only, ModelReport &report) {
  auto describe = [](DictionaryAttr attributes, Type type) {
    auto name = attributes ? attributes.getAs<StringAttr>(nameAttribute) : nullptr;
    std::string element = elementName(cast<ShapedType>(type).getElementType());
    Shape shape = shapeOf(type);
    if (attributes && attributes.contains(complexAttribute) && !shape.empty()) {
      element = element == "float64" ? "complex128" : "complex64";
      shape.pop_back();
    }
    return TensorReport{name ? name.str() : "", element, shape};
  };
  report.inputs.clear();
  report.outputs.clear();
  for (func::FuncOp entry : entriesOf(module)) {
    if (!only.empty() && entry.getName() != only)
      continue;
    for (auto [i, type] : llvm::enumerate(entry.getArgumentTypes()))
      report.inputs.push_back(describe(entry.getArgAttrDict(i), type));
    for (auto [i, type] : llvm::enumerate(entry.getResultTypes()))
      report.outputs.push_back(describe(entry.getResultAttrDict(i), type));
  }
}

} // namespace ingot
