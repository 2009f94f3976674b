// How large a model may be. docs/limits.md states these numbers.
#pragma once

#include <cstdint>

namespace ingot::limits {

/// In the file, and again once functions are expanded and bodies are copied.
constexpr int64_t nodes = 250'000;
/// The dialect's ops that one import builds, with those that it discards.
constexpr int64_t operations = 1'000'000;
/// Of one op, and likewise its results.
constexpr int64_t operands = 65'536;
/// Of an inner tensor. An importer may double an input's, as it does for Tile.
constexpr int64_t rank = 64;
/// More than any memory holds, and far enough from overflow for sums of sizes.
constexpr int64_t tensorBytes = int64_t{1} << 48;

/// Branches, loops and calls inside each other.
constexpr int64_t nesting = 100;
/// Graphs inside each other in an ONNX file. Protobuf reads 100 levels, and each takes three.
constexpr int64_t onnxGraphNesting = 30;
/// The parsers of JSON and MLIR recurse. A block of Paddle's takes six brackets, and a region one.
constexpr int64_t jsonNesting = 1000;
constexpr int64_t mlirNesting = 200;
/// Of an ONNX graph, by branches of different ranks. Each can double the work that follows it.
constexpr int64_t splits = 500;

/// In one list, such as Split's, the sizes that only run time knows. Each becomes a dimension.
constexpr int64_t runtimeSizes = 256;
/// Of one cell of a detector's grid. Short lists of sizes and ratios multiply to this.
constexpr int64_t anchors = 65'536;
/// The numbers, dimensions and operations in an extent's formula, written out.
constexpr int64_t extentSymbols = 2000;
/// The same for a product on the way to an extent or an offset, before its terms are gathered.
constexpr int64_t productSymbols = 1 << 18;
/// Inside each other in an extent's formula. Simplifying goes through all of them at each step.
constexpr int64_t extentDivisions = 64;

/// What the compiler makes out of stored bytes may be this many times as large, and this much more.
constexpr int64_t growthFactor = 32;
constexpr int64_t growthAllowance = 256 << 20;

/// In doubles, since a broadcast can be larger than any integer.
constexpr double mostGrownFrom(double storedBytes) {
  return (growthFactor * storedBytes) + growthAllowance;
}

} // namespace ingot::limits
