// Calls of custom operators.
#include "lowering/CustomNodes.h"
#include "lowering/RunFunction.h"
#include "lowering/Signature.h"
#include "runtime/custom.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot {
namespace {

void addInteger(CustomAttributeInfo &attribute, int64_t value) {
  attribute.integers.push_back(value);
  attribute.floats.push_back(static_cast<double>(value));
}

/// Reads what Python prints for a number, a flag, or a tuple or list of them.
bool addNumbersIn(CustomAttributeInfo &attribute, StringRef text) {
  text = text.trim();
  if ((text.starts_with("(") && text.ends_with(")")) ||
      (text.starts_with("[") && text.ends_with("]")))
    text = text.drop_front().drop_back().rtrim(", ");
  for (StringRef part : llvm::split(text, ',')) {
    part = part.trim();
    int64_t whole = 0;
    double real = 0;
    if (part == "True" || part == "False")
      addInteger(attribute, part == "True");
    else if (!part.getAsInteger(10, whole))
      addInteger(attribute, whole);
    else if (!part.empty() && llvm::to_float(part, real))
      attribute.floats.push_back(real);
    else
      return false;
  }
  return true;
}

CustomTensorInfo describeElements(DenseIntOrFPElementsAttr value) {
  CustomTensorInfo tensor{describeTensor("", value.getType(), {}).element,
                          value.getType().getShape().vec()};
  std::string bytes = bytesIn(value);
  tensor.words.resize((bytes.size() / sizeof(int64_t)) + 1);
  std::memcpy(tensor.words.data(), bytes.data(), bytes.size());
  return tensor;
}

CustomAttributeInfo describeSetting(StringRef name, Attribute value) {
  CustomAttributeInfo attribute{name.str()};
  auto list = dyn_cast<ArrayAttr>(value);
  bool hasNumbers = true;
  for (Attribute item : list ? list.getValue() : ArrayRef(value)) {
    if (auto flag = dyn_cast<BoolAttr>(item)) {
      addInteger(attribute, flag.getValue());
    } else if (auto whole = dyn_cast<IntegerAttr>(item)) {
      addInteger(attribute, whole.getValue().getSExtValue());
    } else if (auto real = dyn_cast<FloatAttr>(item)) {
      attribute.floats.push_back(real.getValueAsDouble());
    } else if (auto text = dyn_cast<StringAttr>(item)) {
      attribute.strings.push_back(text.str());
      hasNumbers &= addNumbersIn(attribute, text);
    } else if (auto elements = dyn_cast<DenseIntOrFPElementsAttr>(item)) {
      attribute.tensor = describeElements(elements);
    }
  }
  if (!hasNumbers)
    attribute.floats.clear();
  if (attribute.integers.size() != attribute.floats.size())
    attribute.integers.clear();
  return attribute;
}

/// Null for one that is left out.
SmallVector<Value> inputsOf(CustomOp op) {
  SmallVector<Value> inputs(op.getInputs());
  if (auto absent = op->getAttrOfType<DenseI64ArrayAttr>(absentAttribute))
    for (int64_t position : absent.asArrayRef())
      inputs.insert(inputs.begin() + std::clamp<int64_t>(position, 0, std::ssize(inputs)), Value());
  return inputs;
}

int64_t numberOf(CustomOp op, std::vector<CustomNodeInfo> &nodes) {
  const void *identity = op->getAttr(identityAttribute).getAsOpaquePointer();
  auto earlier = llvm::find_if(nodes, [&](auto &node) { return node.identity == identity; });
  if (identity && earlier != nodes.end())
    return earlier - nodes.begin();
  nodes.push_back({llvm::join(sourceNodes(op.getLoc()), "', '"), op.getCallee().str(),
                   inputsOf(op).size(), op.getNumResults(), describeSettings(op.getSettings()),
                   identity});
  return std::ssize(nodes) - 1;
}

} // namespace

