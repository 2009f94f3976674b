#include "lowering/cpu/NarrowValues.h"

#include "lowering/IndexMaps.h"

using namespace mlir;

namespace ingot {
namespace {

/// More views in a row than any importer and the layout pass leave. It bounds the recursion.
constexpr int mostViews = 16;

BinaryOp binaryOf(Value value, BinaryKind kind) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op && op.getKind() == kind ? op : BinaryOp();
}

bool isNarrow(Type element) { return element.isInteger(8) || element.isF16() || element.isBF16(); }

/// What `value` only rearranges or repeats.
Value behindViews(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The bytes that `wide` is a cast of, or null.
Value bytesBehind(Value wide) {
  auto cast = behindViews(wide).getDefiningOp<CastOp>();
  return cast && elementOf(cast.getInput()).isInteger(8) ? behindViews(cast.getInput()) : Value();
}

/// Quantisers write a zero point for each channel even if all are 0.
std::optional<int64_t> onlyByteOf(ParameterOp parameter, const SymbolTable &globals) {
  auto global = globals.lookup<GlobalOp>(parameter.getSymbolAttr().getAttr());
  BytesAttr place = global.getInitialAttr();
  if (global.getKind() != ParameterKind::Frozen || !place || place.getLength() == 0)
    return std::nullopt;
  auto file =
      llvm::MemoryBuffer::getFileSlice(place.getFile(), place.getLength(), place.getOffset());
  if (!file || !llvm::all_equal((*file)->getBuffer()))
    return std::nullopt;
  auto byte = static_cast<uint8_t>((*file)->getBuffer().front());
  return elementOf(parameter).isUnsignedInteger() ? byte : llvm::SignExtend64<8>(byte);
}

std::optional<int64_t> onlyIntegerOf(Value zeroPoint, const SymbolTable &globals) {
  if (!zeroPoint)
    return 0;
  if (auto integer = dyn_cast_or_null<IntegerAttr>(splatOf(zeroPoint)))
    return integer.getValue().getSExtValue();
  if (std::optional<double> real = floatSplatOf(zeroPoint);
      real && std::abs(*real) < 256 && *real == std::floor(*real))
    return static_cast<int64_t>(*real);
  Value bytes = bytesBehind(zeroPoint);
  auto parameter = bytes ? bytes.getDefiningOp<ParameterOp>() : ParameterOp();
  return parameter ? onlyByteOf(parameter, globals) : std::nullopt;
}

/// Importers unpack a nibble with a mask, or if it is signed with a shift.
bool holdsNibbles(Value bytes) {
  auto isAll = [](Value tensor, uint64_t number) {
    auto integer = dyn_cast_or_null<IntegerAttr>(splatOf(tensor));
    return integer && integer.getValue() == number;
  };
  bytes = behindViews(bytes);
  if (auto pad = bytes.getDefiningOp<PadOp>())
    return isAll(pad.getFill(), 0) && holdsNibbles(pad.getInput());
  bool isUnsigned = elementOf(bytes).isUnsignedInteger();
  BinaryOp op = binaryOf(bytes, isUnsigned ? BinaryKind::And : BinaryKind::Shr);
  return op && isAll(op.getRhs(), isUnsigned ? 15 : 4);
}

} // namespace

std::optional<NarrowValues> NarrowValues::of(Value tensor, const SymbolTable &globals) {
  NarrowValues found;
  found.tensor = tensor;
  found.globals = &globals;
  bool isWide = elementOf(tensor).isF32() || elementOf(tensor).isSignlessInteger(32);
  if (!isWide || !found.collect(tensor, indicesOf(shapeOf(tensor)), 0))
    return std::nullopt;
  return found;
}

std::optional<NarrowValues::Part> NarrowValues::partOf(Value wide) {
  Part part;
  Value rest = wide;
  if (BinaryOp mul = binaryOf(rest, BinaryKind::Mul); mul && elementOf(rest).isF32()) {
    part.scale = mul.getRhs();
    rest = mul.getLhs();
  }
  if (auto cast = rest.getDefiningOp<CastOp>();
      cast && elementOf(cast.getInput()).isSignlessInteger(32))
    rest = cast.getInput();
  if (BinaryOp sub = binaryOf(rest, BinaryKind::Sub)) {
    part.zeroPoint = sub.getRhs();
    rest = sub.getLhs();
  }
  auto cast = rest.getDefiningOp<CastOp>();
  if (!cast || !isNarrow(elementOf(cast.getInput())) || shapeOf(rest) != shapeOf(wide))
    return std::nullopt;
  part.values = cast.getInput();
  bool isPlainCast = !part.scale && !part.zeroPoint && rest == wide && elementOf(wide).isF32();
  if (elementOf(part.values).isFloat() && !isPlainCast)
    return std::nullopt;
  return part;
}

bool NarrowValues::collect(Value wide, const Shape &indices, int depth) {
  Operation *op = wide.getDefiningOp();
  if (depth > mostViews)
    return false;
  if (isa_and_present<ReshapeOp, TransposeOp, SliceOp>(op))
    return collect(op->getOperand(0), sourceIndices(op, indices), depth + 1);
  if (auto concat = dyn_cast_if_present<ConcatOp>(op)) {
    choices.push_back(indices[concat.getAxis()]);
    Shape inPart = indices;
    return llvm::all_of(concat.getInputs(), [&](Value input) {
      bool isFound = collect(input, inPart, depth + (mostViews / 2));
      inPart[concat.getAxis()] += -shapeOf(input)[concat.getAxis()];
      return isFound;
    });
  }
  std::optional<Part> part = partOf(wide);
  if (!part || (!parts.empty() && elementOf(part->values) != element()))
    return false;
  parts[wide] = *part;
  for (Value parameter : {part->zeroPoint, part->scale})
    if (parameter && !splatOf(parameter))
      for (auto [index, extent] : llvm::zip_equal(indices, shapeOf(parameter)))
        if (extent != 1)
          choices.push_back(index);
  return true;
}

Type NarrowValues::element() const { return elementOf(parts.front().second.values); }

bool NarrowValues::areNibbles() const {
  return element().isInteger() &&
         llvm::all_of(parts, [](const auto &entry) { return holdsNibbles(entry.second.values); });
}

bool NarrowValues::hasPlainZeroPoints() const {
  return llvm::all_of(llvm::make_second_range(parts), [&](const Part &part) {
    auto fits = [&](int64_t number) {
      return element().isUnsignedInteger() ? llvm::isUInt<8>(number) : llvm::isInt<8>(number);
    };
    if (std::optional<int64_t> only = onlyIntegerOf(part.zeroPoint, *globals))
      return fits(*only);
    if (Value bytes = bytesBehind(part.zeroPoint))
      return elementOf(bytes) == element();
    auto constant = behindViews(part.zeroPoint).getDefiningOp<ConstantOp>();
    auto listed = constant ? dyn_cast<DenseIntElementsAttr>(constant.getValue()) : nullptr;
    return listed && llvm::all_of(listed, [&](const APInt &x) { return fits(x.getSExtValue()); });
  });
}

std::optional<int64_t> NarrowValues::commonZeroPoint() const {
  auto each = llvm::map_to_vector(
      parts, [&](const auto &entry) { return onlyIntegerOf(entry.second.zeroPoint, *globals); });
  return llvm::all_equal(each) ? each.front() : std::nullopt;
}

bool NarrowValues::isUniformAlong(ArrayRef<int64_t> axes) const {
  Shape indices = indicesOf(shapeOf(tensor));
  return llvm::all_of(axes, [&](int64_t axis) {
    return indices[axis] == 0 ||
           llvm::none_of(choices, [&](const Extent &choice) { return choice.uses(indices[axis]); });
  });
}

bool NarrowValues::isUniformInBlocks(int64_t axis, int64_t size) const {
  Shape indices = indicesOf(shapeOf(tensor));
  Extent within = Extent::index(indices.size() + 1, size);
  indices[axis] = Extent::index(indices.size()) * size + within;
  return llvm::none_of(choices,
                       [&](const Extent &choice) { return choice.at(indices).uses(within); });
}

Value NarrowValues::rebuild(GraphBuilder &g, Value wide,
                            function_ref<Value(const Part &)> replace) const {
  if (const auto *found = parts.find(wide); found != parts.end())
    return replace(found->second);
  Operation *view = wide.getDefiningOp();
  return g.rebuild(view, llvm::map_to_vector(view->getOperands(), [&](Value input) {
                     return rebuild(g, input, replace);
                   }));
}

Value NarrowValues::values(GraphBuilder &g) const {
  return rebuild(g, tensor, [](const Part &part) { return part.values; });
}

Value NarrowValues::spread(GraphBuilder &g, ArrayRef<int64_t> axes,
                           function_ref<Value(const Part &)> parameter) const {
  if (parts.size() == 1)
    if (Value only = parameter(parts.front().second); product(shapeOf(only)) == 1)
      return g.reshape(only, {});
  Value whole = rebuild(g, tensor, [&](const Part &part) {
    return g.broadcast(parameter(part), shapeOf(part.values));
  });
  Shape sizes = shapeOf(whole);
  for (int64_t axis : axes)
    sizes[axis] = 1;
  return g.slice(whole, Shape(sizes.size(), 0), SmallVector<int64_t>(sizes.size(), 1), sizes);
}

Value NarrowValues::zeroPoints(GraphBuilder &g, Type type, ArrayRef<int64_t> axes) const {
  if (std::optional<int64_t> common = commonZeroPoint())
    return g.scalar(static_cast<double>(*common), type);
  return spread(g, axes, [&](const Part &part) {
    return part.zeroPoint ? g.cast(part.zeroPoint, type) : g.scalar(0, type);
  });
}

Value NarrowValues::scales(GraphBuilder &g, ArrayRef<int64_t> axes) const {
  return spread(g, axes, [&](const Part &part) {
    return part.scale ? part.scale : g.scalar(1, g.builder.getF32Type());
  });
}

} // namespace ingot
