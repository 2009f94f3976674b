#include "compiler/import/onnx/GraphOrder.h"

#include "compiler/import/Reader.h"

using llvm::StringRef;

namespace ingot::onnx {
namespace {

/// The names that a graph has before any of its nodes runs.
llvm::StringSet<> namesGivenTo(const proto::Graph &graph) {
  llvm::StringSet<> names = storedNames(graph);
  for (const proto::ValueInfo &input : graph.input())
    names.insert(input.name());
  return names;
}

/// Its inputs, and what its inner graphs take from outside.
llvm::SmallVector<StringRef> namesReadBy(const proto::Node &node) {
  llvm::SmallVector<StringRef> names(node.input().begin(), node.input().end());
  for (const proto::Attribute &attribute : node.attribute()) {
    llvm::StringSet<> own = namesGivenTo(attribute.g());
    llvm::SmallVector<StringRef> read;
    for (const proto::Node &inner : attribute.g().node()) {
      own.insert_range(inner.output());
      read.append(namesReadBy(inner));
    }
    for (const proto::ValueInfo &output : attribute.g().output())
      read.push_back(output.name());
    llvm::copy_if(read, std::back_inserter(names), [&](StringRef x) { return !own.contains(x); });
  }
  return names;
}

llvm::StringMap<int> producersIn(const proto::Graph &graph) {
  llvm::StringSet<> given = namesGivenTo(graph);
  llvm::StringMap<int> producers;
  for (int number = 0; number < graph.node_size(); ++number)
    for (const std::string &name : graph.node(number).output())
      if (!name.empty() && (given.contains(name) || !producers.try_emplace(name, number).second))
        throw ModelError("node '{0}' ({1}) writes '{2}', which is already defined",
                         nameOf(graph.node(number)), graph.node(number).op_type(), name);
  return producers;
}

GraphOrder orderFor(const proto::Graph &graph, llvm::SmallVector<StringRef> wanted,
                    NodeTest hasEffects = {}) {
  llvm::StringMap<int> producers = producersIn(graph);
  GraphOrder order;

  // The producers of each needed node's inputs.
  std::map<int, llvm::SmallVector<int>> sources;
  auto need = [&](int number) {
    if (!sources.try_emplace(number).second)
      return;
    for (StringRef read : namesReadBy(graph.node(number))) {
      wanted.push_back(read);
      if (auto source = producers.find(read); source != producers.end())
        sources[number].push_back(source->second);
    }
  };
  for (int number = 0; hasEffects && number < graph.node_size(); ++number)
    if (hasEffects(graph.node(number)))
      need(number);
  while (!wanted.empty()) {
    StringRef name = wanted.pop_back_val();
    order.neededValues.insert(name);
    if (auto producer = producers.find(name); producer != producers.end())
      need(producer->second);
  }

  // Depth first on a stack of our own, since a chain can be as long as the graph.
  enum State : uint8_t { Unseen, Open, Placed };
  std::vector<State> states(graph.node_size(), Unseen);
  for (int root : llvm::make_first_range(sources)) {
    llvm::SmallVector<int> stack;
    if (states[root] == Unseen)
      stack.push_back(root);
    while (!stack.empty()) {
      int top = stack.back();
      states[top] = Open;
      if (sources[top].empty()) {
        states[top] = Placed;
        order.nodes.push_back(&graph.node(stack.pop_back_val()));
        continue;
      }
      int source = sources[top].pop_back_val();
      if (states[source] == Open)
        throw ModelError("the graph has a cycle through node '{0}' ({1})",
                         nameOf(graph.node(source)), graph.node(source).op_type());
      if (states[source] == Unseen)
        stack.push_back(source);
    }
  }
  return order;
}

} // namespace

GraphOrder orderNodes(const proto::Graph &graph, NodeTest hasEffects) {
  llvm::SmallVector<StringRef> wanted;
  for (const proto::ValueInfo &output : graph.output())
    wanted.push_back(output.name());
  return orderFor(graph, wanted, hasEffects);
}

std::vector<const proto::Node *> orderAllNodes(const proto::Graph &graph) {
  llvm::SmallVector<StringRef> wanted;
  for (const proto::Node &node : graph.node())
    llvm::append_range(wanted, node.output());
  return orderFor(graph, wanted).nodes;
}

llvm::StringSet<> storedNames(const proto::Graph &graph) {
  llvm::StringSet<> names;
  for (const proto::Tensor &tensor : graph.initializer())
    names.insert(tensor.name());
  for (const proto::SparseTensor &tensor : graph.sparse_initializer())
    names.insert(tensor.values().name());
  return names;
}

void walk(const proto::Node &node, llvm::function_ref<void(const proto::Node &)> visit) {
  visit(node);
  for (const proto::Attribute &attribute : node.attribute())
    for (const proto::Node &inner : attribute.g().node())
      walk(inner, visit);
}

StringRef nameOf(const proto::Node &node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

} // namespace ingot::onnx
