#include "compiler/import/Model.h"

#include "compiler/import/Feeds.h"
#include "compiler/import/Formats.h"
#include "compiler/import/Settables.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "dialects/ParameterAnalysis.h"

#include <set>

using namespace mlir;
using llvm::Expected;

namespace ingot {
namespace {

namespace fs = llvm::sys::fs;

/// Turns what `work` throws into an error about `file`.
template <typename Work>
auto blaming(const std::string &file, Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const ShapeError &error) {
    return llvm::createStringError(file + ": " + error.what());
  }
}

/// Watches an import. Only types are kept, since the values may go.
class ValueLog {
public:
  void add(StringRef name, Value value) {
    auto type = value ? dyn_cast<RankedTensorType>(value.getType()) : RankedTensorType();
    types[name] = type;
    if (type && isa<OpResult>(value) && seen.insert(value).second &&
        !parameters.isParameterOnly(value))
      computed[name] = type;
  }

  /// Puts inferred types in place of declared ones.
  void describe(Inspection &inspection) {
    for (const TensorReport &output : inspection.report.outputs)
      computed.erase(output.name);
    for (ValueReport &value : inspection.report.values) {
      if (Type type = computed.lookup(value.name))
        inspection.intermediates.push_back(type);
      RankedTensorType type = types.lookup(value.name);
      if (type && !StringRef(value.element).starts_with("complex")) {
        value.element = elementName(type.getElementType());
        value.shape = shapeOf(type);
      }
    }
  }

private:
  llvm::StringMap<RankedTensorType> types;
  llvm::StringMap<Type> computed;
  DenseSet<Value> seen;
  ParameterAnalysis parameters;
};

std::vector<std::string> filesOf(StringRef file, ModuleOp module, const SideFile &sideFile) {
  llvm::SmallSetVector<StringRef, 4> named(llvm::from_range, takeSourceFiles(module));
  for (GlobalOp global : module.getOps<GlobalOp>())
    if (BytesAttr bytes = global.getInitialAttr())
      named.insert(bytes.getFile());
  std::vector<std::string> files{file.str()};
  // Readers name a file as it was found, and that name wins: a link may later lead elsewhere.
  std::set<fs::UniqueID> seen;
  auto isNew = [&](StringRef name) {
    fs::UniqueID id;
    return fs::getUniqueID(name, id) || seen.insert(id).second;
  };
  isNew(file);
  for (StringRef other : named)
    if (other != sideFile.path() && isNew(other))
      files.push_back(other.str());
  return files;
}

} // namespace

Expected<Model> Model::open(StringRef path, const DialectRegistry &dialects) {
  return open(path, std::make_shared<MLIRContext>(dialects), /*hasCompany=*/false);
}

Expected<Model> Model::open(StringRef path, std::shared_ptr<MLIRContext> context, bool hasCompany) {
  Model model;
  model.sharedContext = std::move(context);
  if (llvm::Error error = find(path).moveInto(model.file))
    return error;
  return blaming(model.file, [&]() -> Expected<Model> {
    model.reader = readerFor(model.file, model.context(), hasCompany);
    return std::move(model);
  });
}

Expected<std::string> Model::find(StringRef path) {
  return blaming(path.str(), [&]() -> Expected<std::string> { return findModel(path); });
}

bool Model::exists(StringRef path) {
  return fs::exists(path) || !llvm::errorToBool(find(path).takeError());
}

Expected<OwningOpRef<ModuleOp>> Model::import(const ImportOptions &options, SideFile &sideFile,
                                              std::vector<std::string> *files) const {
  return blaming(file, [&]() -> Expected<OwningOpRef<ModuleOp>> {
    Expected<ImportOptions> typed = withTypedFeeds(*reader, options, context(), sideFile);
    if (!typed)
      return typed.takeError();
    Expected<OwningOpRef<ModuleOp>> module = importWithSettables(
        *typed, [&](const ImportOptions &asked) { return reader->import(asked, sideFile); });
    if (!module)
      return module;
    std::vector<std::string> read = filesOf(file, **module, sideFile);
    if (files)
      *files = std::move(read);
    return module;
  });
}

Expected<std::vector<ValueReport>> Model::values() const {
  return blaming(file, [&]() -> Expected<std::vector<ValueReport>> { return reader->values(); });
}

Expected<ModelReport> Model::describe(const ImportOptions &options, SideFile &sideFile) const {
  return blaming(file, [&]() -> Expected<ModelReport> {
    Expected<ImportOptions> typed = withTypedFeeds(*reader, options, context(), sideFile);
    if (!typed)
      return typed.takeError();
    return reader->describe(*typed);
  });
}

Expected<Inspection> Model::inspect(const ImportOptions &options, SideFile &sideFile) const {
  return blaming(file, [&]() -> Expected<Inspection> {
    ImportOptions typed = options;
    Inspection result;
    std::optional<ValueLog> log;
    std::string problem;
    for (bool allowsMissingWeights : {false, true}) {
      log.emplace();
      try {
        if (llvm::Error error =
                withTypedFeeds(*reader, options, context(), sideFile).moveInto(typed))
          return error;
        typed.allowsMissingWeights = allowsMissingWeights;
        typed.onValue = [&](StringRef name, Value value) { log->add(name, value); };
        if (llvm::Error error = reader->import(typed, sideFile).moveInto(result.module))
          return error;
        break;
      } catch (const ShapeError &error) {
        if (problem.empty())
          problem = error.what();
      }
    }
    result.report = reader->describe(typed);
    result.report.file = file;
    result.report.problem = problem;
    result.report.values = reader->values();
    log->describe(result);
    if (result.module)
      describeSignature(*result.module, result.report);
    return result;
  });
}

} // namespace ingot
