#include "compiler/import/onnx/Reader.h"

#include "compiler/import/Options.h"
#include "compiler/import/onnx/GraphOrder.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"
#include "compiler/import/onnx/Wire.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;

namespace ingot::onnx {
namespace {

/// More than any memory holds, and far enough from overflow for sizes in bytes.
constexpr double mostElements = 0x1p48;

bool isDefaultDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

std::string operatorOf(const proto::Node &node) {
  return isDefaultDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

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

void checkSize(Type tensor) {
  double count = 1;
  for (const Extent &extent : shapeOf(tensor))
    count *= static_cast<double>(std::max<int64_t>(extent.constant().value_or(1), 1));
  if (count > mostElements)
    throw ModelError("the shape {0} is too large", toString(shapeOf(tensor)));
}

Type inputType(const proto::ValueInfo &info, const TensorReport &input, MLIRContext *context) {
  try {
    if (!info.type().has_tensor_type())
      throw ModelError("only tensors are supported, not sequences, maps or optionals");
    Type element = elementType(info.type().tensor_type().elem_type(), context);
    if (!input.shape)
      throw ModelError("it declares no shape; give one with --shape {0}=...", input.name);
    Type type = tensorType(*input.shape, element);
    checkSize(type);
    return type;
  } catch (const ShapeError &error) {
    throw ModelError("input '{0}': {1}", input.name, error.what());
  }
}

std::string describeOperands(ArrayRef<Value> operands) {
  SmallVector<std::string> types;
  for (Value operand : operands)
    if (operand)
      types.push_back(elementName(elementOf(operand)) + toString(shapeOf(operand)));
  return types.empty() ? "" : " on " + llvm::join(types, ", ");
}

/// Folding leaves the steps of each shape computation behind, and layers repeat their checks.
void removeLeftovers(Block &body) {
  std::set<Extent, Extent::Order> checked;
  for (RequireOp check : llvm::make_early_inc_range(body.getOps<RequireOp>()))
    if (!checked.insert(check.getZero()).second)
      check.erase();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Fills a function with the nodes of one graph.
class FunctionBuilder {
public:
  FunctionBuilder(const proto::Graph &graph, const Scope &scope) : graph(graph), scope(scope) {
    for (const proto::Tensor &tensor : graph.initializer())
      if (!initializers.try_emplace(tensor.name(), &tensor).second)
        throw ModelError("two initializers are named '{0}'", tensor.name());
  }

  void build(func::FuncOp function, ArrayRef<TensorReport> inputs,
             ArrayRef<const proto::Node *> nodes) {
    OpBuilder &builder = scope.builder;
    builder.setInsertionPointToStart(function.addEntryBlock());
    for (auto [number, input] : llvm::enumerate(inputs)) {
      function.setArgAttr(number, nameAttribute, builder.getStringAttr(input.name));
      if (input.name.empty() ||
          !values.try_emplace(input.name, function.getArgument(number)).second)
        throw ModelError("input {0} needs a name of its own, but has '{1}'", number, input.name);
    }
    for (const proto::Node *node : nodes)
      buildNode(*node);

    auto results = llvm::map_to_vector(
        graph.output(), [&](const proto::ValueInfo &output) { return valueNamed(output.name()); });
    func::ReturnOp::create(builder, function.getLoc(), results);
    function.setType(
        builder.getFunctionType(function.getArgumentTypes(), ValueRange(results).getTypes()));
    for (auto [number, output] : llvm::enumerate(graph.output()))
      function.setResultAttr(number, nameAttribute, builder.getStringAttr(output.name()));
    removeLeftovers(function.front());
  }

private:
  Value valueNamed(StringRef name) {
    if (Value value = values.lookup(name))
      return value;
    if (const proto::Tensor *tensor = initializers.lookup(name); tensor && !name.empty()) {
      GraphBuilder builder(scope.builder, NameLoc::get(scope.builder.getStringAttr(name)));
      return values[name] = scope.store.load(builder, *tensor, name);
    }
    for (const proto::SparseTensor &sparse : graph.sparse_initializer())
      if (sparse.values().name() == name)
        throw ModelError("'{0}' is a sparse initializer, and only dense ones are supported", name);
    throw ModelError("'{0}' is not an input, an initializer or a node's output", name);
  }

  void buildNode(const proto::Node &source) {
    SmallVector<Value> operands;
    try {
      for (const std::string &name : source.input())
        operands.push_back(name.empty() ? Value() : valueNamed(name));
      Node node(scope, source, operands);
      const Spelling &spell = *OperatorTable::get().find(source.op_type(), scope.opset);
      for (auto [name, result] : llvm::zip(source.output(), node.finish(spell(node)))) {
        if (!result || name.empty())
          continue;
        checkSize(result.getType());
        values[name] = result;
      }
    } catch (const ShapeError &error) {
      bool hasOperands = std::ssize(operands) == source.input_size();
      throw ModelError("node '{0}' ({1}{2}): {3}", nameOf(source), source.op_type(),
                       hasOperands ? describeOperands(operands) : "", error.what());
    }
  }

  const proto::Graph &graph;
  const Scope &scope;
  llvm::StringMap<const proto::Tensor *> initializers;
  llvm::StringMap<Value> values;
};

class OnnxReader final : public Reader {
public:
  OnnxReader(std::unique_ptr<llvm::MemoryBuffer> mapped, MLIRContext &context)
      : file(std::move(mapped)), context(context), model(parseModel(file->getBuffer())),
        order(orderNodes(model.graph())) {
    for (const proto::Opset &entry : model.opset_import())
      if (isDefaultDomain(entry.domain()))
        opset = std::max(opset, entry.version());
    // Older files list their initializers among the inputs.
    llvm::StringSet<> stored;
    for (const proto::Tensor &tensor : model.graph().initializer())
      stored.insert(tensor.name());
    for (const proto::ValueInfo &input : model.graph().input())
      if (!stored.contains(input.name()))
        inputInfos.push_back(&input);
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) override {
    std::vector<TensorReport> inputs = declarations(inputInfos);
    if (llvm::Error error = overrideShapes(options, inputs))
      return error;
    checkSupport();
    SmallVector<Type> types;
    for (auto [info, input] : llvm::zip(inputInfos, inputs))
      types.push_back(inputType(*info, input, &context));

    OpBuilder builder(&context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    builder.setInsertionPointToStart(module->getBody());
    auto function =
        func::FuncOp::create(builder, module->getLoc(), "main", builder.getFunctionType(types, {}));
    recordRanges(options, function);
    TensorStore store(*file, function, sideFile);
    Scope scope{builder, store, order.neededValues, opset};
    FunctionBuilder(model.graph(), scope).build(function, inputs, order.nodes);
    return module;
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
    report.outputs =
        declarations(llvm::to_vector(llvm::make_pointer_range(model.graph().output())));

    for (const proto::Tensor &tensor : model.graph().initializer())
      countParameter(tensor, report);
    std::map<std::string, int64_t> counts;
    for (const proto::Node &outer : model.graph().node())
      walk(outer, [&](const proto::Node &node) {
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

  /// The needed nodes that the table has no entry for, by operator.
  [[nodiscard]] std::map<std::string, std::vector<const proto::Node *>> unsupportedNodes() const {
    std::map<std::string, std::vector<const proto::Node *>> unsupported;
    for (const proto::Node *outer : order.nodes)
      walk(*outer, [&](const proto::Node &node) {
        if (!OperatorTable::get().find(operatorOf(node), opset))
          unsupported[operatorOf(node)].push_back(&node);
      });
    return unsupported;
  }

  void checkSupport() const {
    if (model.graph().output().empty())
      throw ModelError("the graph has no outputs");
    if (opset > newestOpset)
      throw ModelError("the model uses opset {0}, and the newest supported is {1}", opset,
                       newestOpset);
    std::string list;
    for (const auto &[name, nodes] : unsupportedNodes()) {
      list += llvm::formatv("\n  {0}: node '{1}'", name, nameOf(*nodes.front()));
      if (nodes.size() > 1)
        list += llvm::formatv(" and {0} more", nodes.size() - 1);
      if (std::optional<int64_t> first = OperatorTable::get().firstOpset(name))
        list += llvm::formatv(" (supported from opset {0}, but the model uses {1})", *first, opset);
    }
    if (!list.empty())
      throw ModelError("the model needs operators that are not supported:{0}", list);
  }

  std::unique_ptr<llvm::MemoryBuffer> file;
  MLIRContext &context;
  proto::Model model;
  GraphOrder order;
  std::vector<const proto::ValueInfo *> inputInfos;
  int64_t opset = 0;
};

} // namespace

std::unique_ptr<Reader> readModel(std::unique_ptr<llvm::MemoryBuffer> file, MLIRContext &context) {
  return std::make_unique<OnnxReader>(std::move(file), context);
}

} // namespace ingot::onnx
