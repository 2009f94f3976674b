// What the kernels of every target build on: vectors, and the maps of the group in hand.
#pragma once

#include "lowering/Emitter.h"
#include "lowering/Tuning.h"

namespace ingot {

/// How to launch a kernel. Its arguments are 8-byte slots: the group's inputs, the result, a flag
/// to set for a bad index, and then `dimensions`.
struct Launch {
  std::string kernel;
  llvm::SmallVector<std::string> dimensions;
  /// The bytes to add to the result's address.
  Extent resultOffset;
  /// On a GPU these are blocks.
  Extent tasks;
  Extent scratchBytes;
  bool checksIndices = false;
  std::string description;
  Extent flops;
  /// Its position in `GpuProgram::kernels`, unless it runs on the CPU.
  std::optional<unsigned> gpuKernel;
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
  /// In bytes. Only a GPU needs to know it.
  int64_t alignment = 1;
};

/// The largest power of two up to `most` that `extent` is always a multiple of.
int64_t largestFactor(const Extent &extent, int64_t most);
/// As `128x768`.
std::string sizeText(llvm::ArrayRef<Extent> shape);
/// As `kernel_3_softmax`.
std::string kernelName(GroupOp group, unsigned number);

class KernelBuilder : public Emitter {
public:
  GroupOp group;
  Launch launch;

  /// At least 1, so that it can be divided by.
  [[nodiscard]] int64_t typical(const Extent &extent) const {
    return std::max<int64_t>(tuning.typical(extent), 1);
  }
  Lanes lanes(int64_t count) { return {count == 1 ? Extent(0) : placeholder(count), count}; }

  static mlir::VectorType vectorOf(mlir::Type element, int64_t count);
  static int64_t widthOf(Value vector);
  Value splat(mlir::TypedAttr value, int64_t count);
  Value splat(double value, mlir::Type element, int64_t count);
  /// Repeats a scalar, or a vector of one lane.
  Value broadcast(Value value, int64_t count);
  Value firstLanes(Value vector, int64_t count);
  /// `count` lanes of `vector`, `stride` apart.
  Value pickLanes(Value vector, int64_t first, int64_t count, int64_t stride = 1);
  /// The first lane, as a scalar.
  Value scalarOf(Value vector);
  Value multiplyAdd(Value a, Value b, Value addend);
  Value reciprocal(Value x);
  Value dividedByCount(Value total, mlir::Type element, const Extent &count);
  void unless(Value condition, llvm::function_ref<void()> body);

  Buffer advanced(const Buffer &buffer, const Extent &elements);
  /// By a count that data decides.
  Buffer shifted(const Buffer &buffer, Value elements);
  Value read(const Buffer &buffer, const Extent &offset, int64_t count);
  void write(const Buffer &buffer, const Extent &offset, Value vector);
  /// Zeros, with nothing read, unless the scalar `guard` holds.
  virtual Value readIf(Value guard, const Buffer &buffer, int64_t count) = 0;
  /// The same with a guard for each lane. Null where the target has no such instruction.
  virtual Value readMasked(Value guards, const Buffer &tensor, const Extent &offset, Value shift) {
    return {};
  }

  /// The elements of one of the group's maps, as a vector. `source` is the map's argument.
  Value evaluate(mlir::Value map, llvm::ArrayRef<Extent> indices, const Lanes &lanes,
                 Value source = {});
  /// Runs the epilogue on the anchor's elements at `indices`, and stores the result.
  void finish(llvm::ArrayRef<Extent> indices, const Lanes &lanes, Value anchor = {});

  /// The memory behind one of the group's arguments.
  virtual Buffer input(mlir::Value tensor) = 0;
  virtual Buffer result() = 0;
  /// Fails the call for a bad index, once the kernel has ended, if the scalar `inRange` is false.
  void reportUnless(Value inRange);

protected:
  KernelBuilder(GroupOp group, mlir::Block &entry, llvm::StringRef name, const Tuning &tuning,
                bool hasFma);
  virtual void raiseFlag() = 0;

private:
  const Tuning &tuning;
  bool hasFma;
};

} // namespace ingot
