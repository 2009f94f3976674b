// What every schedule builds on: vectors, tasks, scratch, and the maps of the group in hand.
#pragma once

#include "lowering/Emitter.h"
#include "lowering/Tuning.h"
#include "lowering/cpu/Target.h"

namespace ingot::cpu {

/// How to launch a kernel. Its arguments are 8-byte slots: the group's inputs, the result, a flag
/// to set for a bad index, and then `dimensions`.
struct Launch {
  std::string kernel;
  llvm::SmallVector<std::string> dimensions;
  Extent tasks;
  Extent scratchBytes;
  bool checksIndices = false;
  std::string description;
  Extent flops;
};

/// Neighbouring elements that are handled as one vector.
struct Lanes {
  /// Stands for the lane in the indices of those elements.
  Extent index;
  int64_t count = 1;
};

/// Elements in memory.
struct Buffer {
  mlir::Value base;
  mlir::Type element;
};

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

class Kernel : public Emitter {
public:
  /// Fills `function`, which takes the arguments, the task and the thread's scratch.
  Kernel(GroupOp group, mlir::LLVM::LLVMFuncOp function, const Target &target,
         const Tuning &tuning);

  GroupOp group;
  const Target &target;
  Launch launch;

  /// At least 1, so that it can be divided by.
  [[nodiscard]] int64_t typical(const Extent &extent) const {
    return std::max<int64_t>(tuning.typical(extent), 1);
  }
  /// Narrow elements take as many lanes as floats do, since they mostly sit beside floats.
  [[nodiscard]] int64_t lanesOf(mlir::Type element) const {
    return target.vectorBits / 8 / std::max<int64_t>(bytesPerElement(element), 4);
  }
  Lanes lanes(int64_t count) { return {count == 1 ? Extent(0) : placeholder(count), count}; }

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

  /// Covers `count` elements with vectors of `width`, and narrower ones at the end.
  void forLanes(const Extent &count, int64_t width,
                llvm::function_ref<void(const Extent &, const Lanes &)> body);
  /// Combines the vectors that `body` gives for `count` elements into one lane.
  Value reduceLanes(const Extent &count, int64_t width, mlir::TypedAttr identity,
                    llvm::function_ref<Value(Value, Value)> combine,
                    llvm::function_ref<Value(const Extent &, const Lanes &)> body);

  static mlir::VectorType vectorOf(mlir::Type element, int64_t count);
  Value splat(mlir::TypedAttr value, int64_t count);
  Value splat(double value, mlir::Type element, int64_t count);
  /// Repeats a scalar, or a vector of one lane.
  Value broadcast(Value value, int64_t count);
  Value firstLanes(Value vector, int64_t count);
  /// LLVM takes a vector apart between the rounds of a loop unless its length is a power of two.
  static int64_t carriedLanes(int64_t count) {
    return static_cast<int64_t>(llvm::PowerOf2Ceil(count));
  }
  /// `vector`, filled up with zeros to that length.
  Value toCarry(Value vector);
  /// Zero in every lane unless the scalar `condition` holds.
  Value zeroUnless(Value condition, Value vector);
  Value multiplyAdd(Value a, Value b, Value addend);

  Buffer advanced(const Buffer &buffer, const Extent &elements);
  Value read(const Buffer &buffer, const Extent &offset, int64_t count);
  void write(const Buffer &buffer, const Extent &offset, Value vector);

  /// The elements of one of the group's maps, as a vector. `source` is the map's argument.
  Value evaluate(mlir::Value map, llvm::ArrayRef<Extent> indices, const Lanes &lanes,
                 Value source = {});
  /// Runs the epilogue on the anchor's elements at `indices`, and stores the result.
  void finish(llvm::ArrayRef<Extent> indices, const Lanes &lanes, Value anchor = {});
  /// About how many vector operations a map takes for each element.
  static int64_t costOf(mlir::Value map);

  /// The memory behind one of the group's arguments.
  Buffer input(mlir::Value tensor);
  Buffer result();
  /// For a map that only loads: the tensor, and the offset of the element at `indices`.
  std::pair<Buffer, Extent> locate(mlir::Value map, llvm::ArrayRef<Extent> indices);
  /// Fails the call for a bad index, once the kernel has ended, if the scalar `inRange` is false.
  void reportUnless(Value inRange);

private:
  Value fetchDimension(llvm::StringRef name) override;
  Value argument(size_t slot, mlir::Type type);

  const Tuning &tuning;
  mlir::Block &entry;
  llvm::DenseMap<size_t, Value> arguments;
};

} // namespace ingot::cpu
