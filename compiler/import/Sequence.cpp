#include "compiler/import/Sequence.h"

using namespace mlir;

namespace ingot {
namespace {

/// On the placeholder of a stack: the axes that its further operands give the lengths of.
constexpr llvm::StringLiteral raggedAttribute = "ragged";

} // namespace

Sequence Sequence::of(IdiomBuilder &builder, Value value) {
  if (!value || !holds(value))
    throw ShapeError("expected a sequence");
  Operation *op = value.getDefiningOp();
  auto ragged = op->getAttrOfType<DenseI64ArrayAttr>(raggedAttribute);
  if (!ragged)
    return {builder, Values(op->getOperands())};
  Values lengths(rankOf(op->getOperand(0)) - 1);
  for (auto [axis, vector] : llvm::zip(ragged.asArrayRef(), op->getOperands().drop_front()))
    lengths[axis] = vector;
  return {builder, op->getOperand(0), lengths};
}

Value Sequence::asValue() const {
  Values tensors = stack ? Values{stack} : items;
  Axes ragged;
  for (auto [axis, vector] : llvm::enumerate(lengths)) {
    if (!vector)
      continue;
    ragged.push_back(static_cast<int64_t>(axis));
    tensors.push_back(vector);
  }
  auto op =
      UnrealizedConversionCastOp::create(b.builder, b.loc, b.builder.getTupleType({}), tensors);
  if (stack)
    op->setAttr(raggedAttribute, b.builder.getDenseI64ArrayAttr(ragged));
  return op.getResult(0);
}

Extent Sequence::count() const { return stack ? shapeOf(stack)[0] : Extent(std::ssize(items)); }

Shape Sequence::itemShape() const {
  return stack ? replaceAxis(shapeOf(stack), 0, {}) : shapeOf(items.front());
}

void Sequence::makeRagged(size_t axis) {
  if (!lengths[axis])
    lengths[axis] = b.broadcast(b.size(itemShape()[axis]), {count()});
}

void Sequence::append(Sequence other) {
  if (other.lengths.size() != lengths.size())
    throw ShapeError("a sequence that changes or is indexed at run time must hold one rank, but "
                     "this has {0} and {1}",
                     lengths.size(), other.lengths.size());
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    Extent largest = maxOf(itemShape()[axis], other.itemShape()[axis]);
    if (!lengths[axis] && !other.lengths[axis] && itemShape()[axis] == other.itemShape()[axis])
      continue;
    for (Sequence *side : {this, &other}) {
      side->makeRagged(axis);
      Shape none(lengths.size() + 1, 0);
      side->stack = b.pad(
          side->stack, none,
          replaceAxis(none, static_cast<int64_t>(axis) + 1, {largest - side->itemShape()[axis]}));
    }
    lengths[axis] = b.concat({lengths[axis], other.lengths[axis]}, 0);
  }
  stack = b.concat({stack, other.stack}, 0);
}

void Sequence::stackItems() {
  if (stack)
    return;
  if (items.empty())
    throw ShapeError("the sequence is empty");
  Values rows =
      llvm::map_to_vector(std::exchange(items, {}), [&](Value x) { return b.insertAxis(x, 0); });
  bool areAlike = llvm::all_equal(ValueRange(rows).getTypes());
  stack = areAlike ? b.concat(rows, 0) : rows.front();
  lengths.resize(rankOf(stack) - 1);
  if (!areAlike)
    for (Value row : llvm::drop_begin(rows))
      append({b, row, Values(rankOf(row) - 1)});
}

Sequence Sequence::part(const Extent &first, const Extent &end) const {
  auto cut = [&](Value x) { return x ? b.sliceAxis(x, 0, first, end - first) : x; };
  return {b, cut(stack), llvm::map_to_vector(lengths, cut)};
}

Value Sequence::at(const Extent &position, RuntimeSizes &sizes) const {
  if (!stack && position.isConstant())
    return items[*position.constant()];
  Sequence stacked = *this;
  stacked.stackItems();
  Sequence one = stacked.part(position, position + 1);
  Value item = b.dropAxes(one.stack, {0});
  for (auto [axis, length] : llvm::enumerate(one.lengths))
    if (length)
      item = b.sliceAxis(item, static_cast<int64_t>(axis), 0,
                         sizes.bind(b, length, 0, Signs::NeverNegative));
  return item;
}

