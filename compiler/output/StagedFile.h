// Files that appear whole or not at all.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// A hidden file beside its destination. Unless it is committed, it is removed on destruction or
/// on a fatal signal, so it also serves for intermediate files.
class StagedFile {
public:
  /// A destination that cannot be replaced, such as a pipe or `-`, is written into at `commit`.
  static llvm::Expected<StagedFile> create(llvm::StringRef destination);

  /// In the system's folder for temporary files, and never to be committed.
  static llvm::Expected<StagedFile> createTemporary();

  StagedFile(StagedFile &&other) noexcept;
  StagedFile &operator=(StagedFile &&) = delete;
  ~StagedFile();

  [[nodiscard]] const std::string &path() const { return stagedPath; }
  [[nodiscard]] const std::string &destination() const { return finalPath; }
  [[nodiscard]] bool isReplaceable() const { return !isStream; }

  llvm::Error write(llvm::function_ref<llvm::Error(llvm::raw_ostream &)> writer);
  llvm::Error write(llvm::StringRef contents);

  llvm::Error commit() { return commitAll(*this); }

  /// Puts all in place, in order, or else none. An interrupt waits for that. Streams cannot be
  /// taken back, so they are written first.
  static llvm::Error commitAll(llvm::MutableArrayRef<StagedFile> files);

private:
  StagedFile() = default;
  std::error_code createIn(llvm::StringRef folder);
  [[nodiscard]] llvm::Error copyToStream() const;

  std::string finalPath;
  std::string stagedPath;
  bool isStream = false;
};

} // namespace ingot
