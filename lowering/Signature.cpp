#include "lowering/Signature.h"

#include "dialects/HeldStates.h"
#include "lowering/BoundDimensions.h"
#include "lowering/MemoryPlan.h"
#include "runtime/ingot.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace ingot {
namespace {

std::optional<ElementKind> kindOf(Type element) {
  using enum ElementKind;
  if (!element.isIntOrFloat() || element.isSignedInteger())
    return std::nullopt;
  return llvm::StringSwitch<std::optional<ElementKind>>(elementName(element))
      .Case("bool", Bool)
      .Case("int8", I8)
      .Case("int16", I16)
      .Case("int32", I32)
      .Case("int64", I64)
      .Case("uint8", U8)
      .Case("uint16", U16)
      .Case("uint32", U32)
      .Case("uint64", U64)
      .Case("float16", F16)
      .Case("bfloat16", BF16)
      .Case("float32", F32)
      .Case("float64", F64)
      .Default(std::nullopt);
}

LogicalResult checkSignature(func::FuncOp entry) {
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(), entry.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !kindOf(tensor.getElementType()) || tensor.getRank() > INGOT_MAX_RANK ||
        (!tensor.hasStaticShape() && !isa_and_nonnull<ExtentsAttr>(tensor.getEncoding())))
      return entry.emitError() << "an input or output is " << type << ", but must be a tensor of "
                               << "a standard type, with named extents and at most "
                               << INGOT_MAX_RANK << " axes";
  }
  return success();
}

/// Without a range, a first axis is taken for a batch, and the last two of four for an image.
int64_t usualSize(size_t axis, size_t rank) {
  constexpr int64_t imageSide = 256;
  if (axis == 0 && rank > 1)
    return 1;
  return rank == 4 && axis >= 2 ? imageSide : Tuning::defaultSize;
}

std::string nameOr(StringAttr name, StringRef prefix, size_t number) {
  return name ? name.str() : (prefix + Twine(number)).str();
}

bool makeComplex(TensorInfo &tensor) {
  using enum ElementKind;
  if (tensor.axes.empty() || tensor.axes.back().fixed != 2 ||
      (tensor.element != F32 && tensor.element != F64))
    return false;
  tensor.axes.pop_back();
  tensor.element = tensor.element == F32 ? C64 : C128;
  return true;
}

} // namespace

TensorInfo describeTensor(StringRef name, Type type) {
  TensorInfo tensor{name.str(), kindOf(getElementTypeOrSelf(type)).value_or(ElementKind::U8)};
  for (const Extent &extent : shapeOf(type))
    tensor.axes.push_back({.text = extent.str(), .fixed = extent.constant()});
  return tensor;
}

DimensionInfo describeDimension(Operation *owner, StringRef name, int64_t usual) {
  DimensionInfo dimension{.name = name.str(), .opt = usual};
  auto ranges = owner->getAttrOfType<DictionaryAttr>(rangesAttribute);
  auto range = ranges ? ranges.getAs<DenseI64ArrayAttr>(name) : nullptr;
  if (range && range.size() == 3)
    std::tie(dimension.min, dimension.opt, dimension.max) =
        std::tuple(range[0], range[1], range[2]);
  return dimension;
}

/// Adds those that `dimensions` lacks, in order of first appearance.
static void addDimensionsOf(TypeRange types, func::FuncOp entry,
                            std::vector<DimensionInfo> &dimensions) {
  llvm::StringSet<> seen = namesOf(dimensions);
  for (Type type : llvm::make_filter_range(types, llvm::IsaPred<RankedTensorType>)) {
    Shape shape = shapeOf(type);
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (std::optional<StringRef> name = extent.asDimension(); name && seen.insert(*name).second)
        dimensions.push_back(describeDimension(entry, *name, usualSize(axis, shape.size())));
  }
}

llvm::StringSet<> namesOf(ArrayRef<DimensionInfo> dimensions) {
  llvm::StringSet<> names;
  for (const DimensionInfo &dimension : dimensions)
    names.insert(dimension.name);
  return names;
}

std::vector<DimensionInfo> describeDimensions(func::FuncOp entry) {
  std::vector<DimensionInfo> dimensions;
  addDimensionsOf(entry.getArgumentTypes(), entry, dimensions);
  return dimensions;
}

std::vector<DimensionInfo> describeKnownDimensions(func::FuncOp entry) {
  std::vector<DimensionInfo> dimensions = describeDimensions(entry);
  size_t given = dimensions.size();
  SmallVector<Type> held;
  for (const HeldState &state : heldStatesOf(entry).value_or(SmallVector<HeldState>()))
    held.push_back(state.type);
  addDimensionsOf(held, entry, dimensions);
  // A state may start empty, whatever its range says.
  for (DimensionInfo &dimension : llvm::drop_begin(dimensions, given))
    dimension.min = 0;
  return dimensions;
}

FailureOr<EntryInfo> describeEntry(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock())
    return entry.emitError("an entry needs a body of one block");
  if (failed(checkSignature(entry)) || failed(heldStatesOf(entry)))
    return failure();
  llvm::StringSet<> planned = namesOf(describeKnownDimensions(entry));
  if (failed(checkDimensionsAreBound(entry, planned)))
    return failure();
  EntryInfo info{.name = entry.getName().str(), .dimensions = describeDimensions(entry)};
  llvm::StringMap<size_t> positions;
  for (auto [position, dimension] : llvm::enumerate(info.dimensions))
    positions[dimension.name] = position;
  bool isValid = true;
  auto describe = [&](DictionaryAttr attributes, Type type, StringRef role, size_t number) {
    auto name = attributes ? attributes.getAs<StringAttr>(nameAttribute) : nullptr;
    TensorInfo tensor = describeTensor(nameOr(name, role, number), type);
    for (auto [axis, extent] : llvm::zip(tensor.axes, shapeOf(type)))
      if (std::optional<StringRef> given = extent.asDimension();
          given && positions.contains(*given))
        axis = {.text = given->str(), .dimension = positions.at(*given)};
    tensor.ownedByInstance = !usesOnly(shapeOf(type), planned);
    if (attributes && attributes.contains(complexAttribute))
      isValid &= makeComplex(tensor);
    return tensor;
  };
  for (auto [number, type] : llvm::enumerate(entry.getArgumentTypes()))
    info.inputs.push_back(describe(entry.getArgAttrDict(number), type, "input", number));
  for (auto [number, type] : llvm::enumerate(entry.getResultTypes()))
    info.outputs.push_back(describe(entry.getResultAttrDict(number), type, "output", number));
  if (!isValid)
    return entry.emitError("a complex input or output must be f32 or f64 with a last extent of 2");
  return info;
}

std::vector<std::string> sourceNodes(Location loc) {
  llvm::SetVector<StringRef> names;
  loc->walk([&](Location part) {
    if (auto name = dyn_cast<NameLoc>(part))
      names.insert(name.getName());
    return WalkResult::advance();
  });
  return {names.begin(), names.end()};
}

std::string describeNodes(Location loc) {
  std::vector<std::string> nodes = sourceNodes(loc);
  if (nodes.empty())
    return "";
  return (nodes.size() > 1 ? "nodes '" : "node '") + llvm::join(nodes, "', '") + "'";
}

} // namespace ingot
