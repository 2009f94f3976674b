// NumPy's archives of named arrays: ZIP files whose members are .npy files.
#pragma once

#include "cli/Npy.h"

#include "llvm/ADT/MapVector.h"

namespace ingot::cli {

class Npz {
public:
  static llvm::Expected<Npz> open(llvm::StringRef path);

  /// In the file's order, without `.npy`. They live as long as this.
  [[nodiscard]] std::vector<llvm::StringRef> names() const;

  /// `name` is one of `names`. The member may be stored or deflated.
  [[nodiscard]] llvm::Expected<Array> read(llvm::StringRef name) const;

private:
  struct Member {
    uint16_t method = 0;
    uint32_t crc = 0;
    uint64_t size = 0;
    llvm::StringRef packed;
  };

  llvm::Error readDirectory();
  /// Leaves `directory` at the next entry.
  llvm::Error readEntry(llvm::StringRef &directory);
  static llvm::Expected<Array> unpack(const Member &member);

  std::unique_ptr<llvm::MemoryBuffer> file;
  llvm::MapVector<llvm::StringRef, Member> members;
};

} // namespace ingot::cli
