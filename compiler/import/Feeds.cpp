#include "compiler/import/Feeds.h"

#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"

using namespace mlir;
using llvm::Expected;

namespace ingot {
namespace {

/// The earlier feeds already cut the graph for the later ones.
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

} // namespace

Expected<ImportOptions> withTypedFeeds(const Reader &reader, const ImportOptions &options,
                                       MLIRContext &context, SideFile &sideFile) {
  return FeedTyper(reader, options, context, sideFile).run();
}

} // namespace ingot
