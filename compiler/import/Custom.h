// The user's operators, and the nodes that call them.
#pragma once

#include "compiler/import/RuntimeSizes.h"

#include "llvm/ADT/StringMap.h"

struct ingot_op;

namespace ingot {

/// The inputs or the outputs that an operator declares.
struct CustomSlots {
  /// Throws `ShapeError` for a list that is malformed.
  explicit CustomSlots(llvm::StringRef declared);

  llvm::SmallVector<llvm::StringRef> names;
  llvm::SmallVector<bool> isOptional;
  bool lastRepeats = false;
};

struct CustomOperator {
  [[nodiscard]] bool isStateful() const;

  /// Builds a node with at least `outputCount` results. An input that is left out is null.
  /// `settings` hold arrays of `i64`, of `f64` or of strings, or tensors. Ops of one `identity` are
  /// copies of one node, and share its state. Throws `ShapeError`.
  llvm::SmallVector<mlir::Value> build(mlir::OpBuilder &builder, RuntimeSizes &sizes,
                                       llvm::StringRef node, llvm::ArrayRef<mlir::Value> operands,
                                       size_t outputCount, mlir::DictionaryAttr settings,
                                       mlir::Attribute identity = {}) const;

  std::string name;
  std::string symbol;
  /// The build of it that runs in the compiler.
  const ingot_op *definition;
  CustomSlots inputs;
  CustomSlots outputs;
  /// The build of it for the target.
  std::string file;
  bool isShared = false;
  bool isInstrumented = false;
};

class CustomOperators {
public:
  llvm::StringMap<CustomOperator> byName;
  /// All that were given, with those that only the compiler runs.
  std::vector<std::string> files;
};

/// Null if there is no such operator, or no `operators`.
const CustomOperator *findCustom(const CustomOperators *operators, llvm::StringRef name);

} // namespace ingot
