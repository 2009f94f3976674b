#include "compiler/Savings.h"

#include "compiler/transforms/Passes.h"
#include "lowering/Signature.h"
#include "lowering/Tuning.h"

#include "mlir/IR/Remarks.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace ingot {
namespace {

struct RewriteLog final : remark::detail::MLIRRemarkStreamerBase {
  explicit RewriteLog(Savings &savings) : savings(savings) {}

  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    savings.rewrites[remark.getRemarkName().str()].push_back(sourceNodes(remark.getLocation()));
  }

  Savings &savings;
};

LogicalResult runPasses(ModuleOp module, const PreparationOptions &preparation, Savings &savings) {
  MLIRContext &context = *module.getContext();
  if (failed(remark::enableOptimizationRemarks(context, std::make_unique<RewriteLog>(savings),
                                               std::make_unique<remark::RemarkEmittingPolicyAll>(),
                                               {.passed = rewriteRemarks.str()})))
    return failure();
  llvm::scope_exit stopLogging([&] { context.setRemarkEngine(nullptr); });
  PassManager passes(&context);
  buildOptimizationPipeline(passes, {.sideFile = nullptr, .preparation = preparation});
  passes.addPass(createFormGroupsPass());
  return passes.run(module);
}

/// Adds without overflowing, since a model may declare any extents.
void addBytes(int64_t &total, Type type, const Tuning &tuning) {
  constexpr int64_t most = int64_t{1} << 61;
  try {
    total = std::min(total + std::min(tuning.typical(bytesOf(type)), most), most);
  } catch (const ShapeError &) {
    total = most;
  }
}

int64_t parameterBytesOf(ModuleOp module) {
  int64_t total = 0;
  DenseSet<Attribute> seen;
  module.walk([&](Operation *op) {
    if (auto global = dyn_cast<GlobalOp>(op))
      if (!global.getInitialAttr() || seen.insert(global.getInitialAttr()).second)
        addBytes(total, global.getType(), Tuning({}));
    if (auto constant = dyn_cast<ConstantOp>(op))
      if (seen.insert(constant.getValue()).second)
        addBytes(total, constant.getType(), Tuning({}));
  });
  return total;
}

/// A tensor that is written in parts counts once, with its last part.
bool isStoredIntermediate(Value value) {
  return llvm::none_of(value.getUsers(), [&](Operation *user) {
    auto group = dyn_cast<GroupOp>(user);
    return isa<func::ReturnOp>(user) || (group && group.getInto() == value);
  });
}

} // namespace

FailureOr<Savings> measureSavings(Inspection &inspection, const PreparationOptions &preparation) {
  Savings savings;
  ModuleOp module = *inspection.module;
  if (failed(runPasses(module, preparation, savings)))
    return failure();
  savings.parameterBytes = parameterBytesOf(module);
  for (auto entry : module.getOps<func::FuncOp>()) {
    if (!entry.isPublic())
      continue;
    entry.walk([&](GroupOp group) { savings.launches.push_back(sourceNodes(group.getLoc())); });
    llvm::append_range(savings.dimensions, describeKnownDimensions(entry));
    Tuning tuning(savings.dimensions);
    for (Operation &op : entry.getOps())
      if (isa<GroupOp, IfOp, WhileOp>(op))
        for (Value result : op.getResults())
          if (isStoredIntermediate(result))
            addBytes(savings.storedBytes, result.getType(), tuning);
  }
  Tuning tuning(savings.dimensions);
  for (Type type : inspection.intermediates)
    addBytes(savings.intermediateBytes, type, tuning);
  return savings;
}

} // namespace ingot
