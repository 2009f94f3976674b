// One Paddle op as its entry in the operator table sees it.
#pragma once

#include "compiler/import/RuntimeSizes.h"
#include "compiler/import/paddle/Operators.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::paddle {

using Values = llvm::SmallVector<mlir::Value>;
using Names = llvm::ArrayRef<llvm::StringRef>;

/// Builds ops at the op's place, and notes which slots and attributes were asked for:
/// `refuseUnread` refuses the rest, so that none is ignored by oversight. Methods throw
/// `ShapeError`.
class Node : public IdiomBuilder {
public:
  using Lookup = llvm::function_ref<Value(const std::string &)>;

  Node(mlir::OpBuilder &builder, RuntimeSizes &sizes, const Program &program, const Op &op,
       Lookup lookup);

  RuntimeSizes &sizes;

  [[nodiscard]] bool hasInput(llvm::StringRef slot) const { return op.inputs.contains(slot); }
  /// Empty if the slot is left out.
  Values optionalInputs(llvm::StringRef slot);
  Values inputs(llvm::StringRef slot);
  Value input(llvm::StringRef slot = "X");
  Value floatInput(llvm::StringRef slot = "X");
  Value inputOfRank(llvm::StringRef slot, int64_t rank);

  // An attribute without a fallback must be there. The first of `slots` that is given replaces it,
  // and so does a slot of its own name. Compile time has to know what such a slot holds.
  Shape sizeList(llvm::StringRef name, Names slots = {}, const std::optional<Shape> &fallback = {});
  Integers integers(llvm::StringRef name, Names slots = {},
                    const std::optional<Shape> &fallback = {});
  int64_t integer(llvm::StringRef name, std::optional<int64_t> fallback = {}, Names slots = {});
  bool flag(llvm::StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(llvm::StringRef name, double fallback);
  /// Empty if the attribute is not there.
  llvm::SmallVector<double> reals(llvm::StringRef name);
  llvm::ArrayRef<Item> items(llvm::StringRef name);
  llvm::StringRef text(llvm::StringRef name, llvm::StringRef fallback);
  /// One of `choices`, of which the first is the default.
  llvm::StringRef choice(llvm::StringRef name, Names choices);
  mlir::Type type(llvm::StringRef name);
  /// For attributes and slots that cannot change what is computed here.
  void ignore(Names names) { read.insert_range(names); }

  /// Whether the file declares that output to be a scalar.
  [[nodiscard]] bool declaresScalar(llvm::StringRef slot) const;
  [[nodiscard]] int64_t outputCount(llvm::StringRef slot) const;
  void setOutput(llvm::StringRef slot, mlir::ValueRange values);
  /// By variable.
  [[nodiscard]] const llvm::StringMap<Value> &results() const { return written; }
  void refuseUnread() const;

private:
  Shape knownExtents(llvm::StringRef slot);

  const Program &program;
  const Op &op;
  Lookup lookup;
  llvm::StringSet<> read;
  llvm::StringMap<Value> written;
};

} // namespace ingot::paddle
