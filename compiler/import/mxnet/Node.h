// One MXNet node as its operator's spelling sees it, and the table of those spellings.
#pragma once

#include "compiler/import/RuntimeSizes.h"
#include "compiler/import/mxnet/Symbol.h"

#include "llvm/ADT/StringSet.h"

#include <functional>

namespace ingot {
class CustomOperators;
} // namespace ingot

namespace ingot::mxnet {

using Values = llvm::SmallVector<mlir::Value, 1>;
using Integers = llvm::SmallVector<int64_t>;
/// The extents that `_zeros` and its like leave to the operators that read them. Each is a
/// dimension of its own in a draft of the graph, and what it met there in the next.
class OpenExtents {
public:
  Extent of(const SymbolNode &node, size_t axis);
  /// Notes that the two are equal, and returns one that is not open if it can.
  Extent match(const Extent &a, const Extent &b);
  /// Whether the draft just built had any. Throws `ModelError` if it settled none of them.
  bool needsAnotherDraft();

private:
  std::map<std::pair<const SymbolNode *, size_t>, Extent> extents;
  /// The nodes that this draft's open dimensions come from.
  std::map<Extent, const SymbolNode *, Extent::Order> open;
  std::map<Extent, Extent, Extent::Order> met;
};

/// What all nodes of one draft share.
struct Scope {
  mlir::OpBuilder &builder;
  mlir::SymbolTable &symbols;
  RuntimeSizes &sizes;
  OpenExtents &open;
  const CustomOperators *custom;
};

/// Every accessor throws `ModelError` for what is missing or malformed. An attribute that is
/// `None` counts as absent.
class Node : public IdiomBuilder {
public:
  Node(const Scope &scope, const SymbolNode &source, Values operands);

  const Scope &scope;
  RuntimeSizes &sizes = scope.sizes;
  const SymbolNode &source;

  /// One that inference does not read is null.
  [[nodiscard]] const Values &inputs() const { return operands; }
  [[nodiscard]] Value input(size_t number) const;
  [[nodiscard]] Value inputOfRank(size_t number, int64_t least, int64_t most = maxDimension) const;

  /// Input `number`, which must have `shape`.
  Value inputOfShape(size_t number, llvm::ArrayRef<Extent> shape);

  bool has(llvm::StringRef name) { return text(name).has_value(); }
  /// For the few attributes where `None` is not the default.
  bool isNone(llvm::StringRef name) { return source.attributes.contains(name.str()) && !has(name); }
  bool flag(llvm::StringRef name, bool fallback = false);
  double real(llvm::StringRef name, std::optional<double> fallback = {});
  int64_t integer(llvm::StringRef name, std::optional<int64_t> fallback = {});
  int64_t positive(llvm::StringRef name, std::optional<int64_t> fallback = {});
  int64_t axis(llvm::StringRef name, std::optional<int64_t> fallback, int64_t rank) {
    return resolveAxis(integer(name, fallback), rank);
  }
  /// Both are empty for an absent attribute.
  Bounds bounds(llvm::StringRef name);
  Integers integers(llvm::StringRef name);
  llvm::SmallVector<double> reals(llvm::StringRef name, llvm::ArrayRef<double> fallback);
  /// `count` values of at least `least`, which is the default too.
  Integers perAxis(llvm::StringRef name, size_t count, int64_t least);
  /// The first of `choices` is the default.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices);
  mlir::Type type(llvm::StringRef name, mlir::Type fallback);
  /// For attributes that do not bear on inference.
  void ignore(llvm::ArrayRef<llvm::StringRef> names) { read.insert_range(names); }

  /// For the outputs after the first.
  void addOutput(Value value) { outputs.push_back(value); }
  /// All outputs. Refuses an attribute that the spelling did not read.
  Values finish(Value first);

private:
  std::optional<llvm::StringRef> text(llvm::StringRef name);

  Values operands;
  Values outputs;
  llvm::StringSet<> read;
};

using Spelling = std::function<mlir::Value(Node &)>;

class OperatorTable {
public:
  static const OperatorTable &get();

  /// `names` are an operator's name and its aliases, with spaces between them.
  void add(const llvm::Twine &names, const Spelling &spelling);
  [[nodiscard]] const Spelling *find(llvm::StringRef name) const;
  [[nodiscard]] auto names() const { return spellings.keys(); }

private:
  llvm::StringMap<Spelling> spellings;
};

/// Builds `source`. An error gains the node's name and its operands.
Values spell(const Scope &scope, const SymbolNode &source, const Values &operands);

/// For `Custom`, its `op_type`.
llvm::StringRef operatorOf(const SymbolNode &node);

void addArithmetic(OperatorTable &table);
void addControlFlow(OperatorTable &table);
void addDetection(OperatorTable &table);
void addIndexing(OperatorTable &table);
void addLayers(OperatorTable &table);
void addReductions(OperatorTable &table);
void addSampling(OperatorTable &table);
void addSequences(OperatorTable &table);
void addShapes(OperatorTable &table);
void addWindows(OperatorTable &table);

/// MXNet has no scalars: a result without axes has the shape `[1]`.
inline mlir::Value atLeastVector(Node &n, mlir::Value x) {
  return rankOf(x) == 0 ? n.insertAxis(x, 0) : x;
}

} // namespace ingot::mxnet
