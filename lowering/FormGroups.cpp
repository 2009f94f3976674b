// Replaces tensor ops by the groups and views that a fusion plan calls for.
#include "lowering/ChainGroups.h"
#include "lowering/IndexMaps.h"
#include "lowering/Lowering.h"
#include "lowering/MapBuilder.h"
#include "lowering/Reassociate.h"
#include "lowering/Signature.h"

using namespace mlir;

namespace ingot {
namespace {

/// The tensor that a group writes, or writes a part of.
struct Destination {
  RankedTensorType type;
  /// Where the part begins.
  Shape origin;
  /// The tensor with the earlier parts in it.
  Value into;

  static Destination whole(Value value) {
    return {cast<RankedTensorType>(value.getType()), Shape(rankOf(value), 0), {}};
  }

  [[nodiscard]] Extent offsetOf(Shape place) const {
    for (auto [index, start] : llvm::zip_equal(place, origin))
      index += start;
    return linearize(place, shapeOf(type));
  }
};

RankedTensorType typeOf(Value value) { return cast<RankedTensorType>(value.getType()); }

class GroupFormer {
public:
  explicit GroupFormer(Block &block) : block(block), plan(block), b(block.getParent()) {}

  void run() {
    SmallVector<Operation *> original(llvm::make_pointer_range(block));
    SmallVector<std::pair<Value, Value>> replacements;
    for (Operation *op : original) {
      b.setInsertionPoint(op);
      Value replacement;
      if (const Epilogue *epilogue = plan.epilogueEndingIn(op)) {
        if (!writesIntoConcat(*epilogue))
          replacement = anchored(*epilogue, Destination::whole(op->getResult(0)));
      } else if (plan.isStored(op)) {
        auto concat = dyn_cast<ConcatOp>(op);
        replacement = concat ? joined(concat) : anchorless(op);
      }
      if (replacement)
        replacements.emplace_back(op->getResult(0), replacement);
    }
    // Only now, so that every group was built from the graph that the plan describes.
    for (auto [value, replacement] : replacements)
      value.replaceAllUsesWith(replacement);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op) || (isa<GroupOp>(op) && op.use_empty()))
        op.erase();
  }

private:
  [[nodiscard]] Destination partOf(ConcatOp concat, unsigned part) const {
    Shape &starts = partStarts[concat];
    if (starts.empty())
      starts.emplace_back(0);
    while (starts.size() <= part)
      starts.push_back(starts.back() +
                       shapeOf(concat.getInputs()[starts.size() - 1])[concat.getAxis()]);
    Destination destination = Destination::whole(concat);
    destination.origin[concat.getAxis()] = starts[part];
    return destination;
  }

  [[nodiscard]] bool writesIntoConcat(const Epilogue &epilogue) const {
    Value result = epilogue.last()->getResult(0);
    if (!result.hasOneUse())
      return false;
    OpOperand &use = *result.use_begin();
    auto concat = dyn_cast<ConcatOp>(use.getOwner());
    return concat && plan.isStored(concat) &&
           epilogue.keepsVectors(
               partOf(concat, use.getOperandNumber()).offsetOf(epilogue.places.at(result)));
  }

  Value create(GroupContents &contents, Value last, const Destination &destination,
               const Shape &place) {
    Location loc = b.getFusedLoc(contents.sources.getArrayRef());
    OpBuilder inside = b;
    inside.setInsertionPointToEnd(contents.body.get());
    YieldOp::create(inside, loc, last);
    auto group = GroupOp::create(b, loc, destination.type, contents.inputs.getArrayRef(),
                                 destination.into, withoutLimits(destination.offsetOf(place)));
    group.getRegion().push_back(contents.body.release());
    return group;
  }

  Value anchored(const Epilogue &epilogue, const Destination &destination) {
    Operation *anchor = epilogue.anchor;
    GroupContents contents;
    contents.sources.insert(anchor->getLoc());
    SmallVector<Value> operands;
    for (OpOperand &operand : anchor->getOpOperands()) {
      Value tensor = operand.get();
      MapBuilder map(contents, plan, anchor->getLoc(), typeOf(tensor));
      Shape indices = indicesOf(shapeOf(tensor));
      auto product = dyn_cast<PackedMatMulOp>(anchor);
      unsigned views = product && operand.getOperandNumber() == 0 ? plan.viewsReadBy(product) : 0;
      operands.push_back(map.finish(product ? map.loadThrough(tensor, views, indices)
                                            : map.read(tensor, indices)));
    }
    Operation *copy = anchor->clone();
    copy->setOperands(operands);
    contents.body->push_back(copy);

    Value result = epilogue.last()->getResult(0);
    MapBuilder map(contents, plan, anchor->getLoc(),
                   tensorType(shapeOf(copy->getResult(0)), elementOf(result)), copy->getResult(0));
    return create(contents, map.finish(map.apply(epilogue)), destination,
                  epilogue.places.at(result));
  }

