#include "compiler/import/Signature.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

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

func::FuncOp startMain(OpBuilder &builder, ModuleOp module) {
  builder.setInsertionPointToStart(module.getBody());
  auto function =
      func::FuncOp::create(builder, module.getLoc(), "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

Value addInput(func::FuncOp function, StringRef name, Type type) {
  Builder builder(function);
  std::ignore = function.insertArgument(
      function.getNumArguments(), type,
      builder.getDictionaryAttr(NamedAttribute(nameAttribute, builder.getStringAttr(name))),
      function.getLoc());
  return function.getArguments().back();
}

void finishMain(OpBuilder &builder, func::FuncOp function, ValueRange results,
                ArrayRef<std::string> names) {
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(), results.getTypes()));
  for (auto [number, name] : llvm::enumerate(names))
    function.setResultAttr(number, nameAttribute, builder.getStringAttr(name));
  removeLeftovers(function.front());
}

const ConstantOption *constantFor(StringRef input, const ImportOptions &options) {
  auto found = llvm::find_if(options.constants, [&](const auto &x) { return x.input == input; });
  return found == options.constants.end() ? nullptr : &*found;
}

void checkElementCount(Type type) {
  if (!isa<RankedTensorType>(type))
    return;
  double count = 1;
  for (const Extent &extent : shapeOf(type))
    count *= static_cast<double>(std::max<int64_t>(extent.constant().value_or(1), 1));
  if (count > mostElements)
    throw ModelError("the shape {0} is too large", toString(shapeOf(type)));
}

std::string describeOperands(ArrayRef<Value> operands) {
  SmallVector<std::string> types;
  for (Value operand : operands)
    if (operand && isa<RankedTensorType>(operand.getType()))
      types.push_back(elementName(elementOf(operand)) + toString(shapeOf(operand)));
  return types.empty() ? "" : " on " + llvm::join(types, ", ");
}

} // namespace ingot
