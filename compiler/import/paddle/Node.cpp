#include "compiler/import/paddle/Node.h"

#include "compiler/import/Attributes.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/TensorSource.h"
#include "compiler/import/paddle/Weights.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

std::optional<double> numberIn(const Item &item) {
  if (const auto *whole = std::get_if<int64_t>(&item))
    return static_cast<double>(*whole);
  const auto *real = std::get_if<double>(&item);
  return real ? std::optional(*real) : std::nullopt;
}

/// Paddle saves its bookkeeping, its choice of kernel and its unused fusions with every op.
bool isInert(StringRef name, ArrayRef<Item> items) {
  static const llvm::StringSet<> always{
      "op_callstack",      "op_device",         "op_namescope",
      "op_role",           "op_role_var",       "struct_name",
      "with_quant_attr",   "out_threshold",     "stop_gradient",
      "is_test",           "force_cpu",         "place",
      "place_type",        "use_cudnn",         "use_mkldnn",
      "use_onednn",        "use_addto",         "mkldnn_data_type",
      "onednn_data_type",  "use_quantizer",     "name",
      "x_data_format",     "y_data_format",     "force_fp32_output",
      "exhaustive_search", "workspace_size_MB", "fuse_brelu_threshold"};
  if (always.contains(name))
    return true;
  if (name.starts_with("Scale_"))
    return llvm::all_of(items, [](const Item &x) { return numberIn(x) == 1; });
  return name.starts_with("fuse") && llvm::all_of(items, [](const Item &x) {
           return numberIn(x) == 0 || x == Item(std::string());
         });
}

} // namespace

Node::Node(OpBuilder &builder, RuntimeSizes &sizes, TensorSource &source, const Program &program,
           const Op &op, Lookup lookup, ArrayRef<std::string> needed)
    : IdiomBuilder(builder, source.symbols, op.name), sizes(sizes), source(source),
      program(program), op(op), lookup(lookup), needed(needed) {}

Values Node::optionalInputs(StringRef slot) {
  Values all = inputsOfAnyKind(slot);
  for (Value value : all)
    if (!isa<RankedTensorType>(value.getType()))
      throw ModelError("input '{0}' is {1}, which this op does not support", slot,
                       isa<ComplexType>(value.getType()) ? "complex" : "a tensor array");
  return all;
}

Values Node::inputsOfAnyKind(StringRef slot) {
  read.insert(slot);
  auto found = op.inputs.find(slot);
  return found == op.inputs.end() ? Values() : llvm::map_to_vector(found->second, lookup);
}

Values Node::inputs(StringRef slot) {
  if (!hasInput(slot))
    throw ModelError("input '{0}' is missing", slot);
  return optionalInputs(slot);
}

Value Node::input(StringRef slot) {
  Values all = inputs(slot);
  if (all.size() != 1)
    throw ModelError("input '{0}' has {1} tensors, but needs one", slot, all.size());
  return all.front();
}

Value Node::floatInput(StringRef slot) {
  Value x = input(slot);
  if (!isa<FloatType>(elementOf(x)))
    throw ModelError("input '{0}' is {1}, but only floats are supported", slot,
                     elementName(elementOf(x)));
  return x;
}

Value Node::inputOfRank(StringRef slot, int64_t rank) {
  Value x = input(slot);
  if (rankOf(x) != rank)
    throw ModelError("input '{0}' is {1}, but needs {2} axes", slot, toString(shapeOf(x)), rank);
  return x;
}

Value Node::floatInputOfRank(StringRef slot, int64_t rank) {
  floatInput(slot);
  return inputOfRank(slot, rank);
}

Values Node::shortLists(StringRef slot) {
  Values all = inputs(slot);
  for (Value tensor : all)
    if (!isa<IntegerType>(elementOf(tensor)) || !hasAtMost(tensor.getType(), smallTensorLimit))
      throw ModelError("input '{0}' is {1} {2}, but must be a short list of integers", slot,
                       elementName(elementOf(tensor)), toString(shapeOf(tensor)));
  return all;
}