  /// The view that gives the same elements as `map`, if it only copies a run of them.
  Value asView(MapOp map, const GroupContents &contents) {
    auto load = dyn_cast<LoadOp>(map.getBody()->front());
    if (!load || load->getNextNode() != map.getBody()->getTerminator())
      return {};
    Shape shape = shapeOf(map.getType());
    Shape indices = indicesOf(shape);
    Extent start = load.getOffset().at(indices) - linearize(indices, shape);
    if (llvm::any_of(indices, [&](const Extent &index) { return start.uses(index); }))
      return {};
    return ViewOp::create(b, map.getLoc(), map.getType(), contents.inputs.front(), start);
  }

  Value anchorless(Operation *op) {
    Value result = op->getResult(0);
    GroupContents contents;
    contents.sources.insert(op->getLoc());
    MapBuilder builder(contents, plan, op->getLoc(), typeOf(result));
    Shape indices = indicesOf(shapeOf(result));
    Value map = builder.finish(builder.compute(op, indices));
    if (Value view = asView(map.getDefiningOp<MapOp>(), contents))
      return view;
    return create(contents, map, Destination::whole(result), indices);
  }

  /// Whether one kernel should write all parts, a row at a time: they are a few short stretches of
  /// each row, and no anchor writes its own.
  [[nodiscard]] bool interleaves(ConcatOp concat) const {
    constexpr size_t mostParts = 8;
    constexpr int64_t longestRow = 4096;
    Shape shape = shapeOf(concat.getType());
    return concat.getAxis() + 1 == shape.size() && concat.getInputs().size() <= mostParts &&
           product(ArrayRef(shape).drop_back()) != 1 &&
           provablyAtMost(shape.back() * bytesPerElement(elementOf(concat)), longestRow) &&
           llvm::none_of(concat.getInputs(), [&](Value part) {
             const Epilogue *epilogue = plan.epilogueEndingIn(part.getDefiningOp());
             return epilogue && writesIntoConcat(*epilogue);
           });
  }

  /// Each part is written straight to its place.
  Value joined(ConcatOp concat) {
    if (interleaves(concat)) {
      Epilogue alone;
      alone.anchor = concat;
      alone.places[concat] = indicesOf(shapeOf(concat.getType()));
      return anchored(alone, Destination::whole(concat));
    }
    Destination destination = Destination::whole(concat);
    for (Value part : concat.getInputs()) {
      const Epilogue *epilogue = plan.epilogueEndingIn(part.getDefiningOp());
      if (epilogue && writesIntoConcat(*epilogue)) {
        destination.into = anchored(*epilogue, destination);
      } else {
        GroupContents contents;
        contents.sources.insert(concat.getLoc());
        MapBuilder map(contents, plan, concat.getLoc(), typeOf(part));
        Shape indices = indicesOf(shapeOf(part));
        destination.into =
            create(contents, map.finish(map.read(part, indices)), destination, indices);
      }
      destination.origin[concat.getAxis()] += shapeOf(part)[concat.getAxis()];
    }
    return destination.into;
  }

  Block &block;
  FusionPlan plan;
  OpBuilder b;
  /// Where the parts of each concat begin, as far as that has been asked.
  mutable DenseMap<Operation *, Shape> partStarts;
};

struct FormGroupsPass final : PassWrapper<FormGroupsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FormGroupsPass)

  [[nodiscard]] StringRef getArgument() const override { return "ingot-form-groups"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Fuses tensor ops into one group for each kernel launch";
  }

  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      Tuning tuning(describeDimensions(function));
      SmallVector<Block *> blocks;
      function.walk([&](Block *block) {
        if (isa<func::FuncOp, IfOp, WhileOp>(block->getParentOp()))
          blocks.push_back(block);
      });
      for (Block *block : blocks) {
        reassociate(*block, tuning);
        GroupFormer(*block).run();
        chainGroups(*block, tuning);
      }
    }
  }
};

} // namespace

std::unique_ptr<Pass> createFormGroupsPass() { return std::make_unique<FormGroupsPass>(); }

} // namespace ingot
