// What the compiler and the library both tell a custom operator about its node.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Program.h"

namespace ingot {

/// On `ingot.custom`: the positions of the inputs that are left out, as `array<i64: ...>`.
constexpr llvm::StringLiteral absentAttribute = "absent";
/// On `ingot.custom`: ops for which it is equal are copies of one node, and share its state.
constexpr llvm::StringLiteral identityAttribute = "identity";

/// Of a step that calls the operator `op`.
inline std::string customDescription(llvm::StringRef op) { return "custom operator " + op.str(); }

/// Each in all the forms that runtime/ingot_op.h promises.
std::vector<CustomAttributeInfo> describeSettings(mlir::DictionaryAttr settings);

} // namespace ingot
