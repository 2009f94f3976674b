#include "compiler/import/onnx/GraphImporter.h"

#include "compiler/import/Signature.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// Throws the error that is being handled again, of the same kind, with `place` before its message.
[[noreturn]] void rethrowAt(const std::string &place) {
  try {
    throw;
  } catch (const Divergence &error) {
    throw Divergence("{0}: {1}", place, error.what());
  } catch (const Refusal &error) {
    throw Refusal("{0}: {1}", place, error.what());
  } catch (const ModelError &error) {
    throw ModelError("{0}: {1}", place, error.what());
  } catch (const ShapeError &error) {
    throw ShapeError("{0}: {1}", place, error.what());
  }
}

/// Whether `outer` is a stateful operator, or holds or calls one.
bool runsStateful(const proto::Node &outer, const Callees &callees,
                  const CustomOperators *operators) {
  bool found = false;
  llvm::SetVector<const proto::Function *> called;
  auto visit = [&](const proto::Node &node) {
    if (const CustomOperator *op = findCustom(operators, operatorOf(node)))
      found |= op->isStateful();
    else if (const proto::Function *function = callees.of(node))
      called.insert(function);
  };
  walk(outer, visit);
  for (size_t next = 0; next < called.size();)
    for (const proto::Node &node : called[next++]->node())
      walk(node, visit);
  return found;
}

GraphOrder orderWithStateful(const proto::Graph &graph, const Callees &callees,
                             const CustomOperators *operators) {
  return orderNodes(
      graph, [&](auto &node) { return operators && runsStateful(node, callees, operators); });
}

Attribute settingOf(const proto::Attribute &attribute, Builder &builder, TensorStore &store) {
  // By the numbers of ONNX's attribute types.
  switch (attribute.type()) {
  case 1:
    return builder.getF64ArrayAttr({attribute.f()});
  case 2:
    return builder.getI64ArrayAttr({attribute.i()});
  case 3:
    return builder.getStrArrayAttr({attribute.s()});
  case 4:
    return store.decode(attribute.t());
  case 6:
    return builder.getF64ArrayAttr(llvm::to_vector_of<double>(attribute.floats()));
  case 7:
    return builder.getI64ArrayAttr(llvm::to_vector_of<int64_t>(attribute.ints()));
  case 8:
    return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(attribute.strings()));
  default:
    throw Refusal("attribute '{0}' must hold numbers, strings or one dense tensor",
                  attribute.name());
  }
}

} // namespace

GraphOrder orderMainGraph(const proto::Graph &graph, const Callees &callees,
                          const ImportOptions &options) {
  bool isWhole = options.fetches.empty() && options.feeds.empty();
  return orderWithStateful(graph, callees, isWhole ? options.customOperators : nullptr);
}

GraphImporter::GraphImporter(ModelState &state, const proto::Graph &graph, const Opsets &opsets,
                             bool isMain)
    : state(state), graph(graph), opsets(opsets),
      order(isMain ? orderMainGraph(graph, state.callees, state.options)
                   : orderWithStateful(graph, state.callees, state.options.customOperators)) {
  checkNodeCount(state.nodesBuilt += graph.node_size());
  if (int64_t opset = opsetOf("", opsets); opset > newestOpset)
    throw Refusal("the model uses opset {0}, and the newest supported is {1}", opset, newestOpset);
  for (const proto::Tensor &tensor : graph.initializer())
    if (!initializers.try_emplace(tensor.name(), &tensor).second)
      throw ModelError("two initializers are named '{0}'", tensor.name());
  for (const proto::SparseTensor &tensor : graph.sparse_initializer())
    sparseInitializers.try_emplace(tensor.values().name(), &tensor);
}

void GraphImporter::define(StringRef name, Value value) {
  values[name] = value;
  // A value that follows branches of different ranks has no one type.
  if (!outer && callStack.empty() && isa<func::FuncOp>(state.builder.getBlock()->getParentOp()))
    state.options.onValue(name, value);
}

void GraphImporter::nestIn(const GraphImporter &parent) {
  callStack = parent.callStack;
  depth = parent.depth + 1;
  checkNestingDepth(depth);
}

Values GraphImporter::buildInner(const proto::Graph &inner, const Values &inputs, Sequel sequel) {
  GraphImporter importer(state, inner, opsets);
  importer.outer = this;
  importer.nestIn(*this);
  // Older files list initializers as the last inputs.
  if (inner.input_size() < std::ssize(inputs) ||
      !llvm::all_of(llvm::drop_begin(inner.input(), inputs.size()), [&](const auto &input) {
        return importer.initializers.contains(input.name());
      }))
    throw ModelError("the inner graph has {0} inputs, but is given {1}", inner.input_size(),
                     inputs.size());
  for (auto [input, value] : llvm::zip(inner.input(), inputs))
    importer.define(input.name(), value);
  return importer.build(sequel);
}

