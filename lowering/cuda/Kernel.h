// What every schedule for a GPU builds on: blocks, threads, shared memory and shuffles.
#pragma once

#include "lowering/KernelBuilder.h"

namespace ingot::cuda {

constexpr int64_t warpSize = 32;
/// The block of a kernel that has no reason for another.
constexpr int64_t usualThreads = 256;
/// The most bytes that a thread moves with one instruction.
constexpr int64_t widestAccess = 16;

/// A number of bytes that the address of `tensor`, an input of a group, is a multiple of.
int64_t alignmentOf(mlir::Value tensor);

class Kernel : public KernelBuilder {
public:
  /// Starts a function in `gpuModule`. Without a group it has no arguments but those asked for.
  Kernel(mlir::Operation *gpuModule, GroupOp group, llvm::StringRef name, const Tuning &tuning);
  /// Ends the function.
  GpuKernelInfo close();

  /// Makes a block of `threadCount` threads for every point in `counts`, and returns the running
  /// block's.
  Shape splitIntoBlocks(llvm::ArrayRef<Extent> counts, int64_t threadCount);
  /// Gives every point in `counts` a thread of its own, the last axis varying fastest.
  void splitIntoThreads(llvm::ArrayRef<Extent> counts,
                        llvm::function_ref<void(const Shape &)> body);
  /// The point at the row-major `position`, each index computed once.
  Shape pointAt(const Extent &position, llvm::ArrayRef<Extent> counts);
  /// The running block's number and the number of blocks, where the runtime chooses that.
  std::pair<Extent, Extent> anyBlocks(int64_t threadCount);

  /// The running thread's number in its block.
  Extent thread;
  int64_t threads = 0;

  /// `index`, or the last one below `count`. A thread past an edge then reads what is there, and
  /// has only to store nothing.
  Extent clamp(const Extent &index, const Extent &count);
  void whenLess(const Extent &index, const Extent &count, llvm::function_ref<void()> body);
  /// `vector` if `index < count`, and otherwise `filler` in every lane.
  Value fillUnlessLess(const Extent &index, const Extent &count, Value vector,
                       mlir::TypedAttr filler);

  /// How many neighbours along `axis`, up to `most`, a thread can take from `map` as one vector.
  int64_t vectorWidth(mlir::Value map, size_t axis, int64_t most);
  /// The load from the largest tensor of `map`, if it has any.
  LoadOp mainLoadOf(mlir::Value map);
  /// How far apart in that tensor neighbours along `axis` typically are.
  int64_t distanceAlong(mlir::Value map, size_t axis);

  Buffer allocateShared(int64_t count, mlir::Type element);
  /// Lowering this lets later allocations take the place of earlier ones.
  int64_t sharedInUse = 0;
  void barrier();
  /// The `vector` of the thread in this warp whose number differs by the bits of `mask`.
  Value shuffleAcross(Value vector, int64_t mask);
  /// That of the thread `distance` before this one, or its own if the warp has none.
  Value shuffleUp(Value vector, int64_t distance);
  /// That of the warp's last thread.
  Value shuffleFromLast(Value vector);
  Value lane(Value vector, int64_t number);

  Value addPointerArgument();
  Value addIntegerArgument();
  Buffer input(mlir::Value tensor) override;
  Buffer result() override;
  Value readIf(Value guard, const Buffer &buffer, int64_t count) override;

private:
  Kernel(mlir::Block &entry, GroupOp group, llvm::StringRef name, const Tuning &tuning);
  Extent setThreads(int64_t threadCount, std::optional<int64_t> blocks);
  Value shuffle(Value vector, llvm::function_ref<Value(Value)> shuffleWord);
  Value fetchDimension(llvm::StringRef name) override;
  Value divide(Value a, Value b, bool isSmall) override;
  void raiseFlag() override;

  mlir::Block &entry;
  mlir::LLVM::GlobalOp shared;
  int64_t sharedBytes = 0;
};

} // namespace ingot::cuda
