#include "compiler/transforms/LayoutIsland.h"

#include "dialects/GraphBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace ingot {
namespace {

/// What a dimension counts as when costs are compared.
constexpr int64_t nominalDimension = 64;

bool worksInAnyLayout(Operation *op) {
  if (auto gather = dyn_cast<GatherOp>(op))
    return rankOf(gather.getInput()) == rankOf(gather);
  return op->hasTrait<Elementwise>() || isa<BroadcastOp, ConcatOp, PadOp, ReduceOp, SliceOp>(op);
}

MutableArrayRef<OpOperand> laidOutOperands(Operation *op) {
  return op->getOpOperands().drop_back(isa<PadOp>(op) ? 1 : 0);
}

double elementsMoved(ArrayRef<Extent> shape, ArrayRef<int64_t> perm) {
  if (!movesElements(shape, perm))
    return 0;
  double count = 1;
  for (const Extent &extent : shape) {
    Extent nominal = extent.substitute([](const Atom &) { return Extent(nominalDimension); });
    count *= static_cast<double>(std::max<int64_t>(nominal.constant().value_or(1), 1));
  }
  return count;
}

double elementsMoved(TransposeOp op) { return elementsMoved(shapeOf(op.getInput()), op.getPerm()); }

/// The transpose that `user` is, or that alone follows it if it only changes unit axes.
TransposeOp transposeAt(Operation *user) {
  if (auto reshape = dyn_cast<ReshapeOp>(user);
      reshape && reshape->hasOneUse() && onlyChangesUnitAxes(reshape))
    user = *reshape->user_begin();
  return dyn_cast<TransposeOp>(user);
}

TransposeOp findTranspose(Value input, ArrayRef<int64_t> perm, Block *block) {
  for (Operation *user : input.getUsers())
    if (auto op = dyn_cast<TransposeOp>(user);
        op && op.getPerm() == perm && op->getBlock() == block)
      return op;
  return {};
}

Type transposedType(Value tensor, ArrayRef<int64_t> perm) {
  return tensorType(applyPermutation(ArrayRef(shapeOf(tensor)), perm), elementOf(tensor));
}

void renumberAxes(GatherOp gather, ArrayRef<int64_t> perm, ArrayRef<int64_t> inverse) {
  ArrayRef<int64_t> old = gather.getSources();
  SmallVector<int64_t> sources;
  SmallVector<Value> indices;
  for (int64_t axis : inverse) {
    sources.push_back(old[axis] < 0 ? -1 : perm[old[axis]]);
    if (old[axis] < 0)
      indices.push_back(gather.getIndices()[llvm::count(old.take_front(axis), -1)]);
  }
  gather.setSources(sources);
  gather.getIndicesMutable().assign(indices);
}

/// Changes the attributes and the result type of `op`, so that its axis `i` is now `perm[i]`.
void renumberAxes(Operation *op, ArrayRef<int64_t> perm, ArrayRef<int64_t> inverse) {
  auto attribute = [&](ArrayRef<Extent> extents) {
    return ExtentsAttr::get(op->getContext(), Shape(applyPermutation(extents, inverse)));
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ConcatOp concat) { concat.setAxis(perm[concat.getAxis()]); })
      .Case([&](GatherOp gather) { renumberAxes(gather, perm, inverse); })
      .Case([&](PadOp pad) {
        pad.setLowAttr(attribute(pad.getLow()));
        pad.setHighAttr(attribute(pad.getHigh()));
      })
      .Case([&](ReduceOp reduce) {
        auto axes = llvm::map_to_vector(reduce.getAxes(), [&](int64_t axis) { return perm[axis]; });
        llvm::sort(axes);
        reduce.setAxes(axes);
      })
      .Case([&](SliceOp slice) {
        slice.setStartsAttr(attribute(slice.getStarts()));
        slice.setSteps(applyPermutation(slice.getSteps(), inverse));
      });
  Value result = op->getResult(0);
  result.setType(transposedType(result, inverse));
}

} // namespace

std::vector<LayoutIsland> LayoutIsland::findAll(ModuleOp module, ParameterAnalysis &parameters) {
  llvm::EquivalenceClasses<Operation *> connected;
  SmallVector<Operation *> members;
  module.walk([&](Operation *op) {
    if (!worksInAnyLayout(op) || parameters.isParameterOnly(op->getResult(0)))
      return;
    members.push_back(op);
    connected.insert(op);
    for (OpOperand &operand : laidOutOperands(op))
      if (Operation *producer = operand.get().getDefiningOp();
          producer && connected.contains(producer) && producer->getBlock() == op->getBlock())
        connected.unionSets(producer, op);
  });

  std::vector<LayoutIsland> islands;
  DenseMap<Operation *, size_t> numbers;
  for (Operation *op : members) {
    auto [number, isNew] = numbers.try_emplace(connected.getLeaderValue(op), islands.size());
    if (isNew)
      islands.push_back(LayoutIsland(parameters));
    islands[number->second].ops.insert(op);
  }
  return islands;
}

