#include "compiler/import/Options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace ingot {

char UsageError::ID = 0;

namespace {

template <typename... Arguments>
Error usageError(const char *format, Arguments &&...arguments) {
  return llvm::make_error<UsageError>(llvm::formatv(format, std::forward<Arguments>(arguments)...));
}

std::optional<int64_t> parseSize(StringRef text) {
  int64_t size = 0;
  if (text.trim().getAsInteger(10, size) || size < 0 || size > maxDimension)
    return std::nullopt;
  return size;
}

Expected<ShapeOption> parseShape(StringRef text) {
  auto [name, list] = text.rsplit('=');
  if (name.empty() || !text.contains('='))
    return usageError("--shape {0}: expected INPUT=EXTENTS, such as x=1,3,H,W", text);
  ShapeOption option{name.str()};
  if (list.empty())
    return option;
  for (StringRef item : llvm::split(list, ',')) {
    item = item.trim();
    if (std::optional<int64_t> size = parseSize(item))
      option.extents.emplace_back(*size);
    else if (!item.empty() && (llvm::isAlpha(item[0]) || item[0] == '_'))
      option.extents.emplace_back(item.str());
    else
      return usageError("--shape {0}: '{1}' is neither a word nor a size from 0 to {2}", text, item,
                        maxDimension);
  }
  return option;
}

Expected<DimensionOption> parseDimension(StringRef text) {
  auto [name, list] = text.rsplit('=');
  auto sizes = llvm::map_to_vector(llvm::split(list, ':'), parseSize);
  if (name.empty() || (sizes.size() != 1 && sizes.size() != 3) ||
      llvm::is_contained(sizes, std::nullopt))
    return usageError("--dim {0}: expected NAME=SIZE or NAME=MIN:OPT:MAX, with sizes from 0 to {1}",
                      text, maxDimension);
  if (!llvm::is_sorted(sizes))
    return usageError("--dim {0}: MIN, OPT and MAX must be in rising order", text);
  return DimensionOption{name.str(), *sizes.front(), *sizes[sizes.size() / 2], *sizes.back()};
}

std::string listOrNone(ArrayRef<std::string> names) {
  return names.empty() ? "none" : llvm::join(names, ", ");
}

Expected<TensorReport &> findInput(StringRef flag, StringRef name,
                                   std::vector<TensorReport> &inputs) {
  for (TensorReport &input : inputs)
    if (input.name == name)
      return input;
  return usageError(
      "{0} names '{1}', which is not an input; the model has {2}", flag, name,
      listOrNone(llvm::map_to_vector(inputs, [](const TensorReport &x) { return x.name; })));
}

void fixDimension(std::vector<TensorReport> &inputs, const Extent &dimension, const Extent &size) {
  for (TensorReport &input : inputs)
    if (input.shape)
      llvm::replace(*input.shape, dimension, size);
}

Error fitConstant(const ImportOptions &options, const ConstantOption &option,
                  std::vector<TensorReport> &inputs) {
  Expected<TensorReport &> input = findInput("--const", option.input, inputs);
  if (!input)
    return input.takeError();
  if (llvm::count_if(options.constants, [&](const auto &x) { return x.input == option.input; }) > 1)
    return usageError("--const is given twice for '{0}'", option.input);
  // NumPy has no bfloat16, so its bits come as integers.
  if (input->element != option.element &&
      !(input->element == "bfloat16" && option.element == "uint16"))
    return usageError("--const gives '{0}' as {1}, but the model takes {2}", option.input,
                      option.element, input->element.empty() ? "no tensor" : input->element);
  Shape given(option.shape.begin(), option.shape.end());
  Shape declared = input->shape.value_or(given);
  for (auto [extent, size] : llvm::zip(declared, option.shape)) {
    std::optional<StringRef> name = extent.asDimension();
    if (!name)
      continue;
    for (const DimensionOption &range : options.dimensions)
      if (range.name == *name && (size < range.min || size > range.max))
        return usageError("--const makes {0} {1}, but --dim allows {2} to {3}", *name, size,
                          range.min, range.max);
    fixDimension(inputs, extent, size);
  }
  if (input->shape.value_or(given) != given)
    return usageError("--const gives '{0}' the shape {1}, but the model takes {2}", option.input,
                      toString(given), toString(declared));
  input->shape = given;
  return Error::success();
}

Error overrideShape(const ShapeOption &option, std::vector<TensorReport> &inputs) {
  Expected<TensorReport &> input = findInput("--shape", option.input, inputs);
  if (!input)
    return input.takeError();
  if (input->shape && input->shape->size() != option.extents.size())
    return usageError("--shape gives '{0}' {1} extents, but it has the shape {2}", option.input,
                      option.extents.size(), toString(*input->shape));
  input->shape.emplace();
  for (const auto &extent : option.extents) {
    const auto *name = std::get_if<std::string>(&extent);
    input->shape->push_back(name ? Extent::dimension(*name) : std::get<int64_t>(extent));
  }
  return Error::success();
}

Error overrideShapes(const ImportOptions &options, std::vector<TensorReport> &inputs) {
  for (const ShapeOption &option : options.shapes)
    if (Error error = overrideShape(option, inputs))
      return error;
  if (Error error = checkDimensionNames(options, llvm::map_to_vector(inputs, [](const auto &x) {
                                          return x.shape.value_or(Shape());
                                        })))
    return error;
  for (TensorReport &input : inputs)
    if (input.shape)
      for (Extent &extent : *input.shape)
        extent = fixDimensions(options, extent);
  for (const ConstantOption &option : options.constants)
    if (Error error = fitConstant(options, option, inputs))
      return error;
  return Error::success();
}

} // namespace

