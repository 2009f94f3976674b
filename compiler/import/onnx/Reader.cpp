#include "compiler/import/onnx/Reader.h"

#include "compiler/import/Counts.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/onnx/GraphImporter.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"
#include "compiler/import/onnx/Wire.h"
#include "dialects/SmallTensor.h"

#include "llvm/ADT/SetVector.h"

#include <numeric>

using namespace mlir;

namespace ingot::onnx {
namespace {

/// Exporters put these on axes that have nothing to do with each other.
bool isPlaceholder(StringRef label) { return llvm::is_contained({"", "?", "-1", "None"}, label); }

/// An unnamed extent is called `NAME_AXIS`, made distinct from `labels`, which it joins.
TensorReport declaration(const proto::ValueInfo &info, llvm::StringSet<> &labels) {
  const proto::TensorType &type = info.type().tensor_type();
  TensorReport tensor{info.name(), type.elem_type() ? dataType(type.elem_type()).name.str() : ""};
  if (!type.has_shape())
    return tensor;
  tensor.shape.emplace();
  for (auto [axis, dimension] : llvm::enumerate(type.shape().dim())) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      tensor.shape->push_back(dimension.dim_value());
      continue;
    }
    std::string label = dimension.dim_param();
    if (isPlaceholder(label))
      for (label = info.name() + "_" + std::to_string(axis); !labels.insert(label).second;)
        label += '_';
    tensor.shape->push_back(Extent::dimension(label));
  }
  return tensor;
}

std::vector<TensorReport> declarations(ArrayRef<const proto::ValueInfo *> infos) {
  llvm::StringSet<> labels;
  for (const proto::ValueInfo *info : infos)
    for (const proto::Dimension &dimension : info->type().tensor_type().shape().dim())
      labels.insert(dimension.dim_param());
  std::vector<TensorReport> tensors;
  for (const proto::ValueInfo *info : infos)
    tensors.push_back(declaration(*info, labels));
  return tensors;
}

/// Without the initializers, which older files list among them.
SmallVector<const proto::ValueInfo *> inputsOf(const proto::Graph &graph) {
  llvm::StringSet<> stored = storedNames(graph);
  return llvm::filter_to_vector(llvm::make_pointer_range(graph.input()),
                                [&](const auto *input) { return !stored.contains(input->name()); });
}

void checkInput(const proto::ValueInfo &info, MLIRContext *context) {
  try {
    if (!info.type().has_tensor_type())
      throw ModelError("only tensors are supported, not sequences, maps or optionals");
    elementType(info.type().tensor_type().elem_type(), context);
  } catch (const ShapeError &error) {
    throw ModelError("input '{0}': {1}", info.name(), error.what());
  }
}

/// The graph that `--fetch` and `--feed` ask for, which is a clone if they change anything.
class CutGraph {
public:
  CutGraph(const proto::Model &model, const Callees &callees, const ImportOptions &options)
      : graph(options.fetches.empty() && options.feeds.empty() ? model.graph()
                                                               : cut(model.graph(), options)),
        order(orderMainGraph(graph, callees, options)) {}

private:
  const proto::Graph &cut(const proto::Graph &whole, const ImportOptions &options) {
    clone = whole;
    if (!options.fetches.empty())
      clone.clear_output();
    for (const std::string &name : options.fetches)
      clone.add_output()->set_name(name);
    // A node may still be needed for its other outputs, so it writes to a name that nothing reads.
    for (proto::Node &node : *clone.mutable_node())
      for (std::string &name : *node.mutable_output())
        if (options.isFed(name))
          name += " (before it is fed)";
    return clone;
  }

  proto::Graph clone;

public:
  const proto::Graph &graph;
  const GraphOrder order;
};

void checkOutputs(const proto::Graph &graph, const Values &results) {
  for (auto [output, result] : llvm::zip(graph.output(), results)) {
    if (!isa<RankedTensorType>(result.getType()))
      throw Refusal("output '{0}': only tensors are supported, not sequences or optionals",
                    output.name());
    if (hasFourBits(result))
      throw Refusal("output '{0}': element type {1} is not supported", output.name(),
                    elementName(elementOf(result)));
  }
}