SetVector<Value> LayoutIsland::inputs() const {
  SetVector<Value> values;
  for (Operation *op : ops)
    for (OpOperand &operand : laidOutOperands(op))
      if (!ops.contains(operand.get().getDefiningOp()))
        values.insert(operand.get());
  return values;
}

double LayoutIsland::costOfInput(Value input, ArrayRef<int64_t> inverse) const {
  if (parameters->isParameterOnly(input))
    return 0;
  auto servesOnlyIsland = [&](Operation *op) {
    return llvm::all_of(op->getUsers(), [&](Operation *user) { return ops.contains(user); });
  };
  auto transpose = input.getDefiningOp<TransposeOp>();
  if (!transpose) {
    TransposeOp existing = findTranspose(input, inverse, ops.front()->getBlock());
    return existing && !servesOnlyIsland(existing) ? 0 : elementsMoved(shapeOf(input), inverse);
  }
  // One that leads from the island back into it stays, whatever its other end is credited with.
  if (ops.contains(transpose.getInput().getDefiningOp()))
    return elementsMoved(transpose) * (servesOnlyIsland(transpose) ? 1 : 2);
  return elementsMoved(shapeOf(transpose.getInput()),
                       applyPermutation(transpose.getPerm(), inverse)) -
         (servesOnlyIsland(transpose) ? elementsMoved(transpose) : 0);
}

double LayoutIsland::costOfResult(Value result, ArrayRef<int64_t> perm) const {
  auto shapeBefore = [](Value tensor, ArrayRef<int64_t> sunk) {
    return applyPermutation(ArrayRef(shapeOf(tensor)), invertPermutationVector(sunk));
  };
  double cost = 0;
  bool needsOldLayout = false;
  for (Operation *user : result.getUsers()) {
    TransposeOp next = transposeAt(user);
    if (!next) {
      needsOldLayout |= !ops.contains(user);
      continue;
    }
    Permutation sunk =
        next == user ? Permutation(perm) : permutationAfter(cast<ReshapeOp>(user), perm);
    cost += elementsMoved(shapeBefore(next.getInput(), sunk),
                          applyPermutation(ArrayRef(sunk), next.getPerm())) -
            elementsMoved(next);
  }
  return cost + (needsOldLayout ? elementsMoved(shapeBefore(result, perm), perm) : 0);
}

std::optional<Permutation> LayoutIsland::bestToSink() const {
  SetVector<Value> values = inputs();
  SetVector<ArrayRef<int64_t>> candidates;
  for (Value input : values)
    if (auto transpose = input.getDefiningOp<TransposeOp>();
        transpose && !parameters->isParameterOnly(input))
      candidates.insert(transpose.getPerm());

  std::optional<Permutation> best;
  double least = 0;
  for (ArrayRef<int64_t> perm : candidates) {
    Permutation inverse = invertPermutationVector(perm);
    double cost = 0;
    for (Value input : values)
      cost += costOfInput(input, inverse);
    for (Operation *op : ops)
      cost += costOfResult(op->getResult(0), perm);
    if (cost < least || (cost == least && !best)) {
      least = cost;
      best.emplace(perm);
    }
  }
  return best;
}

SmallVector<Operation *> LayoutIsland::sink(ArrayRef<int64_t> perm) {
  OpBuilder builder(ops.front());
  SetVector<Operation *> around;
  for (Operation *op : ops) {
    builder.setInsertionPointAfter(op);
    Value result = op->getResult(0);
    TransposeOp shared;
    for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(op->getUses()))) {
      Operation *user = use->getOwner();
      if (ops.contains(user))
        continue;
      // A transpose that is about to merge has one user, so that it can pass a reshape.
      TransposeOp own;
      TransposeOp &back = transposeAt(user) ? own : shared;
      if (!back)
        back = TransposeOp::create(builder, op->getLoc(), result.getType(), result, perm);
      use->set(back);
      around.insert(back);
      if (isa<ReshapeOp, TransposeOp>(user))
        around.insert(user);
    }
  }

  Permutation inverse = invertPermutationVector(perm);
  DenseMap<Value, TransposeOp> converted;
  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    for (OpOperand &operand : laidOutOperands(op)) {
      Value input = operand.get();
      if (ops.contains(input.getDefiningOp()))
        continue;
      TransposeOp &source = converted[input];
      if (!source)
        source = findTranspose(input, inverse, op->getBlock());
      if (!source)
        source = TransposeOp::create(builder, op->getLoc(), transposedType(input, inverse), input,
                                     inverse);
      if (op->isBeforeInBlock(source))
        source->moveBefore(op);
      operand.set(source);
      around.insert(source);
    }
    renumberAxes(op, perm, inverse);
  }
  return llvm::to_vector(around);
}

} // namespace ingot
