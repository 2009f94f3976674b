// A classifier reads one token of a transformer's last layer, and a generator one row of logits.
#pragma once

#include "mlir/Pass/Pass.h"

namespace ingot {

/// Moves a slice that keeps few rows up through the ops that treat each row alone, so that their
/// products compute only the rows that are read.
std::unique_ptr<mlir::Pass> createSliceEarlyPass();

} // namespace ingot
