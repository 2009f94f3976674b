// One Paddle op as its entry in the operator table sees it.
#pragma once

#include "compiler/import/Indexing.h"
#include "compiler/import/paddle/Operators.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {
class TensorSource;
} // namespace ingot

namespace ingot::paddle {

using Values = llvm::SmallVector<mlir::Value>;
using Names = llvm::ArrayRef<llvm::StringRef>;

/// Builds ops at the op's place, and notes which slots and attributes were asked for:
/// `refuseUnread` refuses the rest, so that none is ignored by oversight. Methods throw
/// `ShapeError`.
class Node : public IdiomBuilder {
public:
  using Lookup = llvm::function_ref<Value(const std::string &)>;

  /// `needed` names the variables that something reads after the op.
  Node(mlir::OpBuilder &builder, RuntimeSizes &sizes, TensorSource &source, const Program &program,
       const Op &op, Lookup lookup, llvm::ArrayRef<std::string> needed);

  RuntimeSizes &sizes;
  TensorSource &source;

  [[nodiscard]] bool isPir() const { return program.isPir; }
  /// The op's type as the file spells it.
  [[nodiscard]] llvm::StringRef savedType() const { return op.savedType; }

  [[nodiscard]] bool hasInput(llvm::StringRef slot) const { return op.inputs.contains(slot); }
  /// Empty if the slot is left out.
  Values optionalInputs(llvm::StringRef slot);
  /// The same, but tensor arrays and complex values are not refused.
  Values inputsOfAnyKind(llvm::StringRef slot);
  Values inputs(llvm::StringRef slot);
  /// Null if the slot is left out.
  Value optionalInput(llvm::StringRef slot) { return hasInput(slot) ? input(slot) : Value(); }
  Value input(llvm::StringRef slot = "X");
  Value floatInput(llvm::StringRef slot = "X");
  Value inputOfRank(llvm::StringRef slot, int64_t rank);
  Value floatInputOfRank(llvm::StringRef slot, int64_t rank);

  // An attribute without a fallback must be there. The first of `slots` that is given replaces it,
  // and so does a slot of its own name. Compile time has to know what such a slot holds.
  Shape sizeList(llvm::StringRef name, Names slots = {}, const std::optional<Shape> &fallback = {});
  /// The same, but what compile time cannot tell becomes a dimension that is bound at run time.
  Shape runtimeSizeList(llvm::StringRef name, Names slots, Signs signs,
                        const std::optional<Shape> &fallback = {});
  /// The same, but such integers stay in their tensors. Empty if the attribute is not there.
  GivenList givenList(llvm::StringRef name, Names slots = {});
  /// A scalar of type `element`, which a slot may supply at run time.
  Value number(llvm::StringRef name, mlir::Type element, std::optional<double> fallback = {},
               Names slots = {});
  [[nodiscard]] bool hasAttribute(llvm::StringRef name) const {
    return op.attributes.contains(name);
  }
  Integers integers(llvm::StringRef name, Names slots = {},
                    const std::optional<Shape> &fallback = {});
  int64_t integer(llvm::StringRef name, std::optional<int64_t> fallback = {}, Names slots = {});
  int64_t positive(llvm::StringRef name, std::optional<int64_t> fallback = {});
  bool flag(llvm::StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(llvm::StringRef name, double fallback);
  /// Empty if the attribute is not there.
  llvm::SmallVector<double> reals(llvm::StringRef name);
  llvm::ArrayRef<Item> items(llvm::StringRef name);
  llvm::StringRef text(llvm::StringRef name, llvm::StringRef fallback);
  /// One of `choices`, of which the first is the default.
  llvm::StringRef choice(llvm::StringRef name, Names choices);
  /// A `fallback` stands for an attribute that is missing, -1 or undefined.
  mlir::Type type(llvm::StringRef name, mlir::Type fallback = {});
  /// As `float32`, or empty where `type` would take its fallback.
  std::string typeName(llvm::StringRef name);
  /// For attributes and slots that cannot change what is computed here.
  void ignore(Names names) { read.insert_range(names); }

  /// Before Paddle 2.5 there were no scalars, and files declare a vector of one element instead.
  /// This gives a scalar `x` the rank that output `slot` has.
  Value withDeclaredRank(Value x, llvm::StringRef slot = "Out");
  /// What the file declares for the first variable of that output, or null. Extents are only hints.
  [[nodiscard]] const Variable *declaredOutput(llvm::StringRef slot) const;
  /// Whether a later op or a fetch needs that output. One that is needed but not set is refused.
  [[nodiscard]] bool isRead(llvm::StringRef slot) const;
  [[nodiscard]] int64_t outputCount(llvm::StringRef slot) const;
  void setOutput(llvm::StringRef slot, mlir::ValueRange values);
  /// By variable.
  [[nodiscard]] const llvm::StringMap<Value> &results() const { return written; }
  void refuseUnread() const;

private:
  Shape knownExtents(llvm::StringRef slot);
  Values shortLists(llvm::StringRef slot);
  /// The slot that replaces attribute `name`, or empty.
  llvm::StringRef slotFor(llvm::StringRef name, Names slots);

  const Program &program;
  const Op &op;
  Lookup lookup;
  llvm::ArrayRef<std::string> needed;
  llvm::StringSet<> read;
  llvm::StringMap<Value> written;
};

} // namespace ingot::paddle
