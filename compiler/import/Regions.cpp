#include "compiler/import/Regions.h"

#include "compiler/import/KnownValues.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

#include <set>

using namespace mlir;

namespace ingot {
namespace {

constexpr llvm::StringLiteral undefinedAttribute = "undefined";

Values tensorsIn(ArrayRef<Value> values) {
  Values tensors;
  for (Value value : values) {
    if (isa<RankedTensorType>(value.getType()))
      tensors.push_back(value);
    else
      llvm::append_range(tensors, value.getDefiningOp()->getOperands());
  }
  return tensors;
}

/// Values of the same forms as `patterns`, made of `tensors`.
Values regroup(OpBuilder &builder, ArrayRef<Value> patterns, ValueRange tensors) {
  Values values;
  for (Value pattern : patterns) {
    size_t count = tensorsIn(pattern).size();
    if (isa<RankedTensorType>(pattern.getType())) {
      values.push_back(tensors.front());
    } else {
      Operation *copy = builder.clone(*pattern.getDefiningOp());
      copy->setOperands(tensors.take_front(count));
      values.push_back(copy->getResult(0));
    }
    tensors = tensors.drop_front(count);
  }
  return values;
}

Value zerosLike(IdiomBuilder &b, Value pattern, const RuntimeSizes::Region &region) {
  Values zeros = llvm::map_to_vector(tensorsIn(pattern), [&](Value tensor) {
    Shape shape = shapeOf(tensor);
    std::ranges::replace_if(shape, [&](const Extent &x) { return region.owns(x); }, Extent(0));
    return b.broadcast(b.like(tensor, 0), shape);
  });
  return regroup(b.builder, pattern, zeros).front();
}

/// Gives sequences and undefined `values` forms that could hold `others`. Says whether any changed.
bool cover(IdiomBuilder &b, Values &values, ArrayRef<Value> others,
           const RuntimeSizes::Region &region) {
  bool changed = false;
  for (auto [value, other] : llvm::zip(values, others)) {
    if (isAbsent(value) && value.getDefiningOp()->hasAttr(undefinedAttribute) && !isAbsent(other)) {
      value = zerosLike(b, other, region);
      changed = true;
    }
    if (!Sequence::holds(value) || !Sequence::holds(other))
      continue;
    Sequence sequence = Sequence::of(b, value);
    if (sequence.cover(Sequence::of(b, other), region)) {
      value = sequence.asValue();
      changed = true;
    }
  }
  return changed;
}

Value asCondition(IdiomBuilder &b, Value condition) {
  if (!isa<RankedTensorType>(condition.getType()) || !elementOf(condition).isInteger(1))
    throw ModelError("the condition is {0}, but must be bool", formOf(condition));
  return b.onlyElement(condition);
}

/// An op whose regions are being filled, before its result types are known.
template <typename Op>
class Draft {
public:
  Draft(OpBuilder &builder, Op op) : builder(builder), op(op) {}
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft() {
    builder.setInsertionPointToEnd(op->getBlock());
    op->erase();
  }