Shape Node::knownExtents(StringRef slot) {
  Shape all;
  for (Value tensor : inputs(slot)) {
    std::optional<SmallTensor> known = knownValue(*this, tensor);
    if (!known || !isa<IntegerType>(elementOf(tensor)))
      throw ModelError("input '{0}' must be integers that follow from constants and shapes; "
                       "--const can fix an input",
                       slot);
    for (const Scalar &element : known->elements)
      all.push_back(element.integer);
  }
  return all;
}

ArrayRef<Item> Node::items(StringRef name) {
  auto found = op.attributes.find(name);
  if (found == op.attributes.end())
    return {};
  read.insert(name);
  return found->second;
}

StringRef Node::slotFor(StringRef name, Names slots) {
  ignore(slots);
  ignore(name);
  for (StringRef slot : slots)
    if (hasInput(slot))
      return slot;
  return hasInput(name) ? name : "";
}

Shape Node::runtimeSizeList(StringRef name, Names slots, Signs signs,
                            const std::optional<Shape> &fallback) {
  StringRef slot = slotFor(name, slots);
  if (slot.empty())
    return sizeList(name, slots, fallback);
  Shape all;
  for (Value tensor : shortLists(slot))
    for (auto [index, known] : llvm::enumerate(knownElements(*this, tensor)))
      all.push_back(known ? *known : sizes.bind(*this, tensor, static_cast<int64_t>(index), signs));
  return all;
}

GivenList Node::givenList(StringRef name, Names slots) {
  StringRef slot = slotFor(name, slots);
  if (slot.empty())
    return llvm::to_vector_of<Given, 4>(sizeList(name, {}, Shape()));
  GivenList all;
  for (Value tensor : shortLists(slot))
    all.append(givenBy(*this, tensor));
  return all;
}

Value Node::number(StringRef name, Type element, std::optional<double> fallback, Names slots) {
  if (StringRef slot = slotFor(name, slots); !slot.empty())
    return cast(onlyElement(input(slot)), element);
  ArrayRef<Item> given = items(name);
  if (given.empty() && !fallback)
    throw ModelError("attribute '{0}' is missing", name);
  // An `i64` never passes through a `double`, which would round it.
  if (given.size() == 1 && std::holds_alternative<int64_t>(given.front()))
    return cast(size(std::get<int64_t>(given.front())), element);
  return cast(scalar(real(name, fallback.value_or(0)), builder.getF64Type()), element);
}

Shape Node::sizeList(StringRef name, Names slots, const std::optional<Shape> &fallback) {
  if (StringRef slot = slotFor(name, slots); !slot.empty())
    return knownExtents(slot);
  if (!op.attributes.contains(name)) {
    if (!fallback)
      throw ModelError("attribute '{0}' is missing", name);
    return *fallback;
  }
  Shape all;
  for (const Item &item : items(name)) {
    if (!std::holds_alternative<int64_t>(item))
      throw ModelError("attribute '{0}' must hold integers", name);
    all.push_back(std::get<int64_t>(item));
  }
  return all;
}

Integers Node::integers(StringRef name, Names slots, const std::optional<Shape> &fallback) {
  return llvm::map_to_vector(sizeList(name, slots, fallback), [&](const Extent &extent) {
    std::optional<int64_t> value = extent.constant();
    if (!value)
      throw ModelError("'{0}' holds {1}, but must be constant; --dim can fix a dimension", name,
                       extent.str());
    // These are axes, counts and offsets, which the ops then negate and multiply.
    if (!llvm::isInt<33>(*value))
      throw ModelError("'{0}' holds {1}, but must fit in 32 bits", name, *value);
    return *value;
  });
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback, Names slots) {
  Integers all = integers(name, slots, fallback ? std::optional(Shape{*fallback}) : std::nullopt);
  if (all.size() != 1)
    throw ModelError("'{0}' has {1} values, but needs one", name, all.size());
  return all.front();
}

