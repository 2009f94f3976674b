#include "lowering/FusionPlan.h"

#include "lowering/IndexMaps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {
namespace {

/// Bounds the size of a kernel, and the recursion that builds it.
constexpr unsigned longestFusedChain = 48;
/// Each reshape that divides its indices can multiply the size of their formulas.
constexpr unsigned mostDividingReshapes = 4;
constexpr unsigned mostDivisionsInOffset = 64;

unsigned divisionsIn(ArrayRef<Extent> indices) {
  unsigned count = 0;
  for (const Extent &index : indices)
    index.walk([&](const Atom &atom) {
      if (atom.kind != Atom::FloorDiv)
        return;
      bool dividesIndex = false;
      atom.operands[0].walk([&](const Atom &inner) { dividesIndex |= inner.kind == Atom::Index; });
      count += dividesIndex ? 1 : 0;
    });
  return count;
}

/// How many ordinary reshapes that divide their indices `op` counts as.
unsigned dividingReshapesIn(Operation *op) {
  constexpr unsigned ordinaryAtoms = 64;
  if (!isa<ReshapeOp>(op))
    return 0;
  Shape indices = sourceIndices(op, indicesOf(shapeOf(op->getResult(0))));
  unsigned atoms = 0;
  for (const Extent &index : indices)
    index.walk([&](const Atom &) { ++atoms; });
  return divisionsIn(indices) == 0 ? 0 : 1 + (atoms / ordinaryAtoms);
}

bool isFusible(Operation *op) { return op->hasTrait<Elementwise>() || op->hasTrait<Indexing>(); }

/// Then no element is final when it is stored, and no epilogue can run on it.
bool rereadsItsResult(Operation *anchor) { return isa<ScatterOp>(anchor); }

/// Whether reading `op` costs no more than reading its result from memory would.
bool isFreeToRepeat(Operation *op) { return isView(op) || isa<IotaOp, ExtentsOp>(op); }

/// Where the anchor's element lies in `op`'s result, if `op` can run on it there and then.
std::optional<Shape> placeIn(Operation *op, const Epilogue &epilogue) {
  Shape shape = shapeOf(op->getResult(0));
  if (op->hasTrait<Elementwise>()) {
    std::optional<Shape> place;
    for (Value operand : op->getOperands()) {
      auto found = epilogue.places.find(operand);
      if (found == epilogue.places.end())
        continue;
      if (shapeOf(operand) != shape || (place && *place != found->second))
        return std::nullopt;
      place = found->second;
    }
    return place;
  }
  Value input = op->getOperand(0);
  Shape place = epilogue.places.lookup(input);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    place = applyPermutation(ArrayRef(place), transpose.getPerm());
  else if (isa<ReshapeOp>(op))
    place = reshapeIndices(place, shapeOf(input), shape);
  else
    return std::nullopt;
  Extent offset = linearize(place, shape);
  if (divisionsIn(offset) > mostDivisionsInOffset || !epilogue.keepsVectors(offset))
    return std::nullopt;
  return place;
}

} // namespace

bool Epilogue::keepsVectors(const Extent &offset) const {
  if (rereadsItsResult(anchor))
    return false;
  Shape shape = shapeOf(anchor->getResult(0));
  std::optional<size_t> axis = vectorAxis(shape);
  if (!axis)
    return true;
  Extent lane = Extent::index(shape.size(), panelWidth);
  Extent along = Extent::index(shape.size() + 1) * panelWidth + lane;
  return offset.substitute(Extent::index(*axis), along).strideOf(lane) == Extent(1);
}

FusionPlan::FusionPlan(Block &block) : block(block) {
  // Where two anchors meet, as at a residual, the later one takes the ops that join them.
  for (Operation &op : llvm::reverse(block))
    if (op.hasTrait<Anchor>())
      growEpilogue(&op);
  for (Operation &op : llvm::reverse(block)) {
    if (auto product = dyn_cast<PackedMatMulOp>(op))
      planProductInput(product);
    else if (isFusible(&op) && !claimed.contains(&op))
      place(&op);
  }
}

const Epilogue *FusionPlan::epilogueEndingIn(Operation *op) const {
  auto found = epilogues.find(op);
  return found == epilogues.end() ? nullptr : &found->second;
}