  OpBuilder &builder;
  Op op;
};

using TensorAxis = std::pair<size_t, size_t>;

/// The types of `tensors`, with new dimensions on the axes that vary.
SmallVector<Type> loosen(ArrayRef<Value> tensors, const std::set<TensorAxis> &varying,
                         RuntimeSizes &sizes, Location loc) {
  SmallVector<Type> types;
  for (Value tensor : tensors) {
    Shape shape = shapeOf(tensor);
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (varying.contains({types.size(), axis}))
        extent = sizes.fresh(loc);
    types.push_back(tensorType(shape, elementOf(tensor)));
  }
  return types;
}

/// Adds the axes on which two lists of tensors differ, and says whether any was new.
bool addDifferences(std::set<TensorAxis> &varying, ValueRange these, ValueRange those) {
  size_t before = varying.size();
  for (auto [number, one, other] : llvm::enumerate(these, those))
    for (auto [axis, x, y] : llvm::enumerate(shapeOf(one), shapeOf(other)))
      if (x != y)
        varying.emplace(number, axis);
  return varying.size() > before;
}

Type stackedType(Value tensor, const Extent &count, const RuntimeSizes::Region &body,
                 RuntimeSizes &sizes, Location loc) {
  if (!isa<RankedTensorType>(tensor.getType()))
    throw ModelError("a loop can stack tensors, but not {0}", formOf(tensor));
  Shape shape{count};
  for (const Extent &extent : shapeOf(tensor))
    shape.push_back(body.owns(extent) ? sizes.fresh(loc) : extent);
  return tensorType(shape, elementOf(tensor));
}

} // namespace

std::string formOf(Value value) {
  if (isAbsent(value))
    return "nothing";
  if (isa<RankedTensorType>(value.getType()))
    return llvm::formatv("{0} of rank {1}", elementName(elementOf(value)), rankOf(value));
  return (Sequence::holds(value) ? "a sequence (" : "complex pairs (") +
         llvm::join(llvm::map_range(tensorsIn(value), formOf), ", ") + ")";
}

Value undefinedValue(OpBuilder &builder) {
  auto op = UnrealizedConversionCastOp::create(builder, builder.getUnknownLoc(),
                                               builder.getNoneType(), ValueRange());
  op->setAttr(undefinedAttribute, builder.getUnitAttr());
  return op.getResult(0);
}

Value absentValue(GraphBuilder &builder) {
  return UnrealizedConversionCastOp::create(builder.builder, builder.loc,
                                            builder.builder.getNoneType(), ValueRange())
      .getResult(0);
}

std::optional<Extent> RegionBuilder::truthOf(IdiomBuilder &b, Value condition) {
  std::optional<SmallTensor> known = knownValue(b, condition);
  if (!known)
    return std::nullopt;
  const Extent &truth = known->elements[0].integer;
  for (const auto &[enclosing, holds] : assumed) {
    if (enclosing == truth)
      return holds ? 1 : 0;
    if (enclosing == 1 - truth)
      return holds ? 0 : 1;
  }
  return truth;
}

Values RegionBuilder::choose(IdiomBuilder &b, Value condition, bool isSpecialised,
                             function_ref<Values(bool)> branch) {
  condition = asCondition(b, condition);
  std::optional<Extent> truth = truthOf(b, condition);
  if (truth && truth->isConstant()) {
    ++settledConditions;
    return branch(*truth == 1);
  }

  llvm::SaveAndRestore copying(insideCopy, insideCopy || isSpecialised);
  RuntimeSizes::Region whole(sizes);
  Draft draft(builder, IfOp::create(builder, b.loc, TypeRange(), condition));
  std::array<Values, 2> sides;
  std::optional<size_t> invalid;
  std::string fault;
  for (auto [side, region] : llvm::enumerate(draft.op->getRegions())) {
    RuntimeSizes::Region own(sizes);
    assumed.emplace_back(truth.value_or(-1), side == 0);
    llvm::scope_exit forget([&] { assumed.pop_back(); });
    builder.createBlock(&region);
    int64_t settledBefore = settledConditions;
    try {
      sides[side] = branch(side == 0);
    } catch (const Divergence &) {
      throw;
    } catch (const Refusal &) {
      throw;
    } catch (const ModelError &error) {
      // Fixing a shape settles the conditions that would else have made copies.
      if (invalid || (!insideCopy && settledConditions == settledBefore))
        throw;
      std::tie(invalid, fault) = std::pair(side, error.what());
    } catch (const ShapeError &error) {
      if (invalid)
        throw;
      std::tie(invalid, fault) = std::pair(side, error.what());
    }
  }
  if (!invalid)
    return merge(b, draft.op, sides, whole);

  builder.setInsertionPoint(draft.op);
  Extent taken = truth ? *truth : sizes.bind(b, condition, 0, Signs::NeverNegative);
  RequireOp::create(builder, b.loc, *invalid == 0 ? taken : 1 - taken,
                    "the inputs lead down a branch that cannot work: " + fault);
  draft.op->getBlock()->getOperations().splice(
      draft.op->getIterator(), draft.op->getRegion(1 - *invalid).front().getOperations());
  return sides[1 - *invalid];
}

Values RegionBuilder::merge(IdiomBuilder &b, IfOp draft, std::array<Values, 2> sides,
                            const RuntimeSizes::Region &region) {
  if (sides[0].size() != sides[1].size())
    throw ModelError("the branches have {0} and {1} results", sides[0].size(), sides[1].size());
  // The second can turn out more ragged than the first, which then has to follow.
  for (size_t side : {0, 1, 0}) {
    builder.setInsertionPointToEnd(&draft->getRegion(side).front());
    cover(b, sides[side], sides[1 - side], region);
  }
  for (auto [one, other] : llvm::zip(sides[0], sides[1]))
    if (formOf(one) != formOf(other))
      throw Divergence("a result is {0} or {1}, as only run time can tell; --dim or --const can "
                       "settle the condition",
                       formOf(one), formOf(other));

  std::set<TensorAxis> varying;
  addDifferences(varying, tensorsIn(sides[0]), tensorsIn(sides[1]));
  builder.setInsertionPoint(draft);
  auto op = IfOp::create(builder, b.loc, loosen(tensorsIn(sides[0]), varying, sizes, b.loc),
                         draft.getCondition());
  for (auto [own, drafted, values] : llvm::zip(op->getRegions(), draft->getRegions(), sides)) {
    own.takeBody(drafted);
    OpBuilder end = OpBuilder::atBlockEnd(&own.front());
    YieldOp::create(end, b.loc, tensorsIn(values));
  }
  return regroup(builder, sides[0], op.getResults());
}

/// The body is first built for the initial types, and then for looser ones until they hold.
Values RegionBuilder::repeat(IdiomBuilder &b, Value condition, const std::optional<Extent> &limit,
                             Values initial,
                             function_ref<Round(const Extent &, const Values &)> body) {
  condition = asCondition(b, condition);
  ExtentAttr limitAttribute = limit ? ExtentAttr::get(builder.getContext(), *limit) : nullptr;
  for (std::set<TensorAxis> varying;;) {
    RuntimeSizes::Region region(sizes);
    Extent number = sizes.fresh(b.loc);
    StringAttr name = builder.getStringAttr(*number.asDimension());
    Values start = tensorsIn(initial);
    Draft draft(builder, WhileOp::create(builder, b.loc, TypeRange(), condition, start,
                                         limitAttribute, name));
    Block *block =
        builder.createBlock(&draft.op.getRegion(), {}, loosen(start, varying, sizes, b.loc),
                            SmallVector<Location>(start.size(), b.loc));
    Round round = body(number, regroup(builder, initial, block->getArguments()));
    Value next = asCondition(b, round.condition);
    cover(b, round.carried, initial, region);
    builder.setInsertionPoint(draft.op);
    if (cover(b, initial, round.carried, region)) {
      varying.clear();
      continue;
    }
    for (auto [first, later] : llvm::zip_equal(initial, round.carried))
      if (formOf(first) != formOf(later))
        throw Refusal(
            "a carried value starts as {0} and becomes {1}, but only its extents may change",
            formOf(first), formOf(later));
    Values yielded = tensorsIn(round.carried);
    if (addDifferences(varying, block->getArguments(), yielded))
      continue;

    bool runsToLimit =
        limit && truthOf(b, condition) == Extent(1) && splatOf(next) == builder.getBoolAttr(true);
    Extent count = runsToLimit ? *limit : sizes.fresh(b.loc);
    SmallVector<Type> types = loosen(start, varying, sizes, b.loc);
    for (Value tensor : round.stacked)
      types.push_back(stackedType(tensor, count, region, sizes, b.loc));
    auto op = WhileOp::create(builder, b.loc, types, condition, start, limitAttribute, name);
    op.getRegion().takeBody(draft.op.getRegion());
    yielded.insert(yielded.begin(), next);
    yielded.append(round.stacked);
    OpBuilder end = OpBuilder::atBlockEnd(block);
    YieldOp::create(end, b.loc, yielded);
    Values results = regroup(builder, initial, op.carriedResults());
    llvm::append_range(results, op.stackedResults());
    return results;
  }
}

} // namespace ingot
