// What lowering tells the rest of the compiler about the code it made.
//
// For entry `i`, the lowered module defines two functions, which return an `ingot_status`:
//
//   int32_t ingot_plan_<i>(ingot_instance *, const int64_t *dims, int64_t *plan);
//   int32_t ingot_run_<i>(ingot_instance *, const int64_t *dims, const void *const *inputs,
//                         void *const *outputs, char *arena, const char *weights);
//
// `plan` checks that the extents agree, then writes the arena's bytes, the scratch bytes that each
// thread needs, and every output's extents in order (-1 where data decides). `run` may only follow
// a `plan` that accepted the same dims. Both call the services in runtime/services.h.
#pragma once

#include "lowering/cuda/Target.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

enum class ElementKind : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128
};

/// Marks an entry's argument or result whose last axis, of extent 2, holds the parts of a complex
/// number. Callers see the complex type, and not that axis.
constexpr const char *complexAttribute = "ingot.complex";

/// A size that the caller chooses on each call.
struct DimensionInfo {
  std::string name;
  int64_t min = 0;
  /// What the code is tuned for.
  int64_t opt = 1;
  int64_t max = std::numeric_limits<int32_t>::max();
};

struct AxisInfo {
  /// The extent as people read it: `3`, `batch` or `floordiv(H + 1, 2)`.
  std::string text;
  std::optional<int64_t> fixed;
  /// The position in `EntryInfo::dimensions`, or for a state in `Program::stateDimensions`, if the
  /// extent is exactly that dimension.
  std::optional<unsigned> dimension;
};

struct TensorInfo {
  std::string name;
  ElementKind element = ElementKind::F32;
  std::vector<AxisInfo> axes;
  /// An output whose shape depends on data. Its slot in `outputs` points to an `ingot_tensor`,
  /// which `run` fills in.
  bool ownedByInstance = false;
};

struct EntryInfo {
  std::string name;
  std::vector<DimensionInfo> dimensions;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// At the extents the code was tuned for.
  int64_t arenaBytes = 0;
  int64_t scratchBytes = 0;
  /// What no call exceeds. Both are -1 if they grow with a dimension that was given no maximum.
  int64_t maxArenaBytes = -1;
  int64_t maxScratchBytes = -1;
};

/// One kernel launch in an entry. Its work is counted at the extents the code was tuned for.
struct StepInfo {
  unsigned entry = 0;
  std::string kernel;
  std::string description;
  std::vector<std::string> nodes;
  int64_t flops = 0;
  int64_t bytes = 0;
  /// For a step that a GPU library runs on the host: the bytes copied there and back.
  std::optional<int64_t> hostCopyBytes;
};

/// Bytes of a file that belong at `position` in the weights, which start on a 64-byte boundary.
struct WeightSegment {
  std::string file;
  int64_t offset = 0;
  int64_t length = 0;
  int64_t position = 0;
};

/// A parameter that the program writes. Each instance has its own copy.
struct MutableParameterInfo {
  TensorInfo tensor;
  /// An extent that the first call chooses is -1.
  std::vector<int64_t> startShape;
  /// Where in the weights its first value lies; without one it starts as zeros.
  std::optional<int64_t> initialPosition;
};

/// A tensor that an instance keeps, and that callers reach by its name.
struct NamedTensorInfo {
  TensorInfo tensor;
  /// Positions in `Program::entries`.
  std::vector<unsigned> readers;
  std::vector<unsigned> writers;
};

struct StateInfo : NamedTensorInfo {};

/// Room for a value that can be replaced between calls.
struct SlotInfo {
  int64_t bytes = 0;
  /// Where in the weights its first value lies, if that can ever be read.
  std::optional<int64_t> initialPosition;
};

struct SettableInfo : NamedTensorInfo {
  SlotInfo slot;
};

/// A parameter that the startup function computes from settable ones.
struct DerivedInfo {
  SlotInfo slot;
  /// Positions in `Program::settables`.
  std::vector<unsigned> sources;
  /// `ingot_run_<function>` computes it as its one output.
  unsigned function = 0;
  int64_t arenaBytes = 0;
  int64_t scratchBytes = 0;
};

struct CustomTensorInfo {
  ElementKind element = ElementKind::F32;
  std::vector<int64_t> shape;
  /// The elements' bytes, aligned for any type.
  std::vector<int64_t> words;
};

/// As `ingot_op_attribute`. A form that does not fit is empty.
struct CustomAttributeInfo {
  std::string name;
  std::vector<int64_t> integers;
  std::vector<double> floats;
  std::vector<std::string> strings;
  std::optional<CustomTensorInfo> tensor;
};

/// One use of a custom operator.
struct CustomNodeInfo {
  std::string name;
  std::string op;
  size_t inputCount = 0;
  size_t outputCount = 0;
  std::vector<CustomAttributeInfo> attributes;
  /// Equal for the ops that are copies of the node, or null.
  const void *identity = nullptr;
  /// Of the operator's `ingot_op`. The compiler finds it after lowering.
  std::string symbol;
};

/// How a library finds and recognises weights that it does not hold.
struct ExternalWeights {
  /// Empty if the file's path is the library's own with a suffix.
  std::string fileName;
  uint64_t fingerprint = 0;
};

struct GpuKernelInfo {
  std::string name;
  int64_t threads = 0;
  int64_t argumentCount = 0;
};

/// As `ingot_cuda_table`.
struct GpuProgram {
  cuda::Target target;
  std::vector<GpuKernelInfo> kernels;
  std::string constants;
  int64_t hostCopies = 0;
  /// The compiler adds it after lowering.
  std::string ptx;
};

struct Program {
  std::vector<EntryInfo> entries;
  std::vector<StepInfo> steps;
  /// In order of position.
  std::vector<WeightSegment> weights;
  int64_t weightBytes = 0;
  /// The compiler's choice, after lowering.
  std::optional<ExternalWeights> externalWeights;
  /// Those that are `states` come first, in the same order.
  std::vector<MutableParameterInfo> mutableParameters;
  std::vector<StateInfo> states;
  /// The dimensions in the states' shapes.
  std::vector<DimensionInfo> stateDimensions;
  std::vector<SettableInfo> settables;
  std::vector<DerivedInfo> derived;
  std::vector<CustomNodeInfo> customNodes;
  unsigned growableBuffers = 0;
  unsigned kernelCount = 0;
  /// Absent in a library for the CPU.
  std::optional<GpuProgram> gpu;
};

} // namespace ingot
