// Builds the nodes of one graph: the model's own, a branch, a loop's body or a function.
#pragma once

#include "compiler/import/Custom.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/Regions.h"
#include "compiler/import/onnx/Functions.h"
#include "compiler/import/onnx/GraphOrder.h"
#include "compiler/import/onnx/Node.h"

#include <map>

namespace ingot::onnx {

/// Builds whatever follows from some results, and returns what that gives.
using Sequel = llvm::function_ref<Values(const Values &)>;

/// What all the graphs of a model share.
struct ModelState {
  const proto::Model &model;
  const Callees &callees;
  mlir::OpBuilder &builder;
  TensorStore &store;
  RuntimeSizes &sizes;
  const ImportOptions &options;
  RegionBuilder regions{builder, sizes};
  /// By the address of the initializer.
  std::map<const void *, mlir::Value> loaded;
  /// The body of each call so far, which those addresses may point into.
  std::map<const proto::Node *, proto::Graph> instances;
  /// For a custom operator's node, which is built again for each path that it follows.
  std::map<const proto::Node *, mlir::Attribute> identities;
  int specialisations = 0;
  int64_t nodesBuilt = 0;
  /// For `instances`.
  GrowthBudget growth;
};

/// Also keeps the nodes that run a stateful operator, unless `--fetch` or `--feed` cuts the graph.
GraphOrder orderMainGraph(const proto::Graph &graph, const Callees &callees,
                          const ImportOptions &options);

/// Builds an If node. Each branch goes on with `sequel`, if there is one.
Values buildBranches(Node &n, Sequel sequel);

class GraphImporter {
public:
  /// The model's own graph.
  GraphImporter(ModelState &state, const proto::Graph &graph)
      : GraphImporter(state, graph, state.model.opset_import(), /*isMain=*/true) {}

  void define(llvm::StringRef name, mlir::Value value);
  /// The graph's outputs, or what `sequel` makes of them. Throws `ShapeError`.
  Values build(Sequel sequel = {}) { return buildFrom(0, sequel); }
  /// The same for a graph that one of this graph's nodes holds.
  Values buildInner(const proto::Graph &inner, const Values &inputs, Sequel sequel = {});

  [[nodiscard]] RegionBuilder &regions() const { return state.regions; }

private:
  GraphImporter(ModelState &state, const proto::Graph &graph, const Opsets &opsets,
                bool isMain = false);

  void nestIn(const GraphImporter &parent);
  Values buildFrom(size_t first, Sequel sequel);
  Values buildNode(const proto::Node &source, Sequel sequel);
  Values spell(const proto::Node &source, const Values &operands, Sequel sequel);
  Values callCustom(const CustomOperator &op, const proto::Node &source, const Values &operands);
  Values call(const proto::Function &function, const proto::Node &source, const Values &operands,
              Sequel sequel);
  void defineOutputs(const proto::Node &source, const Values &results);
  mlir::Value valueNamed(llvm::StringRef name);
  template <typename Stored>
  mlir::Value load(const Stored &tensor, llvm::StringRef name);

  ModelState &state;
  const proto::Graph &graph;
  const Opsets &opsets;
  GraphOrder order;
  /// The graph whose values this one can read.
  GraphImporter *outer = nullptr;
  /// How many graphs and calls this one lies in.
  int64_t depth = 0;
  llvm::SmallVector<const proto::Function *> callStack;
  llvm::StringMap<const proto::Tensor *> initializers;
  llvm::StringMap<const proto::SparseTensor *> sparseInitializers;
  /// Null for an input that a call leaves out.
  llvm::StringMap<mlir::Value> values;
};

} // namespace ingot::onnx
