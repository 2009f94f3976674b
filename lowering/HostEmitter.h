// Builds a function that returns a status, and calls the runtime's services.
#pragma once

#include "lowering/Emitter.h"
#include "lowering/Program.h"

namespace ingot {

/// Control flow here is plain blocks, since any step may end the call.
class HostEmitter : public Emitter {
public:
  /// Adds a function of `pointers` pointers: first the instance, then the values of `dimensions`.
  HostEmitter(mlir::ModuleOp module, const llvm::Twine &name, unsigned pointers,
              llvm::ArrayRef<DimensionInfo> dimensions);

  Value argument(unsigned number) { return function.getArgument(number); }
  /// Calls a service of the runtime for this instance. `result` is null if it returns nothing.
  Value callService(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  /// Calls one that returns a status, and returns that unless it is success.
  void tryService(llvm::StringRef name, mlir::ValueRange arguments);
  Value int32(int64_t value);
  Value constantBytes(llvm::StringRef bytes);
  /// Stack memory that holds `values` in 8-byte slots, until `releaseSlots`.
  Value slots(mlir::ValueRange values);
  /// Lets later slots reuse the memory, so that the frame does not grow with the number of steps.
  void releaseSlots() { slotsInUse = 0; }
  /// These last as long as the call.
  Value allocateSlots(size_t count);
  void copy(Value to, Value from, const Extent &bytes);

  /// Whether all dimensions in `extents` are bound.
  [[nodiscard]] bool isKnown(llvm::ArrayRef<Extent> extents) const;
  /// Binds `extent` if it is a dimension that has no value yet, and says whether it was.
  bool bindIfNew(const Extent &extent, Value value);

  mlir::Block *addBlock(mlir::TypeRange arguments = {});
  /// Returns what `status` builds if `condition` holds, and goes on if not.
  void returnIf(Value condition, llvm::function_ref<Value()> status);
  /// The message names the nodes at `loc`, and gives the values of the dimensions in `shown`.
  void failIf(Value condition, int status, mlir::Location loc, llvm::StringRef message,
              llvm::ArrayRef<Extent> shown = {});
  void require(const Extent &zero, mlir::Location loc, llvm::StringRef message, Value unless = {});
  void returnSuccess();

  /// Where each slot of the arena starts, and then where the last one ends.
  Values layOutArena(llvm::ArrayRef<Shape> slots);
  Value largestOf(llvm::ArrayRef<Extent> sizes);

  /// From now on, notes any arithmetic on extents that overflows.
  void watchForOverflow();
  Value overflowed() { return overflow; }

private:
  Value add(Value a, Value b) override;
  Value multiply(Value a, Value b) override;
  template <typename Op>
  Value checked(Value a, Value b);

  mlir::LLVM::LLVMFuncOp function;
  mlir::LLVM::AllocaOp sharedSlots;
  int64_t slotsInUse = 0;
  int64_t mostSlots = 0;
  Value overflow;
  unsigned constants = 0;
};

} // namespace ingot
