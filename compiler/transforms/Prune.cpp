// Removes all that no result depends on. Liveness runs through values, parameters and dimensions,
// and starts from nothing, so a cycle of reads and writes does not keep itself alive.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"
#include "compiler/transforms/Startup.h"
#include "dialects/HeldStates.h"
#include "dialects/LowerBounds.h"
#include "dialects/ScopedSet.h"

using namespace mlir;

namespace ingot {
namespace {

/// Erases the checks that cannot fail after those before them, which `zeros` and `bounds` hold.
void removeRepeatedChecks(Region &region, ScopedSet<Extent, Extent::Order> &zeros,
                          LowerBounds bounds) {
  auto scope = zeros.scope();
  for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
    for (Region &inner : op.getRegions())
      removeRepeatedChecks(inner, zeros, bounds);
    auto check = dyn_cast<RequireOp>(op);
    if (!check)
      continue;
    if (zeros.insert(check.getZero()) && bounds.simplify(check.getZero()) != 0)
      bounds.assumeZero(check.getZero());
    else
      check.erase();
  }
}

/// Whether `op` is needed whenever the region around it runs. Ops that write or bind are instead
/// kept by whatever reads them.
bool isAlwaysNeeded(Operation *op) {
  return !isa<GlobalOp, SetParameterOp, AppendOp, BindDimensionOp, IfOp, WhileOp>(op) &&
         !wouldOpBeTriviallyDead(op);
}

class Liveness {
public:
  explicit Liveness(ModuleOp module) {
    module.walk([&](Operation *op) {
      if (auto global = dyn_cast<GlobalOp>(op))
        definers[global.getSymNameAttr()].push_back(op);
      else if (FlatSymbolRefAttr symbol = writtenBy(op))
        definers[symbol.getAttr()].push_back(op);
      else if (auto custom = dyn_cast<CustomOp>(op); custom && !custom.getIsPure())
        live.insert(op); // It keeps the branches and loops around it.
    });
    ScopedSet<std::string> bound;
    for (auto function : module.getOps<func::FuncOp>())
      findBinders(function.getBody(), bound, binders[function]);
    live.insert(module);
    // The caller can read these.
    for (auto global : module.getOps<GlobalOp>())
      if (global.getKind() == ParameterKind::Mutable && global->hasAttr(publicNameAttribute))
        markOnce(definers[global.getSymNameAttr()]);
    size_t visited = 0;
    while (visited < live.size())
      markNeedsOf(live[visited++]);
  }

  [[nodiscard]] bool contains(Operation *op) const { return live.contains(op); }

private:
  using Ops = SmallVector<Operation *, 2>;

  static void findBinders(Region &region, ScopedSet<std::string> &bound,
                          llvm::StringMap<Ops> &found) {
    auto scope = bound.scope();
    auto bind = [&](TypeRange types, Operation *binder) {
      for (Type type : llvm::make_filter_range(types, llvm::IsaPred<RankedTensorType>))
        for (const Extent &extent : shapeOf(type))
          if (std::optional<StringRef> name = extent.asDimension();
              name && bound.insert(name->str()))
            found[*name].push_back(binder);
    };
    if (auto loop = dyn_cast<WhileOp>(region.getParentOp()); loop && loop.getRoundAttr())
      bound.insert(loop.getRoundAttr().str());
    bind(region.getArgumentTypes(), region.getParentOp());
    for (Operation &op : region.getOps()) {
      if (auto binder = dyn_cast<BindDimensionOp>(op)) {
        bound.insert(binder.getDimension().str());
        found[binder.getDimension()].push_back(binder);
      } else if (isa<AppendOp>(op)) {
        bind(op.getResultTypes(), &op);
      } else if (isa<IfOp, WhileOp>(op)) {
        for (Region &inner : op.getRegions())
          findBinders(inner, bound, found);
        bind(op.getResultTypes(), &op);
      }
    }
  }

  void markNeedsOf(Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        live.insert(producer);
    if (!isa<ModuleOp>(op))
      live.insert(op->getParentOp());
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        if (isAlwaysNeeded(&inner))
          live.insert(&inner);
    if (auto read = dyn_cast<ParameterOp>(op))
      markOnce(definers[read.getSymbolAttr().getAttr()]);
    if (auto append = dyn_cast<AppendOp>(op))
      markOnce(definers[append.getSymbolAttr().getAttr()]);
    if (auto states = op->getAttrOfType<ArrayAttr>(statesAttribute))
      states.walk([&](FlatSymbolRefAttr symbol) { markOnce(definers[symbol.getAttr()]); });
    if (auto function = op->getParentOfType<func::FuncOp>())
      forEachDimension(op, [&](StringRef name) { markOnce(binders[function][name]); });
  }

  void markOnce(Ops &ops) { live.insert_range(std::exchange(ops, {})); }

  SetVector<Operation *> live;
  /// For each parameter, its declaration and its writes.
  DenseMap<StringAttr, Ops> definers;
  /// For each function and dimension, the ops that bind it. Sibling regions may reuse a name.
  DenseMap<Operation *, llvm::StringMap<Ops>> binders;
};

void removeDeadOps(Operation *parent, const Liveness &liveness) {
  for (Region &region : parent->getRegions())
    for (Block &block : region)
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
        if (liveness.contains(&op))
          removeDeadOps(&op, liveness);
        else
          op.erase();
      }
}

struct PrunePass final : ModulePass<PrunePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrunePass)
  static constexpr StringLiteral argument = "ingot-prune";
  static constexpr StringLiteral description =
      "Remove dead ops, repeated checks, and unread parameters with their writes";

  void runOnOperation() override {
    ModuleOp module = getOperation();
    ScopedSet<Extent, Extent::Order> zeros;
    removeRepeatedChecks(module.getBodyRegion(), zeros, {});
    removeDeadOps(module, Liveness(module));
    if (func::FuncOp startup = findStartup(module);
        startup && startup.getBody().hasOneBlock() && llvm::hasSingleElement(startup.front()))
      startup.erase();
  }
};

} // namespace

std::unique_ptr<Pass> createPrunePass() { return std::make_unique<PrunePass>(); }

} // namespace ingot
