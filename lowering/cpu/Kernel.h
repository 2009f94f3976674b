// What every schedule for the CPU builds on: tasks, scratch, and loops over vectors.
#pragma once

#include "lowering/KernelBuilder.h"
#include "lowering/cpu/Target.h"

namespace ingot::cpu {

constexpr int64_t cacheLine = 64;

/// The nearest cache that a prefetch fills. The values are LLVM's.
enum class Cache : uint8_t { First = 3, Second = 2 };

/// The stretch of a row-major index space that one task covers at a time.
struct Run {
  /// The indices of all axes but the last.
  Shape outer;
  Extent begin;
  Extent count;

  [[nodiscard]] Shape at(const Extent &position) const {
    Shape indices = outer;
    indices.push_back(begin + position);
    return indices;
  }
};

class Kernel : public KernelBuilder {
public:
  /// Fills `function`, which takes the arguments, the task and the thread's scratch.
  Kernel(GroupOp group, mlir::LLVM::LLVMFuncOp function, const Target &target,
         const Tuning &tuning);

  const Target &target;

  /// Narrow elements take as many lanes as floats do, since they mostly sit beside floats.
  [[nodiscard]] int64_t lanesOf(mlir::Type element) const {
    return target.vectorBits / 8 / std::max<int64_t>(bytesPerElement(element), 4);
  }

  /// Makes a task of every point in `counts`, and returns the running task's.
  Shape splitIntoTasks(llvm::ArrayRef<Extent> counts);
  /// Shares `shape` out in tasks of a worthwhile size, given what a point costs in simple vector
  /// operations on each lane. A run of the last axis starts at a multiple of `alignment`.
  void distribute(llvm::ArrayRef<Extent> shape, int64_t cost, int64_t alignment,
                  llvm::function_ref<void(const Run &)> body);
  /// The same, a point at a time.
  void distributePoints(llvm::ArrayRef<Extent> shape, int64_t cost,
                        llvm::function_ref<void(const Shape &)> body);
  Buffer allocateScratch(const Extent &count, mlir::Type element);
  /// Runs `fill` unless the thread's task before had the same `mark`, which is positive. It is kept
  /// at `held`, the first word of scratch, where a launch finds zero.
  void unlessHeld(Value held, const Extent &mark, llvm::function_ref<void()> fill);

  /// Covers `count` elements with vectors of `width`, and narrower ones at the end.
  void forLanes(const Extent &count, int64_t width,
                llvm::function_ref<void(const Extent &, const Lanes &)> body);
  /// Combines the vectors that `body` gives for `count` elements into one lane.
  Value reduceLanes(const Extent &count, int64_t width, mlir::TypedAttr identity,
                    llvm::function_ref<Value(Value, Value)> combine,
                    llvm::function_ref<Value(const Extent &, const Lanes &)> body);

  /// Combines the halves of `vector` until it has `count` lanes.
  Value foldHalves(Value vector, int64_t count, llvm::function_ref<Value(Value, Value)> combine);
  /// `count` lanes, picked from those of `a` and then `b`.
  Value shuffle(Value a, Value b, int64_t count, llvm::function_ref<int64_t(int64_t)> pick);
  /// Lane `j` of result `i` is lane `i` of row `j`. There are as many rows as lanes, a power of
  /// two.
  Values transposeSquare(Values rows);

  /// LLVM takes a vector apart between the rounds of a loop unless its length is a power of two.
  static int64_t carriedLanes(int64_t count) {
    return static_cast<int64_t>(llvm::PowerOf2Ceil(count));
  }
  /// `vector`, filled up with zeros to that length.
  Value toCarry(Value vector);
  /// Zero in every lane unless the scalar `condition` holds.
  Value zeroUnless(Value condition, Value vector);
  /// About how many vector operations a map takes for each element.
  static int64_t costOf(mlir::Value map);
  /// Whether `map` costs more in compile time than it gains, if it is repeated for every sum that a
  /// kernel holds in registers.
  static bool isLongEpilogue(mlir::Value map) { return costOf(map) > 12; }

  void prefetch(Value address, Cache cache, bool forWriting = false);
  Value callIntrinsic(llvm::StringRef name, mlir::Type result, mlir::ValueRange operands);
  /// Inline assembly that only computes its result.
  Value assemble(llvm::StringRef code, llvm::StringRef constraints, mlir::Type result,
                 mlir::ValueRange operands);

  Buffer input(mlir::Value tensor) override;
  Buffer result() override;
  Value readIf(Value guard, const Buffer &buffer, int64_t count) override;
  Value readMasked(Value guards, const Buffer &tensor, const Extent &offset, Value shift) override;
  /// For a map that only loads: the tensor, and the offset of the element at `indices`.
  std::pair<Buffer, Extent> locate(mlir::Value map, llvm::ArrayRef<Extent> indices);

private:
  void raiseFlag() override;
  Value fetchDimension(llvm::StringRef name) override;
  Value argument(size_t slot, mlir::Type type);

  mlir::Block &entry;
  llvm::DenseMap<size_t, Value> arguments;
};

} // namespace ingot::cpu
