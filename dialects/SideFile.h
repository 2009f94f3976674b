// The file that holds parameter bytes which are in none of the model's own files.
#pragma once

#include "dialects/Ops.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

namespace ingot {

/// Appends to a file that `#ingot.bytes` attributes then point into. Its owner decides whether the
/// file outlives the compile.
class SideFile {
public:
  /// The file is created, or emptied, when first written.
  explicit SideFile(std::string path) : filePath(std::move(path)) {}
  SideFile(const SideFile &) = delete;
  SideFile &operator=(const SideFile &) = delete;
  ~SideFile();

  [[nodiscard]] const std::string &path() const { return filePath; }
  [[nodiscard]] int64_t size() const { return end; }

  llvm::Expected<BytesAttr> append(mlir::MLIRContext *context, llvm::ArrayRef<char> bytes);

  struct Space {
    BytesAttr place;
    /// Zeros, to be written while this lives.
    llvm::sys::fs::mapped_file_region memory;
  };
  /// Appends room for `length` bytes, which must be more than none, and maps it.
  llvm::Expected<Space> reserve(mlir::MLIRContext *context, int64_t length);

private:
  /// Returns where the new bytes start.
  llvm::Expected<int64_t> grow(int64_t length, int64_t alignment);

  std::string filePath;
  int descriptor = -1;
  int64_t end = 0;
};

} // namespace ingot
