// Decides where each tensor of an entry lives.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Tuning.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

namespace ingot {

struct Storage {
  enum Kind : uint8_t {
    /// A slot of the arena, which other tensors use before and after.
    Slot,
    /// The caller's memory for a result.
    Output,
    /// Like a slot, but outside the arena, since its size depends on data.
    Growable,
    /// The second buffer of a mutable parameter, which takes the first's place after the call.
    State
  };
  Kind kind = Slot;
  unsigned number = 0;
  llvm::StringRef state;
};

/// In ops from the start of the entry.
struct Lifetime {
  unsigned first = 0;
  unsigned last = 0;
};

/// Whether `extents` mention no dimension beyond `dimensions`.
bool usesOnly(llvm::ArrayRef<Extent> extents, const llvm::StringSet<> &dimensions);

class MemoryPlan {
public:
  /// `dimensions` are those that the caller gives. Growable buffers are numbered from `growables`
  /// on, which is left at the next free number. Without `mayOverwrite`, no result takes the place
  /// of its operand.
  MemoryPlan(mlir::func::FuncOp entry, const llvm::StringSet<> &dimensions, const Tuning &tuning,
             unsigned &growables, bool mayOverwrite);

  /// For the result of a group that has no `into`, an `if`, or a state that must be copied.
  [[nodiscard]] Storage storageOf(mlir::Value tensor) const { return storage.at(tensor); }
  /// Whether a state that is read, or a loop's result, has storage too. A carried one then has
  /// room for two.
  [[nodiscard]] bool isPlanned(mlir::Value tensor) const { return storage.contains(tensor); }
  /// Whether result `number` is computed in the caller's memory, and needs no copy.
  [[nodiscard]] bool writesOutput(unsigned number) const { return direct.contains(number); }
  /// For each slot, the sizes in bytes of the tensors that use it.
  [[nodiscard]] llvm::ArrayRef<Shape> slots() const { return slotSizes; }

private:
  void findLifetimes(mlir::func::FuncOp entry, const llvm::StringSet<> &dimensions);
  void placeOutputs(mlir::func::FuncOp entry, const llvm::StringSet<> &dimensions);
  void placeStates(const llvm::StringSet<> &dimensions);
  /// Whether a later write could change the state that `op` gives, if that were left in place.
  [[nodiscard]] bool isDisturbed(mlir::Operation *op) const;
  /// An operand whose memory the group that makes `tensor` can overwrite as it goes.
  [[nodiscard]] mlir::Value findOverwritable(mlir::Value tensor) const;

  llvm::DenseMap<mlir::Operation *, Lifetime> spans;
  /// The ops that change each mutable parameter.
  llvm::MapVector<mlir::Attribute, llvm::SmallVector<mlir::Operation *, 1>> writes;
  /// The tensor whose memory a view or a part lies in.
  llvm::DenseMap<mlir::Value, mlir::Value> owners;
  /// Of each tensor that has memory of its own, in order of birth.
  llvm::MapVector<mlir::Value, Lifetime> lifetimes;
  llvm::DenseMap<mlir::Value, Storage> storage;
  llvm::DenseSet<unsigned> direct;
  llvm::SmallVector<Shape, 0> slotSizes;
};

} // namespace ingot
