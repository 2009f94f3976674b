#include "compiler/import/Formats.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/mxnet/Reader.h"
#include "compiler/import/onnx/Reader.h"
#include "compiler/import/onnx/Wire.h"
#include "compiler/import/paddle/Reader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::MemoryBuffer;

namespace ingot {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

llvm::ErrorOr<std::unique_ptr<MemoryBuffer>> tryToMap(StringRef file) {
  return MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false);
}

bool holdsModel(StringRef file) {
  auto buffer = tryToMap(file);
  if (buffer && paddle::startsLikeModel((*buffer)->getBuffer()))
    return true;
  if (buffer && mxnet::startsLikeSymbol((*buffer)->getBuffer()))
    return true;
  return buffer &&
         (onnx::isWholeModel((*buffer)->getBuffer()) || startsLikeMlir((*buffer)->getBuffer()));
}

bool isNamedLikeModel(StringRef name) {
  return llvm::any_of(std::array<StringRef, 3>{".onnx", ".pdmodel", mxnet::symbolSuffix},
                      [&](StringRef end) { return name.ends_with_insensitive(end); });
}

std::optional<StringRef> nearMissIn(StringRef file) {
  auto buffer = tryToMap(file);
  return buffer ? describeNearMiss((*buffer)->getBuffer()) : std::nullopt;
}

/// The models in `folder` that are named `stem` and an extension, or all of them without a stem.
std::vector<std::string> modelsIn(StringRef folder, StringRef stem) {
  std::vector<std::string> models;
  // A damaged model is still picked, by its name, so that the message says what is wrong with it.
  std::vector<std::string> damaged;
  std::vector<std::string> nearMisses;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    StringRef name = path::filename(entry->path());
    bool hasStem = path::stem(name) == stem ||
                   (name.starts_with(stem) &&
                    name.drop_front(stem.size()).equals_insensitive(mxnet::symbolSuffix));
    if (!fs::is_regular_file(entry->path()) || !(stem.empty() || hasStem))
      continue;
    if (holdsModel(entry->path()))
      models.push_back(entry->path());
    else if (isNamedLikeModel(name))
      damaged.push_back(entry->path());
    else if (nearMissIn(entry->path()))
      nearMisses.push_back(entry->path());
  }
  if (error && stem.empty())
    throw ModelError("cannot list the folder: {0}", error.message());
  if (models.empty() && damaged.empty() && !nearMisses.empty()) {
    const std::string &file = *llvm::min_element(nearMisses);
    throw ModelError("there is no model here, and {0} is {1}", file, *nearMissIn(file));
  }
  return models.empty() ? damaged : models;
}

} // namespace

std::string findModel(StringRef model) {
  if (fs::is_regular_file(model))
    return model.str();
  bool isFolder = fs::is_directory(model);
  if (!isFolder && fs::exists(model))
    throw ModelError("this is neither a regular file nor a folder");
  StringRef parent = path::has_parent_path(model) ? path::parent_path(model) : ".";
  std::vector<std::string> models;
  if (!model.empty())
    models = isFolder ? modelsIn(model, "") : modelsIn(parent, path::filename(model));
  if (models.empty())
    throw ModelError("{0}",
                     isFolder ? "the folder holds no ONNX, Paddle or MXNet model, and no MLIR text"
                              : "no such file or folder");
  llvm::sort(models);
  if (models.size() > 1)
    throw ModelError("there are {0} models here; name one of {1}", models.size(),
                     llvm::join(models, ", "));
  return models.front();
}

std::unique_ptr<Reader> readerFor(StringRef file, MLIRContext &context, bool hasCompany) {
  context.loadDialect<IngotDialect, func::FuncDialect>();
  auto buffer = tryToMap(file);
  if (!buffer)
    throw ModelError("cannot read the file: {0}", buffer.getError().message());
  StringRef content = (*buffer)->getBuffer();
  if (paddle::startsLikeModel(content))
    return paddle::readModel(**buffer, context, hasCompany);
  if (mxnet::startsLikeSymbol(content) || mxnet::startsLikeParameters(content))
    return mxnet::readModel(std::move(*buffer), context);
  // One byte makes a file start like ONNX, and some of these have it.
  if (std::optional<StringRef> kind = describeNearMiss(content);
      kind && !onnx::isWholeModel(content) && !startsLikeMlir(content))
    throw ModelError("this is {0}", *kind);
  if (onnx::startsLikeModel(content))
    return onnx::readModel(std::move(*buffer), context);
  if (startsLikeMlir(content))
    return readMlir(**buffer, context);
  if (content.empty())
    throw ModelError("the file is empty");
  if (path::extension(file).equals_insensitive(".pdiparams"))
    throw ModelError("this holds only weights; name the .pdmodel or .json file beside it");
  throw ModelError("this is not an ONNX model, a Paddle or MXNet model, or MLIR text");
}

} // namespace ingot