class OnnxReader final : public Reader {
public:
  OnnxReader(std::unique_ptr<llvm::MemoryBuffer> mapped, MLIRContext &context)
      : file(std::move(mapped)), context(context), model(parseModel(file->getBuffer())),
        callees(model) {
    // Refuses a graph that has no order.
    orderNodes(model.graph());
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) const override {
    CutGraph cut(model, callees, options);
    std::vector<TensorReport> inputs;
    if (llvm::Error error = findInputs(cut, options, inputs))
      return error;
    if (cut.graph.output().empty())
      throw ModelError("the graph has no outputs");
    try {
      return build(cut.graph, inputs, options, sideFile);
    } catch (const ShapeError &) {
      // Not checked first, since an operator in a branch that folds away does no harm.
      refuseUnsupported(describe(options));
      throw;
    }
  }

  [[nodiscard]] std::vector<ValueReport> values() const override {
    const proto::Graph &graph = model.graph();
    std::vector<ValueReport> all;
    for (const TensorReport &input : declarations(inputsOf(graph)))
      all.push_back({input.name, "", "", input.element, input.shape});
    auto addStored = [&](const proto::Tensor &tensor, const auto &dims) {
      all.push_back({tensor.name(), "", "", dataType(tensor.data_type()).name.str(),
                     Shape(dims.begin(), dims.end())});
    };
    for (const proto::Tensor &tensor : graph.initializer())
      addStored(tensor, tensor.dims());
    for (const proto::SparseTensor &tensor : graph.sparse_initializer())
      addStored(tensor.values(), tensor.dims());

    auto infos = llvm::to_vector(llvm::make_pointer_range(graph.value_info()));
    llvm::append_range(infos, llvm::make_pointer_range(graph.output()));
    llvm::StringMap<TensorReport> declared;
    for (const TensorReport &tensor : declarations(infos))
      declared.try_emplace(tensor.name, tensor);
    for (const proto::Node *node : orderAllNodes(graph))
      for (const std::string &name : node->output())
        if (!name.empty())
          all.push_back({name, nameOf(*node).str(), operatorOf(*node), declared[name].element,
                         declared[name].shape});
    return all;
  }

  [[nodiscard]] ModelReport describe(const ImportOptions &options) const override {
    ModelReport report{.format = "ONNX"};
    report.producer = StringRef(model.producer_name() + " " + model.producer_version()).trim();
    for (const proto::Opset &entry : model.opset_import())
      report.opsets.push_back(
          {entry.domain().empty() ? "ai.onnx" : entry.domain(), entry.version()});
    CutGraph cut(model, callees, options);
    // Importing reports options that do not suit.
    llvm::consumeError(findInputs(cut, options, report.inputs));
    report.outputs = declarations(llvm::to_vector(llvm::make_pointer_range(cut.graph.output())));
    for (const proto::Tensor &tensor : cut.graph.initializer())
      countTensor(report, tensor,
                  cut.order.neededValues.contains(tensor.name()) && !options.isFed(tensor.name()));
    countNodes(cut, options, report);
    return report;
  }

private:
  llvm::Error findInputs(const CutGraph &cut, const ImportOptions &options,
                         std::vector<TensorReport> &inputs) const {
    inputs = declarations(inputsOf(model.graph()));
    return settleInputs(options, inputs,
                        [&](StringRef name) { return cut.order.neededValues.contains(name); });
  }

