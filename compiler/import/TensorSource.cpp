#include "compiler/import/TensorSource.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"

using namespace mlir;

namespace ingot {
namespace {

GraphBuilder builderAt(OpBuilder &builder, StringRef name) {
  return {builder, NameLoc::get(builder.getStringAttr(name))};
}

/// Scalars are the constants of formulas, which rewrites go by, and wide integers carry shapes.
bool isWeight(RankedTensorType type) {
  Type element = type.getElementType();
  return type.getRank() > 0 && type.getNumElements() > 0 &&
         (element.isFloat() || element.isInteger(8));
}

} // namespace

Value TensorSource::input(OpBuilder &builder, const TensorReport &input, Type element) {
  try {
    if (!element)
      element = elementCalled(input.element, builder.getContext());
    if (!element)
      throw ModelError("element type {0} is not supported", input.element);
    if (!input.shape)
      throw ModelError("the files do not tell its shape; give one with --shape {0}=...",
                       input.name);
    RankedTensorType type = tensorType(*input.shape, element);
    checkTensorSize(type);
    if (const ConstantOption *constant = constantFor(input.name, options))
      return stored(builder, input.name, type, constant->bytes);
    inputNames.push_back(naming(builder, input.name));
    return function.front().addArgument(type, function.getLoc());
  } catch (const ShapeError &error) {
    throw ModelError("input '{0}': {1}", input.name, error.what());
  }
}

void TensorSource::finishInputs() {
  function.setType(
      FunctionType::get(function.getContext(), function.front().getArgumentTypes(), {}));
  if (!inputNames.empty())
    function.setAllArgAttrs(inputNames);
}

Value TensorSource::stored(OpBuilder &builder, StringRef name, RankedTensorType type,
                           StringRef bytes, BytesAttr place) {
  if (Value value = settable(builder, name, type, bytes, place))
    return value;
  if (hasAtMost(type, smallTensorLimit) && !(options.keepsWeightsOutOfCode && isWeight(type)))
    return builderAt(builder, name).constant(decodeTensor(type, bytes));
  return frozen(builder, name, type, placeFor(bytes, place));
}

Value TensorSource::parameter(OpBuilder &builder, StringRef name, RankedTensorType type,
                              BytesAttr place) {
  Value value = settable(builder, name, type, "", place);
  return value ? value : frozen(builder, name, type, place);
}

void TensorSource::allowDense(RankedTensorType type, int64_t storedBytes) {
  growth.charge(static_cast<double>(*bytesOf(type).constant()), static_cast<double>(storedBytes),
                "the shape " + toString(shapeOf(type)) + " is too large to be made dense: it");
}

BytesAttr TensorSource::placeFor(StringRef bytes, BytesAttr place) {
  return place || bytes.empty() ? place : copyTo(sideFile, bytes, function.getContext());
}

GlobalOp TensorSource::declare(StringRef name, RankedTensorType type, BytesAttr place) {
  OpBuilder before(function);
  auto global = GlobalOp::create(before, NameLoc::get(before.getStringAttr(name)), name,
                                 ParameterKind::Frozen, type, place);
  symbols.insert(global);
  return global;
}

Value TensorSource::settable(OpBuilder &builder, StringRef name, RankedTensorType type,
                             StringRef bytes, BytesAttr place) {
  if (!askedSettable.matches(name) || !type.hasStaticShape() || type.getNumElements() == 0)
    return {};
  llvm::hash_code content = llvm::hash_combine(type, place, place ? "" : bytes);
  Settable &known = settables[name];
  if (!known.global) {
    known = {declare(name, type, placeFor(bytes, place)), content};
    known.global.setKind(ParameterKind::Settable);
    known.global->setAttr(publicNameAttribute, builder.getStringAttr(name));
  }
  if (known.content == content)
    return builderAt(builder, name).parameter(known.global);
  freeze(known.global, "several different tensors have that name");
  return {};
}

Value TensorSource::frozen(OpBuilder &builder, StringRef name, RankedTensorType type,
                           BytesAttr place) {
  GlobalOp &global = globals[{place, type}];
  if (!global || !place)
    global = declare(name, type, place);
  return alias(builder, name, builderAt(builder, name).parameter(global));
}

Value TensorSource::alias(OpBuilder &builder, StringRef name, Value value) {
  auto read = value.getDefiningOp<ParameterOp>();
  if (!read || !options.keepsWeightsOutOfCode)
    return value;
  auto global = symbols.lookup<GlobalOp>(read.getSymbol());
  if (!global || global.getKind() != ParameterKind::Frozen || !global.getInitialAttr() ||
      cast<NameLoc>(global.getLoc()).getName() == name)
    return value;
  BytesAttr place = global.getInitialAttr();
  GlobalOp &copy = copies[{builder.getStringAttr(name), place}];
  if (!copy)
    copy = declare(name, global.getType(), placeFor(mapRange(place)->getBuffer(), {}));
  return builderAt(builder, name).parameter(copy);
}

} // namespace ingot
