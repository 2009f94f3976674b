// Pairs the inputs and the outputs that the patterns of `--state` name.
#pragma once

#include "compiler/import/Import.h"

#include "llvm/ADT/MapVector.h"

namespace ingot {

/// Becomes a `UsageError`.
struct Misuse : ShapeError {
  using ShapeError::ShapeError;
};

/// An input or an output of an entry.
struct Port {
  mlir::func::FuncOp entry;
  unsigned number = 0;
  bool isInput = true;
  std::string name;

  [[nodiscard]] mlir::Value value() const;
  [[nodiscard]] std::string describe() const;
};

/// The one of `ports` that belongs to `entry`, or null.
const Port *portIn(mlir::func::FuncOp entry, llvm::ArrayRef<const Port *> ports);

/// The ports of one state. An entry has at most one of each kind.
struct Pairing {
  llvm::SmallVector<const Port *, 1> reads;
  llvm::SmallVector<const Port *, 1> writes;
};

class StatePorts {
public:
  /// Throws `Misuse`.
  StatePorts(mlir::ModuleOp module, llvm::ArrayRef<StateOption> options);
  StatePorts(const StatePorts &) = delete;
  StatePorts &operator=(const StatePorts &) = delete;

  /// By the name of the input.
  [[nodiscard]] const llvm::MapVector<llvm::StringRef, Pairing> &pairings() const { return states; }
  /// The first input that `pattern` names, or null.
  [[nodiscard]] const Port *findInput(llvm::StringRef pattern) const;

private:
  void pair(const StateOption &option);

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  llvm::MapVector<llvm::StringRef, Pairing> states;
};

/// Whether `--const` gives this input a state's first value, and so must be kept from the import.
bool startsState(const ConstantOption &constant, llvm::ArrayRef<StateOption> states);

} // namespace ingot
