#include "compiler/import/StateGraph.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {
namespace {

/// Where `axis` of the operand lies in the result, if `op` keeps it whole.
std::optional<int64_t> axisAfter(Operation *op, int64_t axis) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return invertPermutationVector(transpose.getPerm())[axis];
  if (isa<CastOp>(op))
    return axis;
  Shape from = shapeOf(op->getOperand(0));
  Shape to = shapeOf(op->getResult(0));
  for (auto [position, extent] : llvm::enumerate(to))
    if (extent == from[axis] &&
        product(ArrayRef(to).take_front(position)) == product(ArrayRef(from).take_front(axis)))
      return position;
  return std::nullopt;
}

/// Whether casting to `wide` and back changes nothing.
bool holdsAllOf(Type wide, Type narrow) {
  if (isa<FloatType>(wide) != isa<FloatType>(narrow))
    return false;
  return wide.getIntOrFloatBitWidth() > narrow.getIntOrFloatBitWidth();
}

/// Does to a part of a concatenation what `op` does to the whole. An op that undoes another folds.
Value applyToPart(GraphBuilder &b, Operation *op, Value part, int64_t axis, int64_t newAxis) {
  Value whole = op->getResult(0);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return b.transpose(part, transpose.getPerm());
  if (isa<ReshapeOp>(op)) {
    Shape shape = shapeOf(whole);
    shape[newAxis] = shapeOf(part)[axis];
    return b.reshape(part, shape);
  }
  auto cast = part.getDefiningOp<CastOp>();
  if (cast && elementOf(cast.getInput()) == elementOf(whole) &&
      holdsAllOf(elementOf(part), elementOf(whole)))
    return cast.getInput();
  return b.cast(part, elementOf(whole));
}

bool usesOnlyArguments(Value tensor) {
  Block *body = tensor.getParentBlock();
  bool only = true;
  for (const Extent &extent : shapeOf(tensor))
    extent.walk([&](const Atom &atom) {
      only &= !atom.isSymbol() || llvm::any_of(body->getArgumentTypes(), [&](Type type) {
        return llvm::is_contained(shapeOf(type), Extent(atom));
      });
    });
  return only;
}

std::optional<Extent> inTermsOf(const llvm::StringMap<Extent> &known, const Extent &extent) {
  bool isKnown = true;
  Extent value = extent.substitute([&](const Atom &atom) {
    isKnown &= known.contains(atom.name);
    return known.lookup(atom.name);
  });
  return isKnown ? std::optional(value) : std::nullopt;
}

} // namespace

std::optional<Growth> findGrowth(Value present, Value next) {
  Growth growth;
  for (; isa_and_nonnull<ReshapeOp, TransposeOp, CastOp>(next.getDefiningOp());
       next = next.getDefiningOp()->getOperand(0)) {
    // The path is followed again before the concatenation, where later dimensions have no value.
    if (next.getDefiningOp<ReshapeOp>() && !usesOnlyArguments(next))
      return std::nullopt;
    growth.path.insert(growth.path.begin(), next.getDefiningOp());
  }
  growth.concat = next.getDefiningOp<ConcatOp>();
  if (!growth.concat || growth.concat.getInputs().size() < 2)
    return std::nullopt;

  OpBuilder builder(growth.concat);
  GraphBuilder b(builder, growth.concat.getLoc());
  growth.axis = static_cast<int64_t>(growth.concat.getAxis());
  auto spelledAsWhole = [&](Value part) {
    Shape shape = shapeOf(next);
    shape[growth.axis] = shapeOf(part)[growth.axis];
    return b.reshape(part, shape);
  };
  Value head = growth.concat.getInputs().front();
  growth.tail = spelledAsWhole(b.concat(growth.concat.getInputs().drop_front(), growth.axis));
  for (Operation *op : growth.path) {
    std::optional<int64_t> axis = axisAfter(op, growth.axis);
    if (!axis)
      return std::nullopt;
    head = applyToPart(b, op, head, growth.axis, *axis);
    growth.tail = applyToPart(b, op, growth.tail, growth.axis, *axis);
    growth.axis = *axis;
  }
  // A reshape may only spell equal extents in another way. The append checks that they are.
  if (auto reshape = head.getDefiningOp<ReshapeOp>())
    head = reshape.getInput();
  if (head != present || rankOf(present) != rankOf(growth.tail))
    return std::nullopt;
  Extent length = shapeOf(present)[growth.axis];
  if (length.isConstant() ||
      length != shapeOf(growth.concat.getInputs().front())[growth.concat.getAxis()])
    return std::nullopt;
  return growth;
}

void readGrown(GraphBuilder &b, const Growth &growth, Value grown) {
  for (Operation *op : llvm::reverse(growth.path)) {
    op->getResult(0).replaceAllUsesWith(grown);
    // What is read before a cast has not been rounded as the state is.
    if (isa<CastOp>(op))
      return;
    auto transpose = dyn_cast<TransposeOp>(op);
    grown = transpose ? b.transpose(grown, invertPermutationVector(transpose.getPerm()))
                      : b.reshape(grown, shapeOf(op->getOperand(0)));
  }
  growth.concat->getResult(0).replaceAllUsesWith(grown);
}

std::optional<Extent> freshExtent(func::FuncOp entry, const Extent &dimension,
                                  const std::optional<Extent> &written,
                                  const llvm::StringMap<Extent> &known) {
  if (written && *written != dimension) {
    const Atom *atom = written->asAtom();
    bool isBroadcast = atom && atom->kind == Atom::Broadcast;
    if (!isBroadcast && written->uses(dimension))
      return 0;
    if (std::optional<Extent> value = inTermsOf(known, written->substitute(dimension, 1)))
      return value;
  }
  // A check that ties it to a sum, as `total == past + new` does, is there to catch a mistake.
  std::optional<Extent> value;
  entry.walk([&](RequireOp check) {
    for (const Extent &other : {dimension - check.getZero(), dimension + check.getZero()})
      if (!value && (other.constant() >= 0 || other.asDimension()))
        value = inTermsOf(known, other);
  });
  return value;
}

} // namespace ingot
