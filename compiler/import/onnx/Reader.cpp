#include "compiler/import/onnx/Reader.h"

#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/onnx/GraphImporter.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"
#include "compiler/import/onnx/Wire.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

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

Type inputType(const proto::ValueInfo &info, const TensorReport &input, MLIRContext *context) {
  try {
    if (!info.type().has_tensor_type())
      throw ModelError("only tensors are supported, not sequences, maps or optionals");
    Type element = elementType(info.type().tensor_type().elem_type(), context);
    if (!input.shape)
      throw ModelError("it declares no shape; give one with --shape {0}=...", input.name);
    Type type = tensorType(*input.shape, element);
    checkElementCount(type);
    return type;
  } catch (const ShapeError &error) {
    throw ModelError("input '{0}': {1}", input.name, error.what());
  }
}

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
        order(orderNodes(model.graph())) {
    // Older files list their initializers among the inputs.
    llvm::StringSet<> stored = storedNames(model.graph());
    for (const proto::ValueInfo &input : model.graph().input())
      if (!stored.contains(input.name()))
        inputInfos.push_back(&input);
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) override {
    std::vector<TensorReport> inputs = declarations(inputInfos);
    if (llvm::Error error = overrideShapes(options, inputs))
      return error;
    if (llvm::Error error = fetch(options))
      return error;
    if (model.graph().output().empty())
      throw ModelError("the graph has no outputs");
    try {
      return build(inputs, options, sideFile);
    } catch (const ShapeError &) {
      // Not checked first, since an operator in a branch that folds away does no harm.
      refuseUnsupported();
      throw;
    }
  }

  std::vector<ValueReport> values() override {
    std::vector<ValueReport> all;
    all.reserve(inputInfos.size());
    for (const proto::ValueInfo *input : inputInfos)
      all.push_back({input->name()});
    for (const auto &stored : storedNames(model.graph()))
      all.push_back({stored.getKey().str()});
    for (const proto::Node *node : orderAllNodes(model.graph()))
      for (const std::string &name : node->output())
        if (!name.empty())
          all.push_back({name, nameOf(*node).str(), operatorOf(*node)});
    return all;
  }

  ModelReport describe(const ImportOptions &options) override {
    ModelReport report{.format = "ONNX"};
    report.producer = StringRef(model.producer_name() + " " + model.producer_version()).trim();
    for (const proto::Opset &entry : model.opset_import())
      report.opsets.push_back(
          {entry.domain().empty() ? "ai.onnx" : entry.domain(), entry.version()});
    report.inputs = declarations(inputInfos);
    // Importing reports options that do not suit.
    llvm::consumeError(overrideShapes(options, report.inputs));
    llvm::consumeError(fetch(options));
    report.outputs =
        declarations(llvm::to_vector(llvm::make_pointer_range(model.graph().output())));

    for (const proto::Tensor &tensor : model.graph().initializer())
      countParameter(tensor, report);
    std::map<std::string, int64_t> counts;
    walkCalling(llvm::to_vector(llvm::make_pointer_range(model.graph().node())),
                [&](const proto::Node &node, int64_t) {
                  ++counts[operatorOf(node)];
                  for (const proto::Attribute &attribute : node.attribute()) {
                    if (attribute.has_t() && elementsOf(attribute.t()) > smallTensorLimit)
                      countParameter(attribute.t(), report);
                    for (const proto::Tensor &tensor : attribute.g().initializer())
                      countParameter(tensor, report);
                  }
                });
    auto unsupported = unsupportedNodes();
    for (const auto &[name, count] : counts)
      report.operators.push_back({name, count, !unsupported.contains(name)});
    return report;
  }

