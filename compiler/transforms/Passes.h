// The passes between import and grouping. Failures are reported as diagnostics.
#pragma once

#include "dialects/Ops.h"
#include "dialects/SideFile.h"
#include "lowering/Lowering.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

#include <memory>

namespace ingot {

/// The category of the remarks in which the passes say what they did.
constexpr llvm::StringLiteral rewriteRemarks = "rewrites";

struct OptimizationOptions {
  /// Takes the bytes of derived parameters. It must outlive the pipeline's run. If it is null, they
  /// are not computed, and the module can only be looked at.
  SideFile *sideFile = nullptr;
  PreparationOptions preparation;
  /// How many threads evaluate constants, or 0 for every core.
  unsigned jobs = 0;
};

/// Adds to a module's pass manager all that takes imported IR to what `createFormGroupsPass` needs.
void buildOptimizationPipeline(mlir::OpPassManager &passes, const OptimizationOptions &options);

/// Makes the passes available to `ingot-opt`.
void registerTransformPasses();

/// Removes dead ops, repeated checks, and unread parameters together with their writes.
std::unique_ptr<mlir::Pass> createPrunePass();

/// Folds batch norms into the weights before them, and spells all other ops with intermediate
/// results as what they compute in inference.
std::unique_ptr<mlir::Pass> createRemoveTrainingOpsPass();

/// Moves a slice that keeps few rows up through the ops that treat each row alone, so that their
/// products compute only the rows that are read.
std::unique_ptr<mlir::Pass> createSliceEarlyPass();

/// The rewrites that suit every target: clean-ups, recognition and merged products.
std::unique_ptr<mlir::Pass> createRewritePass();

/// Sinks transposes until they cancel, so that activations stay channels-last.
std::unique_ptr<mlir::Pass> createPropagateLayoutPass();

/// Moves what depends on parameters alone to the startup function.
std::unique_ptr<mlir::Pass> createHoistPass();

/// Runs the startup function, and gives the parameters that it writes their initial values in
/// `sideFile`. If that is null, the pass's option `side-file` names a new one; without either, they
/// are left without values. Only the writes of settable parameters remain. `jobs` is as in
/// `OptimizationOptions`.
std::unique_ptr<mlir::Pass> createEvaluatePass(SideFile *sideFile, unsigned jobs = 0);

/// Replaces the evaluated startup function by those of lowering/Settables.h. It precedes grouping.
std::unique_ptr<mlir::Pass> createSplitStartupPass();

} // namespace ingot
