#include "cli/OutputFolder.h"

#include "cli/Signals.h"
#include "cli/Text.h"
#include "compiler/output/StagedFile.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ingot::cli {
namespace {

/// A name from the model must not lead out of the folder, or hide its file.
std::string fileStem(StringRef output) {
  std::string stem;
  for (auto [bytes, isPrintable] : charactersOf(output))
    if (stem.size() < 200)
      stem += isPrintable && bytes != "/" ? bytes : "_";
  return stem.empty() || stem.front() == '.' ? "_" + stem : stem;
}

/// An output whose name suits a file gets that file, whatever the others become.
std::vector<std::string> chooseFileNames(ArrayRef<StringRef> outputs) {
  std::vector<std::string> files(outputs.size());
  StringSet<> taken;
  for (auto [output, file] : zip_equal(outputs, files))
    if (fileStem(output) == output && taken.insert(output).second)
      file = (output + ".npy").str();
  for (auto [output, file] : zip_equal(outputs, files)) {
    if (!file.empty())
      continue;
    std::string stem = fileStem(output);
    for (int number = 2; !taken.insert(stem).second; ++number)
      stem = formatv("{0}_{1}", fileStem(output), number);
    file = stem + ".npy";
  }
  return files;
}

} // namespace

Expected<std::vector<std::string>> writeOutputs(ArrayRef<StringRef> names, ArrayRef<Array> arrays,
                                                StringRef folder) {
  NewFolders removedIfEmpty(folder);
  if (std::error_code code = sys::fs::create_directories(folder))
    return createStringError("cannot create " + folder + ": " + code.message());
  std::vector<std::string> paths;
  std::vector<StagedFile> files;
  for (auto [name, array] : zip_equal(chooseFileNames(names), arrays)) {
    SmallString<128> path = folder;
    sys::path::append(path, name);
    Expected<StagedFile> file = StagedFile::create(path);
    if (!file)
      return file.takeError();
    if (Error error = file->write([&](raw_ostream &out) {
          writeNpy(array, out);
          return Error::success();
        }))
      return error;
    paths.emplace_back(path);
    files.push_back(std::move(*file));
  }
  if (Error error = StagedFile::commitAll(files))
    return error;
  return paths;
}

} // namespace ingot::cli
