// Numbers the settable parameters and those derived from them, as runtime/setters.h has them.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Program.h"

namespace ingot {

/// On a private function without arguments: the parameter that its result is the value of.
constexpr llvm::StringLiteral derivesAttribute = "ingot.derives";

class ProgramBuilder;

/// The numbers follow the order of use, so that no name has a part in them.
class SettableSlots {
public:
  SettableSlots(mlir::ModuleOp module, ProgramBuilder &builder);

  [[nodiscard]] bool contains(llvm::StringRef symbol) const { return slots.contains(symbol); }
  /// The slot of a parameter that code reads. Its first value goes into the weights, if any reader
  /// can come to see it.
  mlir::FailureOr<int64_t> read(llvm::StringRef symbol);
  /// Follows the entries.
  mlir::LogicalResult lowerDerivations();

private:
  struct Slot {
    bool isDerived = false;
    /// In `Program::settables` or `Program::derived`.
    unsigned position = 0;
    bool needsFirstValue = false;
  };

  Slot &addSettable(GlobalOp global, unsigned entry);

  ProgramBuilder &builder;
  llvm::StringMap<Slot> slots;
  llvm::SmallVector<mlir::func::FuncOp> derivations;
};

} // namespace ingot
