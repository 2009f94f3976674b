#include "compiler/import/onnx/Node.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/onnx/GraphOrder.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::onnx {

Node::Node(const Scope &scope, const proto::Node &source, ArrayRef<Value> operands)
    : IdiomBuilder(scope.builder, scope.store.symbols(), nameOf(source)), scope(scope),
      source(source), operands(operands), results(source.output_size()),
      inputsRead(operands.size()) {
  while (!results.empty() && source.output()[results.size() - 1].empty())
    results.pop_back();
}

Value Node::anyInput(size_t number) {
  if (number >= operands.size())
    return {};
  inputsRead.set(number);
  return operands[number];
}

Value Node::unpackedInput(size_t number) {
  Value value = anyInput(number);
  if (value && !isa<RankedTensorType>(value.getType()))
    throw ModelError("input {0} must be a tensor, not a sequence or an empty optional", number);
  return value && hasFourBits(value) ? widenFourBits(value) : value;
}

Value Node::optionalInput(size_t number) {
  Value value = unpackedInput(number);
  bool onlyConverts = source.op_type() == "DequantizeLinear" ||
                      (number == 0 && StringRef(source.op_type()).starts_with("Cast"));
  if (value != anyInput(number) && !onlyConverts)
    throw ModelError("input {0} is {1}, which can only be cast or dequantised", number,
                     elementName(elementOf(anyInput(number))));
  return value;
}

Value Node::input(size_t number) {
  if (Value value = optionalInput(number))
    return value;
  throw ModelError("input {0} is missing", number);
}

Value Node::floatInput(size_t number) {
  if (!elementOf(input(number)).isFloat())
    throw ModelError("input {0} is {1}, but must hold floats", number,
                     elementName(elementOf(input(number))));
  return input(number);
}

Value Node::inputOfRank(size_t number, int64_t least, int64_t most) {
  int64_t rank = rankOf(input(number));
  if (rank < least || rank > most)
    throw ModelError("input {0} has rank {1}, but needs {2} {3}", number, rank,
                     least == most  ? "rank"
                     : rank < least ? "at least"
                                    : "at most",
                     rank < least ? least : most);
  return input(number);
}

SmallVector<Value> Node::allInputs() {
  SmallVector<Value> values{input(0)};
  while (values.size() < operands.size())
    values.push_back(input(values.size()));
  return values;
}

Value Node::integerInput(size_t number, StringRef what) {
  Type element = elementOf(input(number));
  if (element.isFloat())
    throw ModelError("input '{0}' is {1}, but must hold integers", what, elementName(element));
  return input(number);
}

void Node::refuseUnknown(size_t number, StringRef what) {
  std::string remedy;
  for (StringRef name : inputsBehind(input(number)))
    remedy += (remedy.empty() ? "bind it with --const " : " and --const ") + name.str();
  throw ModelError("input '{0}' is known only at run time, but compiling needs it; {1}", what,
                   remedy.empty()
                       ? "it must follow from constants and from dimensions that --dim fixes"
                       : remedy + " (each as NAME=FILE.npy)");
}

Extent Node::bindSize(Value scalar) {
  return scope.sizes.bind(*this, onlyElement(scalar), 0, Signs::NeverNegative);
}

PartlyKnown Node::partlyKnown(size_t number, StringRef what) {
  constexpr int64_t longestList = 1 << 16;
  Value list = integerInput(number, what);
  if (!hasAtMost(list.getType(), longestList))
    throw ModelError("input '{0}' has the shape {1}, but must be short and of a fixed length; "
                     "--dim can fix a dimension",
                     what, toString(shapeOf(list)));
  return knownElements(*this, list);
}

Shape Node::knownExtents(size_t number, StringRef what, Signs sign) {
  Shape extents;
  for (const std::optional<Extent> &known : partlyKnown(number, what)) {
    if (known && !known->isConstant() && sign == Signs::NeverNegative)
      requireAtMost(0, *known, "a size cannot be negative");
    extents.push_back(known ? *known
                            : scope.sizes.bind(*this, input(number), std::ssize(extents), sign));
  }
  return extents;
}

Integers Node::knownIntegers(size_t number, StringRef what) {
  std::optional<SmallTensor> known = knownValue(*this, integerInput(number, what));
  if (!known)
    refuseUnknown(number, what);
  auto values = llvm::map_to_vector(known->elements, [](const Scalar &x) { return x.integer; });
  if (!llvm::all_of(values, [](const Extent &x) { return x.isConstant(); }))
    throw ModelError("input '{0}' is {1}, but must be constant; --dim can fix a dimension", what,
                     toString(values));
  return llvm::map_to_vector(values, [](const Extent &x) { return *x.constant(); });
}

std::optional<Shape> Node::movedExtents(StringRef name, size_t number, int64_t since, Signs sign) {
  if (opset() >= since)
    return optionalInput(number) ? std::optional(knownExtents(number, name, sign)) : std::nullopt;
  return has(name) ? std::optional(llvm::to_vector_of<Extent, 4>(integers(name))) : std::nullopt;
}

