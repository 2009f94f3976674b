#include "compiler/import/paddle/Steps.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/paddle/Node.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// The variable at each position, or an empty name. A slot goes by the name that `declared` has
/// for it, or by its number where PIR gives no names.
std::vector<std::string> byPosition(const Slots &slots, const CustomSlots &declared) {
  std::vector<std::string> placed;
  for (const auto &[slot, variables] : slots) {
    StringRef name = slot;
    name.consume_back("@OPTIONAL");
    name.consume_back("@VECTOR");
    size_t position = llvm::find(declared.names, name) - declared.names.begin();
    if (position == declared.names.size())
      std::ignore = name.getAsInteger(10, position);
    if (position >= declared.names.size())
      throw ModelError("it has the slot '{0}', but the operator declares only '{1}'", slot,
                       llvm::join(declared.names, " "));
    if (variables.size() > 1 && (!declared.lastRepeats || position + 1 < declared.names.size()))
      throw ModelError("slot '{0}' holds {1} tensors, so it must be declared last, with a '*'",
                       slot, variables.size());
    placed.resize(std::max(placed.size(), position + variables.size()));
    llvm::copy(variables, placed.data() + position);
  }
  return placed;
}

/// Without what Paddle notes on every op.
DictionaryAttr settingsOf(const Op &op, Builder &builder) {
  static const NameSet notes{"",
                             "op_callstack",
                             "op_device",
                             "op_namescope",
                             "op_role",
                             "op_role_var",
                             "struct_name",
                             "stop_gradient",
                             "with_quant_attr"};
  NamedAttrList settings;
  for (const auto &[name, items] : op.attributes) {
    if (notes.contains(name))
      continue;
    SmallVector<Attribute> values;
    for (const Item &item : items) {
      if (const auto *whole = std::get_if<int64_t>(&item))
        values.push_back(builder.getI64IntegerAttr(*whole));
      else if (const auto *real = std::get_if<double>(&item))
        values.push_back(builder.getF64FloatAttr(*real));
      else if (const auto *text = std::get_if<std::string>(&item))
        values.push_back(builder.getStringAttr(*text));
      else
        throw ModelError("attribute '{0}' must hold numbers or strings", name);
    }
    settings.set(name, builder.getArrayAttr(values));
  }
  return settings.getDictionary(builder.getContext());
}

} // namespace

void StepImporter::add(const Step &step) {
  const Op &op = *step.op;
  try {
    if (const CustomOperator *custom = customFor(op, customOperators))
      return addCustom(op, *custom);
    if (!isControlFlow(op))
      return addPlain(step);
    IdiomBuilder b(builder, source.symbols, op.name);
    bind(step.needed, op.type == "while" ? loop(b, step) : branch(b, step));
  } catch (const ShapeError &error) {
    if (op.savedType.empty())
      throw;
    throw ModelError("node '{0}' ({1}): {2}", op.name, op.savedType, error.what());
  }
}

Value StepImporter::contentOf(const std::string &name) {
  auto found = variables.find(name);
  if (found == variables.end())
    return undefinedValue(builder);
  if (!found->second)
    throw ModelError("'{0}' is kept only for training, and has no value in inference", name);
  return found->second;
}

Value StepImporter::valueOf(const std::string &name) {
  Value value = contentOf(name);
  if (isAbsent(value))
    throw ModelError("variable '{0}' is read, but nothing feeds, stores or writes it", name);
  return value;
}

void StepImporter::addPlain(const Step &step) {
  const Op &op = *step.op;
  bool onlyMoves = op.type == "assign" || StringRef(op.type).starts_with("select_");
  auto lookup = [&](auto &name) { return onlyMoves ? contentOf(name) : valueOf(name); };
  Node node(builder, sizes, source, program, op, lookup, step.needed);
  OperatorTable::get().at(op.type)(node);
  node.refuseUnread();
  for (const std::string &name : variablesIn(op.outputs))
    assign(name, node.results().lookup(name));
}

