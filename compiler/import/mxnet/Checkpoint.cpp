#include "compiler/import/mxnet/Checkpoint.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/mxnet/Reader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::MemoryBuffer;

namespace ingot::mxnet {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

/// `PREFIX` for `PREFIX-symbol.json`, `PREFIX-0007.params`, `PREFIX.json` and `PREFIX.params`.
StringRef prefixOf(StringRef file) {
  // A name without an extension may still hold a dot, as `net_v1.5-symbol` does.
  if (!path::extension(file).contains('-'))
    file.consume_back(path::extension(file));
  auto [prefix, last] = file.rsplit('-');
  constexpr size_t epochDigits = 4;
  bool isEpoch = last.size() >= epochDigits && llvm::all_of(last, llvm::isDigit);
  return isEpoch || last.equals_insensitive("symbol") ? prefix : file;
}

std::unique_ptr<MemoryBuffer> symbolBeside(StringRef parameters) {
  std::string plain = findInAnyCase((prefixOf(parameters) + ".json").str());
  std::string usual = findInAnyCase((prefixOf(parameters) + symbolSuffix).str());
  return mapFile(!fs::exists(usual) && fs::exists(plain) ? plain : usual);
}

/// Null if there is none.
std::unique_ptr<MemoryBuffer> parametersBeside(StringRef symbol) {
  std::vector<std::string> found;
  std::error_code error;
  StringRef folder = path::has_parent_path(symbol) ? path::parent_path(symbol) : ".";
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (path::extension(entry->path()).equals_insensitive(".params") &&
        prefixOf(path::filename(entry->path())) == prefixOf(path::filename(symbol)))
      found.push_back(entry->path());
  llvm::sort(found);
  if (found.size() > 1)
    throw ModelError("there are {0} files of weights; name one of {1}", found.size(),
                     llvm::join(found, ", "));
  return found.empty() ? nullptr : mapFile(found.front());
}

} // namespace

Checkpoint::Checkpoint(std::unique_ptr<MemoryBuffer> file, MLIRContext &context) {
  if (startsLikeParameters(file->getBuffer())) {
    weights = std::move(file);
    file = symbolBeside(weights->getBufferIdentifier());
  } else {
    weights = parametersBeside(file->getBufferIdentifier());
  }
  if (std::optional<StringRef> kind = describeNearMiss(file->getBuffer());
      kind && !startsLikeSymbol(file->getBuffer()))
    throw ModelError("{0} is {1}", file->getBufferIdentifier(), *kind);
  symbol = parseSymbol(file->getBuffer());
  symbolName = file->getBufferIdentifier();
  weightsName = weights ? weights->getBufferIdentifier().str()
                        : (prefixOf(file->getBufferIdentifier()) + "-NNNN.params").str();
  try {
    if (weights)
      stored = parseParameters(weights->getBuffer(), context);
  } catch (const ShapeError &error) {
    throw ModelError("{0}: {1}", weightsName, error.what());
  }
}

} // namespace ingot::mxnet