  OwningOpRef<ModuleOp> build(const proto::Graph &graph, ArrayRef<TensorReport> inputs,
                              const ImportOptions &options, SideFile &sideFile) const {
    llvm::StringSet<> names;
    for (auto [number, input] : llvm::enumerate(inputs))
      if (input.name.empty() || !names.insert(input.name).second)
        throw ModelError("input {0} needs a name of its own, but has '{1}'", number, input.name);
    for (const proto::ValueInfo *info : inputsOf(graph))
      if (names.contains(info->name()))
        checkInput(*info, &context);

    OperationChecker checker;
    OpBuilder builder(&context, &checker);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    func::FuncOp function = startMain(builder, *module);
    TensorSource source(function, sideFile, options);
    TensorStore store(*file, source, &context);
    Values given = llvm::map_to_vector(
        inputs, [&](const TensorReport &input) { return source.input(builder, input); });
    source.finishInputs();
    recordRanges(options, function);

    RuntimeSizes sizes(function);
    ModelState state{model, callees, builder, store, sizes, options};
    GraphImporter importer(state, graph);
    for (auto [input, value] : llvm::zip(inputs, given))
      importer.define(input.name, value);
    Values results = importer.build();
    checkOutputs(graph, results);
    finishMain(builder, function, results,
               llvm::map_to_vector(graph.output(), [](const auto &x) { return x.name(); }));
    setSourceFiles(*module, store.externalFiles());
    return module;
  }

  static void countTensor(ModelReport &report, const proto::Tensor &tensor, bool isNeeded) {
    countParameter(report, llvm::to_vector(tensor.dims()), dataType(tensor.data_type()).bits,
                   isNeeded);
  }

  /// With the tensors that they hold.
  void countNodes(const CutGraph &cut, const ImportOptions &options, ModelReport &report) const {
    llvm::DenseSet<const proto::Node *> needed;
    walkCalling(cut.order.nodes, [&](const proto::Node &node, int64_t) { needed.insert(&node); });
    auto count = [&](const proto::Node &node, int64_t opset) {
      std::string op = operatorOf(node);
      bool isNeeded = needed.contains(&node);
      NodeUse use = isNeeded ? NodeUse::Supported : NodeUse::Unused;
      std::string remark;
      if (isNeeded && !findCustom(options.customOperators, op) && !callees.of(node) &&
          !OperatorTable::get().find(op, opset)) {
        use = NodeUse::Unsupported;
        if (std::optional<int64_t> first = OperatorTable::get().firstOpset(op))
          remark = llvm::formatv("supported from opset {0}, but the model uses {1}", *first, opset);
      }
      countNode(report, op, nameOf(node), use, remark);
      for (const proto::Attribute &attribute : node.attribute()) {
        const auto &dims = attribute.t().dims();
        if (std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies()) > smallTensorLimit)
          countTensor(report, attribute.t(), isNeeded);
        for (const proto::Tensor &tensor : attribute.g().initializer())
          countTensor(report, tensor, isNeeded);
      }
    };
    walkCalling(llvm::to_vector(llvm::make_pointer_range(cut.graph.node())), count);
  }

  /// Visits `nodes`, those inside them, and once each those of the functions that they call.
  void walkCalling(ArrayRef<const proto::Node *> nodes,
                   function_ref<void(const proto::Node &, int64_t opset)> visit) const {
    llvm::SetVector<const proto::Function *> called;
    auto walkFrom = [&](const proto::Node &outer, const Opsets &opsets) {
      walk(outer, [&](const proto::Node &node) {
        visit(node, opsetOf(node.domain(), opsets));
        if (const proto::Function *function = callees.of(node))
          called.insert(function);
      });
    };
    for (const proto::Node *node : nodes)
      walkFrom(*node, model.opset_import());
    // The list grows as the functions in it call others.
    for (size_t next = 0; next < called.size();) {
      const auto *function = called[next++];
      for (const proto::Node &node : function->node())
        walkFrom(node, function->opset_import());
    }
  }

  std::unique_ptr<llvm::MemoryBuffer> file;
  MLIRContext &context;
  const proto::Model model;
  const Callees callees;
};

} // namespace

std::unique_ptr<Reader> readModel(std::unique_ptr<llvm::MemoryBuffer> file, MLIRContext &context) {
  return std::make_unique<OnnxReader>(std::move(file), context);
}

} // namespace ingot::onnx
