#include "dialects/SideFile.h"

#include <fcntl.h>
#include <unistd.h>

namespace ingot {

namespace fs = llvm::sys::fs;

SideFile::~SideFile() {
  if (descriptor >= 0)
    close(descriptor);
}

llvm::Expected<int64_t> SideFile::grow(int64_t length, int64_t alignment) {
  if (descriptor < 0)
    if (std::error_code error =
            fs::openFileForReadWrite(filePath, descriptor, fs::CD_CreateAlways, fs::OF_None))
      return llvm::createFileError(filePath, error);
  auto start = static_cast<int64_t>(llvm::alignTo(end, alignment));
  // Claiming the blocks now makes a full disk an error, and not a signal on a later store.
  if (int error = length > 0 ? posix_fallocate(descriptor, start, length) : 0)
    return llvm::createFileError(filePath, std::error_code(error, std::generic_category()));
  if (length == 0)
    return 0;
  end = start + length;
  return start;
}

llvm::Expected<BytesAttr> SideFile::append(mlir::MLIRContext *context, llvm::ArrayRef<char> bytes) {
  auto length = static_cast<int64_t>(bytes.size());
  llvm::Expected<int64_t> start = grow(length, 64);
  if (!start)
    return start.takeError();
  for (int64_t done = 0; done < length;) {
    ssize_t written = pwrite(descriptor, bytes.data() + done, length - done, *start + done);
    if (written < 0 && errno != EINTR)
      return llvm::createFileError(filePath, llvm::errnoAsErrorCode());
    done += std::max<ssize_t>(written, 0);
  }
  return BytesAttr::get(context, filePath, *start, length);
}

llvm::Expected<SideFile::Space> SideFile::reserve(mlir::MLIRContext *context, int64_t length) {
  // The largest page size of any host, so that offsets are the same on all.
  llvm::Expected<int64_t> start = grow(length, 64 << 10);
  if (!start)
    return start.takeError();
  std::error_code error;
  fs::mapped_file_region memory(descriptor, fs::mapped_file_region::readwrite, length, *start,
                                error);
  if (error)
    return llvm::createFileError(filePath, error);
  return Space{BytesAttr::get(context, filePath, *start, length), std::move(memory)};
}

} // namespace ingot
