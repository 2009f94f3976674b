// What the passes do to a model, as `ingot inspect` tells it.
#pragma once

#include "compiler/import/Model.h"
#include "lowering/Lowering.h"

#include <map>

namespace ingot {

using NodeNames = std::vector<std::string>;

struct Savings {
  /// For each kind of rewrite, as `batch norms folded`, the nodes of each place where it applied.
  std::map<std::string, std::vector<NodeNames>> rewrites;
  /// The nodes in each kernel launch.
  std::vector<NodeNames> launches;
  /// What the kernels read, after folding and packing.
  int64_t parameterBytes = 0;

  /// The last two figures hold for the sizes that these are tuned for, outside branches and loops.
  std::vector<DimensionInfo> dimensions;
  /// The results of the model's nodes, other than outputs and constants.
  int64_t intermediateBytes = 0;
  /// All that kernels write, other than outputs.
  int64_t storedBytes = 0;
};

/// Takes the inspected module through the passes before lowering, without reading any weight.
/// Failures are reported as diagnostics.
mlir::FailureOr<Savings> measureSavings(Inspection &inspection,
                                        const PreparationOptions &preparation);

} // namespace ingot
