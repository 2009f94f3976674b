#include "compiler/import/Signature.h"

#include "compiler/LineBreak.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Settables.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;

namespace ingot {
namespace {

/// Folding leaves the steps of each shape computation behind, and layers repeat their checks.
void removeLeftovers(Block &body) {
  std::set<Extent, Extent::Order> checked;
  for (RequireOp check : llvm::make_early_inc_range(body.getOps<RequireOp>()))
    if (!checked.insert(check.getZero()).second)
      check.erase();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    for (Region &region : op.getRegions())
      removeLeftovers(region.front());
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

GraphBuilder builderAt(OpBuilder &builder, StringRef name) {
  return {builder, NameLoc::get(builder.getStringAttr(name))};
}

DictionaryAttr naming(Builder builder, StringRef name) {
  return builder.getDictionaryAttr(NamedAttribute(nameAttribute, builder.getStringAttr(name)));
}

/// Scalars are the constants of formulas, which rewrites go by, and wide integers carry shapes.
bool isWeight(RankedTensorType type) {
  Type element = type.getElementType();
  return type.getRank() > 0 && type.getNumElements() > 0 &&
         (element.isFloat() || element.isInteger(8));
}

} // namespace

func::FuncOp startMain(OpBuilder &builder, ModuleOp module) {
  builder.setInsertionPointToStart(module.getBody());
  auto function =
      func::FuncOp::create(builder, module.getLoc(), "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

void finishMain(OpBuilder &builder, func::FuncOp function, ValueRange results,
                ArrayRef<std::string> names) {
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(), results.getTypes()));
  if (!names.empty())
    function.setAllResultAttrs(
        llvm::map_to_vector(names, [&](StringRef name) { return naming(builder, name); }));
  removeLeftovers(function.front());
}

Value TensorSource::input(OpBuilder &builder, const TensorReport &input,
                          const ImportOptions &options, Type element) {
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
  if (!place && !bytes.empty())
    if (llvm::Error error =
            sideFile.append(function.getContext(), {bytes.data(), bytes.size()}).moveInto(place))
      throw ModelError("{0}", llvm::toString(std::move(error)));
  return place;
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
  if (!isAskedSettable(options, name) || !type.hasStaticShape() || type.getNumElements() == 0)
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
  if (!copy) {
    auto bytes =
        llvm::MemoryBuffer::getFileSlice(place.getFile(), place.getLength(), place.getOffset());
    if (!bytes)
      throw ModelError("cannot read {0}: {1}", place.getFile(), bytes.getError().message());
    copy = declare(name, global.getType(), placeFor((*bytes)->getBuffer(), {}));
  }
  return builderAt(builder, name).parameter(copy);
}

Type elementCalled(StringRef name, MLIRContext *context) {
  Builder types(context);
  SmallVector<Type> all{types.getI1Type(), types.getF16Type(), types.getBF16Type(),
                        types.getF32Type(), types.getF64Type()};
  for (unsigned bits : {8, 16, 32, 64})
    all.append({types.getIntegerType(bits), types.getIntegerType(bits, /*isSigned=*/false)});
  const auto *found = llvm::find_if(all, [&](Type type) { return elementName(type) == name; });
  return found == all.end() ? Type() : *found;
}

void countNode(ModelReport &report, StringRef op, StringRef node, NodeUse use, StringRef remark) {
  auto entry = llvm::partition_point(report.operators, [&](const auto &x) { return x.name < op; });
  if (entry == report.operators.end() || entry->name != op)
    entry = report.operators.insert(entry, {op.str()});
  ++entry->count;
  entry->unused += use == NodeUse::Unused ? 1 : 0;
  if (use != NodeUse::Unsupported)
    return;
  if (std::exchange(entry->supported, false))
    entry->remark = remark;
  entry->refusedNodes.push_back(node.str());
}

void countParameter(ModelReport &report, ArrayRef<int64_t> dims, int64_t elementBits,
                    bool isNeeded) {
  // A damaged file may declare any extents, and the sums must not overflow.
  constexpr double most = 0x1p40;
  double elements = 1;
  for (int64_t extent : dims)
    elements = std::clamp(elements * static_cast<double>(extent), 0.0, most);
  int64_t bytes = ((static_cast<int64_t>(elements) * elementBits) + 7) / 8;
  ++report.parameterTensors;
  report.parameterCount += static_cast<int64_t>(elements);
  report.parameterBytes += bytes;
  if (isNeeded)
    return;
  ++report.unusedTensors;
  report.unusedBytes += bytes;
}

void refuseUnsupported(const ModelReport &report) {
  std::string list;
  for (const OperatorReport &op : report.operators) {
    if (op.refusedNodes.empty())
      continue;
    list += llvm::formatv("{0}  {1}: node '{2}'", lineBreak(), op.name, op.refusedNodes.front());
    if (op.refusedNodes.size() > 1)
      list += llvm::formatv(" and {0} more", op.refusedNodes.size() - 1);
    if (!op.remark.empty())
      list += " (" + op.remark + ")";
  }
  if (!list.empty())
    throw ModelError(
        "the model needs operators that are not supported (--custom-op can supply your own):{0}",
        list);
}

const ConstantOption *constantFor(StringRef input, const ImportOptions &options) {
  auto found = llvm::find_if(options.constants, [&](const auto &x) { return x.input == input; });
  return found == options.constants.end() ? nullptr : &*found;
}

std::string describeOperands(ArrayRef<Value> operands) {
  SmallVector<std::string> types;
  for (Value operand : operands)
    if (operand && isa<RankedTensorType>(operand.getType()))
      types.push_back(elementName(elementOf(operand)) + toString(shapeOf(operand)));
  return types.empty() ? "" : " on " + llvm::join(types, ", ");
}

} // namespace ingot
