// Finds a model's file, tells its format, and hands it to that format's reader.
#include "compiler/import/Import.h"

#include "compiler/import/Reader.h"
#include "compiler/import/mxnet/Reader.h"
#include "compiler/import/onnx/Reader.h"
#include "compiler/import/onnx/Wire.h"
#include "compiler/import/paddle/Reader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::Expected;
using llvm::MemoryBuffer;

namespace ingot {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

llvm::ErrorOr<std::unique_ptr<MemoryBuffer>> mapFile(StringRef file) {
  return MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false);
}

bool holdsModel(StringRef file) {
  auto buffer = mapFile(file);
  if (buffer && paddle::startsLikeModel((*buffer)->getBuffer()))
    return true;
  if (buffer && mxnet::startsLikeSymbol((*buffer)->getBuffer()))
    return true;
  return buffer &&
         (onnx::isWholeModel((*buffer)->getBuffer()) || startsLikeMlir((*buffer)->getBuffer()));
}

/// The models in `folder` that are named `stem` and an extension, or all of them without a stem.
std::vector<std::string> modelsIn(StringRef folder, StringRef stem) {
  std::vector<std::string> models;
  // A damaged model is still picked, by its name, so that the message says what is wrong with it.
  std::vector<std::string> damaged;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    StringRef name = path::filename(entry->path());
    bool hasStem = path::stem(name) == stem || name == (stem + mxnet::symbolSuffix).str();
    if (!fs::is_regular_file(entry->path()) || !(stem.empty() || hasStem))
      continue;
    if (holdsModel(entry->path()))
      models.push_back(entry->path());
    else if (path::extension(name) == ".onnx")
      damaged.push_back(entry->path());
  }
  if (error && stem.empty())
    throw ModelError("cannot list the folder: {0}", error.message());
  return models.empty() ? damaged : models;
}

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

std::unique_ptr<Reader> openModel(StringRef file, MLIRContext &context) {
  context.loadDialect<IngotDialect, func::FuncDialect>();
  auto buffer = mapFile(file);
  if (!buffer)
    throw ModelError("cannot read the file: {0}", buffer.getError().message());
  StringRef content = (*buffer)->getBuffer();
  if (paddle::startsLikeModel(content))
    return paddle::readModel(**buffer, context);
  if (mxnet::startsLikeSymbol(content) || mxnet::startsLikeParameters(content))
    return mxnet::readModel(std::move(*buffer), context);
  if (onnx::startsLikeModel(content))
    return onnx::readModel(std::move(*buffer), context);
  if (startsLikeMlir(content))
    return readMlir(**buffer, context);
  if (content.empty())
    throw ModelError("the file is empty");
  if (content.starts_with("version https://git-lfs"))
    throw ModelError("this is a Git LFS pointer, not the model; `git lfs pull` fetches it");
  if (content.starts_with("PK\3\4"))
    throw ModelError("this is a zip archive, such as a PyTorch checkpoint; export it to ONNX");
  throw ModelError("this is not an ONNX model, a Paddle or MXNet model, or MLIR text");
}

/// Gives `use` the model's file and reader, and turns what is thrown into an error.
template <typename Result>
Expected<Result> withReader(StringRef model, MLIRContext &context,
                            function_ref<Expected<Result>(StringRef, Reader &)> use) {
  std::string file = model.str();
  try {
    file = findModel(model);
    return use(file, *openModel(file, context));
  } catch (const ShapeError &error) {
    return llvm::createStringError(file + ": " + error.what());
  }
}

std::vector<std::string> filesOf(StringRef file, ModuleOp module, const SideFile &sideFile) {
  std::vector<std::string> files{file.str()};
  for (GlobalOp global : module.getOps<GlobalOp>()) {
    BytesAttr bytes = global.getInitialAttr();
    if (bytes && bytes.getFile() != sideFile.path() &&
        !llvm::is_contained(files, bytes.getFile()) && !fs::equivalent(bytes.getFile(), file))
      files.push_back(bytes.getFile().str());
  }
  return files;
}

} // namespace

Expected<OwningOpRef<ModuleOp>> importModel(StringRef model, const ImportOptions &options,
                                            MLIRContext &context, SideFile &sideFile,
                                            std::vector<std::string> *files) {
  return withReader<OwningOpRef<ModuleOp>>(model, context, [&](StringRef file, Reader &reader) {
    Expected<OwningOpRef<ModuleOp>> module = reader.import(options, sideFile);
    if (module && files)
      *files = filesOf(file, **module, sideFile);
    return module;
  });
}

Expected<std::vector<ValueReport>> listValues(StringRef model, MLIRContext &context) {
  return withReader<std::vector<ValueReport>>(
      model, context, [](StringRef, Reader &reader) { return reader.values(); });
}

Expected<ModelReport> inspectModel(StringRef model, const ImportOptions &options,
                                   MLIRContext &context, SideFile &sideFile) {
  auto inspect = [&](StringRef file, Reader &reader) -> Expected<ModelReport> {
    ModelReport report = reader.describe(options);
    report.file = file.str();
    try {
      Expected<OwningOpRef<ModuleOp>> module = reader.import(options, sideFile);
      if (!module)
        return module.takeError();
      describeSignature(**module, report);
    } catch (const ShapeError &error) {
      report.problem = error.what();
    }
    return report;
  };
  return withReader<ModelReport>(model, context, inspect);
}

} // namespace ingot
