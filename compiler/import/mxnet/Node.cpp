#include "compiler/import/mxnet/Node.h"

#include "compiler/import/Attributes.h"
#include "compiler/import/Custom.h"
#include "compiler/import/Signature.h"
#include "compiler/import/mxnet/Parameters.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// Notes for training and placement, and hints to cuDNN, which any node may carry.
bool isAnnotation(StringRef name) {
  return name.starts_with("__") || name.starts_with("cudnn_") || name.ends_with("lr_mult") ||
         name.ends_with("wd_mult") || name.ends_with("ctx_group") ||
         name.ends_with("force_mirroring") || name.ends_with("mirror_stage") || name == "workspace";
}

template <typename Result>
Result orMissing(StringRef name, std::optional<Result> fallback) {
  if (!fallback)
    throw ModelError("attribute '{0}' is missing", name);
  return *fallback;
}

Values buildCustom(const CustomOperator &op, OpBuilder &builder, RuntimeSizes &sizes,
                   const SymbolNode &source, const Values &operands) {
  if (!source.subgraphs.empty())
    throw ModelError("a custom operator cannot hold a graph");
  NamedAttrList settings;
  uint16_t outputs = 0;
  for (const auto &[name, value] : source.attributes) {
    if (name == "num_outputs")
      std::ignore = StringRef(value).getAsInteger(10, outputs);
    if (!name.empty() && name != "op_type" && !name.starts_with("__"))
      settings.set(name, builder.getStrArrayAttr({value}));
  }
  return op.build(builder, sizes, source.name, operands, outputs,
                  settings.getDictionary(builder.getContext()));
}

} // namespace

Extent OpenExtents::of(const SymbolNode &node, size_t axis) {
  Extent dimension = Extent::dimension("open extent " + std::to_string(extents.size()));
  auto [place, isNew] = extents.try_emplace({&node, axis}, dimension);
  if (isNew)
    open.emplace(dimension, &node);
  return place->second;
}

Extent OpenExtents::match(const Extent &a, const Extent &b) {
  auto usesOpen = [&](const Extent &extent) {
    bool found = false;
    extent.walk([&](const Atom &atom) { found |= atom.isSymbol() && open.contains(Extent(atom)); });
    return found;
  };
  for (auto [one, other] : {std::pair{a, b}, {b, a}})
    if (open.contains(one) && !usesOpen(other)) {
      met.emplace(one, other);
      return other;
    }
  return a;
}

bool OpenExtents::needsAnotherDraft() {
  if (open.empty())
    return false;
  if (met.empty())
    throw ModelError("node '{0}': attribute 'shape' leaves an extent open, and no elementwise "
                     "operator or concatenation settles it",
                     open.begin()->second->name);
  for (Extent &extent : llvm::make_second_range(extents))
    if (auto found = met.extract(extent)) {
      open.erase(extent);
      extent = found.mapped();
    }
  return true;
}

Node::Node(const Scope &scope, const SymbolNode &source, Values operands)
    : IdiomBuilder(scope.builder, scope.symbols, source.name), scope(scope), source(source),
      operands(std::move(operands)) {}

Value Node::input(size_t number) const {
  if (number >= operands.size() || !operands[number])
    throw ModelError("input {0} is missing", number);
  return operands[number];
}

Value Node::inputOfRank(size_t number, int64_t least, int64_t most) const {
  int64_t rank = rankOf(input(number));
  if (rank < least || rank > most)
    throw ModelError("input {0} has rank {1}, but needs {2} {3}", number, rank,
                     rank < least ? "at least" : "at most", rank < least ? least : most);
  return input(number);
}

Value Node::inputOfShape(size_t number, ArrayRef<Extent> shape) {
  Value x = inputOfRank(number, std::ssize(shape), std::ssize(shape));
  for (auto [axis, given, needed] : llvm::enumerate(shapeOf(x), shape)) {
    scope.open.match(given, needed);
    requireEqual(given, needed,
                 "axis " + Twine(axis) + " of input " + Twine(number) + " and the extent it needs");
  }
  return reshape(x, shape);
}

std::optional<StringRef> Node::text(StringRef name) {
  read.insert(name);
  auto found = source.attributes.find(std::string_view(name));
  if (found == source.attributes.end() || found->second == "None")
    return std::nullopt;
  return StringRef(found->second).trim();
}

bool Node::flag(StringRef name, bool fallback) {
  if (!has(name))
    return fallback;
  return llvm::is_contained({"True", "true", "1"},
                            choice(name, {"True", "False", "true", "false", "1", "0"}));
}

