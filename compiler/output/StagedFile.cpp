#include "compiler/output/StagedFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

using namespace llvm;

namespace ingot {
namespace {

Error cannotWrite(StringRef path, std::error_code code) {
  return createStringError("cannot write " + path + ": " + code.message());
}

Error writeFile(StringRef path, StringRef shownPath, function_ref<Error(raw_ostream &)> writer) {
  std::error_code code;
  raw_fd_ostream stream(path, code);
  if (code)
    return cannotWrite(shownPath, code);
  // Where the file system can, it keeps writes of a whole huge page in one, and maps weights so.
  stream.SetBufferSize(2 << 20);
  Error error = writer(stream);
  stream.flush();
  code = stream.error();
  stream.clear_error();
  return code ? joinErrors(std::move(error), cannotWrite(shownPath, code)) : std::move(error);
}

SmallString<128> temporaryFolder() {
  SmallString<128> folder;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  return folder;
}

} // namespace

Expected<StagedFile> StagedFile::create(StringRef destination) {
  if (sys::fs::is_directory(destination))
    return cannotWrite(destination, std::make_error_code(std::errc::is_a_directory));
  StagedFile file;
  file.finalPath = destination;
  file.isStream = destination == "-" ||
                  (sys::fs::exists(destination) && !sys::fs::is_regular_file(destination));

  SmallString<128> folder = temporaryFolder();
  if (!file.isStream) {
    // Renaming onto a symbolic link would replace the link, not its file.
    if (SmallString<128> resolved; !sys::fs::real_path(destination, resolved))
      file.finalPath = resolved.str();
    folder = sys::path::parent_path(file.finalPath);
  }
  if (std::error_code code = file.createIn(folder))
    return cannotWrite(file.isStream ? folder.str() : destination, code);
  return file;
}

Expected<StagedFile> StagedFile::createTemporary() {
  StagedFile file;
  if (std::error_code code = file.createIn(temporaryFolder()))
    return cannotWrite(temporaryFolder(), code);
  file.finalPath = file.stagedPath;
  return file;
}

std::error_code StagedFile::createIn(StringRef folder) {
  // Not createUniqueFile: it would also replace each '%' in the folder's name.
  for (;;) {
    SmallString<128> path = folder;
    sys::path::append(path, ".ingot-" + Twine::utohexstr(sys::Process::GetRandomNumber()));
    std::error_code code;
    raw_fd_ostream created(path, code, sys::fs::CD_CreateNew);
    if (code == std::errc::file_exists)
      continue;
    if (!code) {
      stagedPath = path.str();
      sys::RemoveFileOnSignal(path);
    }
    return code;
  }
}

StagedFile::StagedFile(StagedFile &&other) noexcept
    : finalPath(std::move(other.finalPath)), stagedPath(std::exchange(other.stagedPath, "")),
      isStream(other.isStream) {}

StagedFile::~StagedFile() {
  if (stagedPath.empty())
    return;
  std::ignore = sys::fs::remove(stagedPath);
  sys::DontRemoveFileOnSignal(stagedPath);
}

Error StagedFile::write(function_ref<Error(raw_ostream &)> writer) {
  return writeFile(stagedPath, finalPath, writer);
}

Error StagedFile::write(StringRef contents) {
  return write([&](raw_ostream &out) {
    out << contents;
    return Error::success();
  });
}

Error StagedFile::commit() {
  if (!isStream) {
    std::error_code code = sys::fs::rename(stagedPath, finalPath);
    return code ? cannotWrite(finalPath, code) : Error::success();
  }
  ErrorOr<std::unique_ptr<MemoryBuffer>> contents = MemoryBuffer::getFile(stagedPath);
  if (!contents)
    return cannotWrite(finalPath, contents.getError());
  return writeFile(finalPath, finalPath, [&](raw_ostream &out) {
    out << (*contents)->getBuffer();
    return Error::success();
  });
}

} // namespace ingot