Expected<ImportOptions> parseImportOptions(ArrayRef<std::string> shapes,
                                           ArrayRef<std::string> dimensions) {
  ImportOptions options;
  for (StringRef text : shapes) {
    Expected<ShapeOption> shape = parseShape(text);
    if (!shape)
      return shape.takeError();
    if (llvm::any_of(options.shapes, [&](const auto &x) { return x.input == shape->input; }))
      return usageError("--shape is given twice for '{0}'", shape->input);
    options.shapes.push_back(*shape);
  }
  for (StringRef text : dimensions) {
    Expected<DimensionOption> dimension = parseDimension(text);
    if (!dimension)
      return dimension.takeError();
    if (llvm::any_of(options.dimensions, [&](const auto &x) { return x.name == dimension->name; }))
      return usageError("--dim is given twice for '{0}'", dimension->name);
    options.dimensions.push_back(*dimension);
  }
  return options;
}

std::vector<std::string> dimensionsOf(ArrayRef<Shape> shapes) {
  std::vector<std::string> names;
  llvm::StringSet<> seen;
  for (const Shape &shape : shapes)
    for (const Extent &extent : shape)
      if (auto name = extent.asDimension(); name && seen.insert(*name).second)
        names.push_back(name->str());
  return names;
}

Error checkDimensionNames(const ImportOptions &options, ArrayRef<Shape> shapes) {
  std::vector<std::string> names = dimensionsOf(shapes);
  for (const DimensionOption &option : options.dimensions)
    if (!llvm::is_contained(names, option.name))
      return usageError("--dim names '{0}', which is not a dimension; the model's inputs have {1}",
                        option.name, listOrNone(names));
  return Error::success();
}

Extent fixDimensions(const ImportOptions &options, const Extent &extent) {
  return extent.substitute([&](const Atom &atom) -> std::optional<Extent> {
    for (const DimensionOption &option : options.dimensions)
      if (atom.kind == Atom::Dimension && option.name == atom.name && option.min == option.max)
        return option.min;
    return std::nullopt;
  });
}

Error settleInputs(const ImportOptions &options, std::vector<TensorReport> &inputs,
                   function_ref<bool(StringRef)> isNeeded) {
  for (const TensorReport &feed : options.feeds)
    if (llvm::none_of(inputs, [&](const TensorReport &x) { return x.name == feed.name; }))
      inputs.push_back(feed);
  // An option for an input that goes has shaped the fed values, so it is no error.
  Error error = overrideShapes(options, inputs);
  if (!options.feeds.empty())
    std::erase_if(inputs,
                  [&](const auto &x) { return !options.isFed(x.name) && !isNeeded(x.name); });
  return error;
}

const ConstantOption *constantFor(StringRef input, const ImportOptions &options) {
  auto found = llvm::find_if(options.constants, [&](const auto &x) { return x.input == input; });
  return found == options.constants.end() ? nullptr : &*found;
}

Shape declaredShape(StringRef name, ArrayRef<int64_t> dims) {
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(dims))
    shape.push_back(extent < 0 ? Extent::dimension((name + "_" + Twine(axis)).str()) : extent);
  return shape;
}

std::string nearestNames(StringRef name, ArrayRef<ValueReport> values) {
  constexpr size_t mostSuggestions = 5;
  std::vector<std::pair<unsigned, StringRef>> nearest;
  for (const ValueReport &value : values)
    nearest.emplace_back(StringRef(value.name).contains(name) ? 0 : name.edit_distance(value.name),
                         value.name);
  llvm::sort(nearest);
  nearest.resize(std::min(nearest.size(), mostSuggestions));
  return llvm::join(llvm::make_second_range(nearest), ", ");
}

Error checkFetches(const ImportOptions &options, ArrayRef<ValueReport> values) {
  auto check = [&](StringRef name, StringRef verb) {
    if (llvm::any_of(values, [&](const ValueReport &value) { return value.name == name; }))
      return Error(Error::success());
    return usageError("the model has no value '{0}' to {1}; the nearest names are {2}", name, verb,
                      nearestNames(name, values));
  };
  for (StringRef fetch : options.fetches)
    if (Error error = check(fetch, "fetch"))
      return error;
  for (const TensorReport &feed : options.feeds)
    if (Error error = check(feed.name, "feed"))
      return error;
  return Error::success();
}

void recordRanges(const ImportOptions &options, func::FuncOp function) {
  std::vector<std::string> names = dimensionsOf(
      llvm::map_to_vector(function.getArgumentTypes(), [](Type type) { return shapeOf(type); }));
  NamedAttrList ranges(function->getAttrOfType<DictionaryAttr>(rangesAttribute));
  for (const DimensionOption &option : options.dimensions) {
    if (llvm::is_contained(names, option.name))
      ranges.set(option.name, DenseI64ArrayAttr::get(function.getContext(),
                                                     {option.min, option.opt, option.max}));
    else
      ranges.erase(option.name);
  }
  if (ranges.empty())
    function->removeAttr(rangesAttribute);
  else
    function->setAttr(rangesAttribute, ranges.getDictionary(function.getContext()));
}

} // namespace ingot
