#include "lowering/KernelBuilder.h"

#include "lowering/ScalarOps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace mlir;

namespace ingot {
namespace {

/// A number that `extent` is always a multiple of; 0 if it is zero.
int64_t factorOf(const Extent &extent) {
  int64_t factor = 0;
  for (const Extent::Term &term : extent.terms())
    factor = std::gcd(factor, term.coefficient);
  return factor;
}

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
  when(arith::XOrIOp::create(*this, inRange, emitNumber(*this, getI1Type(), 1)),
       [&] { raiseFlag(); });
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
    value = vector::ExtractOp::create(*this, value, 0);
  }
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return splat(constant.getValue(), count);
  return vector::BroadcastOp::create(*this, vectorOf(value.getType(), count), value);
}

Value KernelBuilder::firstLanes(Value vector, int64_t count) {
  if (widthOf(vector) == count)
    return vector;
  return vector::ShuffleOp::create(*this, vector, vector, llvm::to_vector(llvm::seq(count)));
}

Value KernelBuilder::multiplyAdd(Value a, Value b, Value addend) {
  Type element = getElementTypeOrSelf(a);
  if (hasFma && element.isFloat())
    return vector::FMAOp::create(*this, a, b, addend);
  Value product = emitBinary(*this, BinaryKind::Mul, element, a, b);
  return emitBinary(*this, BinaryKind::Add, element, product, addend);
}

Buffer KernelBuilder::advanced(const Buffer &buffer, const Extent &elements) {
  return {advance(buffer.base, elements * bytesPerElement(buffer.element)), buffer.element,
          alignmentAfter(buffer, factorOf(elements))};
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
