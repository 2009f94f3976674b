#include "compiler/import/Custom.h"

#include "compiler/import/LimitChecks.h"
#include "compiler/import/Regions.h"
#include "compiler/import/Signature.h"
#include "compiler/output/Elements.h"
#include "lowering/CustomNodes.h"
#include "runtime/ingot_op.h"

#include "llvm/ADT/StringExtras.h"

#include <deque>

using namespace mlir;

struct ingot_op_formula {
  ingot::Extent extent;
};

namespace ingot {
namespace {

static_assert(int{INGOT_OP_F64} == INGOT_F64 && INGOT_OP_MAX_RANK == INGOT_MAX_RANK);

/// A node as runtime/ingot_op.h lays it out.
class NodeView {
public:
  NodeView(StringRef name, int64_t inputs, int64_t outputs, DictionaryAttr settings)
      : name(name), infos(describeSettings(settings)) {
    for (CustomAttributeInfo &info : infos) {
      Storage &own = storage.emplace_back();
      for (const std::string &text : info.strings) {
        own.strings.push_back(text.c_str());
        own.lengths.push_back(std::ssize(text));
      }
      if (auto &tensor = info.tensor)
        own.tensor = {factsOf(tensor->element).code, std::ssize(tensor->shape),
                      tensor->shape.data(), tensor->words.data()};
      own.attribute = {info.name.c_str(),       std::ssize(info.floats),
                       itemsOf(info.integers),  itemsOf(info.floats),
                       std::ssize(own.strings), itemsOf(own.strings),
                       itemsOf(own.lengths),    info.tensor ? &own.tensor : nullptr};
      attributes.push_back(&own.attribute);
    }
    node = {this->name.c_str(), inputs, outputs, std::ssize(attributes), attributes.data()};
  }
  NodeView(const NodeView &) = delete;
  NodeView &operator=(const NodeView &) = delete;

  ingot_op_node node{};

private:
  template <typename Item>
  static const Item *itemsOf(const std::vector<Item> &items) {
    return items.empty() ? nullptr : items.data();
  }

  struct Storage {
    std::vector<const char *> strings;
    std::vector<int64_t> lengths;
    ingot_op_tensor tensor;
    ingot_op_attribute attribute;
  };

  std::string name;
  std::vector<CustomAttributeInfo> infos;
  std::deque<Storage> storage;
  std::vector<const ingot_op_attribute *> attributes;
};

/// Answers an operator's `describe`. Nothing may be thrown through that, so the first fault waits.
class Describer : ingot_op_shapes {
public:
  Describer(RuntimeSizes &sizes, Location loc)
      : ingot_op_shapes{.constant = makeConstant,
                        .combine = makeCombination,
                        .unknown = makeUnknown,
                        .fixed = valueOf,
                        .require_equal = requireEqual},
        sizes(sizes), loc(loc) {}

  SmallVector<Type> run(const ingot_op &op, const ingot_op_node &source, ArrayRef<Value> operands) {
    std::deque<ingot_op_type> types;
    SmallVector<const ingot_op_type *> given;
    for (auto [number, operand] : llvm::enumerate(operands))
      given.push_back(operand ? &types.emplace_back(typeOf(operand, number)) : nullptr);
    SmallVector<ingot_op_type *> asked;
    while (std::ssize(asked) < source.output_count)
      asked.push_back(&types.emplace_back(ingot_op_type{.element = -1, .rank = -1}));
    std::array<char, INGOT_OP_MESSAGE_BYTES> buffer{};
    std::tie(node, message, inputs, outputs) =
        std::tuple(&source, buffer.data(), given.data(), asked.data());
    if (const char *refusal = op.describe(this))
      throw ModelError("{0}", StringRef(refusal, strnlen(refusal, buffer.size())));
    if (fault)
      std::rethrow_exception(fault);

    SmallVector<Type> results;
    for (auto [number, type] : llvm::enumerate(asked))
      results.push_back(resultOf(*type, number));
    checkExtents(results);
    return results;
  }

