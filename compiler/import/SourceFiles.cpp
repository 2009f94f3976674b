#include "compiler/import/SourceFiles.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using llvm::MemoryBuffer;

namespace ingot {
namespace {

constexpr StringLiteral sourceFilesName = "import.files";

[[noreturn]] void refuseUnreadable(const Twine &file, std::error_code error) {
  throw ModelError("cannot read {0}: {1}", file.str(), error.message());
}

} // namespace

std::unique_ptr<MemoryBuffer> mapFile(const Twine &file) {
  auto buffer = MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    refuseUnreadable(file, buffer.getError());
  return std::move(*buffer);
}

std::unique_ptr<MemoryBuffer> mapRange(BytesAttr place) {
  auto buffer = MemoryBuffer::getFileSlice(place.getFile(), place.getLength(), place.getOffset());
  if (!buffer)
    refuseUnreadable(place.getFile(), buffer.getError());
  return std::move(*buffer);
}

std::string realPathOf(const Twine &file) {
  SmallString<256> real;
  if (std::error_code error = llvm::sys::fs::real_path(file, real))
    refuseUnreadable(file, error);
  return real.str().str();
}

BytesAttr placeIn(const MemoryBuffer &file, StringRef bytes, MLIRContext *context) {
  return BytesAttr::get(context, realPathOf(file.getBufferIdentifier()),
                        bytes.begin() - file.getBufferStart(), std::ssize(bytes));
}

BytesAttr copyTo(SideFile &sideFile, StringRef bytes, MLIRContext *context) {
  llvm::Expected<BytesAttr> place = sideFile.append(context, {bytes.data(), bytes.size()});
  if (!place)
    throw ModelError("{0}", llvm::toString(place.takeError()));
  return *place;
}

void setSourceFiles(ModuleOp module, ArrayRef<StringRef> files) {
  module->setAttr(sourceFilesName, Builder(module.getContext()).getStrArrayAttr(files));
}

SmallVector<StringRef> takeSourceFiles(ModuleOp module) {
  auto files = dyn_cast_or_null<ArrayAttr>(module->removeAttr(sourceFilesName));
  if (!files)
    return {};
  return llvm::to_vector(files.getAsValueRange<StringAttr>());
}

} // namespace ingot