void Sequence::insert(const Extent &position, Value item) {
  if (!stack && (position.isConstant() || items.empty())) {
    items.insert(items.begin() + position.constant().value_or(0), item);
    return;
  }
  stackItems();
  Sequence joined = part(0, position);
  joined.append({b, b.insertAxis(item, 0), Values(rankOf(item))});
  if (position != count())
    joined.append(part(position, count()));
  stack = joined.stack;
  lengths = joined.lengths;
}

void Sequence::put(const Extent &position, Value item) {
  if (position == count() || (!stack && items.empty()))
    return insert(count(), item);
  if (!stack && position.isConstant()) {
    items[*position.constant()] = item;
    return;
  }
  stackItems();
  Sequence rest = part(minOf(position + 1, count()), count());
  Sequence joined = part(0, position);
  joined.insert(position, item);
  joined.append(rest);
  stack = joined.stack;
  lengths = joined.lengths;
}

Value Sequence::extentsOn(int64_t axis) const {
  Sequence stacked = *this;
  stacked.stackItems();
  axis = resolveAxis(axis, std::ssize(stacked.lengths));
  stacked.makeRagged(axis);
  return stacked.lengths[axis];
}

void Sequence::erase(const Extent &position) {
  if (!stack && position.isConstant()) {
    items.erase(items.begin() + *position.constant());
    return;
  }
  stackItems();
  Sequence joined = part(0, position);
  joined.append(part(position + 1, count()));
  stack = joined.stack;
  lengths = joined.lengths;
}

Value Sequence::concat(int64_t axis, bool isNewAxis, RuntimeSizes &sizes) const {
  b.requireAtMost(1, count(), "an empty sequence cannot be joined");
  axis = resolveAxis(axis, std::ssize(itemShape()) + (isNewAxis ? 1 : 0));
  if (!stack)
    return b.concat(llvm::map_to_vector(items,
                                        [&](Value x) {
                                          return isNewAxis && axis <= rankOf(x)
                                                     ? b.insertAxis(x, axis)
                                                     : x;
                                        }),
                    axis);

  auto total = [&](ReduceKind kind, Value vector) {
    return sizes.bind(b, b.reduce(kind, vector, {0}), 0, Signs::NeverNegative);
  };
  Value all = stack;
  for (auto [other, vector] : llvm::enumerate(lengths)) {
    if (!vector || (!isNewAxis && std::cmp_equal(other, axis)))
      continue;
    Extent largest = total(ReduceKind::Max, vector);
    b.requireEqual(total(ReduceKind::Min, vector), largest,
                   "the extents of the sequence's tensors on axis " + Twine(other));
    all = b.sliceAxis(all, static_cast<int64_t>(other) + 1, 0, largest);
  }
  Shape shape = replaceAxis(shapeOf(all), 0, {});
  all = b.moveAxis(all, 0, axis);
  if (isNewAxis)
    return all;
  all = b.reshape(all, replaceAxis(shape, axis, {count() * shape[axis]}));
  if (!lengths[axis])
    return all;
  // A stable sort brings the positions that are not padding to the front.
  Value isPadding =
      b.compare(CompareKind::Ge, b.iota(shape[axis]), b.reshape(lengths[axis], {count(), 1}));
  Value keys = b.cast(b.mergeAxes(isPadding, 0), b.builder.getI32Type());
  return b.take(all, axis,
                b.argsort(keys, total(ReduceKind::Sum, lengths[axis]), /*descending=*/false));
}

bool Sequence::cover(const Sequence &other, const RuntimeSizes::Region &region) {
  if (!stack && !other.stack && items.size() == other.items.size())
    return false;
  bool changed = !stack;
  if (!stack && items.empty()) {
    Shape shape = other.itemShape();
    Axes ragged;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (!region.owns(extent))
        continue;
      extent = 0;
      ragged.push_back(static_cast<int64_t>(axis));
    }
    lengths.resize(shape.size());
    shape.insert(shape.begin(), 0);
    stack = b.broadcast(b.like(other.stack ? other.stack : other.items.front(), 0), shape);
    for (int64_t axis : ragged)
      makeRagged(axis);
  }
  stackItems();
  for (auto [axis, own, others] : llvm::zip(llvm::seq(lengths.size()), lengths, other.lengths)) {
    if (own || !others)
      continue;
    makeRagged(axis);
    changed = true;
  }
  return changed;
}

} // namespace ingot
