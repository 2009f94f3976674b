#include "lowering/Signature.h"

#include "dialects/HeldStates.h"
#include "lowering/MemoryPlan.h"
#include "runtime/ingot.h"

#include "llvm/ADT/SetVector.h"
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

void bindDimensionsOf(TypeRange types, llvm::StringSet<> &bound) {
  for (Type type : types)
    for (const Extent &extent : shapeOf(type))
      if (std::optional<StringRef> name = extent.asDimension())
        bound.insert(*name);
}

/// `bound` is taken by value: what a block binds ends with it.
LogicalResult checkDimensions(Block &block, llvm::StringSet<> bound) {
  std::string unbound;
  AttrTypeWalker walker;
  auto visit = [&](ArrayRef<Extent> extents) {
    for (const Extent &extent : extents)
      if (!usesOnly(extent, bound))
        unbound = extent.str();
  };
  walker.addWalk([&](ExtentAttr attribute) { visit(attribute.getValue()); });
  walker.addWalk([&](ExtentsAttr attribute) { visit(attribute.getValues()); });
  auto inspect = [&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
  };

  if (auto loop = dyn_cast<WhileOp>(block.getParentOp()); loop && loop.getRoundAttr())
    bound.insert(loop.getRoundAttr());
  bindDimensionsOf(block.getArgumentTypes(), bound);
  for (Type type : block.getArgumentTypes())
    walker.walk(type);
  for (Operation &op : block) {
    if (auto append = dyn_cast<AppendOp>(op))
      bound.insert(*shapeOf(append)[append.getAxis()].asDimension());
    if (isa<IfOp, WhileOp, CustomOp>(op)) {
      for (Region &region : op.getRegions())
        if (failed(checkDimensions(region.front(), bound)))
          return failure();
      bindDimensionsOf(op.getResultTypes(), bound);
      inspect(&op);
    } else {
      op.walk(inspect);
    }
    if (auto binder = dyn_cast<BindDimensionOp>(op))
      bound.insert(binder.getDimension());
    if (!unbound.empty())
      return op.emitError() << "the extent " << unbound
                            << " has a dimension that no input, loop or branch gives a value";
  }
  return success();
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

TensorInfo describeTensor(StringRef name, Type type, ArrayRef<DimensionInfo> dimensions) {
  TensorInfo tensor{name.str(), kindOf(getElementTypeOrSelf(type)).value_or(ElementKind::U8)};
  llvm::StringSet<> given;
  for (const DimensionInfo &dimension : dimensions)
    given.insert(dimension.name);
  for (const Extent &extent : shapeOf(type)) {
    AxisInfo axis{.text = extent.str(), .fixed = extent.constant()};
    for (auto [position, dimension] : llvm::enumerate(dimensions))
      if (extent.asDimension() == dimension.name)
        axis = {.text = dimension.name, .dimension = position};
    tensor.axes.push_back(axis);
    tensor.ownedByInstance |= !usesOnly(extent, given);
  }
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

static void addDimensionsOf(Type type, func::FuncOp entry, std::vector<DimensionInfo> &dimensions) {
  Shape shape = shapeOf(type);
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (std::optional<StringRef> name = extent.asDimension();
        name && llvm::none_of(dimensions, [&](const DimensionInfo &x) { return x.name == *name; }))
      dimensions.push_back(describeDimension(entry, *name, usualSize(axis, shape.size())));
}

std::vector<DimensionInfo> describeDimensions(func::FuncOp entry) {
  std::vector<DimensionInfo> dimensions;
  for (Type type :
       llvm::make_filter_range(entry.getArgumentTypes(), llvm::IsaPred<RankedTensorType>))
    addDimensionsOf(type, entry, dimensions);
  return dimensions;
}

std::vector<DimensionInfo> describeKnownDimensions(func::FuncOp entry) {
  std::vector<DimensionInfo> dimensions = describeDimensions(entry);
  size_t given = dimensions.size();
  for (const HeldState &state : heldStatesOf(entry).value_or(SmallVector<HeldState>()))
    addDimensionsOf(state.type, entry, dimensions);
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
  std::vector<DimensionInfo> known = describeKnownDimensions(entry);
  llvm::StringSet<> planned;
  for (const DimensionInfo &dimension : known)
    planned.insert(dimension.name);
  if (failed(checkDimensions(entry.front(), planned)))
    return failure();
  EntryInfo info{.name = entry.getName().str(), .dimensions = describeDimensions(entry)};
  bool isValid = true;
  auto describe = [&](DictionaryAttr attributes, Type type, StringRef role, size_t number) {
    auto name = attributes ? attributes.getAs<StringAttr>(nameAttribute) : nullptr;
    TensorInfo tensor = describeTensor(nameOr(name, role, number), type, info.dimensions);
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

} // namespace ingot