std::optional<Integers> Node::movedIntegers(StringRef name, size_t number, int64_t since) {
  if (opset() >= since)
    return optionalInput(number) ? std::optional(knownIntegers(number, name)) : std::nullopt;
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

bool Node::has(StringRef name) const {
  return llvm::any_of(source.attribute(), [&](const auto &x) { return x.name() == name; });
}

const proto::Attribute *Node::find(StringRef name, AttributeKind kind, bool required) {
  attributesRead.insert(name);
  for (const proto::Attribute &attribute : source.attribute()) {
    if (attribute.name() != name)
      continue;
    if (attribute.type() != static_cast<int>(kind))
      throw ModelError("attribute '{0}' is of ONNX's attribute type {1}, but must be of type {2}",
                       name, attribute.type(), static_cast<int>(kind));
    return &attribute;
  }
  if (required)
    throw ModelError("attribute '{0}' is missing", name);
  return nullptr;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) {
  const proto::Attribute *attribute = find(name, AttributeKind::Int, !fallback);
  return attribute ? attribute->i() : *fallback;
}

double Node::real(StringRef name, std::optional<float> fallback) {
  const proto::Attribute *attribute = find(name, AttributeKind::Float, !fallback);
  return attribute ? attribute->f() : *fallback;
}

Integers Node::integers(StringRef name, std::optional<Integers> fallback) {
  const proto::Attribute *attribute = find(name, AttributeKind::Ints, !fallback);
  return attribute ? llvm::to_vector(attribute->ints()) : std::move(*fallback);
}

SmallVector<double> Node::reals(StringRef name) {
  return llvm::to_vector_of<double>(find(name, AttributeKind::Floats, true)->floats());
}

StringRef Node::text(StringRef name) { return find(name, AttributeKind::String, true)->s(); }

SmallVector<StringRef> Node::texts(StringRef name) {
  const proto::Attribute *list = find(name, AttributeKind::Strings, false);
  return list ? llvm::to_vector_of<StringRef>(list->strings()) : SmallVector<StringRef>();
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> choices) {
  StringRef chosen = has(name) ? text(name) : choices.front();
  if (!llvm::is_contained(choices, chosen))
    throw ModelError("attribute '{0}' is '{1}', which is not supported; use one of {2}", name,
                     chosen, llvm::join(choices, ", "));
  return chosen;
}

Type Node::type(StringRef name) { return elementType(integer(name), builder.getContext()); }

Value Node::tensor(StringRef name) {
  if (name == "value_int" || name == "value_float") {
    proto::Tensor number;
    number.set_data_type(name == "value_int" ? int64Number : float32Number);
    if (name == "value_int")
      number.add_int64_data(integer(name));
    else
      number.add_float_data(static_cast<float>(real(name)));
    return scope.store.load(*this, number, source.output(0));
  }
  const proto::Tensor &stored = find(name, AttributeKind::Tensor, true)->t();
  // Only a Constant's tensor is its output, and goes by that name.
  return source.op_type() == "Constant" ? scope.store.load(*this, stored, source.output(0))
                                        : scope.store.loadSetting(*this, stored, source.output(0));
}

Value Node::sparseTensor(StringRef name) {
  return scope.store.load(*this, find(name, AttributeKind::Sparse, true)->sparse_tensor(),
                          source.output(0));
}

const proto::Graph &Node::body(StringRef name) {
  return find(name, AttributeKind::Graph, true)->g();
}

Value Node::listAsTensor(StringRef name, bool ofFloats) {
  const proto::Attribute *list =
      find(name, ofFloats ? AttributeKind::Floats : AttributeKind::Ints, true);
  proto::Tensor vector;
  vector.set_data_type(ofFloats ? float32Number : int64Number);
  vector.add_dims(ofFloats ? list->floats_size() : list->ints_size());
  *vector.mutable_float_data() = list->floats();
  *vector.mutable_int64_data() = list->ints();
  return scope.store.load(*this, vector, source.output(0));
}

void Node::ignore(ArrayRef<StringRef> names) { attributesRead.insert_range(names); }

Value Node::delegate(StringRef op, ArrayRef<Value> inputs) {
  Scope newest = scope;
  newest.opset = newestOpset;
  Node inner(newest, source, inputs);
  Value result = (*OperatorTable::get().find(op, newestOpset))(inner);
  attributesRead.insert_range(inner.attributesRead.keys());
  return result;
}

bool Node::needs(size_t number) const {
  return number < results.size() && !source.output()[number].empty() &&
         scope.neededValues.contains(source.output()[number]);
}

void Node::setOutput(size_t number, Value value) {
  if (number < results.size())
    results[number] = value;
}

ArrayRef<Value> Node::finish(Value first) {
  setOutput(0, first);
  for (const proto::Attribute &attribute : source.attribute())
    if (!attributesRead.contains(attribute.name()))
      throw ModelError("attribute '{0}' is not supported in opset {1}", attribute.name(), opset());
  for (auto [number, operand] : llvm::enumerate(operands))
    if (operand && !inputsRead[number])
      throw ModelError("input {0} ('{1}') is not supported in opset {2}", number,
                       source.input()[number], opset());
  for (auto [number, result] : llvm::enumerate(results))
    if (!result && needs(number))
      throw ModelError("output {0} ('{1}') is not supported", number, source.output()[number]);
  return results;
}

} // namespace ingot::onnx