private:
  /// Makes the fetched values the graph's outputs.
  llvm::Error fetch(const ImportOptions &options) {
    if (options.fetches.empty())
      return llvm::Error::success();
    if (llvm::Error error = checkFetches(options, values()))
      return error;
    model.mutable_graph()->clear_output();
    for (const std::string &name : options.fetches)
      model.mutable_graph()->add_output()->set_name(name);
    order = orderNodes(model.graph());
    return llvm::Error::success();
  }

  OwningOpRef<ModuleOp> build(ArrayRef<TensorReport> inputs, const ImportOptions &options,
                              SideFile &sideFile) {
    OpBuilder builder(&context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    func::FuncOp function = startMain(builder, *module);
    TensorStore store(*file, function, sideFile);

    llvm::StringMap<Value> given;
    for (auto [number, info, input] : llvm::enumerate(inputInfos, inputs)) {
      auto type = cast<RankedTensorType>(inputType(*info, input, &context));
      if (input.name.empty() || given.contains(input.name))
        throw ModelError("input {0} needs a name of its own, but has '{1}'", number, input.name);
      StringAttr name = builder.getStringAttr(input.name);
      if (const ConstantOption *constant = constantFor(input.name, options)) {
        GraphBuilder constants(builder, NameLoc::get(name));
        given[input.name] = store.keep(constants, type, constant->bytes, input.name);
        continue;
      }
      given[input.name] = addInput(function, input.name, type);
    }
    recordRanges(options, function);

    RuntimeSizes sizes(function);
    ModelState state{model, builder, store, sizes};
    GraphImporter importer(state, model.graph());
    for (const auto &[name, value] : given)
      importer.define(name, value);
    Values results = importer.build();
    checkOutputs(model.graph(), results);
    finishMain(builder, function, results,
               llvm::map_to_vector(model.graph().output(), [](const auto &x) { return x.name(); }));
    return module;
  }

  static int64_t elementsOf(const proto::Tensor &tensor) {
    double count = 1;
    for (int64_t extent : tensor.dims())
      count = std::clamp(count * static_cast<double>(extent), 0.0, mostElements);
    return static_cast<int64_t>(count);
  }

  static void countParameter(const proto::Tensor &tensor, ModelReport &report) {
    ++report.parameterTensors;
    report.parameterCount += elementsOf(tensor);
    report.parameterBytes += ((elementsOf(tensor) * dataType(tensor.data_type()).bits) + 7) / 8;
  }

  /// Visits `nodes`, those inside them, and once each those of the functions that they call.
  void walkCalling(ArrayRef<const proto::Node *> nodes,
                   function_ref<void(const proto::Node &, int64_t opset)> visit) const {
    llvm::SetVector<const proto::Function *> called;
    auto walkFrom = [&](const proto::Node &outer, const Opsets &opsets) {
      walk(outer, [&](const proto::Node &node) {
        visit(node, opsetOf(node.domain(), opsets));
        if (const proto::Function *function = calleeOf(node, model))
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

  struct Unsupported {
    const proto::Node *first = nullptr;
    int64_t opset = 0;
    int64_t count = 0;
  };

  /// The needed nodes that the table has no entry for, by operator.
  [[nodiscard]] std::map<std::string, Unsupported> unsupportedNodes() const {
    std::map<std::string, Unsupported> unsupported;
    walkCalling(order.nodes, [&](const proto::Node &node, int64_t opset) {
      if (!calleeOf(node, model) && !OperatorTable::get().find(operatorOf(node), opset))
        ++unsupported.try_emplace(operatorOf(node), Unsupported{&node, opset}).first->second.count;
    });
    return unsupported;
  }

  void refuseUnsupported() const {
    std::string list;
    for (const auto &[name, nodes] : unsupportedNodes()) {
      list += llvm::formatv("\n  {0}: node '{1}'", name, nameOf(*nodes.first));
      if (nodes.count > 1)
        list += llvm::formatv(" and {0} more", nodes.count - 1);
      if (std::optional<int64_t> first = OperatorTable::get().firstOpset(name))
        list += llvm::formatv(" (supported from opset {0}, but the model uses {1})", *first,
                              nodes.opset);
    }
    if (!list.empty())
      throw ModelError("the model needs operators that are not supported:{0}", list);
  }

  std::unique_ptr<llvm::MemoryBuffer> file;
  MLIRContext &context;
  proto::Model model;
  GraphOrder order;
  std::vector<const proto::ValueInfo *> inputInfos;
};

} // namespace

std::unique_ptr<Reader> readModel(std::unique_ptr<llvm::MemoryBuffer> file, MLIRContext &context) {
  return std::make_unique<OnnxReader>(std::move(file), context);
}

} // namespace ingot::onnx
