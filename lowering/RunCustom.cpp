// Calls of custom operators.
#include "lowering/CustomNodes.h"
#include "lowering/RunFunction.h"
#include "lowering/Signature.h"
#include "runtime/custom.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot {
namespace {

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

LogicalResult RunFunction::emit(CustomOp op) {
  auto fieldsOf = [&](Value tensor, Value data) {
    Values shape;
    for (const Extent &extent : shapeOf(tensor))
      shape.push_back(e.valueOf(e.isKnown(extent) ? extent : -1));
    auto element = static_cast<int64_t>(describeTensor("", tensor.getType()).element);
    return Values{e.valueOf(element), e.valueOf(rankOf(tensor)), e.slots(shape), data};
  };
  Value null = LLVM::ZeroOp::create(e, e.pointerType());
  Values inputs;
  for (Value input : inputsOf(op))
    inputs.push_back(input ? e.slots(fieldsOf(input, addresses.at(input))) : null);
  Values outputs;
  SmallVector<std::pair<Value, Value>> allocatedLater;
  for (Value result : op.getResults()) {
    bool hasShape = e.isKnown(shapeOf(result));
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
  e.tryService("ingot_rt_compute",
               {e.int32(numberOf(op, builder.program.customNodes)), e.slots(inputs),
                e.slots(outputs), e.int32(std::ssize(steps) - 1)});

  SmallVector<std::pair<Value, Extent>> expected;
  for (auto [result, fields] : allocatedLater) {
    addresses[result] = e.load(e.advance(fields, offsetof(ingot_op_tensor, data)), e.pointerType());
    Value shape = e.load(e.advance(fields, offsetof(ingot_op_tensor, shape)), e.pointerType());
    for (auto [axis, extent] : llvm::enumerate(shapeOf(result))) {
      Value actual = e.load(e.advance(shape, axis * 8), e.getI64Type());
      if (!e.bindIfNew(extent, actual))
        expected.emplace_back(actual, extent);
    }
  }
  for (const auto &[actual, extent] : expected)
    e.failIf(arith::CmpIOp::create(e, IntegerTest::ne, actual, e.valueOf(extent)),
             INGOT_OPERATOR_FAILED, op.getLoc(), "it allocates another shape than it described");
  return success();
}

} // namespace ingot
