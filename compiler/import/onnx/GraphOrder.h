// Which of a graph's nodes its outputs need, and in what order they can run.
#pragma once

#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::onnx {

struct GraphOrder {
  /// Each comes after those it reads from, and otherwise as in the file.
  std::vector<const proto::Node *> nodes;
  /// The names that those nodes and the graph's outputs read.
  llvm::StringSet<> neededValues;
};

using NodeTest = llvm::function_ref<bool(const proto::Node &)>;

/// The nodes that pass `hasEffects` are needed too. Throws `ModelError` for a cycle, or a value
/// that is defined twice.
GraphOrder orderNodes(const proto::Graph &graph, NodeTest hasEffects = {});

/// The same order, with the nodes that no output needs.
std::vector<const proto::Node *> orderAllNodes(const proto::Graph &graph);

/// Of the graph's initializers, dense and sparse.
llvm::StringSet<> storedNames(const proto::Graph &graph);

/// Visits `node`, and then every node in the graphs that it holds.
void walk(const proto::Node &node, llvm::function_ref<void(const proto::Node &)> visit);

/// The node's own name, or else that of its first output.
llvm::StringRef nameOf(const proto::Node &node);

} // namespace ingot::onnx