double Node::real(StringRef name, std::optional<double> fallback) {
  std::optional<StringRef> given = text(name);
  if (!given)
    return orMissing(name, fallback);
  double value = 0;
  if (!llvm::to_float(*given, value))
    throw ModelError("attribute '{0}' is '{1}', which is no number", name, *given);
  return value;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) {
  Integers values = integers(name);
  if (values.size() > 1)
    throw ModelError("attribute '{0}' has {1} values, but needs one", name, values.size());
  return values.empty() ? orMissing(name, fallback) : values.front();
}

int64_t Node::positive(StringRef name, std::optional<int64_t> fallback) {
  return atLeast(1, name, integer(name, fallback));
}

Bounds Node::bounds(StringRef name) {
  StringRef given = text(name).value_or("");
  std::optional<Bounds> elements = parseTuple(given);
  if (!elements)
    throw ModelError("attribute '{0}' is '{1}', but needs whole numbers", name, given);
  return *elements;
}

Integers Node::integers(StringRef name) {
  return llvm::map_to_vector(bounds(name),
                             [&](std::optional<int64_t> x) { return orMissing(name, x); });
}

SmallVector<double> Node::reals(StringRef name, ArrayRef<double> fallback) {
  StringRef given = text(name).value_or("");
  SmallVector<double> values;
  for (StringRef item : llvm::split(given.trim("()[], "), ','))
    if (!item.empty() && !llvm::to_float(item.trim(), values.emplace_back()))
      throw ModelError("attribute '{0}' is '{1}', but needs numbers", name, given);
  return values.empty() ? SmallVector<double>(fallback) : values;
}

Integers Node::perAxis(StringRef name, size_t count, int64_t least) {
  Integers values = integers(name);
  if (values.empty())
    values.assign(count, least);
  if (values.size() != count || *llvm::min_element(values) < least)
    throw ModelError("attribute '{0}' needs {1} values of at least {2}", name, count, least);
  return values;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> choices) {
  StringRef given = text(name).value_or(choices.front());
  if (!llvm::is_contained(choices, given))
    throw ModelError("attribute '{0}' is '{1}', but what is supported is {2}", name, given,
                     llvm::join(choices, ", "));
  return given;
}

Type Node::type(StringRef name, Type fallback) {
  // In the order of their flags.
  SmallVector<StringRef> names{"float32", "float64", "float16", "uint8",
                               "int32",   "int8",    "int64",   "bool"};
  if (!has(name))
    return fallback;
  return typeOfFlag(llvm::find(names, choice(name, names)) - names.begin(), *builder.getContext());
}

Values Node::finish(Value first) {
  for (const auto &[name, value] : source.attributes)
    if (!read.contains(name) && !isAnnotation(name) && value != "None")
      throw ModelError("attribute '{0}' is not supported", name);
  outputs.insert(outputs.begin(), first);
  return outputs;
}

StringRef operatorOf(const SymbolNode &node) {
  auto type = node.attributes.find("op_type");
  return node.op == "Custom" && type != node.attributes.end() ? type->second : node.op;
}

Values spell(const Scope &scope, const SymbolNode &source, const Values &operands) {
  try {
    if (const CustomOperator *op = findCustom(scope.custom, operatorOf(source)))
      return buildCustom(*op, scope.builder, scope.sizes, source, operands);
    const Spelling *spelling = OperatorTable::get().find(source.op);
    if (!spelling)
      throw ModelError("the operator is not supported; --custom-op can supply '{0}'",
                       operatorOf(source));
    Node node(scope, source, operands);
    return node.finish((*spelling)(node));
  } catch (const ShapeError &error) {
    // Both sides of a branch must be valid in MXNet, so a fault is never just a path not taken.
    throw Refusal("node '{0}' ({1}{2}): {3}", source.name, source.op, describeOperands(operands),
                  error.what());
  }
}

const OperatorTable &OperatorTable::get() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (auto addFamily : {addArithmetic, addControlFlow, addDetection, addIndexing, addLayers,
                           addReductions, addSampling, addSequences, addShapes, addWindows})
      addFamily(all);
    return all;
  }();
  return table;
}

void OperatorTable::add(const Twine &names, const Spelling &spelling) {
  std::string list = names.str();
  for (StringRef name : llvm::split(list, ' '))
    spellings[name] = spelling;
}

const Spelling *OperatorTable::find(StringRef name) const {
  auto found = spellings.find(name);
  return found == spellings.end() ? nullptr : &found->second;
}

} // namespace ingot::mxnet
