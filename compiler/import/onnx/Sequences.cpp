// Operators on sequences and optional values.
#include "compiler/import/Indexing.h"
#include "compiler/import/Regions.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"
#include "dialects/SmallTensor.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// A position below `end`, of which a negative one counts back from `count`.
Extent position(Node &n, size_t input, const Extent &count, const Extent &end,
                const Extent &fallback) {
  Extent index = fallback;
  if (n.optionalInput(input)) {
    Value given = n.cast(n.onlyElement(n.input(input)), n.builder.getI64Type());
    if (std::optional<Extent> known = n.partlyKnown(input, "position").front())
      index = fromStart(*known, count);
    else
      index = n.bindSize(n.select(n.compare(CompareKind::Lt, given, n.size(0)),
                                  n.add(given, n.size(count)), given));
  }
  n.requireAtMost(0, index, "the position is outside the sequence");
  n.requireAtMost(index + 1, end, "the position is outside the sequence");
  return index;
}

Value construct(Node &n) {
  commonElement(n.allInputs());
  return Sequence(n, n.allInputs()).asValue();
}

Value at(Node &n) {
  Sequence sequence = Sequence::of(n, n.anyInput(0));
  n.input(1);
  return sequence.at(position(n, 1, sequence.count(), sequence.count(), 0), n.sizes());
}

Value insert(Node &n) {
  Sequence sequence = Sequence::of(n, n.anyInput(0));
  Extent count = sequence.count();
  sequence.insert(position(n, 2, count, count + 1, count), n.input(1));
  return sequence.asValue();
}

Value erase(Node &n) {
  Sequence sequence = Sequence::of(n, n.anyInput(0));
  Extent count = sequence.count();
  sequence.erase(position(n, 1, count, count, count - 1));
  return sequence.asValue();
}

/// Parts of `x` that start at `starts`, are as long as `lengths`, and are padded to `longest`.
Sequence raggedParts(Node &n, Value x, int64_t axis, Value starts, Value lengths,
                     const Extent &longest) {
  Value indices = n.add(n.insertAxis(starts, 1), n.iota(longest));
  indices = n.binary(BinaryKind::Min, indices, n.size(shapeOf(x)[axis] - 1));
  Values perAxis(rankOf(x));
  perAxis[axis] = lengths;
  return {n, n.moveAxis(n.take(x, axis, indices), axis, 0), perAxis};
}

Sequence partsOfLengths(Node &n, Value x, int64_t axis) {
  if (hasAtMost(n.input(1).getType(), smallTensorLimit))
    return {n, listedParts(n, x, axis, n.knownExtents(1, "split"))};
  Value lengths = n.cast(n.input(1), n.builder.getI64Type());
  auto total = [&](ReduceKind kind) { return n.reduce(kind, lengths, {0}); };
  n.requireEqual(n.bindSize(n.binary(BinaryKind::Min, total(ReduceKind::Min), n.size(0))), 0,
                 "the least of 0 and the lengths, and 0");
  n.requireEqual(n.bindSize(total(ReduceKind::Sum)), shapeOf(x)[axis],
                 "the sum of the parts and the extent that is split");
  Value starts = n.sub(n.cumulate(BinaryKind::Add, lengths, 0), lengths);
  return raggedParts(n, x, axis, starts, lengths,
                     n.bindSize(n.unary(UnaryKind::Relu, total(ReduceKind::Max))));
}

/// Only the last part may be shorter.
Sequence partsOfSize(Node &n, Value x, int64_t axis, const Extent &size) {
  n.requireAtMost(1, size, "the parts cannot be empty");
  Extent extent = shapeOf(x)[axis];
  Extent count = ceilDiv(extent, size);
  if (count.isConstant() && provablyAtMost(count, smallTensorLimit)) {
    Shape sizes;
    for (int64_t part : llvm::seq(*count.constant()))
      sizes.push_back(minOf(size, extent - part * size));
    return {n, listedParts(n, x, axis, sizes)};
  }
  if (count * size == extent)
    return {n, n.moveAxis(n.reshape(x, replaceAxis(shapeOf(x), axis, {count, size})), axis, 0),
            Values(rankOf(x))};
  Value starts = n.mul(n.iota(count), n.size(size));
  Value lengths = n.binary(BinaryKind::Min, n.sub(n.size(extent), starts), n.size(size));
  return raggedParts(n, x, axis, starts, lengths, minOf(size, extent));
}

Sequence split(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.integer("axis", 0), rankOf(x));
  bool keepsAxis = n.flag("keepdims", true);
  if (!n.optionalInput(1))
    return keepsAxis ? partsOfSize(n, x, axis, 1)
                     : Sequence(n, n.moveAxis(x, axis, 0), Values(rankOf(x) - 1));
  if (rankOf(n.inputOfRank(1, 0, 1)) == 1)
    return partsOfLengths(n, x, axis);
  return partsOfSize(n, x, axis, n.knownExtents(1, "split").front());
}

bool hasElement(Node &n) { return n.anyInput(0) && !isAbsent(n.anyInput(0)); }

} // namespace

void addSequences(OperatorTable &table) {
  table.add("ConcatFromSequence", 11, [](Node &n) {
    return Sequence::of(n, n.anyInput(0)).concat(n.integer("axis"), n.flag("new_axis"), n.sizes());
  });
  table.add("SequenceAt", 11, at);
  table.add("SequenceConstruct", 11, construct);
  table.add("SequenceEmpty", 11, [](Node &n) {
    n.ignore({"dtype"});
    return Sequence(n, {}).asValue();
  });
  table.add("SequenceErase", 11, erase);
  table.add("SequenceInsert", 11, insert);
  table.add("SequenceLength", 11,
            [](Node &n) { return n.size(Sequence::of(n, n.anyInput(0)).count()); });
  table.add("SplitToSequence", 11, [](Node &n) { return split(n).asValue(); });

  table.add("Optional", 15, [](Node &n) {
    n.ignore({"type"});
    return hasElement(n) ? n.anyInput(0) : absentValue(n);
  });
  table.add("OptionalGetElement", 15, [](Node &n) {
    if (!hasElement(n))
      throw ShapeError("the optional is empty");
    return n.anyInput(0);
  });
  table.add("OptionalHasElement", 15,
            [](Node &n) { return n.scalar(hasElement(n) ? 1 : 0, n.builder.getI1Type()); });
}

} // namespace ingot::onnx
