#include "compiler/output/StagedFile.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <fcntl.h>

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
  // A network's file system may report a full disk only on closing.
  if (path == "-")
    stream.flush();
  else
    stream.close();
  code = stream.error();
  stream.clear_error();
  return code ? joinErrors(std::move(error), cannotWrite(shownPath, code)) : std::move(error);
}

SmallString<128> temporaryFolder() {
  SmallString<128> folder;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  return folder;
}

std::string describeTemporaryFolder() {
  return ("in " + temporaryFolder() + ", the folder for temporary files (TMPDIR)").str();
}

/// Holds back interrupts while it lives, whichever thread they would reach.
class InterruptDelay {
public:
  InterruptDelay() {
    struct sigaction note{};
    note.sa_handler = [](int number) { pending |= 1U << number; };
    note.sa_flags = SA_RESTART;
    for (auto [number, action] : zip_equal(numbers, actions))
      sigaction(number, &note, &action);
  }
  InterruptDelay(const InterruptDelay &) = delete;
  InterruptDelay &operator=(const InterruptDelay &) = delete;

  ~InterruptDelay() {
    for (auto [number, action] : zip_equal(numbers, actions))
      sigaction(number, &action, nullptr);
    for (unsigned arrived = pending.exchange(0); int number : numbers)
      if (arrived & (1U << number))
        std::ignore = raise(number);
  }

private:
  static constexpr std::array numbers = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
  static inline std::atomic<unsigned> pending;
  std::array<struct sigaction, numbers.size()> actions{};
};

/// Gives each of two files the other's name.
std::error_code exchange(const std::string &staged, const std::string &earlier) {
  if (sys::fs::is_directory(earlier))
    return std::make_error_code(std::errc::is_a_directory);
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, earlier.c_str(), RENAME_EXCHANGE) == 0)
    return {};
  // Not every file system can do it in one step.
  std::string aside = staged + "-earlier";
  if (std::error_code code = sys::fs::rename(earlier, aside))
    return code;
  std::error_code code = sys::fs::rename(staged, earlier);
  if (sys::fs::rename(aside, code ? earlier : staged) && !code)
    std::ignore = sys::fs::remove(aside);
  return code;
}

Error checkDistinct(ArrayRef<StagedFile> files) {
  StringSet<> seen;
  for (const StagedFile &file : files) {
    SmallString<128> path;
    // The folder exists, where the file need not.
    if (!file.isReplaceable() || sys::fs::real_path(file.path(), path))
      continue;
    sys::path::remove_filename(path);
    sys::path::append(path, sys::path::filename(file.destination()));
    if (!seen.insert(path).second)
      return createStringError("cannot write two outputs to " + file.destination());
  }
  return Error::success();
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
    return cannotWrite(file.isStream ? describeTemporaryFolder() : destination.str(), code);
  return file;
}

Expected<StagedFile> StagedFile::createTemporary() {
  StagedFile file;
  if (std::error_code code = file.createIn(temporaryFolder()))
    return cannotWrite(describeTemporaryFolder(), code);
  file.finalPath = file.stagedPath;
  return file;
}

std::error_code StagedFile::createIn(StringRef folder) {
  // Not createUniqueFile: it would also replace each '%' in the folder's name.
  for (;;) {
    SmallString<128> path = folder;
    sys::path::append(path, ".ingot-" + Twine::utohexstr(sys::Process::GetRandomNumber()));
    if (sys::fs::exists(path))
      continue;
    // First, since an interrupt may come at any moment.
    sys::RemoveFileOnSignal(path);
    std::error_code code;
    raw_fd_ostream created(path, code, sys::fs::CD_CreateNew);
    if (code)
      sys::DontRemoveFileOnSignal(path);
    else
      stagedPath = path.str();
    if (code != std::errc::file_exists)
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
  bool isTemporary = isStream || finalPath == stagedPath;
  return writeFile(stagedPath, isTemporary ? describeTemporaryFolder() : finalPath, writer);
}

Error StagedFile::write(StringRef contents) {
  return write([&](raw_ostream &out) {
    out << contents;
    return Error::success();
  });
}

Error StagedFile::commitAll(MutableArrayRef<StagedFile> files) {
  if (Error error = checkDistinct(files))
    return error;
  for (const StagedFile &file : files)
    if (Error error = file.isStream ? file.copyToStream() : Error::success())
      return error;

  InterruptDelay untilConsistent;
  // Each with whether it replaced an earlier file, which then waits at the staged path.
  std::vector<std::pair<const StagedFile *, bool>> placed;
  for (const StagedFile &file : files) {
    if (file.isStream)
      continue;
    bool keepsEarlier = &file != &files.back() && sys::fs::exists(file.finalPath);
    std::error_code code = keepsEarlier ? exchange(file.stagedPath, file.finalPath)
                                        : sys::fs::rename(file.stagedPath, file.finalPath);
    if (!code) {
      placed.emplace_back(&file, keepsEarlier);
      continue;
    }
    for (auto [other, hasEarlier] : placed)
      std::ignore = hasEarlier ? sys::fs::rename(other->stagedPath, other->finalPath)
                               : sys::fs::remove(other->finalPath);
    return cannotWrite(file.finalPath, code);
  }
  return Error::success();
}

Error StagedFile::copyToStream() const {
  ErrorOr<std::unique_ptr<MemoryBuffer>> contents = MemoryBuffer::getFile(stagedPath);
  if (!contents)
    return cannotWrite(finalPath, contents.getError());
  return writeFile(finalPath, finalPath, [&](raw_ostream &out) {
    out << (*contents)->getBuffer();
    return Error::success();
  });
}

} // namespace ingot
