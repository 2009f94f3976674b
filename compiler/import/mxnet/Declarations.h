// What the files tell about a variable that no tensor is stored for.
#pragma once

#include "compiler/import/mxnet/Checkpoint.h"

namespace ingot::mxnet {

struct Declaration {
  /// Empty if unknown. An open extent is -1.
  llvm::SmallVector<int64_t> dims;
  mlir::Type element;
};

/// What a variable does not note itself follows from the first convolution or dense layer that
/// reads it, looking past operators that keep its shape and type.
class Declarations {
public:
  Declarations(const Checkpoint &checkpoint, mlir::MLIRContext &context);

  [[nodiscard]] Declaration of(size_t variable) const;

private:
  /// Null unless `node` is such a layer, and its weight is stored.
  [[nodiscard]] mlir::RankedTensorType weightOf(const SymbolNode &node) const;

  const Checkpoint &checkpoint;
  mlir::MLIRContext &context;
  /// For each node, that first layer, or else the number of nodes.
  std::vector<size_t> firstLayers;
};

/// Whether input `number` of `user` is something that training learns.
bool isWeight(const SymbolNode &user, size_t number);

} // namespace ingot::mxnet
