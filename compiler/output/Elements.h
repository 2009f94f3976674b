// How element types appear outside the compiler.
#pragma once

#include "lowering/Program.h"
#include "runtime/ingot.h"

#include "llvm/ADT/StringRef.h"

namespace ingot {

struct ElementFacts {
  /// The descriptor's code.
  int64_t code;
  int64_t bytes;
  llvm::StringLiteral name;
  llvm::StringLiteral cType;
};

/// In the order of both `ElementKind` and the descriptor's codes.
inline constexpr ElementFacts elementFacts[] = {
    {INGOT_BOOL, 1, "bool", "uint8_t"},       {INGOT_I8, 1, "int8", "int8_t"},
    {INGOT_I16, 2, "int16", "int16_t"},       {INGOT_I32, 4, "int32", "int32_t"},
    {INGOT_I64, 8, "int64", "int64_t"},       {INGOT_U8, 1, "uint8", "uint8_t"},
    {INGOT_U16, 2, "uint16", "uint16_t"},     {INGOT_U32, 4, "uint32", "uint32_t"},
    {INGOT_U64, 8, "uint64", "uint64_t"},     {INGOT_F16, 2, "float16", "uint16_t"},
    {INGOT_BF16, 2, "bfloat16", "uint16_t"},  {INGOT_F32, 4, "float32", "float"},
    {INGOT_F64, 8, "float64", "double"},      {INGOT_C64, 8, "complex64", "float"},
    {INGOT_C128, 16, "complex128", "double"},
};

constexpr const ElementFacts &factsOf(ElementKind kind) {
  return elementFacts[static_cast<size_t>(kind)];
}

static_assert(factsOf(ElementKind::C128).code == INGOT_C128);

} // namespace ingot
