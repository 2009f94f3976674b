#include "lowering/BoundDimensions.h"

#include "dialects/ScopedSet.h"

using namespace mlir;

namespace ingot {
namespace {

using Names = ScopedSet<std::string>;

void bindDimensionsOf(TypeRange types, Names &bound) {
  for (Type type : types)
    for (const Extent &extent : shapeOf(type))
      if (std::optional<StringRef> name = extent.asDimension())
        bound.insert(name->str());
}

LogicalResult checkBlock(Block &block, Names &bound) {
  auto scope = bound.scope();
  std::string unbound;
  AttrTypeWalker walker;
  auto visit = [&](ArrayRef<Extent> extents) {
    for (const Extent &extent : extents)
      extent.walk([&](const Atom &atom) {
        if (atom.kind == Atom::Dimension && !bound.contains(atom.name))
          unbound = extent.str();
      });
  };
  walker.addWalk([&](ExtentAttr attribute) { visit(attribute.getValue()); });
  walker.addWalk([&](ExtentsAttr attribute) { visit(attribute.getValues()); });
  auto inspect = [&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
  };

  if (auto loop = dyn_cast<WhileOp>(block.getParentOp()); loop && loop.getRoundAttr())
    bound.insert(loop.getRoundAttr().str());
  bindDimensionsOf(block.getArgumentTypes(), bound);
  for (Type type : block.getArgumentTypes())
    walker.walk(type);
  for (Operation &op : block) {
    if (auto append = dyn_cast<AppendOp>(op))
      bound.insert(shapeOf(append)[append.getAxis()].asDimension()->str());
    if (isa<IfOp, WhileOp, CustomOp>(op)) {
      for (Region &region : op.getRegions())
        if (failed(checkBlock(region.front(), bound)))
          return failure();
      bindDimensionsOf(op.getResultTypes(), bound);
      inspect(&op);
    } else {
      op.walk(inspect);
    }
    if (auto binder = dyn_cast<BindDimensionOp>(op))
      bound.insert(binder.getDimension().str());
    if (!unbound.empty())
      return op.emitError() << "the extent " << unbound
                            << " has a dimension that no input, loop or branch gives a value";
  }
  return success();
}

} // namespace

LogicalResult checkDimensionsAreBound(func::FuncOp entry, const llvm::StringSet<> &known) {
  Names bound;
  for (StringRef name : known.keys())
    bound.insert(name.str());
  return checkBlock(entry.front(), bound);
}

} // namespace ingot