/// Where a node's results have no one type, each of its paths gets its own copy of all that
/// follows.
Values GraphImporter::buildFrom(size_t first, Sequel sequel) {
  for (size_t number = first; number < order.nodes.size(); ++number) {
    const proto::Node &source = *order.nodes[number];
    try {
      defineOutputs(source, buildNode(source, {}));
    } catch (const Divergence &error) {
      if (++state.specialisations > limits::splits)
        throw Refusal("too many branches differ in rank, the limit being {0}: {1}", limits::splits,
                      error.what());
      return buildNode(source, [&](const Values &results) {
        checkNodeCount(state.nodesBuilt += std::ssize(order.nodes) - static_cast<int64_t>(number));
        defineOutputs(source, results);
        return buildFrom(number + 1, sequel);
      });
    }
  }
  Values outputs;
  for (const proto::ValueInfo &output : graph.output()) {
    // Only a call has outputs that nothing reads.
    bool isUnused = output.name().empty() && !outer && !callStack.empty();
    outputs.push_back(isUnused ? Value() : valueNamed(output.name()));
    if (!isUnused && !outputs.back())
      throw ModelError("the output '{0}' is an input that was left out", output.name());
  }
  return sequel ? sequel(outputs) : outputs;
}

void GraphImporter::defineOutputs(const proto::Node &source, const Values &results) {
  for (auto [name, result] : llvm::zip(source.output(), results))
    if (result && !name.empty())
      define(name, result);
}

Values GraphImporter::buildNode(const proto::Node &source, Sequel sequel) {
  Values operands;
  try {
    for (const std::string &name : source.input())
      operands.push_back(name.empty() ? Value() : valueNamed(name));
    if (const CustomOperator *op = findCustom(state.options.customOperators, operatorOf(source)))
      return callCustom(*op, source, operands);
    if (const proto::Function *function = state.callees.of(source))
      return call(*function, source, operands, sequel);
    Values results = spell(source, operands, sequel);
    if (operatorOf(source) == "Identity" && results.size() == 1 && results[0])
      results[0] = state.store.alias(state.builder, source.output(0), results[0]);
    return results;
  } catch (const ShapeError &) {
    bool hasOperands = std::ssize(operands) == source.input_size();
    rethrowAt(llvm::formatv("node '{0}' ({1}{2})", nameOf(source), source.op_type(),
                            hasOperands ? describeOperands(operands) : ""));
  }
}

Values GraphImporter::spell(const proto::Node &source, const Values &operands, Sequel sequel) {
  Scope scope{state.builder, state.store,        state.sizes,
              *this,         order.neededValues, opsetOf(source.domain(), opsets)};
  const Spelling *spelling = OperatorTable::get().find(operatorOf(source), scope.opset);
  if (!spelling)
    throw Refusal("the operator is not supported");
  Node node(scope, source, operands);
  if (sequel)
    return buildBranches(node, sequel);
  return Values(node.finish((*spelling)(node)));
}

Values GraphImporter::callCustom(const CustomOperator &op, const proto::Node &source,
                                 const Values &operands) {
  OpBuilder &builder = state.builder;
  NamedAttrList settings;
  for (const proto::Attribute &attribute : source.attribute()) {
    if (attribute.name().empty())
      throw Refusal("an attribute has no name");
    settings.set(attribute.name(), settingOf(attribute, builder, state.store));
  }
  Attribute &identity = state.identities[&source];
  if (!identity)
    identity = DistinctAttr::create(builder.getUnitAttr());
  return op.build(builder, state.sizes, nameOf(source), operands, source.output_size(),
                  settings.getDictionary(builder.getContext()), identity);
}

Values GraphImporter::call(const proto::Function &function, const proto::Node &source,
                           const Values &operands, Sequel sequel) {
  if (llvm::is_contained(callStack, &function))
    throw Refusal("the function calls itself, and recursion is not supported");
  if (!state.instances.contains(&source)) {
    size_t stored = state.instances.empty() ? state.model.ByteSizeLong() : 0;
    const proto::Graph &body = state.instances[&source] =
        instantiate(function, source, [&](StringRef name) {
          return !name.empty() && order.neededValues.contains(name);
        });
    state.growth.charge(static_cast<double>(body.ByteSizeLong()), static_cast<double>(stored),
                        "another copy of the function");
    // A graph that is passed on as an attribute can double with each call, and never be built.
    for (const proto::Node &node : body.node())
      walk(node, [&](const proto::Node &inner) {
        if (&inner != &node)
          checkNodeCount(++state.nodesBuilt);
      });
  }
  GraphImporter callee(state, state.instances[&source], function.opset_import());
  callee.nestIn(*this);
  callee.callStack.push_back(&function);
  for (auto [number, name] : llvm::enumerate(function.input()))
    callee.define(name, number < operands.size() ? operands[number] : Value());
  return callee.build(sequel);
}

/// Loads outside all branches and loops, so that the value can be used again anywhere.
template <typename Stored>
Value GraphImporter::load(const Stored &tensor, StringRef name) {
  if (auto earlier = state.loaded.find(&tensor); earlier != state.loaded.end())
    return earlier->second;
  OpBuilder outside = state.builder;
  while (!isa<func::FuncOp>(outside.getBlock()->getParentOp()))
    outside.setInsertionPoint(outside.getBlock()->getParentOp());
  IdiomBuilder builder(outside, state.store.symbols(), name, GraphBuilder::Checks::Assume);
  return state.loaded[&tensor] = state.store.load(builder, tensor, name);
}

Value GraphImporter::valueNamed(StringRef name) {
  if (auto value = values.find(name); value != values.end())
    return value->second;
  if (const proto::Tensor *tensor = initializers.lookup(name); tensor && !name.empty())
    return load(*tensor, name);
  if (const proto::SparseTensor *tensor = sparseInitializers.lookup(name))
    return load(*tensor, name);
  if (outer)
    return outer->valueNamed(name);
  throw ModelError("'{0}' is not an input, an initializer or a node's output", name);
}

} // namespace ingot::onnx