  Conditions conditions;
  Shape unknowns;

private:
  ingot_op_extent keep(const Extent &extent) {
    made.insert(&formulas.emplace_back(extent));
    return &formulas.back();
  }

  [[nodiscard]] const Extent &extentOf(ingot_op_extent formula) const {
    if (!made.contains(formula))
      throw Refusal("describe uses an extent that is unset, or that this call did not give it");
    return formula->extent;
  }

  [[nodiscard]] bool dependsOnUnknown(const Extent &extent) const {
    return llvm::any_of(unknowns, [&](const Extent &x) { return extent.uses(x); });
  }

  template <typename Work>
  static ingot_op_extent guarded(const ingot_op_shapes *shapes, Work work) {
    auto &self = const_cast<Describer &>(static_cast<const Describer &>(*shapes));
    try {
      return self.keep(work(self));
    } catch (const ShapeError &) {
      if (!self.fault)
        self.fault = std::current_exception();
      return self.keep(0);
    }
  }

  static ingot_op_extent makeConstant(const ingot_op_shapes *shapes, int64_t value) {
    return guarded(shapes, [&](Describer &) { return value; });
  }

  static ingot_op_extent makeUnknown(const ingot_op_shapes *shapes) {
    return guarded(shapes, [](Describer &self) {
      return self.unknowns.emplace_back(self.sizes.fresh(self.loc));
    });
  }

  static ingot_op_extent makeCombination(const ingot_op_shapes *shapes, ingot_op_extent a,
                                         int64_t operation, ingot_op_extent b) {
    return guarded(shapes, [&](Describer &self) {
      return self.combined(self.extentOf(a), operation, self.extentOf(b));
    });
  }

  static int64_t valueOf(const ingot_op_shapes *shapes, ingot_op_extent formula) {
    return guarded(shapes, [&](Describer &self) { return self.extentOf(formula); })
        ->extent.constant()
        .value_or(-1);
  }

  static void requireEqual(const ingot_op_shapes *shapes, ingot_op_extent a, ingot_op_extent b,
                           const char *what) {
    guarded(shapes, [&](Describer &self) {
      self.conditions.requireEqual(self.extentOf(a), self.extentOf(b), what ? what : "the extents");
      return 0;
    });
  }

  Extent combined(const Extent &a, int64_t operation, const Extent &b) {
    switch (operation) {
    case INGOT_OP_ADD:
      return a + b;
    case INGOT_OP_SUBTRACT:
      return a - b;
    case INGOT_OP_MULTIPLY:
      return a * b;
    case INGOT_OP_DIVIDE:
      conditions.requireAtMost(1, b, "a divisor must be positive");
      return floorDiv(a, b);
    case INGOT_OP_MIN:
      return minOf(a, b);
    case INGOT_OP_MAX:
      return maxOf(a, b);
    default:
      throw Refusal("describe combines extents by the unknown operation {0}", operation);
    }
  }

  ingot_op_type typeOf(Value operand, size_t number) {
    if (isa<RankedTensorType>(operand.getType()) && rankOf(operand) <= INGOT_OP_MAX_RANK)
      for (const ElementFacts &facts : elementFacts)
        if (facts.name == elementName(elementOf(operand))) {
          ingot_op_type type{facts.code, rankOf(operand)};
          llvm::transform(shapeOf(operand), type.extents, [&](auto &x) { return keep(x); });
          return type;
        }
    throw Refusal("input {0} is {1}, which a custom operator cannot take", number, formOf(operand));
  }

  [[nodiscard]] Type resultOf(const ingot_op_type &type, size_t number) const {
    if (type.element < 0 || type.element > INGOT_OP_F64 || type.rank < 0 ||
        type.rank > INGOT_OP_MAX_RANK)
      throw Refusal("describe leaves output {0} without a valid element type and rank", number);
    Shape shape;
    for (ingot_op_extent formula : ArrayRef(type.extents).take_front(type.rank)) {
      shape.push_back(extentOf(formula));
      if (provablyLess(shape.back(), 0))
        throw ShapeError("output {0} would have the extent {1}", number, shape.back());
    }
    return tensorType(shape, elementCalled(elementFacts[type.element].name, loc.getContext()));
  }

