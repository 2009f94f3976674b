// One ONNX node, as its entry in the operator table sees it.
#pragma once

#include "compiler/import/Reader.h"
#include "compiler/import/RuntimeSizes.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::onnx {

namespace proto {
class Attribute;
class Graph;
class Node;
} // namespace proto

class GraphImporter;
class TensorStore;

using Integers = llvm::SmallVector<int64_t>;

/// What surrounds a node.
struct Scope {
  mlir::OpBuilder &builder;
  TensorStore &store;
  RuntimeSizes &sizes;
  GraphImporter &graph;
  const llvm::StringSet<> &neededValues;
  /// Of the node's domain.
  int64_t opset;
};

/// Builds ops at the node's place, and notes which inputs and attributes were asked for: `finish`
/// refuses the rest, so that none is ignored by oversight. Methods throw `ShapeError`.
class Node : public IdiomBuilder {
public:
  /// An input that is left out is null in `operands`.
  Node(const Scope &scope, const proto::Node &source, llvm::ArrayRef<Value> operands);

  [[nodiscard]] int64_t opset() const { return scope.opset; }
  [[nodiscard]] GraphImporter &graph() const { return scope.graph; }
  [[nodiscard]] RuntimeSizes &sizes() const { return scope.sizes; }
  [[nodiscard]] size_t inputCount() const { return operands.size(); }

  Value input(size_t number);
  Value floatInput(size_t number);
  Value inputOfRank(size_t number, int64_t least, int64_t most = maxDimension);
  /// Null if it is left out.
  Value optionalInput(size_t number);
  llvm::SmallVector<Value> allInputs();
  /// As `optionalInput`, but it may be a sequence or anything else that is not a plain tensor.
  Value anyInput(size_t number);
  /// As `optionalInput`, but a stored `int4` or `uint4` tensor comes as `int8` or `uint8`.
  Value unpackedInput(size_t number);

  /// A new dimension that holds an integer, which fails the call if it is negative.
  Extent bindSize(Value scalar);
  /// The elements of an integer input of fixed length, where compile time knows them.
  PartlyKnown partlyKnown(size_t number, llvm::StringRef what);
  /// The same, with new dimensions for the rest. `what` is ONNX's name for the input.
  Shape knownExtents(size_t number, llvm::StringRef what, Signs sign = Signs::NeverNegative);

  /// An input that compile time has to know.
  Integers knownIntegers(size_t number, llvm::StringRef what);

  // A list that was the attribute `name` until opset `since` made it an input.
  std::optional<Shape> movedExtents(llvm::StringRef name, size_t number, int64_t since,
                                    Signs sign = Signs::NeverNegative);
  std::optional<Integers> movedIntegers(llvm::StringRef name, size_t number, int64_t since);

  [[nodiscard]] bool has(llvm::StringRef name) const;
  // An attribute without a fallback must be there.
  int64_t integer(llvm::StringRef name, std::optional<int64_t> fallback = {});
  bool flag(llvm::StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(llvm::StringRef name, std::optional<float> fallback = {});
  Integers integers(llvm::StringRef name, std::optional<Integers> fallback = {});
  llvm::SmallVector<double> reals(llvm::StringRef name);
  llvm::StringRef text(llvm::StringRef name);
  /// Empty if the attribute is not there.
  llvm::SmallVector<llvm::StringRef> texts(llvm::StringRef name);
  /// One of `choices`, of which the first is the default.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices);
  mlir::Type type(llvm::StringRef name);
  Value tensor(llvm::StringRef name);
  Value sparseTensor(llvm::StringRef name);
  const proto::Graph &body(llvm::StringRef name);
  /// A list of integers or floats as a vector.
  Value listAsTensor(llvm::StringRef name, bool ofFloats);
  /// For attributes that cannot change what is computed here.
  void ignore(llvm::ArrayRef<llvm::StringRef> names);

  /// Builds the default domain's `op`, as of the newest opset, on other inputs and with this node's
  /// attributes.
  Value delegate(llvm::StringRef op, llvm::ArrayRef<Value> inputs);

  /// Up to the last that has a name.
  [[nodiscard]] size_t outputCount() const { return results.size(); }
  /// Whether anything reads that output.
  [[nodiscard]] bool needs(size_t number) const;
  void setOutput(size_t number, Value value);

  /// Returns a value for each output that is needed.
  llvm::ArrayRef<Value> finish(Value first);

private:
  enum class AttributeKind : uint8_t {
    Float = 1,
    Int,
    String,
    Tensor,
    Graph,
    Floats,
    Ints,
    Strings,
    Sparse = 11
  };

  const proto::Attribute *find(llvm::StringRef name, AttributeKind kind, bool required);
  Value integerInput(size_t number, llvm::StringRef what);
  [[noreturn]] void refuseUnknown(size_t number, llvm::StringRef what);

  const Scope &scope;
  const proto::Node &source;
  llvm::ArrayRef<Value> operands;
  llvm::SmallVector<Value, 1> results;
  llvm::BitVector inputsRead;
  llvm::StringSet<> attributesRead;
};

} // namespace ingot::onnx
