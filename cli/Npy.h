// Arrays, and NumPy's file format for them.
#pragma once

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ingot::cli {

/// Dense and row-major.
struct Array {
  /// Holds zeros. Fails if memory cannot hold it.
  static llvm::Expected<Array> create(int64_t element, llvm::ArrayRef<int64_t> shape);

  [[nodiscard]] llvm::MutableArrayRef<char> bytes() const { return memory->getBuffer(); }

  /// In elements.
  [[nodiscard]] int64_t size() const;

  /// Whether its type is `wanted`, or the one that stands for it in a file.
  [[nodiscard]] bool canHold(int64_t wanted) const;

  /// As `float32[1, 3]`.
  [[nodiscard]] std::string type() const;

  /// INGOT_F32 and so on.
  int64_t element = 0;
  std::vector<int64_t> shape;
  std::unique_ptr<llvm::WritableMemoryBuffer> memory;
};

/// The type of each half of a complex type, and any other type itself.
int64_t partOf(int64_t element);

/// Null unless `element` is a float or a pair of them.
const llvm::fltSemantics *floatSemantics(int64_t element);

/// Reads either byte order and either axis order.
llvm::Expected<Array> parseNpy(llvm::StringRef contents);
llvm::Expected<Array> readNpy(llvm::StringRef path);

/// NumPy has no bfloat16, so that is written as uint16.
void writeNpy(const Array &array, llvm::raw_ostream &out);

} // namespace ingot::cli
