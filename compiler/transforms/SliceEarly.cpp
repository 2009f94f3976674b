// A classifier reads one token of a transformer's last layer, and a generator one row of logits.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// A run of one axis.
struct Part {
  int64_t axis = 0;
  Extent start;
  Extent size;

  bool operator==(const Part &) const = default;
};

/// What `slice` takes, if that is likely to be at most half of one axis.
std::optional<Part> partTakenBy(SliceOp slice) {
  Shape whole = shapeOf(slice.getInput());
  Shape sizes = shapeOf(slice);
  std::optional<Part> part;
  for (int64_t axis : llvm::seq(rankOf(slice))) {
    if (slice.getSteps()[axis] != 1)
      return std::nullopt;
    if (sizes[axis] == whole[axis] && slice.getStarts()[axis] == 0)
      continue;
    bool isFixed = sizes[axis].isConstant() || provablyAtMost(sizes[axis], 1);
    bool isSmall =
        provablyAtMost(sizes[axis] * 2, whole[axis]) || (isFixed && !whole[axis].isConstant());
    if (part || !isSmall || sizes[axis] == 0 || whole[axis] == 1)
      return std::nullopt;
    part = Part{axis, slice.getStarts()[axis], sizes[axis]};
  }
  return part;
}

/// For each operand of an op, the axis that an axis of its result comes from, or `unrelated`.
using Sources = SmallVector<int64_t, 3>;
constexpr int64_t unrelated = -1;

std::optional<Sources> sourcesThroughReshape(ReshapeOp reshape, int64_t axis) {
  Shape from = shapeOf(reshape.getInput());
  Shape to = shapeOf(reshape);
  for (int64_t source : llvm::seq<int64_t>(from.size()))
    if (from[source] == to[axis] &&
        product(ArrayRef(from).take_front(source)) == product(ArrayRef(to).take_front(axis)))
      return Sources{source};
  return std::nullopt;
}

/// Null if elements of `op`'s result mix along `axis`.
std::optional<Sources> sourcesOf(Operation *op, int64_t axis) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return Sources{transpose.getPerm()[axis]};
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return sourcesThroughReshape(reshape, axis);
  Shape shape = shapeOf(op->getResult(0));
  auto last = static_cast<int64_t>(shape.size()) - 1;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!op->hasTrait<Elementwise>() && !(reduce && !llvm::is_contained(reduce.getAxes(), axis)) &&
      !(isa<MatMulOp, AttentionOp, SoftmaxOp, LayerNormOp>(op) && axis < last))
    return std::nullopt;

  Sources sources;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    bool isRightSide = isa<MatMulOp, AttentionOp>(op) && (position == 1 || position == 2);
    Extent extent = shapeOf(operand)[axis];
    if ((isRightSide && axis == last - 1) || extent == 1)
      sources.push_back(unrelated);
    else if (extent == shape[axis])
      sources.push_back(axis);
    else
      return std::nullopt;
  }
  return sources;
}

class EarlySlicer {
public:
  explicit EarlySlicer(Block &block) : block(block), rewriter(block.getParentOp()->getContext()) {}

  void run() {
    for (Operation &op : llvm::reverse(block))
      plan(&op);
    SmallVector<Operation *> replaced;
    for (Operation &op : block)
      if (isWorthNarrowing(&op))
        replaced.push_back(&op);
    for (Operation *op : replaced)
      narrow(op);
    for (Operation *op : llvm::reverse(replaced))
      op->erase();
  }

private:
  /// An op whose users all read the same part of its result.
  struct Plan {
    Part part;
    Sources sources;
    /// The first slice that it feeds. Only there is the part known to exist.
    Operation *slice = nullptr;
    bool savesProduct = false;
    Value narrowed;
  };

  /// What `use` reads, and the slice that it does so for.
  std::optional<std::pair<Part, Operation *>> demandOf(OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto slice = dyn_cast<SliceOp>(user); slice && slice->getBlock() == &block) {
      std::optional<Part> part = partTakenBy(slice);
      return part ? std::optional(std::pair(*part, user)) : std::nullopt;
    }
    auto found = plans.find(user);
    if (found == plans.end() || found->second.sources[use.getOperandNumber()] == unrelated)
      return std::nullopt;
    const Plan &plan = found->second;
    return {{{plan.sources[use.getOperandNumber()], plan.part.start, plan.part.size}, plan.slice}};
  }

  void plan(Operation *op) {
    if (op->getNumResults() != 1 || op->use_empty())
      return;
    Plan plan;
    for (OpOperand &use : op->getUses()) {
      auto demand = demandOf(use);
      if (!demand || (plan.slice && demand->first != plan.part))
        return;
      plan.part = demand->first;
      if (!plan.slice || demand->second->isBeforeInBlock(plan.slice))
        plan.slice = demand->second;
    }
    if (std::optional<Sources> sources = sourcesOf(op, plan.part.axis)) {
      plan.sources = *sources;
      plans[op] = plan;
    }
  }

  Plan *worthwhilePlanOf(Operation *op) {
    auto found = plans.find(op);
    return found != plans.end() && found->second.savesProduct ? &found->second : nullptr;
  }

  /// Other ops are better left where they fuse with what precedes them.
  bool isWorthNarrowing(Operation *op) {
    auto found = plans.find(op);
    if (found == plans.end())
      return false;
    found->second.savesProduct =
        isa<MatMulOp, AttentionOp>(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
          return worthwhilePlanOf(operand.getDefiningOp()) != nullptr;
        });
    return found->second.savesProduct;
  }

  void narrow(Operation *op) {
    Plan &plan = plans[op];
    rewriter.setInsertionPoint(plan.slice);
    GraphBuilder builder = builderFor(rewriter, op);
    SmallVector<Value> operands = op->getOperands();
    for (auto [operand, axis] : llvm::zip_equal(operands, plan.sources)) {
      if (Plan *earlier = worthwhilePlanOf(operand.getDefiningOp()))
        operand = earlier->narrowed;
      else if (axis != unrelated)
        operand = builder.sliceAxis(operand, axis, plan.part.start, plan.part.size);
    }
    Shape shape = shapeOf(op->getResult(0));
    shape[plan.part.axis] = plan.part.size;
    plan.narrowed = builder.reshape(
        isa<ReshapeOp>(op) ? operands.front() : builder.rebuild(op, operands), shape);
    if (isa<MatMulOp, AttentionOp>(op))
      noteRewrite(builder.loc, "products cut to the rows that are read");
    // Each slice now takes the whole of its input. It stays until folding, as a place to build at.
    for (Operation *user : llvm::make_early_inc_range(op->getUsers()))
      if (auto slice = dyn_cast<SliceOp>(user)) {
        slice.getInputMutable().assign(plan.narrowed);
        slice.setStarts(Shape(shape.size(), 0));
      }
  }

  Block &block;
  IRRewriter rewriter;
  DenseMap<Operation *, Plan> plans;
};

struct SliceEarlyPass final : ModulePass<SliceEarlyPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SliceEarlyPass)
  static constexpr StringLiteral argument = "ingot-slice-early";
  static constexpr StringLiteral description = "Compute only the rows of products that are read";

  void runOnOperation() override {
    getOperation().walk([](Block *block) { EarlySlicer(*block).run(); });
  }
};

} // namespace

std::unique_ptr<Pass> createSliceEarlyPass() { return std::make_unique<SliceEarlyPass>(); }

} // namespace ingot