  /// Conditions are checked before the operator runs, and its outputs tell the unknown extents.
  void checkExtents(ArrayRef<Type> results) {
    Shape all;
    for (Type type : results) {
      checkTensorSize(type);
      all.append(shapeOf(type));
    }
    for (const Extent &extent : all)
      if (!dependsOnUnknown(extent))
        conditions.requireAtMost(0, extent, "an output's extent cannot be negative");
    if (!llvm::all_of(unknowns, [&](const Extent &x) { return llvm::is_contained(all, x); }))
      throw Refusal("describe makes an unknown extent that is no output's whole extent");
    if (llvm::any_of(conditions.checks(), [&](auto &x) { return dependsOnUnknown(x.zero); }))
      throw Refusal("describe cannot divide by an unknown extent, or require it to be equal");
  }

  RuntimeSizes &sizes;
  Location loc;
  std::deque<ingot_op_formula> formulas;
  DenseSet<ingot_op_extent> made;
  std::exception_ptr fault;
};

} // namespace

CustomSlots::CustomSlots(StringRef declared) {
  llvm::SplitString(declared, names);
  for (StringRef &name : names) {
    if (lastRepeats)
      throw ShapeError("in '{0}', only the last name may have a '*'", declared);
    lastRepeats = name.consume_back("*");
    isOptional.push_back(lastRepeats || name.consume_back("?"));
  }
}

bool CustomOperator::isStateful() const { return (definition->flags & INGOT_OP_PURE) == 0; }

SmallVector<Value> CustomOperator::build(OpBuilder &builder, RuntimeSizes &sizes, StringRef node,
                                         ArrayRef<Value> operands, size_t outputCount,
                                         DictionaryAttr settings, Attribute identity) const {
  SmallVector<Value> given(operands);
  while (!given.empty() && !given.back())
    given.pop_back();
  auto countFor = [&](const CustomSlots &slots, size_t count, StringRef what) {
    if (!slots.lastRepeats && count > slots.names.size())
      throw Refusal("it has {0} {1}, but the operator declares only '{2}'", count, what,
                    llvm::join(slots.names, " "));
    return std::max(count, slots.names.size() - (slots.lastRepeats ? 1 : 0));
  };
  given.resize(countFor(inputs, given.size(), "inputs"));
  outputCount = countFor(outputs, outputCount, "outputs");
  SmallVector<int64_t> absent;
  for (auto [number, operand] : llvm::enumerate(given)) {
    if (!operand && number < inputs.names.size() && !inputs.isOptional[number])
      throw Refusal("input {0} ('{1}') is missing", number, inputs.names[number]);
    if (!operand)
      absent.push_back(static_cast<int64_t>(number));
  }

  Location loc = NameLoc::get(builder.getStringAttr(node));
  NodeView view(node, std::ssize(given), static_cast<int64_t>(outputCount), settings);
  Describer describer(sizes, loc);
  SmallVector<Type> types = describer.run(*definition, view.node, given);
  GraphBuilder(builder, loc, GraphBuilder::Checks::Emit).require(describer.conditions);
  // A dimension that the op binds can be in use although its results are not.
  bool isPure = !isStateful() && describer.unknowns.empty();
  llvm::erase(given, Value());
  auto op = CustomOp::create(builder, loc, types, name, given, settings, isPure);
  if (!absent.empty())
    op->setAttr(absentAttribute, builder.getDenseI64ArrayAttr(absent));
  if (identity && isStateful())
    op->setAttr(identityAttribute, identity);
  return op.getResults();
}

const CustomOperator *findCustom(const CustomOperators *operators, StringRef name) {
  if (!operators)
    return nullptr;
  auto found = operators->byName.find(name);
  return found == operators->byName.end() ? nullptr : &found->second;
}

} // namespace ingot
