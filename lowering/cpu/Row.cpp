#include "lowering/cpu/Row.h"

#include "lowering/ScalarOps.h"

using namespace mlir;

namespace ingot::cpu {

Value Row::readMinus(const Extent &position, const Lanes &lanes, Value total) const {
  Value elements = read(position, lanes);
  return arith::SubFOp::create(k, elements, k.broadcast(total, lanes.count));
}

Value Row::sum(Source term) const {
  auto add = [&](Value a, Value b) -> Value { return arith::AddFOp::create(k, a, b); };
  return k.reduceLanes(length, 2 * k.lanesOf(buffer.element),
                       identityOf(BinaryKind::Add, buffer.element), add, term);
}

Value Row::fillAndFindMax(Source source) const {
  // A NaN may be lost here, since it reaches the sum of exponentials anyway.
  auto larger = [&](Value a, Value b) -> Value {
    return arith::SelectOp::create(k, arith::CmpFOp::create(k, arith::CmpFPredicate::OGT, a, b), a,
                                   b);
  };
  return k.reduceLanes(length, 2 * k.lanesOf(buffer.element),
                       identityOf(BinaryKind::Max, buffer.element), larger,
                       [&](const Extent &position, const Lanes &lanes) {
                         Value value = source(position, lanes);
                         k.write(buffer, position, value);
                         return value;
                       });
}

Value Row::sumExponentials(Value max, bool keep) const {
  return sum([&](const Extent &position, const Lanes &lanes) {
    Value value = math::ExpOp::create(k, readMinus(position, lanes, max));
    if (keep)
      k.write(buffer, position, value);
    return value;
  });
}

} // namespace ingot::cpu