void FusionPlan::growEpilogue(Operation *anchor) {
  Epilogue epilogue;
  epilogue.anchor = anchor;
  epilogue.places[anchor->getResult(0)] = indicesOf(shapeOf(anchor->getResult(0)));
  SmallVector<Operation *> waiting;
  if (!rereadsItsResult(anchor))
    llvm::append_range(waiting, anchor->getUsers());
  size_t closed = 0;
  while (!waiting.empty() && epilogue.ops.size() < longestFusedChain &&
         llvm::all_of(waiting, [&](Operation *user) { return user->getBlock() == &block; })) {
    // Taking users in program order means that no other operand can depend on the anchor.
    Operation *next = *llvm::min_element(
        waiting, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    std::optional<Shape> place;
    if (isFusible(next) && !claimed.contains(next))
      place = placeIn(next, epilogue);
    if (!place)
      break;
    epilogue.ops.push_back(next);
    epilogue.places[next->getResult(0)] = *place;
    llvm::erase(waiting, next);
    if (waiting.empty())
      closed = epilogue.ops.size();
    llvm::append_range(waiting, next->getUsers());
  }
  for (Operation *left : ArrayRef(epilogue.ops).drop_front(closed))
    epilogue.places.erase(left->getResult(0));
  epilogue.ops.truncate(closed);
  Operation *last = epilogue.last();
  for (Operation *op : epilogue.ops)
    claimed[op] = last;
  epilogues[last] = std::move(epilogue);
}

/// The tile steps through its left side by constant strides, so it reads through as many views as
/// leave it that.
void FusionPlan::planProductInput(PackedMatMulOp product) {
  Value source = product.getLhs();
  Shape start = indicesOf(shapeOf(source));
  ArrayRef<Extent> depth = ArrayRef(start).take_back(product.getDepthRank());
  Shape indices = start;
  // A dot instruction takes several elements of a row at once.
  bool readsNeighbours = shapeOf(product.getPanels()).back() != panelWidth;
  unsigned count = 0;
  Operation *view = source.getDefiningOp();
  for (unsigned passed = 1; passed <= longestFusedChain && isView(view) &&
                            view->getBlock() == &block && !claimed.contains(view);
       ++passed) {
    indices = sourceIndices(view, indices);
    Value input = view->getOperand(0);
    Extent offset = linearize(indices, shapeOf(input));
    if (divisionsIn(offset) > mostDivisionsInOffset)
      break;
    if (llvm::all_of(depth, [&](const Extent &k) { return offset.strideOf(k).has_value(); }) &&
        (!readsNeighbours || offset.strideOf(depth.back()) == Extent(1)))
      std::tie(count, source) = std::pair(passed, input);
    view = input.getDefiningOp();
  }
  viewCounts[product] = count;
  Operation *producer = source.getDefiningOp();
  if (producer && producer->getBlock() == &block && isFusible(producer) &&
      !claimed.contains(producer))
    stored.insert(producer);
}

bool FusionPlan::readsNothing(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (user->getBlock() != &block)
    return false;
  if (isa<PackedMatMulOp>(user))
    return use.getOperandNumber() == 0;
  return isFusible(user) && !claimed.contains(user) && !isStored(user) && !isInlined(user);
}

std::optional<FusionPlan::Access> FusionPlan::accessThrough(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (user->getBlock() != &block)
    return std::nullopt;
  if (isa<MatMulOp>(user))
    return Access{.path = &use, .repeats = true, .isStaged = true};
  if (isa<AttentionOp>(user)) // Heads share the masks, which follow query, key and value.
    return Access{.path = &use, .repeats = use.getOperandNumber() > 2};
  if (isa<ReduceOp, SoftmaxOp, LayerNormOp, CumulateOp, ScatterOp, ArgSortOp, SuppressOp, ConcatOp>(
          user))
    return Access{.path = &use};
  if (!isFusible(user) || (isa<GatherOp>(user) && use.getOperandNumber() == 0))
    return std::nullopt;

  Operation *root = claimed.lookup(user);
  Access access = isInlined(user) ? inlined.lookup(user) : Access{.path = root ? root : user};
  ++access.depth;
  access.divisions += dividingReshapesIn(user);
  if (!user->hasTrait<Elementwise>() && access.path)
    access.path = &use;
  if (!isa<ReshapeOp, TransposeOp, SliceOp>(user) &&
      !(isa<PadOp>(user) && use.getOperandNumber() == 0))
    access.repeats |= shapeOf(use.get()) != shapeOf(user->getResult(0));
  return access;
}

bool FusionPlan::isCheapToStage(Operation *op) {
  // What hoisting has left of weights is their dequantisation.
  return isa<PadOp, CastOp>(op) ||
         (op->hasTrait<Elementwise>() && parameters.isParameterOnly(op->getResult(0)));
}

void FusionPlan::place(Operation *op) {
  std::optional<Access> merged;
  bool needsMemory = isStored(op);
  for (OpOperand &use : op->getUses()) {
    if (readsNothing(use))
      continue;
    std::optional<Access> access = accessThrough(use);
    if (!access)
      needsMemory = true;
    else if (!merged)
      merged = access;
    else
      merged = Access{merged->path == access->path ? access->path : nullptr,
                      merged->repeats || access->repeats, std::max(merged->depth, access->depth),
                      merged->isStaged && access->isStaged,
                      std::max(merged->divisions, access->divisions)};
  }
  if (!merged && !needsMemory)
    return;
  if (needsMemory || isa<ConcatOp>(op) || merged->depth > longestFusedChain ||
      merged->divisions >= mostDividingReshapes ||
      (!isFreeToRepeat(op) && !(merged->isStaged && isCheapToStage(op)) &&
       (!merged->path || merged->repeats)))
    stored.insert(op);
  else
    inlined[op] = *merged;
}

} // namespace ingot
