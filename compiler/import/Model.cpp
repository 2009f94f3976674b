// Finds a model's file, tells its format, and drives that format's reader.
#include "compiler/import/Model.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/Options.h"
#include "compiler/import/Settables.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/mxnet/Reader.h"
#include "compiler/import/onnx/Reader.h"
#include "compiler/import/onnx/Wire.h"
#include "compiler/import/paddle/Reader.h"
#include "dialects/ParameterAnalysis.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include <set>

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

bool isNamedLikeModel(StringRef name) {
  return llvm::any_of(std::array<StringRef, 3>{".onnx", ".pdmodel", mxnet::symbolSuffix},
                      [&](StringRef end) { return name.ends_with_insensitive(end); });
}

std::optional<StringRef> nearMissIn(StringRef file) {
  auto buffer = mapFile(file);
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
  auto buffer = mapFile(file);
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

/// Turns what `work` throws into an error about `file`.
template <typename Work>
auto blaming(const std::string &file, Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const ShapeError &error) {
    return llvm::createStringError(file + ": " + error.what());
  }
}

/// Works out the types of fed values. The earlier ones already cut the graph for the later ones.
class FeedTyper {
public:
  FeedTyper(const Reader &reader, const ImportOptions &options, MLIRContext &context,
            SideFile &sideFile)
      : reader(reader), options(options), context(context), sideFile(sideFile) {}

  /// The options, with their feeds typed.
  Expected<ImportOptions> run() {
    if (options.feeds.empty() && options.fetches.empty())
      return options;
    std::vector<ValueReport> values = reader.values();
    if (llvm::Error error = checkFetches(options, values))
      return error;
    for (const ValueReport &value : values)
      if (options.isFed(value.name) && !typed.isFed(value.name))
        typed.feeds.push_back(typeOf(value));
    ImportOptions all = options;
    for (TensorReport &feed : all.feeds)
      feed = *llvm::find_if(typed.feeds, [&](const auto &x) { return x.name == feed.name; });
    return all;
  }

private:
  TensorReport typeOf(const ValueReport &value) {
    TensorReport declared{value.name, value.element, value.shape};
    // A type that the dialect lacks, such as a complex one, is for the reader to spell or refuse.
    if (!value.element.empty() && (value.op.empty() || !elementCalled(value.element, &context)))
      return declared;
    std::string obstacle;
    try {
      Expected<OwningOpRef<ModuleOp>> module = reader.import(fetching(value.name), sideFile);
      if (module)
        return inferred(**module);
      // The import proper will report it.
      llvm::consumeError(module.takeError());
    } catch (const ShapeError &error) {
      obstacle = error.what();
    }
    const ConstantOption *constant = constantFor(value.name, options);
    if (!obstacle.empty() && !declared.shape && !constant &&
        llvm::none_of(options.shapes, [&](const auto &x) { return x.input == value.name; }))
      throw ModelError("the fed value '{0}' needs --shape {0}=..., since the file declares no "
                       "shape for it and none can be inferred: {1}",
                       value.name, obstacle);
    if (declared.element.empty())
      declared.element = constant ? constant->element : "float32";
    return declared;
  }

  /// The options that concern what comes before `name`.
  [[nodiscard]] ImportOptions fetching(const std::string &name) const {
    ImportOptions before{.shapes = options.shapes,
                         .constants = options.constants,
                         .fetches = {name},
                         .feeds = typed.feeds,
                         .customOperators = options.customOperators,
                         .allowsMissingWeights = true};
    auto isForLaterFeed = [&](const auto &x) {
      return options.isFed(x.input) && !typed.isFed(x.input);
    };
    std::erase_if(before.shapes, isForLaterFeed);
    std::erase_if(before.constants, isForLaterFeed);
    std::vector<TensorReport> inputs = reader.describe(before).inputs;
    for (const DimensionOption &dimension : options.dimensions)
      if (hasExtent(inputs, Extent::dimension(dimension.name)))
        before.dimensions.push_back(dimension);
    return before;
  }

  static bool hasExtent(ArrayRef<TensorReport> tensors, const Extent &extent) {
    return llvm::any_of(tensors, [&](const TensorReport &tensor) {
      return tensor.shape && llvm::is_contained(*tensor.shape, extent);
    });
  }

  /// An input's extents are sizes and names, so any other becomes a dimension `NAME_AXIS`.
  TensorReport inferred(ModuleOp module) {
    ModelReport signature;
    describeSignature(module, signature);
    TensorReport feed = signature.outputs.front();
    Shape shape = feed.shape.value_or(Shape());
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (extent.isConstant() || hasExtent(signature.inputs, extent))
        continue;
      Extent own = Extent::dimension(feed.name + "_" + std::to_string(axis));
      extent = standIns.try_emplace(extent, own).first->second;
    }
    feed.shape = shape;
    return feed;
  }

  const Reader &reader;
  const ImportOptions &options;
  MLIRContext &context;
  SideFile &sideFile;
  /// Has the feeds so far.
  ImportOptions typed;
  std::map<Extent, Extent, Extent::Order> standIns;
};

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
    Expected<ImportOptions> typed = FeedTyper(*reader, options, context(), sideFile).run();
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
    Expected<ImportOptions> typed = FeedTyper(*reader, options, context(), sideFile).run();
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
                FeedTyper(*reader, options, context(), sideFile).run().moveInto(typed))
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