std::vector<CustomAttributeInfo> describeSettings(DictionaryAttr settings) {
  std::vector<CustomAttributeInfo> attributes;
  for (NamedAttribute setting : settings)
    attributes.push_back(describeSetting(setting.getName(), setting.getValue()));
  return attributes;
}

LogicalResult RunFunction::emit(CustomOp op) {
  auto isKnown = [&](const Extent &extent) {
    bool known = true;
    extent.walk([&](const Atom &atom) { known &= !atom.isSymbol() || e.isBound(atom.name); });
    return known;
  };
  auto fieldsOf = [&](Value tensor, Value data) {
    Values shape;
    for (const Extent &extent : shapeOf(tensor))
      shape.push_back(e.valueOf(isKnown(extent) ? extent : -1));
    auto element = static_cast<int64_t>(describeTensor("", tensor.getType(), {}).element);
    return Values{e.valueOf(element), e.valueOf(rankOf(tensor)), e.slots(shape), data};
  };
  Value null = LLVM::ZeroOp::create(e, e.pointerType());
  Values inputs;
  for (Value input : inputsOf(op))
    inputs.push_back(input ? e.slots(fieldsOf(input, addresses.at(input))) : null);
  Values outputs;
  SmallVector<std::pair<Value, Value>> allocatedLater;
  for (Value result : op.getResults()) {
    bool hasShape = llvm::all_of(shapeOf(result), isKnown);
    addresses[result] = hasShape ? allocate(result, bytesOf(result.getType())) : null;
    Values fields = fieldsOf(result, addresses[result]);
    fields.push_back(e.valueOf(bytesPerElement(elementOf(result))));
    fields.push_back(e.valueOf(hasShape ? -1 : int64_t{memory.storageOf(result).number}));
    outputs.push_back(e.slots(fields));
    if (!hasShape)
      allocatedLater.emplace_back(result, outputs.back());
  }

  Extent bytes;
  for (Value tensor : llvm::concat<Value>(op->getOperands(), op->getResults()))
    bytes += bytesOf(tensor.getType());
  std::vector<StepInfo> &steps = builder.program.steps;
  steps.push_back({entry.number, op.getCallee().str(), customDescription(op.getCallee()),
                   sourceNodes(op.getLoc()), 0, entry.tuning.typical(bytes)});
  if (std::optional<GpuProgram> &gpu = builder.program.gpu)
    gpu->hostCopies = std::max(gpu->hostCopies, std::ssize(inputs) + std::ssize(outputs));
  Value status = e.callService("ingot_rt_compute", e.getI32Type(),
                               {e.int32(numberOf(op, builder.program.customNodes)), e.slots(inputs),
                                e.slots(outputs), e.int32(std::ssize(steps) - 1)});
  e.returnIf(arith::CmpIOp::create(e, IntegerTest::ne, status, e.int32(INGOT_OK)),
             [&] { return status; });

  SmallVector<std::pair<Value, Extent>> expected;
  for (auto [result, fields] : allocatedLater) {
    addresses[result] = e.load(e.advance(fields, offsetof(ingot_op_tensor, data)), e.pointerType());
    Value shape = e.load(e.advance(fields, offsetof(ingot_op_tensor, shape)), e.pointerType());
    for (auto [axis, extent] : llvm::enumerate(shapeOf(result))) {
      Value actual = e.load(e.advance(shape, axis * 8), e.getI64Type());
      if (std::optional<StringRef> name = extent.asDimension(); name && !e.isBound(*name))
        e.bind(*name, actual);
      else
        expected.emplace_back(actual, extent);
    }
  }
  for (const auto &[actual, extent] : expected)
    e.failIf(arith::CmpIOp::create(e, IntegerTest::ne, actual, e.valueOf(extent)),
             INGOT_OPERATOR_FAILED, op.getLoc(), "it allocates another shape than it described");
  return success();
}

} // namespace ingot
