// How PIR's JSON spells attributes and types. What is missing or of another kind throws
// `ModelError`.
#pragma once

#include "compiler/import/paddle/Program.h"

#include "llvm/Support/JSON.h"

namespace ingot::paddle::pir {

namespace json = llvm::json;

[[noreturn]] void refuseDamaged(llvm::StringRef expected);

const json::Value &field(const json::Value &object, llvm::StringRef key);
llvm::ArrayRef<json::Value> list(const json::Value &value, size_t least = 0);
/// Empty if `key` is absent or null.
llvm::ArrayRef<json::Value> optionalList(const json::Value &object, llvm::StringRef key);
llvm::StringRef text(const json::Value &value);
int64_t integer(const json::Value &value);
/// The kind of an op, an attribute or a type, after its dialect's number: `1.relu`.
llvm::StringRef tagOf(const json::Value &value);

/// With its tag.
const json::Value &savedAttribute(const json::Value &op, llvm::StringRef name);
/// Only its data.
const json::Value &attributeOf(const json::Value &op, llvm::StringRef name);
std::vector<Item> itemsOf(const json::Value &attribute);
Variable variableOf(const json::Value &type);
bool isPersistable(const json::Value &op);

} // namespace ingot::paddle::pir
