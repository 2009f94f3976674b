#include "compiler/import/Ordered.h"

using namespace mlir;

namespace ingot {

Value flip(IdiomBuilder &b, Value x, int64_t axis) {
  Shape shape = shapeOf(x);
  if (provablyAtMost(shape[axis], 1))
    return x;
  Shape starts(shape.size(), 0);
  Axes steps(shape.size(), 1);
  starts[axis] = shape[axis] - 1;
  steps[axis] = -1;
  return b.slice(x, starts, steps, shape);
}

Value shiftOn(IdiomBuilder &b, Value x, int64_t axis, double fill) {
  Shape low(rankOf(x), 0);
  Shape high = low;
  low[axis] = 1;
  high[axis] = -1;
  return b.pad(x, low, high, b.like(x, fill));
}

Value runningTotal(IdiomBuilder &b, BinaryKind kind, Value x, int64_t axis, bool exclusive,
                   bool reverse) {
  Value totals = b.cumulate(kind, reverse ? flip(b, x, axis) : x, axis);
  if (exclusive)
    totals = shiftOn(b, totals, axis, kind == BinaryKind::Mul ? 1 : 0);
  return reverse ? flip(b, totals, axis) : totals;
}

void requireWithin(IdiomBuilder &b, RuntimeSizes &sizes, Value x, const Extent &most,
                   const Twine &what) {
  if (!elementOf(x).isInteger() || elementOf(x).isInteger(1))
    throw ShapeError("the {0} are {1}, but must be integers", what.str(),
                     elementName(elementOf(x)));
  Type i64 = b.builder.getI64Type();
  x = b.cast(x, i64);
  Value isOutside = b.compare(CompareKind::Ne, x, b.clamp(x, b.size(0), b.size(most)));
  Value count = b.reduceOver(ReduceKind::Sum, b.cast(isOutside, i64), axisRange(0, rankOf(x)));
  b.requireAtMost(sizes.bind(b, b.onlyElement(count), 0, Signs::NeverNegative), 0,
                  "the " + what + " must lie from 0 to " + most.str());
}

Value reverseSequences(IdiomBuilder &b, RuntimeSizes &sizes, Value x, Value lengths,
                       int64_t batchAxis, int64_t timeAxis) {
  Shape shape = shapeOf(x);
  requireWithin(b, sizes, lengths, shape[timeAxis], "sequence lengths");
  lengths = b.along(b.cast(lengths, b.builder.getI64Type()), batchAxis, rankOf(x));
  b.requireEqual(shapeOf(lengths)[batchAxis], shape[batchAxis],
                 "the numbers of lengths and of sequences");
  Value step = b.positions(shape, timeAxis);
  Value mirrored = b.sub(b.sub(lengths, b.size(1)), step);
  Axes sources = indexedOn(timeAxis, rankOf(x));
  return b.gather(x, b.select(b.compare(CompareKind::Lt, step, lengths), mirrored, step), sources,
                  shape);
}

Tensors repeat(IdiomBuilder &b, RuntimeSizes &sizes, const Extent &count, ValueRange initial,
               function_ref<Tensors(const Extent &, ValueRange)> body) {
  if (count == 1) {
    Tensors results = body(0, initial);
    for (Value &stacked : llvm::drop_begin(results, initial.size()))
      stacked = b.insertAxis(stacked, 0);
    return results;
  }

  OpBuilder &builder = b.builder;
  Extent round = sizes.fresh(b.loc);
  Value always = b.scalar(1, builder.getI1Type());
  // The results' types are known only once the body is built.
  auto draft = WhileOp::create(builder, b.loc, TypeRange(), always, initial,
                               ExtentAttr::get(builder.getContext(), count),
                               builder.getStringAttr(*round.asDimension()));
  SmallVector<Type> types(initial.getTypes());
  {
    OpBuilder::InsertionGuard guard(builder);
    RuntimeSizes::Region region(sizes);
    Block *block = builder.createBlock(&draft.getRegion(), {}, types,
                                       SmallVector<Location>(types.size(), b.loc));
    Tensors yielded = body(round, block->getArguments());
    for (Value stacked : llvm::drop_begin(yielded, initial.size())) {
      Shape shape = shapeOf(stacked);
      shape.insert(shape.begin(), count);
      types.push_back(tensorType(shape, elementOf(stacked)));
    }
    yielded.insert(yielded.begin(), always);
    YieldOp::create(builder, b.loc, yielded);
  }
  auto loop = WhileOp::create(builder, b.loc, types, always, initial, draft.getLimitAttr(),
                              draft.getRoundAttr());
  loop.getRegion().takeBody(draft.getRegion());
  draft.erase();
  return loop.getResults();
}

Value rowAt(IdiomBuilder &b, Value x, const Extent &position) {
  // A loop of no rounds still has a body, which has to be valid.
  Shape shape = shapeOf(x);
  if (shape.front() == 0)
    return b.broadcast(b.like(x, 0), ArrayRef(shape).drop_front());
  return b.dropAxes(GraphBuilder(b.builder, b.loc).sliceAxis(x, 0, position, 1), 0);
}

} // namespace ingot