void StepImporter::addCustom(const Op &op, const CustomOperator &custom) {
  Values operands = llvm::map_to_vector(byPosition(op.inputs, custom.inputs), [&](auto &name) {
    return name.empty() ? Value() : valueOf(name);
  });
  std::vector<std::string> outputs = byPosition(op.outputs, custom.outputs);
  Values results =
      custom.build(builder, sizes, op.name, operands, outputs.size(), settingsOf(op, builder));
  for (auto [name, result] : llvm::zip(outputs, results))
    if (!name.empty())
      assign(name, result);
}

void StepImporter::bind(ArrayRef<std::string> names, ArrayRef<Value> values) {
  for (auto [name, value] : llvm::zip_equal(names, values))
    assign(name, value);
}

Values StepImporter::contentsOf(ArrayRef<std::string> names) {
  return llvm::map_to_vector(names, [&](auto &name) { return contentOf(name); });
}

void StepImporter::addBody(const Step &step, size_t number) {
  if (number < step.bodies.size())
    for (const Step &inner : step.bodies[number])
      add(inner);
}

Values StepImporter::branch(IdiomBuilder &b, const Step &step) {
  const Op &op = *step.op;
  auto isScalar = op.attributes.find("is_scalar_condition");
  if (!program.isPir &&
      (isScalar == op.attributes.end() || isScalar->second != std::vector<Item>{int64_t{1}}))
    throw ModelError("attribute 'is_scalar_condition' is supported only as true");
  return regions.choose(b, valueOf(op.inputs.at("Cond").front()), false, [&](bool holds) {
    llvm::scope_exit restore([this, writes = history.size()] { rewind(writes); });
    addBody(step, holds ? 0 : 1);
    return contentsOf(step.needed);
  });
}

/// For a variable that a Python loop is the first to write, Paddle makes up one number, of any
/// type and rank. Where the loop would change those, that number cannot be its result.
Values StepImporter::loop(IdiomBuilder &b, const Step &step) {
  const std::string &condition = step.op->inputs.at("Condition").front();
  Value first = valueOf(condition);
  Values initial = contentsOf(step.needed);
  for (auto [name, start] : llvm::zip(step.needed, initial))
    if (step.readFirst.contains(name) && isUnassigned(b, start))
      start = undefinedValue(builder);
  struct MadeUp {
    size_t number;
  };
  auto round = [&](const Extent &, const Values &carried) {
    llvm::scope_exit restore([this, writes = history.size()] { rewind(writes); });
    bind(step.needed, carried);
    addBody(step, 0);
    Values next = contentsOf(step.needed);
    for (auto [number, name, start, later] : llvm::enumerate(step.needed, initial, next))
      if (!step.readFirst.contains(name) && formOf(start) != formOf(later) && !isAbsent(start) &&
          !Sequence::holds(start))
        throw MadeUp{number};
    return RegionBuilder::Round{valueOf(condition), next};
  };
  for (;;) {
    try {
      return regions.repeat(b, first, std::nullopt, initial, round);
    } catch (const MadeUp &madeUp) {
      initial[madeUp.number] = undefinedValue(builder);
      b.requireEqual(sizes.bind(b, first, 0, Signs::NeverNegative), 1,
                     "the loop has to run, since it alone writes '" + step.needed[madeUp.number] +
                         "'");
    }
  }
}

void StepImporter::assign(const std::string &name, Value value) {
  auto [place, isNew] = variables.try_emplace(name);
  history.push_back({name, isNew ? std::nullopt : std::optional(place->second)});
  place->second = value;
}

void StepImporter::rewind(size_t writes) {
  for (; history.size() > writes; history.pop_back()) {
    const Write &write = history.back();
    if (write.before)
      variables[write.name] = *write.before;
    else
      variables.erase(write.name);
  }
}

bool isUnassigned(IdiomBuilder &builder, Value value) {
  constexpr double marker = 1.77113e27;
  if (!isa<RankedTensorType>(value.getType()))
    return isAbsent(value);
  std::optional<double> number = frozenNumber(builder, value);
  return number && std::abs((*number / marker) - 1) < 1e-6;
}

} // namespace ingot::paddle
