#include "dialects/ParameterAnalysis.h"

using namespace mlir;

namespace ingot {
namespace {

/// Whether `op` could run ahead of time, if its operands could.
bool canRunEarly(Operation *op) {
  if (auto read = dyn_cast<ParameterOp>(op))
    return !read.getIsMutable();
  if (!isa<ConstantOp, ShapeRule>(op) || op->getNumResults() != 1)
    return false;
  // A gather can fail, which it must not do for a branch that is never taken.
  if (isa<GatherOp>(op) && !isa<func::FuncOp>(op->getParentOp()))
    return false;
  bool isStatic = true;
  forEachDimension(op, [&](StringRef) { isStatic = false; });
  return isStatic &&
         llvm::all_of(op->getOperands(), [](Value operand) { return operand.getDefiningOp(); });
}

} // namespace

void forEachDimension(Operation *op, function_ref<void(StringRef)> visit) {
  auto visitAll = [&](ArrayRef<Extent> extents) {
    for (const Extent &extent : extents)
      extent.walk([&](const Atom &atom) {
        if (atom.kind == Atom::Dimension)
          visit(atom.name);
      });
  };
  auto visitAttribute = [&](Attribute attribute) {
    if (auto one = dyn_cast_or_null<ExtentAttr>(attribute))
      visitAll(one.getValue());
    else if (auto many = dyn_cast_or_null<ExtentsAttr>(attribute))
      visitAll(many.getValues());
  };
  for (NamedAttribute attribute : op->getAttrDictionary())
    visitAttribute(attribute.getValue());
  for (Type type : op->getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      visitAttribute(tensor.getEncoding());
}

bool ParameterAnalysis::isParameterOnly(Value value) {
  Operation *root = value.getDefiningOp();
  if (!root)
    return false;
  // A graph can be deeper than the call stack.
  SmallVector<Operation *> pending{root};
  while (!pending.empty()) {
    Operation *op = pending.back();
    if (answers.contains(op)) {
      pending.pop_back();
      continue;
    }
    size_t depth = pending.size();
    bool answer = canRunEarly(op);
    if (answer)
      for (Value operand : op->getOperands()) {
        auto known = answers.find(operand.getDefiningOp());
        if (known == answers.end())
          pending.push_back(operand.getDefiningOp());
        else
          answer &= known->second;
      }
    if (pending.size() == depth)
      answers[op] = answer;
  }
  return answers.lookup(root);
}

} // namespace ingot