int64_t Node::positive(StringRef name, std::optional<int64_t> fallback) {
  return atLeast(1, name, integer(name, fallback));
}

SmallVector<double> Node::reals(StringRef name) {
  if (hasInput(name)) {
    if (std::optional<double> known = knownNumber(*this, input(name)))
      return {*known};
    throw ModelError("input '{0}' must be one constant number", name);
  }
  return llvm::map_to_vector(items(name), [&](const Item &item) {
    if (std::optional<double> number = numberIn(item))
      return *number;
    throw ModelError("attribute '{0}' must hold real numbers", name);
  });
}

double Node::real(StringRef name, double fallback) {
  SmallVector<double> all = reals(name);
  if (all.size() > 1)
    throw ModelError("attribute '{0}' has {1} values, but needs one", name, all.size());
  return all.empty() ? fallback : all.front();
}

StringRef Node::text(StringRef name, StringRef fallback) {
  ArrayRef<Item> all = items(name);
  if (all.empty())
    return fallback;
  if (all.size() != 1 || !std::holds_alternative<std::string>(all.front()))
    throw ModelError("attribute '{0}' must be a string", name);
  return std::get<std::string>(all.front());
}

StringRef Node::choice(StringRef name, Names choices) {
  StringRef chosen = text(name, choices.front());
  if (!llvm::is_contained(choices, chosen))
    throw ModelError("attribute '{0}' is '{1}', which is not supported; these are: {2}", name,
                     chosen, llvm::join(choices, ", "));
  return chosen;
}

std::string Node::typeName(StringRef name) {
  ArrayRef<Item> all = items(name);
  if (!all.empty() && std::holds_alternative<std::string>(all.front()))
    return text(name, "").starts_with_insensitive("undefined") ? "" : text(name, "").str();
  int64_t code = integer(name, -1);
  return code < 0 ? "" : elementNumbered(code);
}

Type Node::type(StringRef name, Type fallback) {
  std::string element = typeName(name);
  if (element.empty() && !fallback)
    throw ModelError("attribute '{0}' must name a type", name);
  return element.empty() ? fallback : elementNamed(element, builder.getContext());
}

const Variable *Node::declaredOutput(StringRef slot) const {
  auto names = op.outputs.find(slot);
  if (names == op.outputs.end())
    return nullptr;
  auto variable = program.variables.find(names->second.front());
  return variable == program.variables.end() ? nullptr : &variable->second;
}

Value Node::withDeclaredRank(Value x, StringRef slot) {
  const Variable *declared = declaredOutput(slot);
  return isPir() || (declared && declared->dims.empty()) ? x : withRank(x, 1);
}

bool Node::isRead(StringRef slot) const {
  auto names = op.outputs.find(slot);
  return names != op.outputs.end() && llvm::any_of(names->second, [&](const std::string &name) {
           return llvm::is_contained(needed, name);
         });
}

int64_t Node::outputCount(StringRef slot) const {
  auto names = op.outputs.find(slot);
  return names == op.outputs.end() ? 0 : std::ssize(names->second);
}

void Node::setOutput(StringRef slot, ValueRange values) {
  auto names = op.outputs.find(slot);
  if (names == op.outputs.end())
    return;
  if (names->second.size() != values.size())
    throw ModelError("output '{0}' names {1} variables, but has {2} values", slot,
                     names->second.size(), values.size());
  for (auto [name, value] : llvm::zip(names->second, values))
    written[name] = value;
}

void Node::refuseUnread() const {
  for (const std::string &slot : llvm::make_first_range(op.inputs))
    if (!read.contains(slot))
      throw ModelError("input '{0}' is not supported", slot);
  for (const auto &[name, items] : op.attributes)
    if (!read.contains(name) && !isInert(name, items))
      throw ModelError("attribute '{0}' is not supported", name);
}

} // namespace ingot::paddle
