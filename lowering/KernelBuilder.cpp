#include "lowering/KernelBuilder.h"

#include "lowering/ScalarOps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace mlir;

namespace ingot {
namespace {

int64_t factorOf(Value number) {
  APInt constant;
  if (auto sum = number.getDefiningOp<arith::AddIOp>())
    return std::gcd(factorOf(sum.getLhs()), factorOf(sum.getRhs()));
  if (auto product = number.getDefiningOp<arith::MulIOp>())
    return factorOf(product.getRhs());
  return matchPattern(number, m_ConstantInt(&constant)) ? constant.getSExtValue() : 1;
}

int64_t alignmentAfter(const Buffer &buffer, int64_t factor) {
  return std::gcd(buffer.alignment,
                  std::gcd(buffer.alignment, factor) * bytesPerElement(buffer.element));
}

} // namespace

int64_t largestFactor(const Extent &extent, int64_t most) {
  for (const Extent::Term &term : extent.terms())
    most = std::gcd(most, term.coefficient);
  return most;
}

std::string sizeText(ArrayRef<Extent> shape) {
  auto text = [](const Extent &extent) {
    return extent.isConstant() ? extent.str() : "(" + extent.str() + ")";
  };
  return shape.empty() ? "scalar" : llvm::join(llvm::map_range(shape, text), "x");
}

std::string kernelName(GroupOp group, unsigned number) {
  Operation *anchor = group.anchor();
  return llvm::formatv("kernel_{0}_{1}", number, anchor ? anchor->getName().stripDialect() : "map");
}

KernelBuilder::KernelBuilder(GroupOp group, Block &entry, StringRef name, const Tuning &tuning,
                             bool hasFma)
    : Emitter(entry.getParentOp()->getLoc(), &entry), group(group), launch{.kernel = name.str()},
      tuning(tuning), hasFma(hasFma) {}

void KernelBuilder::reportUnless(Value inRange) {
  launch.checksIndices = true;
  unless(inRange, [&] { raiseFlag(); });
}

void KernelBuilder::unless(Value condition, function_ref<void()> body) {
  when(arith::XOrIOp::create(*this, condition, emitNumber(*this, getI1Type(), 1)), body);
}

int64_t KernelBuilder::widthOf(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

VectorType KernelBuilder::vectorOf(Type element, int64_t count) {
  return VectorType::get(count, scalarTypeOf(element));
}

Value KernelBuilder::splat(TypedAttr value, int64_t count) {
  return arith::ConstantOp::create(
      *this, DenseElementsAttr::get(vectorOf(value.getType(), count), Attribute(value)));
}

Value KernelBuilder::splat(double value, Type element, int64_t count) {
  return emitNumber(*this, vectorOf(element, count), value);
}

Value KernelBuilder::broadcast(Value value, int64_t count) {
  if (isa<VectorType>(value.getType())) {
    if (widthOf(value) == count)
      return value;
    value = scalarOf(value);
  }
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return splat(constant.getValue(), count);
  return vector::BroadcastOp::create(*this, vectorOf(value.getType(), count), value);
}

Value KernelBuilder::firstLanes(Value vector, int64_t count) {
  return widthOf(vector) == count ? vector : pickLanes(vector, 0, count);
}

Value KernelBuilder::pickLanes(Value vector, int64_t first, int64_t count, int64_t stride) {
  auto picks =
      llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) { return first + (lane * stride); });
  return vector::ShuffleOp::create(*this, vector, vector, picks);
}

Value KernelBuilder::scalarOf(Value vector) { return vector::ExtractOp::create(*this, vector, 0); }

Value KernelBuilder::multiplyAdd(Value a, Value b, Value addend) {
  Type element = getElementTypeOrSelf(a);
  if (hasFma && element.isFloat())
    return vector::FMAOp::create(*this, a, b, addend);
  Value product = emitBinary(*this, BinaryKind::Mul, element, a, b);
  return emitBinary(*this, BinaryKind::Add, element, product, addend);
}

Value KernelBuilder::reciprocal(Value x) {
  return arith::DivFOp::create(*this, emitNumber(*this, x.getType(), 1), x);
}

Value KernelBuilder::dividedByCount(Value total, Type element, const Extent &count) {
  Value divisor = emitCast(*this, valueOf(count), getI64Type(), element);
  return emitBinary(*this, BinaryKind::Div, element, total, broadcast(divisor, widthOf(total)));
}

Buffer KernelBuilder::advanced(const Buffer &buffer, const Extent &elements) {
  return {advance(buffer.base, elements * bytesPerElement(buffer.element)), buffer.element,
          alignmentAfter(buffer, largestFactor(elements, buffer.alignment))};
}

Buffer KernelBuilder::shifted(const Buffer &buffer, Value elements) {
  if (!elements)
    return buffer;
  Value size = valueOf(bytesPerElement(buffer.element));
  return {advance(buffer.base, arith::MulIOp::create(*this, elements, size)), buffer.element,
          alignmentAfter(buffer, factorOf(elements))};
}

Value KernelBuilder::read(const Buffer &buffer, const Extent &offset, int64_t count) {
  Buffer place = advanced(buffer, offset);
  if (!buffer.element.isInteger(1))
    return load(place.base, vectorOf(buffer.element, count), place.alignment);
  Value bytes = load(place.base, vectorOf(getI8Type(), count), place.alignment);
  return emitCast(*this, bytes, getI8Type(), buffer.element);
}

void KernelBuilder::write(const Buffer &buffer, const Extent &offset, Value vector) {
  if (buffer.element.isInteger(1))
    vector = emitCast(*this, vector, buffer.element, getI8Type());
  // LLVM 22 for AArch64 stores the wrong bytes when three 64-bit lanes are truncated to 8 bits.
  if (vector.getType() == vectorOf(getI8Type(), 3)) {
    store(advanced(buffer, offset + 2).base, vector::ExtractOp::create(*this, vector, 2));
    vector = firstLanes(vector, 2);
  }
  Buffer place = advanced(buffer, offset);
  store(place.base, vector, place.alignment);
}

} // namespace ingot
