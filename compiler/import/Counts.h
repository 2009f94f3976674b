// Counts a model's nodes and parameters for its report.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

enum class NodeUse : uint8_t { Unused, Supported, Unsupported };

/// Adds a node to `report.operators`. `remark` may say why it is unsupported.
void countNode(ModelReport &report, llvm::StringRef op, llvm::StringRef node, NodeUse use,
               llvm::StringRef remark = "");
void countParameter(ModelReport &report, llvm::ArrayRef<int64_t> dims, int64_t elementBits,
                    bool isNeeded);
/// Throws a `ModelError` that lists all of the report's unsupported operators, if it has any.
void refuseUnsupported(const ModelReport &report);

} // namespace ingot
